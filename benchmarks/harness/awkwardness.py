"""Ways in which real tables differ from Gaussian noise. Each draws its own severity."""

import numpy as np


def _noise(rng, n, d):
    return rng.normal(size=(n, d))


def _power(rng, low, high):
    return 10 ** rng.uniform(low, high)


def offset(rng, n, d):
    return _noise(rng, n, d) + _power(rng, 1, 9) * rng.normal(size=d)


def timestamps(rng, n, d):
    X = _power(rng, 0, 5) * _noise(rng, n, d)
    X[:, 0] = 1.7e9 + np.sort(rng.integers(0, 3e7, n))
    return X


def mixed_scales(rng, n, d):
    return _noise(rng, n, d) * _power(rng, 0.3, 3) ** rng.normal(size=d)


def heavy_tails(rng, n, d):
    if rng.random() < 0.5:
        return rng.lognormal(sigma=rng.uniform(1, 4), size=(n, d))
    return rng.standard_t(rng.uniform(1, 3), (n, d))


def zero_inflated(rng, n, d):
    X = rng.lognormal(size=(n, d)) * (rng.random((n, d)) < _power(rng, -1.7, -0.3))
    X[np.arange(n), rng.integers(d, size=n)] += 1  # so that every row has a direction
    return X


def coded_gaps(rng, n, d):
    return np.where(rng.random((n, d)) < _power(rng, -3, -1), -999, _noise(rng, n, d))


def near_duplicates(rng, n, d):
    X, count = _noise(rng, n, d), int(n * rng.uniform(0.1, 0.9))
    originals = X[rng.integers(_power(rng, 0, 3), size=count) % n]
    X[:count] = originals + _power(rng, -15, -1) * _noise(rng, count, d)
    return X.astype(rng.choice(["float32", "float64"]))


def quantised(rng, n, d):
    return np.floor(_power(rng, -0.5, 2) * _noise(rng, n, d)) + 0.5


def categories(rng, n, d):
    X, groups = np.zeros((n, d)), min(rng.integers(2, 6), d)
    for columns in np.array_split(np.arange(d), groups):
        X[np.arange(n), rng.choice(columns, n)] = 1
    return X


def trajectory(rng, n, d):
    steps = _noise(rng, n, d)
    return np.cumsum(np.cumsum(steps, axis=0) if rng.random() < 0.5 else steps, axis=0)


def hubs(rng, n, d):
    return _noise(rng, n, d) * rng.lognormal(sigma=rng.uniform(0.3, 1.5), size=(n, 1))


def unit_rows(rng, n, d):
    X = _noise(rng, n, d)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


KINDS = (
    offset,
    timestamps,
    mixed_scales,
    heavy_tails,
    zero_inflated,
    coded_gaps,
    near_duplicates,
    quantised,
    categories,
    trajectory,
    hubs,
    unit_rows,
)
