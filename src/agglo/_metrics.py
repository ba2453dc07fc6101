"""The table of metrics, and what each needs done to the points before its kernel runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, as_array, as_floats, row_chunks, take_columns, take_rows
from ._simd import kernels

MetricLike = str | Callable[..., Any]


@dataclass(frozen=True)
class Prepared:
    """The arguments of ``kernels.Computed``."""

    points: NDArray[Any]
    formula: str
    weights: Floats | None = None
    parameter: float = 0.0
    offsets: Floats | None = None

    def open(self, job: kernels.Job) -> kernels.Distances:
        return kernels.Computed(
            job, self.points, self.formula, self.weights, self.parameter, self.offsets
        )

    def rows(self, rows: NDArray[Any]) -> "Prepared":
        offsets = None if self.offsets is None else self.offsets.take(rows)
        return replace(self, points=take_rows(self.points, rows), offsets=offsets)


def _vector(values: Any, name: str, features: int) -> Floats:
    vector = as_array(values, name)
    if vector.shape != (features,):
        raise ValueError(
            f"`{name}` must be a vector with one entry for each of the {features} features, "
            f"but its shape is {vector.shape}."
        )
    return as_floats(vector, name)


def _weights(w: Any, features: int) -> Floats | None:
    if w is None:
        return None
    weights = _vector(w, "w", features)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("Input weights `w` should be all non-negative and finite.")
    return weights


def _plain(name: str, X: NDArray[Any], w: Any = None) -> Prepared:
    return Prepared(X, name, _weights(w, X.shape[1]))


def _chebyshev(name: str, X: Floats, w: Any = None) -> Prepared:
    weights = _weights(w, X.shape[1])
    return Prepared(X if weights is None else take_columns(X, weights > 0), name)


def _minkowski(name: str, X: Floats, p: float = 2, w: Any = None) -> Prepared:
    if np.ndim(p) or np.asarray(p).dtype.kind not in "biuf":
        raise TypeError(f"The minkowski metric needs a real number for `p`, not {p!r}.")
    if not p > 0:
        raise ValueError(f"The minkowski metric needs p > 0, not p={p}.")
    if p == np.inf:
        return _chebyshev("chebyshev", X, w)
    formula = "cityblock" if p == 1 else "euclidean" if p == 2 else name
    return Prepared(X, formula, _weights(w, X.shape[1]), p)


def _cosine(name: str, X: Floats, w: Any = None) -> Prepared:
    weights = _weights(w, X.shape[1])
    if name == "cosine" and weights is None:
        return Prepared(X, name)
    points = np.empty_like(X)
    for rows in row_chunks(X):
        points[rows] = X[rows]
        if name == "correlation" and X.size:
            sums = X[rows].sum(axis=1) if weights is None else (X[rows] * weights).sum(axis=1)
            points[rows] -= sums[:, None] / (X.shape[1] if weights is None else weights.sum())
        if weights is not None:
            points[rows] *= np.sqrt(weights)
    return Prepared(points, "cosine")


def _seuclidean(name: str, X: Floats, V: Any = None) -> Prepared:
    if V is None:
        V = X.var(axis=0, ddof=1) if len(X) > 1 else np.ones(X.shape[1])
    return Prepared(X, name, _vector(V, "V", X.shape[1]))


def _mahalanobis(name: str, X: Floats, VI: Any = None) -> Prepared:
    n, features = X.shape
    if VI is None:
        if n <= features:
            raise ValueError(
                f"The covariance of {n} observations with {features} features is singular: the "
                f"mahalanobis metric needs at least {features + 1} observations, or `VI`."
            )
        try:
            VI = np.linalg.inv(np.atleast_2d(np.cov(X.T))).T
        except np.linalg.LinAlgError:
            raise np.linalg.LinAlgError(
                "The covariance matrix is singular, so the mahalanobis distance is undefined. "
                "Drop the columns that are constant or follow from others, or pass `VI`."
            ) from None
    inverse = as_array(VI, "VI")
    if inverse.shape != (features, features):
        raise ValueError(f"`VI` must have shape {(features, features)}, not {inverse.shape}.")
    return Prepared(X, name, as_floats(inverse, "VI"))


def _jensenshannon(name: str, X: Floats) -> Prepared:
    shares, numbers = np.empty_like(X), np.arange(len(X), dtype=float)
    for rows in row_chunks(X):
        sums = X[rows].cumsum(axis=1)[:, -1:].sum(axis=1)  # left to right; 0 for no features
        undefined = (X[rows] < 0).any(axis=1) | (sums == 0)
        shares[rows] = np.where(undefined[:, None], 0, X[rows] * (1 / sums[:, None]))
        numbers[rows] = np.where(undefined, np.inf, numbers[rows] + 0 * sums)  # keeps NaN
    return Prepared(shares, name, offsets=numbers)


def _flags(name: str, X: NDArray[Any], w: Any = None) -> Prepared:
    weights = _weights(w, X.shape[1])
    if weights is not None and X.size:
        return Prepared(as_floats(X != 0, "X"), name, weights, weights.sum())
    words = np.zeros((len(X), -(-X.shape[1] // 64)), np.uint64)
    for rows in row_chunks(X):
        packed = np.packbits(X[rows] != 0, axis=1)
        words.view(np.uint8)[rows, : packed.shape[1]] = packed
    return Prepared(words, name, parameter=X.shape[1])


def _hamming(name: str, X: NDArray[Any], w: Any = None) -> Prepared:
    if all(((X[rows] == 0) | (X[rows] == 1)).all() for rows in row_chunks(X)):
        return _flags("matching", X, w)
    weights = _weights(w, X.shape[1])
    total = X.shape[1] if weights is None else weights.sum()
    return Prepared(as_floats(X, "X"), name, weights, total)


@dataclass(frozen=True)
class Metric:
    name: str
    aliases: str
    keywords: tuple[str, ...]
    recipe: Callable[..., Prepared]
    # Scaling the points by c scales the distances by c ** degree. None: only equality counts.
    degree: int | None

    def prepare(self, X: NDArray[Any], kwargs: dict[str, Any]) -> Prepared:
        if unknown := sorted(kwargs.keys() - self.keywords):
            takes = " and ".join(f"`{keyword}`" for keyword in self.keywords) or "no keyword"
            raise TypeError(f"The {self.name} metric takes {takes}, not `{unknown[0]}`.")
        with np.errstate(all="ignore"):  # undefined distances are reported by row, or kept as NaN
            return self.recipe(self.name, self.numbers(X, "X"), **kwargs)

    def check(self, kwargs: dict[str, Any], features: int) -> None:
        """Raise now for bad keywords. None stands for the default, except as `p`."""
        if any(value is not None or name not in ("w", "V", "VI") for name, value in kwargs.items()):
            self.prepare(np.empty((0, features)), kwargs)

    def numbers(self, X: NDArray[Any], name: str) -> NDArray[Any]:
        """X as float64, except that fingerprints need not grow 8-fold on their way to bits."""
        narrow = X.dtype.kind in "biu" and X.dtype.itemsize <= 4
        return X if self.degree is None and narrow else as_floats(X, name)


_W = ("w",)
METRICS = (
    Metric("euclidean", "euclid eu e l2", _W, _plain, 1),
    Metric("sqeuclidean", "sqeuclid sqe", _W, _plain, 2),
    Metric("cityblock", "cblock cb c manhattan l1", _W, _plain, 1),
    Metric("chebyshev", "chebychev cheby cheb ch", _W, _chebyshev, 1),
    Metric("minkowski", "mi m pnorm", ("p", "w"), _minkowski, 1),
    Metric("cosine", "cos", _W, _cosine, 0),
    Metric("correlation", "co", _W, _cosine, 0),
    Metric("seuclidean", "se s", ("V",), _seuclidean, 0),
    Metric("mahalanobis", "mahal mah", ("VI",), _mahalanobis, 0),
    Metric("braycurtis", "", _W, _plain, 0),
    Metric("canberra", "", _W, _plain, 0),
    Metric("jensenshannon", "js", (), _jensenshannon, 0),
    Metric("hamming", "matching hamm ha h", _W, _hamming, None),
    Metric("jaccard", "jacc ja j", _W, _flags, None),
    Metric("dice", "", _W, _flags, None),
    Metric("rogerstanimoto", "", _W, _flags, None),
    Metric("russellrao", "", _W, _flags, None),
    Metric("sokalsneath", "", _W, _flags, None),
    Metric("yule", "", _W, _flags, None),
)
_BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases.split())}


def named_metric(name: object) -> Metric:
    if not isinstance(name, str):
        raise TypeError(f"`metric` must be a string identifier or a function, not {name!r}.")
    if name.lower() not in _BY_NAME:
        known = ", ".join(metric.name for metric in METRICS)
        raise ValueError(f"Unknown Distance Metric: {name}. Choose from {known}.")
    return _BY_NAME[name.lower()]


def open_callable(
    job: kernels.Job, X: NDArray[Any], function: Callable[..., Any], kwargs: dict[str, Any]
) -> kernels.Distances:
    if str(getattr(function, "__module__", "")).startswith("scipy.spatial") and (
        metric := _BY_NAME.get(function.__name__)
    ):
        # SciPy's own functions expect these casts and defaults from their caller.
        X = X != 0 if metric.recipe is _flags else as_floats(X, "X")
        for name in {"V", "VI"}.intersection(metric.keywords):
            kwargs = kwargs | {name: metric.prepare(X, kwargs).weights}
    # The rows are views, so a function that wrote to them would change the user's data.
    rows = list(X.copy())
    value = np.empty(1)

    def distance(i: int, j: int) -> float:
        result = function(rows[i], rows[j], **kwargs)
        try:
            value[:] = result  # NumPy's idea of a number; None is NaN
        except (TypeError, ValueError) as error:
            message = f"The metric function must return one real number, not {result!r}."
            raise type(error)(message) from None
        return value.item()

    return kernels.Called(job, distance, len(X))
