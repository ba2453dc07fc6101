"""Runs a request on checked input, with a second attempt where the first shows the need."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ._arrays import Floats, Slots, in_true_unit
from ._from_points import from_points
from ._given import GivenDistances
from ._inputs import Source
from ._plan import GEOMETRIC, Request, by_distances, is_plain_single, require_rows
from ._ranks import Classes, equal_rows
from ._simd import kernels
from ._ties import referee_for

_CROWD = 12
_MOST_DISTINCT = 2048  # their own matrix takes 32 MB


def cluster(source: Source, request: Request) -> Floats:
    """The linkage matrix."""
    if isinstance(source, GivenDistances):
        # The kernels check each distance as they read it, which saves a pass over them all.
        try:
            Z = _attempt(_from_distances, source, request)
            if request.method in ("single", "complete") or not kernels.may_have_underflowed(Z):
                return Z
        except kernels.DistanceOutOfRange:
            pass
        source = replace(source, exponent=source.safe_exponent())
        Z = _attempt(_from_distances, source, request)
        if request.method in GEOMETRIC and source.exponent < 0:
            _require_squares(Z, source.exponent)
        return Z

    points = source.in_safe_range()
    try:
        return _attempt(from_points, points, request)
    except kernels.TieMet:
        pass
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
    if request.canonical and given.values.ndim == 2 and given.layout == "upper":
        # Where the triangles differ by noise, the order of the rows must not choose between them.
        given = replace(given, layout="mean")
    source, referee = given.open(job), referee_for(given, request)
    order = kernels.rank_by_distances(source) if request.canonical else None
    if request.method != "single":
        return kernels.rows_linkage(
            source, request.method, referee, space == "square", order, order
        )
    if is_plain_single(given):
        return kernels.plain_single_linkage(source, referee, order, order)
    heads, twins = None if order is None else np.argsort(order).astype(np.int32), None
    if copies := _crowds_of_copies(source, order):
        heads, twins = copies.firsts(), copies.twins(job)
        points = heads if order is None else order.take(heads)
        source = kernels.Given(job, source.rows(points, points), len(points), 1, "rows")
    frontier = kernels.DenseFrontier(source)
    return kernels.single_linkage(frontier, given.n, referee, heads, twins, order)


def _crowds_of_copies(source: kernels.Distances, order: Slots | None) -> Classes | None:
    """The classes of equal points, by slot, if they are few and overflow the lists of neighbours.

    Every point would otherwise have its whole row read, half of it down a column.
    """
    everyone = np.arange(source.n)
    zeros = (source.rows(everyone[:: source.n // 4], everyone) == 0).sum(axis=1)
    if np.median(zeros) < max(_CROWD, source.n / _MOST_DISTINCT):
        return None
    least, hashes = kernels.sketch_points(source)
    keys = np.c_[hashes.view(np.uint32).reshape(-1, 2), np.where(least == 0, -1, everyone)]
    copies = equal_rows(source.job, keys if order is None else keys.take(order, axis=0))
    return copies if copies.count <= _MOST_DISTINCT else None
