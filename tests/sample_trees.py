"""Trees for the tests of everything that follows linkage. SciPy builds them."""

import numpy as np
from scipy.cluster import hierarchy

METHODS = ("single", "complete", "average", "weighted", "centroid", "median", "ward")


def points(seed, n, tied):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 3, (n, 4)).astype(float) if tied else rng.normal(size=(n, 3))


def assorted(methods=METHODS, sizes=(2, 3, 7, 40)):
    """With and without ties and inversions; half have their children in a random order."""
    for seed, method in enumerate(methods):
        for n in sizes:
            for tied in (False, True):
                Z = hierarchy.linkage(points(seed + n, n, tied), method)
                yield Z
                flip = np.random.default_rng(seed).random(n - 1) < 0.5
                yield np.where(flip[:, None], Z[:, [1, 0, 2, 3]], Z)


def chain(n):
    row = np.arange(n - 1.0)
    Z = np.column_stack([row + 1, n + row - 1, row + 1, row + 2])
    Z[0, :2] = 0, 1
    return Z


def balanced(n):
    children = np.concatenate([np.random.default_rng(0).permutation(n), np.arange(n, 2 * n - 2)])
    sizes = [1] * n
    for row in range(n - 1):
        sizes.append(sizes[2 * row] + sizes[2 * row + 1])
    return np.column_stack([children.reshape(-1, 2), np.arange(1.0, n), sizes[n:]])


def forest(Z, merges):
    """The first rows of Z, and then its roots joined one after another at infinity."""
    n = len(Z) + 1
    sizes = [1] * n + Z[:merges, 3].tolist()
    top, *roots = np.setdiff1d(np.arange(n + merges), Z[:merges, :2]).tolist()
    rows = Z[:merges].tolist()
    for root in roots:
        sizes.append(sizes[top] + sizes[root])
        rows.append([*sorted([top, root]), np.inf, sizes[-1]])
        top = len(sizes) - 1
    return np.array(rows)


def members(Z):
    """The leaves below each node."""
    leaves = [[leaf] for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int):
        leaves.append(leaves[left] + leaves[right])
    return leaves
