"""`linkage` and `pdist` at the sizes that SciPy can reach."""

from functools import partial
from itertools import product

import fastcluster
import numpy as np
from scipy.spatial.distance import pdist

import agglo
from harness.inputs import KINDS, METHODS, data
from harness.peers import beside, points_beside_fastcluster
from harness.results import Row
from harness.timing import best_of

_OTHER_METRICS = {
    "continuous": [("average", "cosine"), ("complete", "cosine"), ("average", "cityblock")],
    "tied": [("average", "correlation")],
}


def _beside_fastcluster(source, form, method, faster):
    y = source.X if form == "points" else source.condensed
    timed = best_of(partial(fastcluster.linkage, y, method), 2 * y.nbytes)
    return beside("fastcluster.linkage", timed, y, method, faster=faster)


def condensed():
    """Condensed distances"""
    for n, kind, method in product((10_000, 20_000), KINDS, METHODS):
        source = data(kind, n, 10)
        yield f"{method}, {source}", partial(_beside_fastcluster, source, "condensed", method, 5)


def points():
    """Points"""
    for d, kind in product((64, 384), KINDS):
        source = data(kind, 10_000, d)
        for method, metric in [*product(METHODS, ["euclidean"]), *_OTHER_METRICS[kind]]:
            measure = partial(points_beside_fastcluster, source, method, metric, 6)
            yield f"{method}/{metric}, {source}", measure


def small():
    """Small inputs"""
    for n, kind, form in product((5, 20, 100, 1000), KINDS, ("condensed", "points")):
        source, faster = data(kind, n, 10), 2 if n == 1000 else 1
        for method in METHODS:
            measure = partial(_beside_fastcluster, source, form, method, faster)
            yield f"{method}, {form}, {source}", measure


def distances():
    """pdist"""

    def measure(source, metric, faster):
        theirs, expected = best_of(partial(pdist, source.X, metric))
        ours, found = best_of(partial(agglo.pdist, source.X, metric))
        if np.array_equal(found, expected):
            return Row(ours, "SciPy's bits", "SciPy", theirs, faster)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)
        return Row(ours, "SciPy's values", "SciPy", theirs, faster)

    common = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")
    for source, metrics, faster in [
        (data("continuous", 5000, 64), common, 6),
        (data("tied", 5000, 64), ("euclidean", "cosine", "hamming"), 6),
        (data("continuous", 5000, 384), ("euclidean", "cityblock", "cosine"), 6),
        (data("fingerprints", 5000, 1024), ("jaccard", "hamming"), 30),
    ]:
        for metric in metrics:
            yield f"{metric}, {source}", partial(measure, source, metric, faster)
