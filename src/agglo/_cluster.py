"""Runs a plan: puts the points in rank order, calls the kernels, and restores the unit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from . import _plan
from ._arrays import Floats, Slots, largest_magnitude, row_chunks, take_rows
from ._distance_ranks import rank_by_distances
from ._given import GivenDistances
from ._inputs import Source
from ._metrics import Prepared
from ._points import Points
from ._ranks import Classes, equal_rows, rank_points
from ._resources import Report, require_memory
from ._simd import kernels
from ._ties import canonical_referee, cosine_error, replaying_referee

# Below this, looking for repeated points costs more than they could.
_FEWEST_POINTS_TO_GROUP = 400
_SAMPLE_FOR_ORIGIN = 255


def cluster(
    source: Source,
    method: str,
    canonical: bool,
    threads: int,
    report: Report | None,
    remote: Any = None,
) -> Floats:
    """The linkage matrix of checked input."""

    def attempt(run: Callable[..., Floats], source: Source, *arguments: Any) -> Floats:
        with kernels.Job(threads, report) as job:
            return _in_true_unit(run(job, source, method, canonical, *arguments), source.exponent)

    if isinstance(source, GivenDistances):
        try:
            Z = attempt(_from_distances, source)
            if method in ("single", "complete") or not kernels.may_have_underflowed(Z):
                return Z
        except kernels.DistanceOutOfRange:
            pass
        return attempt(_from_distances, replace(source, exponent=source.safe_exponent()))

    try:
        if callable(source.metric) and method != "single":
            return _from_callable(source, method, canonical, report)
        try:
            return attempt(_from_points, source.in_safe_range(), None, remote)
        except kernels.TieMet:
            pass
        return attempt(_from_points, source.in_safe_range(), "rows", remote)
    except kernels.DistanceOutOfRange as error:
        raise source.undefined_distance(*error.args) from None


def _in_true_unit(Z: Floats, exponent: int) -> Floats:
    if exponent:
        with np.errstate(over="ignore", under="ignore"):
            Z[:, 2] = np.ldexp(Z[:, 2], -exponent)
        if np.isinf(Z[:, 2]).any():
            raise ValueError(
                "The tallest merge is beyond the finite values of float64. Scale the data down."
            )
    return Z


def _require_rows(n: int, features: int, method: str) -> None:
    require_memory(
        kernels.row_bytes(n, features),
        f"{method.capitalize()} linkage of {n:,} points from rows of distances",
        f"From points, these need only linear memory: {_plan.LINEAR_MEMORY}. Centroid and median "
        'on tied points with many features also need ties="canonical" for that.',
    )


def _from_distances(
    job: "kernels.Job", given: GivenDistances, method: str, canonical: bool
) -> Floats:
    if method != "single":
        _require_rows(given.n, 0, method)
    if not canonical:
        source, referee, order = given.open(job), kernels.Referee(False), None
    else:
        # Noise between the triangles must not let the order of the rows choose one.
        noisy = given.values.ndim == 2 and given.layout == "upper"
        source = (replace(given, layout="mean") if noisy else given).open(job)
        referee, order = canonical_referee(given), rank_by_distances(source)
    if method != "single":
        return kernels.rows_linkage(source, method, referee, order, order)
    ranks = None if order is None else np.argsort(order).astype(np.int32)
    return kernels.single_linkage(
        kernels.dense_frontier(source), given.n, referee, ranks, None, order
    )


def _from_callable(points: Points, method: str, canonical: bool, report: Report | None) -> Floats:
    """Rows would call the function more than once for some pairs, so store its results."""
    pairs = points.n * (points.n - 1) // 2
    require_memory(
        8 * pairs + kernels.row_bytes(points.n, 0),
        f"{method.capitalize()} linkage of {points.n:,} points with a function as the metric",
        f"These need only linear memory: {_plan.LINEAR_MEMORY}.",
    )
    with kernels.Job(1, report) as job:
        order = rank_points(job, points.X).order if canonical else None
        source = (points if order is None else points.reordered(order)).open(job)
        given = GivenDistances(np.empty(pairs), points.n)
        try:
            kernels.condense(source, given.values)
        except kernels.DistanceOutOfRange as error:
            raise _renumbered(error, order) from None
        given = replace(given, exponent=given.safe_exponent())
        referee = canonical_referee(points) if canonical else kernels.Referee(False)
        Z = kernels.rows_linkage(given.open(job), method, referee, None, order)
    return _in_true_unit(Z, given.exponent)


def _from_points(
    job: "kernels.Job",
    points: Points,
    method: str,
    canonical: bool,
    space: _plan.Space | None,
    remote: Any,
) -> Floats:
    order, classes = None, None
    if canonical:
        require_memory(points.X.nbytes + 32 * points.n, "Sorting the points")
        ranked = rank_points(job, points.X)
        order, points = ranked.order, points.reordered(ranked.order)
        classes = ranked._replace(order=np.arange(points.n, dtype=np.int32))
    space = space or _plan.choose_space(points, method)
    referee = canonical_referee(points) if canonical else kernels.Referee(False)
    try:
        if method == "single":
            return _single(job, points, space, referee, classes, order, remote)
        if space == "rows":
            _require_rows(points.n, points.X.shape[1], method)
            return kernels.rows_linkage(points.open(job), method, referee, None, order)
        return _from_summaries(job, points, method, space, referee, classes, order, remote)
    except kernels.DistanceOutOfRange as error:
        raise _renumbered(error, order) from None


def _renumbered(error: "kernels.DistanceOutOfRange", rows: Slots | None) -> ArithmeticError:
    i, j, distance = error.args
    return error if rows is None else type(error)(*sorted(rows[[i, j]].tolist()), distance)


def _single(
    job: "kernels.Job",
    points: Points,
    space: _plan.Space,
    referee: "kernels.Referee",
    classes: Classes | None,
    order: Slots | None,
    remote: Any,
) -> Floats:
    if callable(points.metric) or (space == "rows" and points.n < _FEWEST_POINTS_TO_GROUP):
        frontier = kernels.dense_frontier(points.open(job))
        return kernels.single_linkage(frontier, points.n, referee, None, None, order)
    prepared = points.prepared
    require_memory(3 * prepared.points.nbytes + 300 * points.n, "Single linkage")
    classes = classes or equal_rows(job, points.X if prepared.offsets is not None else prepared.points)
    heads, twins = np.arange(points.n, dtype=np.int32), None
    if classes.count < points.n:
        heads, twins = np.sort(classes.firsts()), classes.twins(job)
        prepared = prepared.rows(heads)
    if space == "boxes":
        frontier = kernels.BoxFrontier(job, prepared.points, prepared.formula == "euclidean")
        heads = heads[frontier.order]
    elif space == "products":
        noise = cosine_error(prepared)
        frontier = kernels.ProductFrontier(prepared.open(job), *_screening(prepared), noise)
    else:
        frontier = kernels.dense_frontier(prepared.open(job))
    try:
        return kernels.single_linkage(frontier, points.n, referee, heads, twins, order)
    except kernels.DistanceOutOfRange as error:
        raise _renumbered(error, heads) from None


def _from_summaries(
    job: "kernels.Job",
    points: Points,
    method: str,
    space: _plan.Space,
    referee: "kernels.Referee",
    classes: Classes | None,
    order: Slots | None,
    remote: Any,
) -> Floats:
    prepared = points.prepared
    n, features = prepared.points.shape
    require_memory(n * (700 + 32 * features if space == "boxes" else 600 + 9 * features), "Linkage")
    if not referee.canonical:
        referee, classes = replaying_referee(prepared), equal_rows(job, prepared.points)
    elif prepared.formula == "cosine":
        classes = _parallel_rows(job, prepared.points)
    assert classes is not None
    screening = _screening(prepared) if space == "products" else None
    return kernels.summary_linkage(
        prepared.open(job), method, referee, classes.twins(job), order, screening, remote
    )


def _unit_rows(X: Floats) -> Floats:
    return X / np.sqrt((X * X).sum(axis=1, keepdims=True))


def _parallel_rows(job: "kernels.Job", X: Floats) -> Classes:
    directions = np.empty_like(X)
    for rows in row_chunks(X):
        directions[rows] = _unit_rows(X[rows])
    return equal_rows(job, directions, 4 * np.finfo(float).eps)


def _screening(prepared: Prepared) -> tuple[Floats, float]:
    """A point amid the data, which outliers do not move, and a bound on distances from it."""
    X = prepared.points
    sample = X[:: -(-len(X) // _SAMPLE_FOR_ORIGIN)]
    if prepared.formula == "cosine":
        return np.median(_unit_rows(sample), axis=0), 2.0
    return np.median(sample, axis=0), 2 * largest_magnitude(X)
