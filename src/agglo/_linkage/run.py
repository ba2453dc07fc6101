"""Runs a plan."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.arrays import Floats, Slots
from .._core.instruction_sets import kernels
from .._core.resources import Report, require_memory
from .._input.given import BEYOND_SAFE_RANGE, GivenDistances
from .._input.points import Points
from .._input.prepared import Prepared
from .._input.read import Source, condensed, naming_undefined
from .plan import GEOMETRIC, Plan, make_plan
from .profile import Frame, Profile, equal_rows

_MOST_SELF_DISTANCE = 16  # times the usual rounding of a cosine
_LINEAR_MEMORY = "Points with a named metric need only linear memory."


@dataclass(frozen=True)
class Request:
    method: str
    canonical: bool
    threads: int
    report: Report | None = None
    as_found: bool = False  # single linkage: column 0 holds the child that was reached first
    max_distance: float | None = None
    # Given the points, their masses and the filter's frame: somewhere else for the large searches.
    executor: Callable[[Plan, Prepared, Floats | None, Frame | None], kernels.Executor] | None = (
        None
    )


def cluster(
    source: Source, request: Request, planner: Callable[[Profile], Plan] = make_plan
) -> Floats:
    """The linkage matrix."""
    if isinstance(source, Points) and not request.canonical:
        source = source.as_scipy_rounds()
    with kernels.Job(request.threads, request.report) as job:
        profile = Profile(job, source, request.method, request.canonical)
        plan = planner(profile)
        require_memory(
            plan.least_memory,
            f"{plan.method.capitalize()} linkage of {plan.n:,} points",
            _LINEAR_MEMORY * (not plan.features and plan.quadratic_memory),
        )
        if isinstance(source, GivenDistances):
            Z, order = _in_turn(plan, partial(_from_distances, profile, source, request))
        else:
            Z = with_equal_rows_at_0(_from_points(plan, profile, request), source)
            order = profile.ranked and profile.ranked.order
    return up_to(request.max_distance, Z, plan.n, order)


def _in_turn[T](plan: Plan, follow: Callable[[Plan], T]) -> T:
    for each in plan.with_fallbacks():
        with suppress(kernels.PlanFailed):
            return follow(each.fitted())
    raise kernels.InputChanged  # nothing else makes the last plan fail


def up_to(limit: float | None, Z: Floats, n: int, order: Slots | None) -> Floats:
    """The rows before the first above the limit, and then the roots joined."""
    if limit is not None and (above := np.flatnonzero(Z[:, 2] > limit)).size:
        Z = Z[: above[0]]
    return Z if len(Z) == n - 1 else kernels.with_roots_joined(Z, n, order)


def with_equal_rows_at_0(Z: Floats, source: Source) -> Floats:
    if isinstance(source, Points) and source.is_angular:
        lowest = Z[:, 2].min(where=Z[:, 2] > 0, initial=np.inf)
        if lowest <= _MOST_SELF_DISTANCE * kernels.cosine_noise(source.X.shape[1]):
            kernels.level_duplicates(Z, source.sort_keys())
    return Z


def _from_points(plan: Plan, profile: Profile, request: Request) -> Floats:
    job, points, ranked = profile.job, profile.source, profile.ranked
    assert isinstance(points, Points)
    labels, heads, duplicates, exponent = ranked and ranked.order, None, None, points.exponent
    if any(each.duplicates != "ordinary" for each in plan.with_fallbacks()) and (
        classes := profile.duplicates
    ):
        duplicates = kernels.Duplicates(job, classes.order, classes.starts)
        heads = np.sort(classes.firsts()) if plan.duplicates == "grouped" else None
    prepared = None
    with naming_undefined(points, heads):
        if not profile.called:
            prepared = profile.prepared if heads is None else profile.prepared.rows(heads)
            source = prepared.open(job)
        elif plan.method == "single":
            source = points.open(job)
        else:  # rows ask for some pairs twice, and a user's function is called once for each
            given = GivenDistances(condensed(points, job, checked=True), plan.n).in_safe_range()
            source, exponent = given.open(job), given.exponent
        source, unit = profile.weigh(source), profile.unit(exponent)
        limit = unit.limit(request.max_distance)
        run = kernels.Clustering(source, plan.n, heads, labels, duplicates, request.as_found, limit)
        Z = _in_turn(plan, partial(_follow, run, profile, request, prepared))
    return unit.restore(Z)


def _follow(
    run: kernels.Clustering,
    profile: Profile,
    request: Request,
    prepared: Prepared | None,
    plan: Plan,
) -> Floats:
    frame = profile.frame if plan.filters else None
    if prepared and request.executor and (plan.filters or plan.row_budget):
        return run.follow(plan, frame, request.executor(plan, prepared, profile.masses, frame))
    return run.follow(plan, frame)


def _from_distances(
    profile: Profile, given: GivenDistances, request: Request, plan: Plan
) -> tuple[Floats, Slots | None]:
    """Z as far as it goes, and the points by canonical rank."""
    job, given = profile.job, given.in_safe_range() if plan.rescaled else given
    unit = profile.unit(given.exponent)
    job.recover()
    try:
        # An order of distances needs only a large number for inf; an average needs inf itself.
        source = profile.weigh(
            given.open(job, profile.canonical, BEYOND_SAFE_RANGE * plan.rescaled)
        )
        duplicates = None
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
        if plan.rescaled and plan.method != "single":
            source = profile.weigh(given.open(job, profile.canonical, math.inf))
        limit = unit.limit(request.max_distance)
        run = kernels.Clustering(source, plan.n, points, order, duplicates, request.as_found, limit)
        Z = run.follow(plan)
    except kernels.DistanceOutOfRange:
        raise kernels.PlanFailed from None
    adds = plan.method not in ("single", "complete")
    if adds and not plan.rescaled and kernels.may_have_underflowed(Z):
        raise kernels.PlanFailed
    if plan.rescaled and given.endless:
        Z = Z[Z[:, 2] < BEYOND_SAFE_RANGE / 2]
    Z = unit.restore(Z)
    if plan.method in GEOMETRIC and len(Z):
        given.check_squares(Z[:, 2], plan.method)
    return Z, order
