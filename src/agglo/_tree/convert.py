"""Other forms of a tree: leaf order, linked nodes, MATLAB's matrix and Newick text."""

import math
import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .read import (
    infinite_joins,
    label_text,
    leaf_labels,
    no_garbage_collection,
    read_floats,
    read_tree,
)

if TYPE_CHECKING:
    from scipy.cluster import hierarchy

    class ClusterNode(hierarchy.ClusterNode):
        """SciPy ships no types, so its own class would be `Any` to most checkers."""

        id: int
        dist: float
        count: int
        left: ClusterNode | None
        right: ClusterNode | None


# Not the underscore, which Newick reads as a space unless it is quoted.
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z0-9.+-]+")


def leaves_list(Z: ArrayLike) -> NDArray[np.int32]:
    """List the leaves from left to right, as `dendrogram` draws them.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.

    Returns
    -------
    ndarray of int32, shape (n,)
    """
    return read_tree(Z).leaves()


@overload
def to_tree(Z: ArrayLike, rd: Literal[False] = False) -> ClusterNode: ...
@overload
def to_tree(Z: ArrayLike, rd: Literal[True]) -> tuple[ClusterNode, list[ClusterNode]]: ...
@overload
def to_tree(Z: ArrayLike, rd: bool) -> ClusterNode | tuple[ClusterNode, list[ClusterNode]]: ...
def to_tree(Z: ArrayLike, rd: bool = False) -> Any:
    """Build the tree from linked `ClusterNode` objects.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    rd : bool, default False
        Also return every node.

    Returns
    -------
    root : ClusterNode
    nodes : list of ClusterNode
        Indexed by node number. Returned only if `rd` is true.
    """
    from scipy.cluster.hierarchy import ClusterNode

    tree = read_tree(Z, check_sizes=True)
    lefts, rights = tree.children.T.tolist()
    with no_garbage_collection():
        nodes = list(map(ClusterNode, range(tree.n)))
        for left, right, height in zip(lefts, rights, tree.heights.tolist(), strict=True):
            nodes.append(ClusterNode(len(nodes), nodes[left], nodes[right], height))
    return (nodes[-1], nodes) if rd else nodes[-1]


def to_mlab_linkage(Z: ArrayLike) -> NDArray[np.float64]:
    """Convert a linkage matrix to MATLAB's form: nodes count from 1, and sizes are left out.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.

    Returns
    -------
    ndarray of shape (n - 1, 3)
    """
    Z = read_floats(Z, "Z")
    if Z.shape in ((), (0,)):
        return Z.copy()
    tree = read_tree(Z)
    return np.column_stack([tree.children + 1, tree.heights])


def from_mlab_linkage(Z: ArrayLike) -> NDArray[np.float64]:
    """Convert a tree from MATLAB's form to a linkage matrix.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 3)
        Two nodes, counted from 1, and a height in each row.

    Returns
    -------
    ndarray of shape (n - 1, 4)
    """
    Z = read_floats(Z, "Z")
    if Z.ndim == 0 or len(Z) == 0:
        return Z.copy()
    if Z.ndim != 2 or Z.shape[1] != 3:
        raise ValueError(f"A MATLAB linkage must be two-dimensional with 3 columns, not {Z.shape}.")
    result = np.column_stack([Z - (1, 1, 0), np.zeros(len(Z))])
    tree = read_tree(result, name="Z, renumbered from 0")
    result[:, 3] = tree.sizes[tree.n :]
    return result


def to_newick(Z: ArrayLike, labels: Collection[Any] | None = None) -> str:
    """Write a tree in the Newick format.

    A branch is as long as its parent's height minus its own, and leaves have height 0. So every
    leaf lies ``Z[-1, 2]`` from the root, and the path between two leaves is *twice* their
    cophenetic distance. An inversion gives a negative length.

    The roots of a forest, which Z joins at height ``inf``, become children of one top node, and
    their branches have no length.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    labels : sequence or mapping of length n, optional
        The leaves' names, as for `dendrogram`; they are quoted where need be. By default, their
        numbers. A line break in a name is refused.

    Returns
    -------
    str
        One line, ending in a semicolon.

    Examples
    --------
    >>> import agglo
    >>> agglo.to_newick([[0, 1, 1, 2], [2, 3, 4, 3]], ["cat", "snow leopard", "dog"])
    "(dog:4.0,(cat:1.0,'snow leopard':1.0):3.0);"
    """
    tree = read_tree(Z, check_sizes=True)
    n = tree.n
    names = range(n) if labels is None else map(_newick_name, leaf_labels(n, labels))
    joins = infinite_joins(tree)
    heights = np.concatenate([np.zeros(n), np.where(joins, np.nan, tree.heights)])
    lengths = np.full(2 * n - 1, np.nan)  # NaN where no merge lies above
    lengths[tree.children] = heights[n:, None] - heights[tree.children]
    branches = ["" if math.isnan(length) else f":{length!r}" for length in lengths.tolist()]
    bracketed = np.append(~joins[:-1], True)  # the last join stands for them all
    starts = tree.starts()
    openings = np.bincount(starts[n:][bracketed], minlength=n)[starts[:n]]
    pieces = [
        f",{'(' * opening}{name}{branch}"
        for opening, name, branch in zip(openings.tolist(), names, branches[:n], strict=True)
    ]
    pieces += [
        ")" * closing + branch
        for closing, branch in zip(bracketed.tolist(), branches[n:], strict=True)
    ]
    post_order = np.argsort(starts + tree.sizes, kind="stable")
    return "".join(np.array(pieces, dtype=object)[post_order].tolist())[1:] + ";"


def _newick_name(label: object) -> str:
    name = label_text(label)
    if _NEEDS_NO_QUOTES.fullmatch(name):
        return name
    if "\n" in name or "\r" in name:
        raise ValueError(f"Newick cannot express the line break in the label {name!r}.")
    return "'" + name.replace("'", "''") + "'"
