"""Statistics of each merge's subtree."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.instruction_sets import kernels
from .read import infinite_joins, read_floats, read_tree


def inconsistency(tree: kernels.Tree, depth: int) -> NDArray[np.float64]:
    if not depth >= 0 or depth != np.floor(depth):
        raise ValueError(f"The depth must be a nonnegative integer, not {depth!r}.")
    joins = infinite_joins(tree)
    if joins.any():  # the kernel takes its unit from the last height, which must be finite
        heights = np.minimum(tree.heights, tree.heights.max(where=~joins, initial=0))
        tree = kernels.Tree(np.column_stack([tree.children, heights, tree.sizes[tree.n :]]))
    R = kernels.inconsistency(tree, int(min(depth, tree.n)))
    R[np.ix_(joins, [0, 1, 3])] = np.inf, 0, np.inf
    return R


def read_inconsistency(tree: kernels.Tree, R: ArrayLike) -> NDArray[np.float64]:
    R = read_floats(R, "R")
    if R.shape != (tree.n - 1, 4):
        raise ValueError(
            f"Inconsistency matrix 'R' must have Z's shape, {(tree.n - 1, 4)}, not {R.shape}."
        )
    if not R.min() >= 0:  # rare: only a coefficient below an inversion may be negative
        if np.isnan(R).any():
            raise ValueError("Inconsistency matrix 'R' contains NaN.")
        if R[:, :3].min() < 0:
            raise ValueError("Inconsistency matrix 'R' has a negative mean, deviation or count.")
    return R


def inconsistent(Z: ArrayLike, d: int = 2) -> NDArray[np.float64]:
    """Compare the height of each merge with the heights just below it.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    d : int, default 2
        How many levels of merges to include, counting the merge itself.

    Returns
    -------
    R : ndarray of shape (n - 1, 4)
        For each row of Z: the mean of those heights, their sample standard deviation, their
        number, and the inconsistency coefficient, ``(height - mean) / deviation`` or 0. A row at
        height ``inf`` has an infinite mean and coefficient, and a deviation of 0.
    """
    return inconsistency(read_tree(Z), d)


def maxdists(Z: ArrayLike) -> NDArray[np.float64]:
    """Find the greatest height in each merge's subtree.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.

    Returns
    -------
    ndarray of shape (n - 1,)
        Equal to ``Z[:, 2]`` unless the tree has inversions.
    """
    tree = read_tree(Z)
    return kernels.largest_below(tree, tree.heights)


def maxinconsts(Z: ArrayLike, R: ArrayLike) -> NDArray[np.float64]:
    """Find the greatest inconsistency coefficient in each merge's subtree.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    R : array_like of shape (n - 1, 4)
        The result of `inconsistent`.

    Returns
    -------
    ndarray of shape (n - 1,)
    """
    return maxRstat(Z, R, 3)


def maxRstat(Z: ArrayLike, R: ArrayLike, i: int) -> NDArray[np.float64]:
    """Find the greatest value of one inconsistency statistic in each merge's subtree.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    R : array_like of shape (n - 1, 4)
        The result of `inconsistent`.
    i : {0, 1, 2, 3}
        The column of R.

    Returns
    -------
    ndarray of shape (n - 1,)
    """
    tree = read_tree(Z)
    R = read_inconsistency(tree, R)
    if not isinstance(i, int | np.integer):
        raise TypeError(f"`i` must be an integer, not {i!r}.")
    if not 0 <= i <= 3:
        raise ValueError(f"`i` must be a column of R, from 0 to 3, not {i}.")
    return kernels.largest_below(tree, R[:, int(i)])
