"""Labels, numbered as scikit-learn numbers them."""

import heapq

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats
from .._core.instruction_sets import kernels


def _tops(Z: Floats, n_clusters: int) -> NDArray[np.int32]:
    """For each sample, the node that holds it before the last merges."""
    n = len(Z) + 1
    bare = np.zeros(Z.shape)
    bare[:, :2] = Z[:, :2]
    return kernels.cluster_tops(kernels.Tree(bare), np.arange(n - 1) < n - n_clusters)[:n]


def labels_by_node(Z: Floats, n_clusters: int) -> NDArray[np.intp]:
    """Those of a tree that stopped early."""
    return np.unique(_tops(Z, n_clusters), return_inverse=True)[1]


def labels_by_heap(Z: Floats, children: NDArray[np.intp], n_clusters: int) -> NDArray[np.intp]:
    """Undo the last merges. A cluster's number is its place in this very heap."""
    n = len(children) + 1
    heap = [-(2 * n - 2)]
    for first, second in children[:-n_clusters:-1].tolist():
        heapq.heappush(heap, -first)
        heapq.heappushpop(heap, -second)
    label_of_node = np.empty(2 * n - 1, np.intp)
    label_of_node[np.negative(heap)] = np.arange(n_clusters)
    return label_of_node.take(_tops(Z, n_clusters))
