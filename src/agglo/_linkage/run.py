"""Runs a plan."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.arrays import Floats, in_true_unit
from .._core.instruction_sets import kernels
from .._core.resources import Report, require_memory
from .._input.given import GivenDistances
from .._input.metrics import Prepared
from .._input.points import Points
from .._input.read import Source, condensed
from .plan import GEOMETRIC, Plan, make_plan
from .profile import Frame, Profile, equal_rows

_LINEAR_MEMORY = (
    "From points, these need only linear memory: single with any metric; ward, centroid and "
    "median; average and weighted with cosine, correlation or sqeuclidean; complete and average "
    "with euclidean at up to 10 features (all but single without weights). Points with very many "
    'ties also need ties="canonical" for that.'
)


@dataclass(frozen=True)
class Request:
    method: str
    canonical: bool
    threads: int
    report: Report | None = None
    as_found: bool = False  # single linkage: column 0 holds the child that was reached first
    # Given the points and their frame, somewhere else to run the filter's large searches.
    executor: Callable[[Prepared, Frame], kernels.Executor] | None = None


def cluster(
    source: Source, request: Request, planner: Callable[[Profile], Plan] = make_plan
) -> Floats:
    """The linkage matrix."""
    with kernels.Job(request.threads, request.report) as job:
        profile = Profile(job, source, request.method, request.canonical, bool(request.executor))
        plan: Plan | None = planner(profile)
        while plan:
            task = f"{plan.method.capitalize()} linkage of {plan.n:,} points"
            require_memory(plan.run_memory, task, _LINEAR_MEMORY * plan.quadratic_memory)
            try:
                if isinstance(source, GivenDistances):
                    return _from_distances(plan, profile, source, request.as_found)
                return with_equal_rows_at_0(_from_points(plan, profile, request), source)
            except kernels.PlanFailed:
                plan = plan.fallback
                job.restart()
    raise kernels.InputChanged  # nothing else makes the last plan fail


def with_equal_rows_at_0(Z: Floats, source: Source) -> Floats:
    if isinstance(source, Points) and source.is_angular:
        kernels.level_duplicates(Z, source.X)
    return Z


def _from_points(plan: Plan, profile: Profile, request: Request) -> Floats:
    job, points, ranked = profile.job, profile.source, profile.ranked
    assert isinstance(points, Points)
    labels, heads, duplicates, exponent = ranked and ranked.order, None, None, points.exponent
    if plan.duplicates != "ordinary" and (classes := profile.duplicates):
        duplicates = kernels.Duplicates(job, classes.order, classes.starts)
        heads = np.sort(classes.firsts()) if plan.duplicates == "grouped" else None
    try:
        frame = executor = None
        if not profile.called:
            prepared = points.prepared if heads is None else points.prepared.rows(heads)
            source = prepared.open(job)
            if plan.index == "filter":
                frame = profile.frame
                executor = request.executor and request.executor(prepared, frame)
        elif plan.method == "single":
            source = points.open(job)
        else:  # rows ask for some pairs twice, and a user's function is called once for each
            given = GivenDistances(condensed(points, job, checked=True), plan.n).in_safe_range()
            source, exponent = given.open(job), given.exponent
        Z = kernels.run_plan(
            plan, source, heads, labels, duplicates, frame, executor, request.as_found
        )
    except kernels.DistanceOutOfRange as error:
        *pair, distance = error.args
        for rows in heads, labels:
            pair = pair if rows is None else sorted(rows[pair].tolist())
        raise points.undefined_distance(pair[0], pair[1], distance) from None
    return in_true_unit(Z, exponent)


def _from_distances(plan: Plan, profile: Profile, given: GivenDistances, as_found: bool) -> Floats:
    job, given = profile.job, given.in_safe_range() if plan.rescaled else given
    try:
        source, duplicates = given.open(job, profile.canonical), None
        points = order = kernels.rank_by_distances(source) if profile.canonical else None
        if plan.driver == "prim" and order is not None:
            points = np.argsort(order).astype(np.int32)  # Prim wants each point's slot
        if plan.duplicates == "grouped" and (classes := profile.duplicates):
            firsts = classes.firsts()
            between = kernels.between(source, firsts, firsts)
            source = kernels.Given(job, between, len(between), 1, "rows")
            if order is not None:  # the same classes, of slots
                numbers = np.cumsum(classes.starts).take(np.argsort(classes.order))
                classes = equal_rows(job, numbers.take(order)[:, None])
            points = classes.firsts()
            duplicates = kernels.Duplicates(job, classes.order, classes.starts)
        Z = kernels.run_plan(plan, source, points, order, duplicates, as_found=as_found)
    except kernels.DistanceOutOfRange:
        raise kernels.PlanFailed from None
    adds = plan.method not in ("single", "complete")
    if adds and not plan.rescaled and kernels.may_have_underflowed(Z):
        raise kernels.PlanFailed
    Z = in_true_unit(Z, given.exponent)
    if plan.method in GEOMETRIC:
        given.check_squares(Z[:, 2], plan.method)
    return Z
