"""Sizes beyond the distance matrix: few features, and embeddings."""

from functools import cache, lru_cache, partial
from itertools import product

import fastcluster
import numpy as np
import quitefastmst
from scipy.cluster import hierarchy

import agglo
from harness import inputs
from harness.checks import check_tree, same_heights
from harness.inputs import KINDS, data
from harness.isolated import run_isolated
from harness.peers import beside, matrix_bytes, points_beside_fastcluster
from harness.results import Row
from harness.settings import size
from harness.timing import best_of

_ON_EMBEDDINGS = ("average", "cosine"), ("single", "cosine"), ("ward", "euclidean")
_OVER_TREE = {"ward": 1 / 1.2, "centroid": 2, "median": 2}  # times a spanning tree's time
_BLOCK = 4096  # square blocks of this side keep BLAS at its peak speed


def _beside_linkage_vector(source, method):
    timed = best_of(partial(fastcluster.linkage_vector, source.X, method))
    faster = 100 if method == "ward" else 30
    return beside("fastcluster.linkage_vector", timed, source.X, method, faster=faster)


@lru_cache(maxsize=1)
def _spanning_tree(source):
    seconds, (weights, _) = best_of(partial(quitefastmst.mst_euclid, source.X))
    return seconds, np.sort(weights)


def _beside_spanning_tree(source, method):
    theirs, weights = _spanning_tree(source)
    ours, Z = best_of(partial(agglo.linkage, source.X, method))
    checked = check_tree(Z, source.X, method)
    if method != "single":
        return Row(ours, checked, "quitefastmst.mst_euclid", theirs, within=_OVER_TREE[method])
    assert same_heights(Z, weights), "not the spanning tree's weights"
    return Row(ours, f"peer's heights, {checked}", "quitefastmst.mst_euclid", theirs, faster=2.5)


@cache
def _scipy_seconds(method):
    X = inputs.plane(20_000).X
    return best_of(partial(hierarchy.linkage, X, method), 2 * matrix_bytes(len(X)))[0]


def _beside_smaller_scipy(source, method):
    peer = f"SciPy on {size(20_000):,} points"
    return beside(peer, (_scipy_seconds(method), None), source.X, method, faster=1)


def low_dimensional():
    """Few features"""
    plane, tied = inputs.plane(100_000), data("tied", 100_000, 2)
    for source, method in [*product([plane], inputs.GEOMETRIC), (tied, "ward"), (tied, "centroid")]:
        yield f"{method}, {source}", partial(_beside_linkage_vector, source, method)
    for shape, kind, method in product([(1_000_000, 2), (300_000, 5)], KINDS, ("single", "ward")):
        source = data(kind, *shape)
        yield f"{method}, {source}", partial(_beside_spanning_tree, source, method)
    for method in "centroid", "median":
        source = data("continuous", 1_000_000, 2)
        yield f"{method}, {source}", partial(_beside_spanning_tree, source, method)
    for source, method in product((plane, tied), ("complete", "average")):
        yield f"{method}, {source}", partial(_beside_smaller_scipy, source, method)


def embeddings():
    """Embeddings with repeats, under SciPy's ties"""
    for n, (method, metric) in product(
        (10_000, 20_000), [*_ON_EMBEDDINGS, ("centroid", "euclidean")]
    ):
        source = inputs.embeddings(n)
        measure = partial(points_beside_fastcluster, source, method, metric, 10)
        yield f"{method}/{metric}, {source}", measure


@cache
def _product_seconds(source):
    X = source.X.astype(np.float32, copy=False)
    blocks = [X[start : start + _BLOCK] for start in range(0, len(X), _BLOCK)]
    columns = [block.T.copy() for block in blocks]  # or NumPy halves the work on the diagonal
    out = np.ones(_BLOCK * _BLOCK, np.float32)

    def multiply():
        for a, b in product(blocks, columns):
            np.matmul(a, b, out=out[: len(a) * b.shape[1]].reshape(len(a), -1))

    return best_of(multiply)[0]


def large_embeddings():
    """Embeddings beyond the distance matrix"""

    @lru_cache(maxsize=1)
    def checked_run(source, method, metric):
        run = run_isolated(source.X, method, metric, repeat=True)
        return run, check_tree(run.Z, source.X, method, metric)

    def time(source, method, metric):
        run, checked = checked_run(source, method, metric)
        goal = 0.25 if method == "single" else 0.45
        return Row(run.seconds, checked, "float32 X @ X.T", _product_seconds(source), within=goal)

    def low_merges(source):
        call = partial(agglo.linkage, source.X, "average", "cosine", max_distance=0.1)
        seconds, Z = best_of(call)
        whole, made = checked_run(source, "average", "cosine")[0].Z, Z[:, 2] < np.inf
        assert same_heights(Z[made], whole[whole[:, 2] <= 0.1, 2]), "not the whole tree's heights"
        checked = f"the whole tree's heights; {made.mean():.0%} of them"
        return Row(seconds, checked, "float32 X @ X.T", _product_seconds(source), within=0.25)

    def memory(source, *request):
        run, checked = checked_run(source, *request)
        limit = 6 * 4 * source.X.size + 256e6
        return Row(run.peak, checked, "6x the input + 256 MB", limit, within=1, unit="bytes")

    for n, (method, metric), measure in product((60_000, 100_000), _ON_EMBEDDINGS, (time, memory)):
        source = inputs.embeddings(n)
        case = f"{method}/{metric}, {source}, {measure.__name__}"
        yield case, partial(measure, source, method, metric)
    source = inputs.embeddings(60_000)
    yield f"average/cosine up to 0.1, {source}", partial(low_merges, source)
