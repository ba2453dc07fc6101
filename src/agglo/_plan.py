"""Chooses the driver, the space and the referee for a request, and runs them."""

from dataclasses import replace

import numpy as np

from ._arrays import Floats, Slots, take_rows
from ._distance_ranks import rank_by_distances
from ._given import GivenDistances
from ._inputs import Source
from ._points import Points
from ._ranks import equal_rows, rank_points
from ._resources import Report, require_memory
from ._simd import kernels
from ._ties import canonical_referee

GEOMETRIC = ("ward", "centroid", "median")
MOST_POINTS_FOR_SCIPY_TIES = 50_000  # SciPy itself needs 20 GB here


def is_canonical(source: Source, ties: str) -> bool:
    if ties not in ("auto", "scipy", "canonical"):
        raise ValueError(f'`ties` must be "auto", "scipy" or "canonical", not {ties!r}.')
    if ties == "auto":
        return isinstance(source, Points) and source.n > MOST_POINTS_FOR_SCIPY_TIES
    return ties == "canonical"


def cluster(
    source: Source, method: str, canonical: bool, threads: int, report: Report | None
) -> Floats:
    referee = canonical_referee(source) if canonical else kernels.Referee(False)
    with kernels.Job(threads, report) as job:
        order = None
        if isinstance(source, Points):
            source = source.in_safe_range()
            if canonical:
                order = rank_points(job, source.X).order
                source = replace(source, X=take_rows(source.X, order))
            distances = source.open(job)
            if method == "single":
                Z = kernels.single_linkage(kernels.dense_frontier(distances), source.n, referee, None, None, order)
            else:
                Z = kernels.rows_linkage(distances, method, referee, None, order)
        else:
            distances = source.open(job)
            if canonical:
                order = rank_by_distances(distances)
            if method == "single":
                heads = None if order is None else np.argsort(order).astype(np.int32)
                Z = kernels.single_linkage(kernels.dense_frontier(distances), source.n, referee, heads, None, order)
            else:
                Z = kernels.rows_linkage(distances, method, referee, order, order)
    Z[:, 2] = np.ldexp(Z[:, 2], -source.exponent)
    return Z
