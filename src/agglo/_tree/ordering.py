"""Optimal leaf ordering."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.instruction_sets import kernels
from .._core.resources import Progress, reporting, require_memory, thread_count
from .._input.points import Points
from .._input.read import BLOCK_ENTRIES, Source, open_unchecked, read_input
from .read import infinite_joins, read_tree, require_same_leaves

# Orders are tied if their costs differ by the canonical tolerance, plus this share of the largest
# distance for each leaf. So a change of unit or origin, which only rounds, decides nothing.
_NOISE = 64 * float(np.finfo(np.float64).eps)
_LARGEST_SUMMABLE = 1e290


def optimal_leaf_ordering(
    Z: ArrayLike,
    y: ArrayLike,
    metric: str | Callable[..., float] = "euclidean",
    *,
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> NDArray[np.float64]:
    """Swap children so that the distances between neighbouring leaves have the least sum.

    The order is the true optimum. Finding it takes ``8 * n**2`` bytes and, at worst, O(n^3) time.
    Among orders whose sums differ by rounding only, Z's own structure decides; so a tree from
    ``ties="canonical"`` gets one order, whatever the row order or unit of the data.

    If Z is a forest, with joins at height ``inf``, distances may be ``inf`` too. Each then counts
    as twice the largest finite distance.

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
    ndarray of shape (n - 1, 4)
        A copy of Z, with columns 0 and 1 swapped in some rows.

    Raises
    ------
    MemoryError
        At once, if the table does not fit in the available memory.

    References
    ----------
    Z. Bar-Joseph, D. K. Gifford and T. S. Jaakkola, "Fast optimal leaf ordering for hierarchical
    clustering", Bioinformatics 17 (2001), S22-S29.

    Examples
    --------
    >>> import agglo
    >>> X = [[1], [0], [11], [10]]
    >>> agglo.leaves_list(agglo.optimal_leaf_ordering(agglo.linkage(X), X)).tolist()
    [1, 0, 3, 2]
    """
    is_forest = bool(infinite_joins(read_tree(Z)).any())
    source = read_input(y, metric, metric_kwargs, workers, endless=is_forest)
    return order_leaves(Z, source, workers=workers, progress=progress)


def ordering_bytes(n: int) -> int:
    return 8 * n * (_row_length(n) + 64) + 8 * min(n * n, BLOCK_ENTRIES)


def require_ordering_memory(n: int) -> None:
    require_memory(
        ordering_bytes(n),
        f"The optimal order of {n:,} leaves",
        "It grows with the square of their number: order a sample, or keep linkage's own order.",
    )


def _row_length(n: int) -> int:
    """An odd number of cache lines, or the cells of a column would compete for one cache set."""
    return 8 * (-(-n // 8) | 1)


def order_leaves(
    Z: ArrayLike, source: Source, *, workers: int | None, progress: Progress
) -> NDArray[np.float64]:
    tree = read_tree(Z, check_sizes=True)
    require_same_leaves(tree, source.n, "y")
    require_ordering_memory(tree.n)
    threads = thread_count(workers, source.cost + 5 * tree.n**2)
    endless = not isinstance(source, Points) and source.endless
    # These subtract from 1, so their noise does not shrink with the distances.
    least_scale = isinstance(source, Points) and source.is_angular
    with reporting(progress, tree.n, "leaf") as report, kernels.Job(threads, report) as job:
        with open_unchecked(source, job) as distances:
            table, largest = _distance_table(distances, tree, endless)
        ordering = kernels.Ordering(tree, table, job)
        ordering.solve()
        flipped = ordering.flips(kernels.CANONICAL_TOLERANCE, _NOISE * max(largest, least_scale))
    ordered = np.array(Z, dtype=np.float64, order="C")
    ordered[flipped, :2] = ordered[flipped, 1::-1]
    return ordered


def _distance_table(
    distances: kernels.Distances, tree: kernels.Tree, endless: bool
) -> tuple[NDArray[np.float64], float]:
    """The distances between leaves, in their order, above the diagonal; and the largest."""
    n, leaves = tree.n, tree.leaves()
    table = np.zeros((n, _row_length(n)))
    largest = 0.0
    step = max(1, BLOCK_ENTRIES // n)
    for start in range(0, n, step):
        block = kernels.between(distances, leaves[start : start + step], leaves[start:])
        np.fill_diagonal(block, 0)
        counted = block != np.inf if endless else True
        if not np.isfinite(extreme := max(block.max(where=counted, initial=0), -block.min())):
            raise ValueError("The distances must contain only finite values.")
        largest = max(largest, extreme)
        table[start : start + step, start:n] = block
    if largest > _LARGEST_SUMMABLE:
        table *= 2.0**-64
        largest *= 2.0**-64
    if endless:
        np.minimum(table, 2 * largest or 1, out=table)
    return table, largest
