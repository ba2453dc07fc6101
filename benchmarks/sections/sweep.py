"""Random cases beside the fastest peer, to find slow corners."""

from dataclasses import dataclass
from functools import partial

import fastcluster
import numpy as np
import pandas as pd
import psutil
import quitefastmst
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.cluster import AgglomerativeClustering

import agglo
from harness import inputs
from harness.checks import check_tree
from harness.peers import matrix_bytes
from harness.results import Row
from harness.timing import best_of

_MOST_FEATURES = 2000
_METRICS = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")
_BINARY_METRICS = ("euclidean", "cosine", "hamming", "jaccard")
_SHAPES = ("continuous", "rounded", "repeated", "sorted", "binary")
_LAYOUTS = {
    "C": np.ascontiguousarray,
    "strided": lambda y: np.repeat(y, 2, axis=-1)[..., ::2],
    "Fortran": np.asfortranarray,
    "DataFrame": pd.DataFrame,
}
# At the peak, in condensed float64 matrices: the input, its layout and the peers' copies.
_MATRICES = {"points": 2.5, "estimator": 2.5, "condensed": 5.5, "precomputed": 10}
# Above this n * n * d, SciPy would only repeat the `pdist` call that is most of fastcluster's time.
_MOST_WORK_FOR_SCIPY = 1e9


@dataclass(frozen=True)
class Case:
    interface: str
    method: str
    metric: str
    shape: str
    n: int
    d: int
    dtype: str
    layout: str
    ties: str

    def __str__(self):
        return (
            f"{self.method}/{self.metric}, {self.interface}, {self.shape} {self.n:,} x {self.d}, "
            f"{self.dtype}, {self.layout}, {self.ties} ties"
        )


def draw(rng, max_n):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def between(low, high):
        return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))

    interface = one_of("points", "points", "condensed", "precomputed", "estimator")
    shape, given = one_of(*_SHAPES), interface in ("condensed", "precomputed")
    methods = ("single", "complete", "average", "ward")
    method = one_of(*methods if interface == "estimator" else inputs.METHODS)
    metric = one_of(*_BINARY_METRICS if shape == "binary" else _METRICS)
    metric = "euclidean" if method in inputs.GEOMETRIC else metric
    whole = {"rounded": ["int64"], "binary": ["bool", "uint8"]}.get(shape, [])
    fits = int((0.8 * psutil.virtual_memory().total / (4 * _MATRICES[interface])) ** 0.5)
    return Case(
        interface,
        method,
        metric,
        shape,
        n=between(5, min(max_n, fits)),
        d=between(2 if metric in ("cosine", "correlation") else 1, _MOST_FEATURES),
        dtype=one_of("float64", "float32", *[] if given else whole),
        layout=one_of("C", *list(_LAYOUTS)[: 2 if interface == "condensed" else None]),
        ties=one_of("scipy", "scipy", "canonical"),
    )


def _points(case, rng):
    X = inputs.continuous(rng, case.n, case.d)
    if case.shape == "rounded":
        X = X.round()
    elif case.shape == "repeated":
        X = X[rng.integers(max(2, case.n // 3), size=case.n)]
    elif case.shape == "sorted":
        X = X[np.argsort(X[:, 0])]
    elif case.shape == "binary":
        X = (X > 1).astype(float)
    if case.metric in ("cosine", "correlation"):  # these have no distance to a constant row
        X[np.ptp(X, axis=1) == 0, :2] = 1, 0
    return X


def _spanning_tree(y):
    X = np.asarray(y)  # quitefastmst takes only arrays of floats
    return quitefastmst.mst_euclid(np.ascontiguousarray(X, np.result_type(X, np.float32)))


def _calls(case, y):
    """agglo's call, and each peer's that can answer the case."""
    method, metric = case.method, case.metric
    if case.interface == "estimator":
        options = {"linkage": method, "metric": metric}
        ours = agglo.AgglomerativeClustering(**options, ties=case.ties)
        peer = partial(AgglomerativeClustering(**options).fit, y)
        return lambda: ours.fit(y).linkage_matrix_, {"scikit-learn": peer}
    libraries = {"fastcluster.linkage": fastcluster.linkage, "SciPy": hierarchy.linkage}
    if case.interface == "precomputed":

        def condensing(linkage):
            return linkage(squareform(y, checks=False), method)

        peers = {name: partial(condensing, linkage) for name, linkage in libraries.items()}
        return partial(agglo.linkage, y, method, "precomputed", ties=case.ties), peers
    peers = {name: partial(linkage, y, method, metric) for name, linkage in libraries.items()}
    if case.interface == "points":
        if case.n**2 * case.d > _MOST_WORK_FOR_SCIPY:
            del peers["SciPy"]
        if method == "single" or method in inputs.GEOMETRIC:
            spelling = "chebychev" if metric == "chebyshev" else metric
            vector = partial(fastcluster.linkage_vector, y, method, spelling)
            peers["fastcluster.linkage_vector"] = vector
        if (method, metric) == ("single", "euclidean") and case.d > 1:
            peers["quitefastmst.mst_euclid"] = partial(_spanning_tree, y)
    return partial(agglo.linkage, y, method, metric, ties=case.ties), peers


def measure(case, rng):
    y = _points(case, rng)
    if case.interface in ("condensed", "precomputed"):
        y = agglo.pdist(y, case.metric)
    plain = y.astype(case.dtype, copy=False)
    y = _LAYOUTS[case.layout](squareform(plain) if case.interface == "precomputed" else plain)
    call, peers = _calls(case, y)
    theirs, fastest = min(
        (best_of(peer, 2 * matrix_bytes(case.n))[0], name) for name, peer in peers.items()
    )
    ours, Z = best_of(call)
    checked = check_tree(Z, plain, case.method, case.metric, ties=case.ties)
    return Row(ours, checked, fastest, theirs, faster=3 if case.n >= 2000 else 1)
