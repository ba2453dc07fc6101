"""agglo's linkage beside another library's."""

from functools import lru_cache, partial

import fastcluster
from scipy.spatial.distance import pdist

import agglo

from .checks import check_tree
from .results import Row
from .timing import best_of


def matrix_bytes(n):
    return 4 * n * (n - 1)


@lru_cache(maxsize=1)
def _timed_pdist(data, metric):
    return best_of(partial(pdist, data.X, metric), matrix_bytes(data.n))


def fastcluster_on_points(data, method, metric):
    """`fastcluster.linkage(X)` calls SciPy's `pdist`, then clusters one copy of the result. Those
    two steps are timed apart and added, so that all methods share the slow first one."""
    seconds, y = _timed_pdist(data, metric)
    more, Z = best_of(partial(fastcluster.linkage, y, method, preserve_input=False), y.nbytes)
    return seconds + more, Z


def beside(peer, timed, y, method, metric="euclidean", **goal):
    """Time agglo and check its tree, given the peer's seconds and tree."""
    ours, Z = best_of(partial(agglo.linkage, y, method, metric))
    return Row(ours, check_tree(Z, y, method, metric, peer=timed[1]), peer, timed[0], **goal)


def points_beside_fastcluster(data, method, metric, faster):
    timed = fastcluster_on_points(data, method, metric)
    return beside("fastcluster.linkage", timed, data.X, method, metric, faster=faster)
