"""Cophenetic distances, and how well they match the data."""

import math
from collections.abc import Callable
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Floats
from .._core.instruction_sets import kernels
from .._core.resources import Progress, reporting, require_memory, thread_count
from .._input.read import BLOCK_ENTRIES, open_unchecked, read_input
from .read import infinite_joins, read_tree, require_same_leaves

_LEAST_ROWS = 16  # a thinner block would spend its time on loading the points


@overload
def cophenet(Z: ArrayLike, Y: None = None, *, workers: int | None = None) -> Floats: ...
@overload
def cophenet(
    Z: ArrayLike, Y: ArrayLike, *, workers: int | None = None
) -> tuple[np.float64, Floats]: ...
def cophenet(Z: ArrayLike, Y: ArrayLike | None = None, *, workers: int | None = None) -> Any:
    """Find the height at which each pair of observations is first joined.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    Y : array_like of shape (n * (n - 1) / 2,), optional
        Condensed distances to compare with.
    workers : int, optional
        As for `linkage`.

    Returns
    -------
    c : float
        The correlation between `Y` and `d`, where `d` is finite. Returned only if `Y` is given.
    d : ndarray of shape (n * (n - 1) / 2,)
        The cophenetic distances, condensed; ``inf`` between the trees of a forest.

    See Also
    --------
    cophenetic_correlation : `c` alone, from points, in linear memory.
    """
    tree = read_tree(Z, check_sizes=True)
    pairs = tree.n * (tree.n - 1) // 2
    if Y is not None and np.shape(Y) != (pairs,):
        raise ValueError(
            f"`Y` must hold the {pairs} condensed distances between Z's {tree.n} leaves, but has "
            f"shape {np.shape(Y)}. cophenetic_correlation also takes points, or a square matrix "
            'of distances with metric="precomputed".'
        )
    require_memory(
        8 * pairs,
        f"The cophenetic matrix of {tree.n:,} leaves",
        "For the correlation alone, cophenetic_correlation does without it.",
    )
    correlation = None if Y is None else np.float64(cophenetic_correlation(Z, Y, workers=workers))
    with kernels.Job(thread_count(workers, 2 * pairs)) as job:
        distances = kernels.Cophenetic(tree, tree.heights, job).distances()
    return distances if Y is None else (correlation, distances)


def cophenetic_correlation(
    Z: ArrayLike,
    y: ArrayLike,
    metric: str | Callable[..., float] = "euclidean",
    *,
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> float:
    """Measure how faithfully a tree keeps the distances between observations.

    The result is ``cophenet(Z, pdist(y, metric))[0]``, but no matrix is ever stored: it takes
    O(n^2) time and memory linear in n.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    y : array_like
        Points, condensed distances, or a square matrix with ``metric="precomputed"``.
    metric, workers, progress, **metric_kwargs
        As for `linkage`.

    Returns
    -------
    float
        Pearson's correlation between the distances and the cophenetic distances, over all
        pairs that Z joins at a finite height; NaN if either is constant.

    Examples
    --------
    >>> import agglo
    >>> X = [[0], [1], [10], [12]]
    >>> round(agglo.cophenetic_correlation(agglo.linkage(X, "average"), X), 3)
    0.978
    """
    tree = read_tree(Z, check_sizes=True)
    merges = ~infinite_joins(tree)
    source = read_input(y, metric, metric_kwargs, workers, endless=not merges.all())
    require_same_leaves(tree, source.n, "y")
    n = tree.n
    pairs = n * (n - 1) // 2
    threads = thread_count(workers, source.cost + 2 * pairs)
    lowest, tallest = tree.heights.min(), tree.heights.max(where=merges, initial=0)
    if not lowest < tallest:
        return math.nan

    # The heights' mean and spread need no pairs: a merge stands for |left| * |right| of them.
    weights = tree.sizes[tree.children].prod(axis=1, dtype=np.float64) * merges
    merged_pairs = weights.sum()
    heights = np.where(merges, tree.heights - lowest, 0) * _normaliser(tallest - lowest)
    heights -= (weights * heights).sum() / merged_pairs
    height_squares = (weights * heights**2).sum()

    leaves = np.arange(n, dtype=np.int32)
    roots = kernels.cluster_tops(tree, merges)[:n]
    largest_tree = leaves[roots == np.bincount(roots).argmax()]
    sums = np.zeros((n - 1, 3))
    with (
        reporting(progress, pairs, "pair") as report,
        kernels.Job(threads) as job,
        open_unchecked(source, job) as distances,
    ):
        cophenetic = kernels.Cophenetic(tree, heights, job)
        # One point's distances give a centre near enough to the mean for a single pass.
        sample = kernels.between(distances, largest_tree[:1], largest_tree[1:])
        scale = _normaliser(np.abs(sample).max())
        centre = float(np.median(sample * scale))
        start = 0
        while start < n - 1:
            stop = min(start + max(BLOCK_ENTRIES // (n - start), _LEAST_ROWS), n - 1)
            block = kernels.between(distances, leaves[start:stop], leaves[start:])
            if not merges.all():  # a pair at the centre adds nothing to any sum
                block[roots[start:stop, None] != roots[start:]] = centre / scale
            sums[start:stop] = cophenetic.moments(block, scale, centre)
            start = stop
            if report is not None:
                report(1 - (1 - start / n) ** 2)
    total, squares, products = (column.sum() for column in sums.T)
    if not np.isfinite(squares):
        raise ValueError("The distances must be finite, and their squares must have a finite sum.")
    spread = (squares - total * total / merged_pairs) * height_squares
    return float(np.clip(products / math.sqrt(spread), -1, 1)) if spread > 0 else math.nan


def _normaliser(largest: float) -> float:
    """The power of two that brings values near 1, so that their squares stay in range."""
    return math.ldexp(1, min(-math.frexp(largest)[1], 1000))
