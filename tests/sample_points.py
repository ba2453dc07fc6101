"""Seeded points of many shapes for the tests of linkage and pdist. Most are full of ties."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

METHODS = ("single", "complete", "average", "weighted", "centroid", "median", "ward")
GEOMETRIC = ("centroid", "median", "ward")
REDUCIBLE = ("single", "complete", "average", "weighted", "ward")


class Traits(NamedTuple):
    """What the tests expect of a metric."""

    degree: int | None = 0  # scaling the points scales the distances by this power, if by any
    ignores_shifts: bool = False
    boolean: bool = False
    weighted: bool = True
    zero_rows: bool = True  # whether they have distances
    formula: Callable | None = None  # of two rows and `w`, if SciPy lacks the metric


METRICS = {
    "euclidean": Traits(1, ignores_shifts=True),
    "sqeuclidean": Traits(2, ignores_shifts=True),
    "cityblock": Traits(1, ignores_shifts=True),
    "chebyshev": Traits(1, ignores_shifts=True),
    "minkowski": Traits(1, ignores_shifts=True),
    "cosine": Traits(zero_rows=False),
    "correlation": Traits(ignores_shifts=True),
    "seuclidean": Traits(ignores_shifts=True, weighted=False),
    "mahalanobis": Traits(ignores_shifts=True, weighted=False),
    "braycurtis": Traits(zero_rows=False),
    "canberra": Traits(),
    "jensenshannon": Traits(weighted=False, zero_rows=False),
    "hamming": Traits(ignores_shifts=True),
    "jaccard": Traits(boolean=True),
    "dice": Traits(boolean=True, zero_rows=False),
    "rogerstanimoto": Traits(boolean=True),
    "russellrao": Traits(boolean=True),
    "sokalsneath": Traits(boolean=True, zero_rows=False),
    "yule": Traits(boolean=True),
}
COMBINATIONS = [
    (method, metric)
    for method in METHODS
    for metric in (["euclidean"] if method in GEOMETRIC else METRICS)
]
# (method, metric, index), for every index but the general ones: the matrix, rows and lists.
LINEAR_PATHS = [
    *[(m, "euclidean", s) for m in ("single", *GEOMETRIC) for s in ("k-d tree", "filter")],
    *[("single", metric, "filter") for metric in ("sqeuclidean", "cosine", "correlation")],
    ("single", "sqeuclidean", "k-d tree"),
    *[
        (method, metric, index)
        for method in ("average", "weighted")
        for metric in ("sqeuclidean", "cosine", "correlation")
        for index in ("k-d tree", "filter")
    ],
    ("complete", "euclidean", "members"),
    ("average", "euclidean", "members"),
]
PATHS = [
    *[(method, "euclidean", "rows") for method in METHODS],
    *[(method, "euclidean", "matrix") for method in METHODS if method != "single"],
    ("average", "euclidean", "lists"),
    ("complete", "euclidean", "filtered lists"),
    *LINEAR_PATHS,
]


def gaussian(rng, n, d):
    return rng.normal(size=(n, d))


def blobs(rng, n, d):
    return 8 * gaussian(rng, 7, d)[rng.integers(0, 7, n)] + gaussian(rng, n, d)


def integers(rng, n, d):
    return rng.integers(0, max(3, round((n / 2) ** (1 / d))), (n, d))


def decimals(rng, n, d):
    return gaussian(rng, n, d).round(1)


def binary(rng, n, d):
    return rng.random((n, d)) < 0.4


def lattice(rng, n, d):
    side = max(2, math.ceil(n ** (1 / d)))
    X, index = np.zeros((n, d)), np.arange(n)
    for column in range(d):
        index, X[:, column] = np.divmod(index, side)
    return X


def repeats(rng, n, d):
    distinct = 1 + n // 2
    return gaussian(rng, distinct, d)[(distinct * rng.random(n) ** 2).astype(int)]


def sorted_rows(rng, n, d):
    X = blobs(rng, n, d).round(2)
    return X[np.lexsort(X.T[::-1])]


def all_equal(rng, n, d):
    return np.tile(gaussian(rng, 1, d), (n, 1))


@cache
def _photograph():
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg").ravel()


def pixels(rng, n, d):
    values = _photograph()
    return np.resize(np.roll(values, -3 * rng.integers(len(values) // 3)), (n, d))


def growing_gaps(rng, n, d):
    """Only one pair of neighbours is ever reciprocal."""
    return np.cumsum((1 + 8 / max(n, 16)) ** np.arange(n))[:, None] * (1 + rng.random(d))


def outliers(rng, n, d):
    X = decimals(rng, n, d)
    X[rng.integers(0, n, 3)] *= [[1e4], [1e7], [1e10]]
    return X


def offset(rng, n, d):
    return gaussian(rng, n, d).round(2) + 1e9


def nearly_parallel(rng, n, d):
    return (gaussian(rng, 1, d) + 1e-3 * gaussian(rng, n, d)).astype(np.float32)


def below_float32(rng, n, d):
    """Each point has several neighbours whose distances agree to about eight digits."""
    return integers(rng, n, d) + 1e-8 * gaussian(rng, n, d)


TIED = (integers, decimals, binary, lattice, repeats)
AWKWARD = (
    *(sorted_rows, lattice, all_equal, pixels, growing_gaps, outliers, offset),
    *(nearly_parallel, below_float32),
)
SHAPES = tuple(dict.fromkeys((gaussian, blobs, *TIED, *AWKWARD)))


def draw(shape, n, d, metric="euclidean", seed=0):
    """Float64 points, mended where the metric would be undefined. Correlation needs d > 1."""
    X = np.array(shape(np.random.default_rng([seed, n, d]), n, d), float)
    if metric == "jensenshannon":
        X = np.abs(X)
    if metric in METRICS and not METRICS[metric].zero_rows:
        X[~X.any(axis=1), 0] = 1
    if metric == "braycurtis":
        X = np.abs(X)
    if metric == "correlation":
        X[np.ptp(X, axis=1) == 0, 0] += 1
    if metric in ("seuclidean", "mahalanobis"):
        X[np.arange(d) % n, np.arange(d)] += 1 + np.ptp(X)
    return X
