"""Runs a request on checked input, with a second attempt where the first shows the need."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import Floats, Slots, in_true_unit
from .._core.instruction_sets import kernels
from .._input.given import GivenDistances
from .._input.points import Points
from .._input.read import Source
from .from_points import from_points
from .plan import GEOMETRIC, Request, by_distances, is_plain_single, require_rows
from .ranks import equal_rows
from .ties import referee_for

_CROWD = 12
_MOST_DISTINCT = 2048  # their own matrix takes 32 MB


def cluster(source: Source, request: Request) -> Floats:
    """The linkage matrix."""
    if isinstance(source, GivenDistances):
        Z = _cluster_given(source, request)
        if request.method in GEOMETRIC and Z[0, 2] < 0:  # the least distance merges first
            source.refuse_negative(request.method)
        return Z
    points = source.in_safe_range()
    return with_equal_rows_at_0(_cluster_points(points, request), points)


def with_equal_rows_at_0(Z: Floats, source: Source) -> Floats:
    if isinstance(source, Points) and getattr(source.metric, "name", "") in (
        "cosine",
        "correlation",
    ):
        kernels.level_duplicates(Z, source.X)
    return Z


def _cluster_given(given: GivenDistances, request: Request) -> Floats:
    # The kernels check each distance as they read it, which saves a pass over them all.
    with suppress(kernels.DistanceOutOfRange):
        Z = _attempt(_from_distances, given, request)
        if request.method in ("single", "complete") or not kernels.may_have_underflowed(Z):
            return Z
    given = given.in_safe_range()
    try:
        Z = _attempt(_from_distances, given, request)
    except kernels.DistanceOutOfRange:
        raise kernels.InputChanged from None
    if request.method in GEOMETRIC and given.exponent < 0:
        _require_squares(Z, given.exponent)
    return Z


def _cluster_points(points: Points, request: Request) -> Floats:
    with suppress(kernels.TieMet):
        return _attempt(from_points, points, request)
    return _attempt(from_points, points, replace(request, space=by_distances(points, request)))


def _require_squares(Z: Floats, exponent: int) -> None:
    """Scaling the largest distances down must not have cost the smallest their squares."""
    heights = Z[Z[:, 2] > 0, 2]
    if len(heights) and heights.min() < 2.0 ** (-511 - exponent):
        raise ValueError(
            "This method squares the distances, and the finite values of float64 cannot hold the "
            f"squares of both {heights.min():.3g} and {heights.max():.3g}. Clip the largest."
        )


def _attempt(
    run: Callable[[kernels.Job, Any, Request], Floats], source: Source, request: Request
) -> Floats:
    with kernels.Job(request.threads, request.report) as job:
        return in_true_unit(run(job, source, request), source.exponent)


def _from_distances(job: kernels.Job, given: GivenDistances, request: Request) -> Floats:
    space = request.space or by_distances(given, request)
    if request.method != "single":
        require_rows(given, space, request.method)
    source, referee = given.open(job, request.canonical), referee_for(given, request)
    order = kernels.rank_by_distances(source) if request.canonical else None
    if request.method != "single":
        return kernels.rows_linkage(
            source, request.method, referee, space == "square", order, order
        )
    if is_plain_single(given):
        return kernels.plain_single_linkage(source, referee, order, order)
    heads, twins = None if order is None else np.argsort(order).astype(np.int32), None
    if found := _crowds_of_copies(source):
        classes, between = found
        copies = equal_rows(job, (classes if order is None else classes.take(order))[:, None])
        heads, twins = copies.firsts(), copies.twins(job)
        source = kernels.Given(job, between, len(between), 1, "rows")
    frontier = kernels.DenseFrontier(source)
    return kernels.single_linkage(frontier, given.n, referee, heads, twins, order)


def _crowds_of_copies(source: kernels.Distances) -> tuple[Slots, Floats] | None:
    """Each point's class of equal ones, and the distances between the classes, if they are few and
    overflow the lists of neighbours.

    Every point would otherwise have its whole row read, half of it down a column.
    """
    everyone = np.arange(source.n)
    zeros = (source.rows(everyone[:: source.n // 4], everyone) == 0).sum(axis=1)
    if np.median(zeros) < max(_CROWD, source.n / _MOST_DISTINCT):
        return None
    classes, firsts = np.full(source.n, -1, np.int32), list[int]()
    while (unclassed := np.flatnonzero(classes < 0)).size:
        if len(firsts) == _MOST_DISTINCT:
            return None
        equal = source.rows(unclassed[:1], unclassed)[0] == 0
        classes[unclassed[equal]] = len(firsts)
        firsts.append(unclassed[0])
    between = source.rows(firsts, firsts)
    return (classes, between) if kernels.follows_classes(source, classes, between) else None
