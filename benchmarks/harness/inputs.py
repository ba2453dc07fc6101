"""The data: generated from seeds, bundled with scikit-learn, or read from the user's files."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from . import settings

METHODS = ("single", "complete", "average", "weighted", "centroid", "median", "ward")
GEOMETRIC = ("centroid", "median", "ward")
KINDS = ("continuous", "tied")
EMBEDDING_FEATURES = 384
_SHARE_OF_REPEATS = 0.09


class Data(NamedTuple):
    """A recipe for points, so that a row can be named, and skipped, without making them."""

    kind: str
    n: int
    d: int

    def __str__(self):
        return f"{self.kind} {self.n:,} x {self.d}"

    @property
    def X(self):
        return _points(self)

    @property
    def condensed(self):
        return _condensed(self)


def data(kind, n, d):
    return Data(kind, settings.size(n), d)


def embeddings(n):
    return _file_or(settings.embeddings, data("synthetic embeddings", n, EMBEDDING_FEATURES))


def plane(n):
    return _file_or(settings.points_2d, data("continuous", n, 2))


def _file_or(path, stand_in):
    """The file's first rows, if it has enough of them."""
    if path is None or len(X := _read(path)) < stand_in.n:
        return stand_in
    kind = path.name.partition(".")[0]
    _RECIPES[kind] = lambda rng, n, d: X[:n]
    return Data(kind, stand_in.n, X.shape[1])


@cache
def _read(path):
    X = np.load(path) if path.suffix == ".npy" else np.loadtxt(path)
    return X.astype(np.result_type(X, np.float32))


@lru_cache(maxsize=2)
def _points(data):
    return _RECIPES[data.kind](np.random.default_rng([data.n, data.d]), data.n, data.d)


@lru_cache(maxsize=1)
def _condensed(data):
    return pdist(data.X)


def continuous(rng, n, d):
    """Twenty overlapping Gaussian clusters."""
    return 2 * rng.normal(size=(20, d))[rng.integers(20, size=n)] + rng.normal(size=(n, d))


def tied(rng, n, d):
    """Integers, with as few levels as leave most rows distinct, and at least three."""
    levels = max(3, round((4 * n) ** (1 / d)))
    return rng.integers(levels, size=(n, d)).astype(float)


def _embeddings(rng, n, d):
    """Like a sentence encoder's output: unit rows, topics of very unequal size within broad
    fields, a decaying spectrum, a direction in common, repeats, and float16 rounding."""

    def directions(count):
        return rng.standard_normal((count, d), np.float32) * spectrum

    spectrum = (np.arange(d, dtype=np.float32) + 10) ** -0.5
    count = 1 + n // 20
    topics = 0.4 * directions(30)[rng.integers(30, size=count)] + 0.5 * directions(count)
    popularity = 1 / np.arange(5, count + 5)
    X = directions(n)
    X *= rng.uniform(0.4, 1.1, (n, 1))
    X += (topics + 0.25 * directions(1))[rng.choice(count, n, p=popularity / popularity.sum())]
    X = X @ np.linalg.qr(rng.standard_normal((d, d), np.float32)).Q
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    rows, repeats = rng.permutation(n), int(_SHARE_OF_REPEATS * n)
    # Most repeated sentences occur twice, and a few very often.
    X[rows[:repeats]] = X[rows[repeats + (repeats * rng.random(repeats) ** 3).astype(int)]]
    return X.astype(np.float16).astype(np.float32)


def _molecules(rng, n, d):
    """Like chemical fingerprints: a few fragments each, from series that share most of them."""
    fragments = rng.zipf(1.3, (2000, 6)) * 40_503 % d
    parts = rng.zipf(1.2, (1 + n // 8, 8))[rng.integers(1 + n // 8, size=n)]
    parts = np.where(rng.random(parts.shape) < 0.2, rng.integers(2000, size=parts.shape), parts)
    X = np.zeros((n, d), bool)
    np.put_along_axis(X, fragments[parts % 2000].reshape(n, -1), True, axis=1)
    return X


def texts(n, words=30_000):
    """TF-IDF rows of short texts without stop words: about 2% of the pairs share a word."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(n)
    lengths, shares = 1 + rng.poisson(5, n), 1 / (np.arange(words) + 40)
    drawn = rng.choice(words, lengths.sum(), p=shares / shares.sum())
    counts = sparse.csr_array((np.ones(len(drawn)), (np.arange(n).repeat(lengths), drawn)))
    return sparse.csr_array(TfidfTransformer().fit_transform(counts))


def _sorted(rng, n, d):
    X = continuous(rng, n, d)
    return X[np.argsort(X[:, 0])]


def _lattice(rng, n, d):
    side = int(np.ceil(n ** (1 / d)))
    return np.column_stack(np.unravel_index(np.arange(n), (side,) * d)).astype(float)


def _pixels(rng, n, d):
    from sklearn.datasets import load_sample_images

    return np.concatenate(load_sample_images().images).reshape(-1, 3)[:n].astype(float)


def _outliers(rng, n, d):
    X = continuous(rng, n, d)
    X[rng.choice(n, 5, replace=False)] *= 1e6
    return X


_RECIPES = {
    "continuous": continuous,
    "tied": tied,
    "synthetic embeddings": _embeddings,
    "fingerprints": lambda rng, n, d: rng.random((n, d)) < 0.1,
    "synthetic molecules": _molecules,
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
    "sorted": _sorted,
    "lattice": _lattice,
    "all equal": lambda rng, n, d: np.ones((n, d)),
    "pixels": _pixels,
    "growing gaps": lambda rng, n, d: np.outer(np.arange(n) ** 2.0, np.ones(d)),
    "far outliers": _outliers,
    "offset by 1e9": lambda rng, n, d: continuous(rng, n, d) + 1e9,
    "nearly parallel": lambda rng, n, d: rng.normal(size=d) + 1e-3 * _embeddings(rng, n, d),
}
