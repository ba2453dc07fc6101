"""The order in which scikit-learn writes each pair of children under single linkage.

It puts first the child that Prim's algorithm, starting at point 0, reaches first, and its label
numbers follow from that. Prim finishes one child before it enters the other, which it does at the
point nearest to the first child, the lowest-numbered on ties. So going down the tree, each node's
entry point tells which child comes first, and only a second child's entry takes a search.
"""

import numpy as np
from numpy.typing import NDArray

from ._blocks import BLOCK_ENTRIES, open_blocks
from ._inputs import Source
from ._resources import thread_count
from ._simd import kernels
from ._tree import read_tree


def children_in_prim_order(
    Z: NDArray[np.float64], source: Source, workers: int | None
) -> NDArray[np.intp]:
    tree = read_tree(Z)
    n, leaves = tree.n, tree.leaves()
    starts, stops = tree.starts().tolist(), (tree.starts() + tree.sizes).tolist()
    children = tree.children.tolist()
    entry = {2 * n - 2: starts[0]}  # as a position
    with kernels.Job(thread_count(workers, source.cost)) as job:
        distances = open_blocks(source, job)
        for node in range(2 * n - 2, n - 1, -1):
            pair, position = children[node - n], entry.pop(node)
            if position >= starts[pair[1]]:
                pair.reverse()
            first, second = pair
            entry[first] = position
            if second >= n:
                visited = leaves[starts[first] : stops[first]]
                candidates = np.sort(leaves[starts[second] : stops[second]])
                entry[second] = starts[candidates[_nearest(distances, visited, candidates)]]
    return np.array(children, np.intp)


def _nearest(
    distances: "kernels.Distances", visited: NDArray[np.int32], candidates: NDArray[np.int32]
) -> int:
    step = max(1, BLOCK_ENTRIES // len(candidates))
    least = np.full(len(candidates), np.inf)
    for start in range(0, len(visited), step):
        block = distances.rows(visited[start : start + step], candidates)
        np.minimum(least, block.min(axis=0), out=least)
    return int(least.argmin())
