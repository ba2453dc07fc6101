"""Flat clusters from a tree."""

import math
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.instruction_sets import kernels
from .._core.resources import require_memory
from .._core.types import Criterion
from .read import infinite_joins, read_floats, read_tree, require_same_leaves
from .statistics import inconsistency, read_inconsistency


def fcluster(
    Z: ArrayLike,
    t: float,
    criterion: Criterion = "inconsistent",
    depth: int = 2,
    R: ArrayLike | None = None,
    monocrit: ArrayLike | None = None,
) -> NDArray[np.int32]:
    """Cut a tree into flat clusters, numbered as SciPy numbers them.

    A join at height ``inf`` scores ``inf`` under every criterion, whatever `R` or `monocrit` says.
    So no finite threshold joins the roots of a forest, and asking for fewer clusters than there
    are roots gives one cluster.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    t : float or int
        The threshold or, for the two ``maxclust`` criteria, the most clusters allowed.
    criterion : str, default "inconsistent"
        What makes a subtree one cluster:

        - ``"inconsistent"``: none of its inconsistency coefficients exceeds `t`.
        - ``"distance"``: none of its heights exceeds `t`.
        - ``"maxclust"``: as ``"distance"``, at the lowest height that leaves at most `t`
          clusters. Tied merges go together, so there may be fewer; see `cut_tree`.
        - ``"monocrit"``: its value in `monocrit` does not exceed `t`.
        - ``"maxclust_monocrit"``: as ``"monocrit"``, at the lowest threshold that leaves at
          most `t` clusters.
    depth : int, default 2
        Passed to `inconsistent`, unless `R` is given.
    R : array_like of shape (n - 1, 4), optional
        The result of `inconsistent`.
    monocrit : array_like of shape (n - 1,), optional
        A value for each row of Z, such as the result of `maxinconsts`.

    Returns
    -------
    ndarray of int32, shape (n,)
        The cluster of each observation, counted from 1.

    Examples
    --------
    >>> import agglo
    >>> Z = agglo.linkage([[0], [1], [10], [12]], "average")
    >>> agglo.fcluster(Z, 2, "maxclust").tolist()
    [1, 1, 2, 2]
    """
    tree = read_tree(Z)
    t = read_threshold(t, criterion, get_args(Criterion))
    if criterion == "inconsistent":
        R = inconsistency(tree, depth) if R is None else read_inconsistency(tree, R)
        scores = kernels.largest_below(tree, _roots_apart(tree, R[:, 3]))
    elif criterion in ("distance", "maxclust"):
        scores = kernels.largest_below(tree, tree.heights)
    else:
        # A merge is also joined when one above it is, so any values can be made monotone.
        scores = kernels.least_above(tree, read_monocrit(tree, monocrit))
    if criterion.startswith("maxclust"):
        if t >= tree.n:
            return np.arange(1, tree.n + 1, dtype=np.int32)
        last_merge = tree.n - int(t) - 1
        t = np.partition(scores, last_merge)[last_merge]
    return kernels.label_depth_first(tree, scores <= t)


def read_threshold(t: float, criterion: str, criteria: tuple[str, ...]) -> float:
    if criterion not in criteria:
        raise ValueError(
            f"Invalid cluster formation criterion: {criterion!r}. Choose from {criteria}."
        )
    if math.isnan(t := float(t)):
        raise ValueError("The threshold `t` is NaN.")
    if criterion.startswith("maxclust") and t < 1:
        raise ValueError(
            f"With {criterion!r}, `t` counts clusters: it must be at least 1, not {t}."
        )
    return t


def read_monocrit(tree: kernels.Tree, monocrit: ArrayLike | None) -> NDArray[np.float64]:
    if monocrit is None or np.shape(monocrit) != (tree.n - 1,):
        raise ValueError(f"`monocrit` must have a value for each of the {tree.n - 1} rows of Z.")
    values = read_floats(monocrit, "monocrit")
    if np.isnan(values).any():
        raise ValueError(f"`monocrit` is NaN in row {np.isnan(values).argmax()}.")
    return _roots_apart(tree, values)


def _roots_apart(tree: kernels.Tree, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(infinite_joins(tree), np.inf, scores)


def cut_tree(
    Z: ArrayLike, n_clusters: ArrayLike | None = None, height: ArrayLike | None = None
) -> NDArray[np.int64]:
    """Cut a tree into exactly k clusters, or below given heights. Each cut takes linear time.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    n_clusters : int or array_like of int, optional
        For each k, from 1 to n, make the merges in the first ``n - k`` rows of Z. If k is
        less than the number of roots in a forest, that includes joins at ``inf``, whose order
        says nothing about the data.
    height : float or array_like of float, optional
        For each height, join the subtrees that lie wholly and strictly below it. So ``inf``
        gives a cluster for each root.

    Returns
    -------
    ndarray of int64, shape (n, cuts)
        A column of labels for each cut, counted from 0 in order of first appearance. With
        neither argument, there are n columns: from n clusters down to 1.

    Examples
    --------
    >>> import agglo
    >>> Z = agglo.linkage([[0], [1], [10], [12]], "average")
    >>> agglo.cut_tree(Z, [2, 4]).T.tolist()
    [[0, 0, 1, 1], [0, 1, 2, 3]]
    """
    tree = read_tree(Z, check_sizes=True)
    n = tree.n
    if height is not None:
        if n_clusters is not None:
            raise ValueError("Give `n_clusters` or `height`, not both.")
        scores, limits = kernels.largest_below(tree, tree.heights), _read_cuts(height, "height")
    else:
        counts = _read_cuts(np.arange(n, 0, -1) if n_clusters is None else n_clusters, "n_clusters")
        if (wrong := counts[(counts < 1) | (counts > n) | (counts != np.floor(counts))]).size:
            raise ValueError(f"`n_clusters` must be whole numbers from 1 to {n}, not {wrong[0]:g}.")
        scores, limits = np.arange(n - 1.0), n - counts
    require_memory(
        8 * n * len(limits),
        f"A table of {len(limits):,} cuts of {n:,} leaves",
        "Ask for fewer with `n_clusters` or `height`.",
    )
    labels = np.empty((len(limits), n), np.int64)
    for limit, cut in zip(limits, labels, strict=True):
        kernels.label_by_appearance(tree, scores < limit, cut)
    return labels.T


def _read_cuts(cuts: ArrayLike, name: str) -> NDArray[np.float64]:
    values = np.atleast_1d(read_floats(cuts, name))
    if values.ndim != 1 or np.isnan(values).any():
        raise ValueError(f"`{name}` must be a number or a flat list of numbers, without NaN.")
    return values


def leaders(Z: ArrayLike, T: ArrayLike) -> tuple[NDArray[np.int32], NDArray[Any]]:
    """Find the node of the tree that each flat cluster hangs from.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    T : array_like of int, shape (n,)
        Labels from a cut of Z.

    Returns
    -------
    L : ndarray of int32
        A node for each cluster: a leaf if below n, and otherwise row ``L - n`` of Z.
    M : ndarray
        The label of each of those clusters.
    """
    tree = read_tree(Z)
    labels = np.asarray(T)
    if labels.dtype.kind not in "iu" or labels.ndim != 1:
        raise TypeError("`T` must be a one-dimensional array of integer labels.")
    require_same_leaves(tree, len(labels), "T")
    leaf = kernels.uniform_nodes(tree, labels.astype(np.int64))
    mixed = np.flatnonzero(leaf[tree.n :] < 0)
    if mixed.size:
        stops = tree.starts()[tree.n + mixed] + tree.sizes[tree.n + mixed]
        nodes = tree.children[mixed[np.argsort(stops, kind="stable")]].ravel()  # in post-order
        nodes = nodes[leaf[nodes] >= 0]
    else:
        nodes = np.array([2 * tree.n - 2], np.int32)
    found = labels[leaf[nodes]]
    distinct, counts = np.unique(found, return_counts=True)
    if counts.max() > 1:
        raise ValueError(
            f"`T` is not a cut of Z: cluster {distinct[counts.argmax()]} is not one subtree."
        )
    return nodes, found


def is_isomorphic(T1: ArrayLike, T2: ArrayLike) -> bool:
    """Tell whether two sets of labels make the same clusters.

    Parameters
    ----------
    T1, T2 : array_like of shape (n,)
        A label for each observation.

    Returns
    -------
    bool
        Whether renaming the labels, one to one, turns either into the other.
    """
    first, second = np.asarray(T1), np.asarray(T2)
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(
            "`T1` and `T2` must be one-dimensional and equally long, not of shapes "
            f"{first.shape} and {second.shape}."
        )
    order = np.argsort(first)
    first, second = first[order], second[order]
    changes = first[1:] != first[:-1]
    if not np.array_equal(changes, second[1:] != second[:-1]):
        return False
    names = np.sort(np.concatenate([second[:1], second[1:][changes]]))
    return bool((names[1:] != names[:-1]).all())
