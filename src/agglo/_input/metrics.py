"""The table of metrics, and what each needs done to the points before its kernel runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, as_array, as_floats, row_chunks, take_columns, take_rows
from .._core.instruction_sets import kernels
from .._core.labels import UNLABELLED, Labels
from .._core.resources import interruptibly

MetricLike = str | Callable[..., Any]

# Undefined distances are reported by row, or kept as NaN.
_quietly = np.errstate(all="ignore")
_BRIEF_COVARIANCE = 1 << 30  # n * features ** 2 that take about 20 ms


@dataclass(slots=True)
class Prepared:
    """The arguments of ``kernels.Computed``."""

    points: NDArray[Any]
    formula: str
    weights: Floats | None = None
    parameter: float = 0.0
    offsets: Floats | None = None
    ceiling: float = 0.0

    def open(self, job: kernels.Job) -> kernels.Distances:
        return kernels.Computed(
            job, self.points, self.formula, self.weights, self.parameter, self.offsets, self.ceiling
        )

    def rows(self, rows: NDArray[Any]) -> Prepared:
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
    extent = kernels.extent(weights[None])
    if extent["lowest"] < 0 or not extent["largest"] < np.inf:
        raise ValueError("Input weights `w` should be all non-negative and finite.")
    return weights


def _plain(name: str, X: NDArray[Any], w: Any = None) -> Prepared:
    return Prepared(X, name, _weights(w, X.shape[1]))


def _chebyshev(name: str, X: Floats, w: Any = None) -> Prepared:
    weights = _weights(w, X.shape[1])
    return Prepared(X if weights is None else take_columns(X, weights > 0), name)


def _minkowski(name: str, X: Floats, p: float = 2, w: Any = None) -> Prepared:
    if (number := np.asarray(p)).ndim or number.dtype.kind not in "biuf":
        raise TypeError(f"The minkowski metric needs a real number for `p`, not {p!r}.")
    if not p > 0:
        raise ValueError(f"The minkowski metric needs p > 0, not p={p}.")
    if p == np.inf:
        return _chebyshev("chebyshev", X, w)
    formula = "cityblock" if p == 1 else "euclidean" if p == 2 else name
    return Prepared(X, formula, _weights(w, X.shape[1]), p)


def _cosine(name: str, X: Floats, w: Any = None, *, centred: bool = False) -> Prepared:
    weights = _weights(w, X.shape[1])
    if (weights is None and not centred) or not X.size:
        return Prepared(X, "cosine")
    return Prepared(_directions(X, weights, centred), "cosine")


_correlation = partial(_cosine, centred=True)


@_quietly
def _directions(X: Floats, weights: Floats | None, centred: bool) -> Floats:
    points, total = np.empty(X.shape), X.shape[1] if weights is None else weights.sum()
    for rows in row_chunks(X):
        some = X[rows]
        if centred:
            sums = (some if weights is None else some * weights).sum(axis=1, keepdims=True)
            weighed = some if weights is None else some[:, weights > 0]
            some = np.subtract(some, sums / total, out=points[rows])
            some[(weighed == weighed[:, :1]).all(axis=1)] = 0  # not the rounding of their mean
        if weights is not None:
            np.multiply(some, np.sqrt(weights), out=points[rows])
    return points


@_quietly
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
        brief = n * features**2 < _BRIEF_COVARIANCE
        VI = _inverse_covariance(X) if brief else interruptibly(lambda: _inverse_covariance(X))
    inverse = as_array(VI, "VI")
    if inverse.shape != (features, features):
        raise ValueError(f"`VI` must have shape {(features, features)}, not {inverse.shape}.")
    return Prepared(X, name, as_floats(inverse, "VI"))


@_quietly
def _inverse_covariance(X: Floats) -> NDArray[Any]:
    try:
        return np.linalg.inv(np.atleast_2d(np.cov(X.T))).T
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(
            "The covariance matrix is singular, so the mahalanobis distance is undefined. "
            "Drop the columns that are constant or follow from others, or pass `VI`."
        ) from None


def _jensenshannon(name: str, X: Floats) -> Prepared:
    shares, offsets = kernels.row_shares(X)
    return Prepared(shares, name, offsets=offsets)


def _packed(X: NDArray[Any]) -> tuple[NDArray[np.uint64], bool]:
    """A bit for each entry that is not 0, and whether all those are 1."""
    words, binary = np.empty((len(X), -(-X.shape[1] // 64)), np.uint64), True
    for rows in row_chunks(X):
        entries = np.ascontiguousarray(X[rows], None if X.itemsize == 1 else np.float64)
        binary &= kernels.pack_bitsets(entries, words[rows])
    return words, binary


@_quietly
def _weighted_bits(name: str, bits: NDArray[Any], weights: Floats) -> Prepared:
    return Prepared(as_floats(bits, "X"), name, weights, weights.sum())


def _bitsets(name: str, X: NDArray[Any], w: Any = None) -> Prepared:
    weights = _weights(w, X.shape[1])
    if weights is not None and X.size:
        return _weighted_bits(name, X != 0, weights)
    return Prepared(_packed(X)[0], name, parameter=X.shape[1])


def _hamming(name: str, X: NDArray[Any], w: Any = None) -> Prepared:
    weights, (words, binary) = _weights(w, X.shape[1]), _packed(X)
    if weights is not None and X.size:
        return _weighted_bits("matching" if binary else name, X, weights)
    if binary:
        return Prepared(words, "matching", parameter=X.shape[1])
    return Prepared(as_floats(X, "X"), name, parameter=X.shape[1])


# What the points must have for every distance to be defined.
Need = Literal["no zero row", "one zero row at most", "no constant row", "no negative", "variance"]


@dataclass(frozen=True)
class Metric:
    name: str
    # From (name, X, **keywords) to a formula and its points. `_plain` and `_bitsets` serve a
    # formula of the metric's own name, on numbers or on booleans.
    recipe: Callable[..., Prepared]
    # Scaling the points by c scales the distances by c ** degree, which lets huge or tiny points
    # be brought into range. None: they are taken as they are.
    degree: int | None
    aliases: str = ""
    keywords: tuple[str, ...] = ("w",)
    needs: tuple[Need, ...] = ()
    power: int = 1  # to which it takes differences, unless `p` is given
    # The formula, if the short cut for small input may apply it to X or to its centred rows. That
    # is safe if it has no parameter, and gives NaN or infinity wherever `needs` are not met.
    short_cut: str | None = None

    @property
    def is_angular(self) -> bool:
        return self.recipe in (_cosine, _correlation)

    @property
    def scales_rows(self) -> bool:
        """Whether it divides each row by its own size."""
        return self.is_angular or self.recipe is _jensenshannon

    def prepare(
        self, X: NDArray[Any], kwargs: dict[str, Any], labels: Labels = UNLABELLED
    ) -> Prepared:
        if kwargs and (unknown := kwargs.keys() - self.keywords):
            takes = " and ".join(f"`{keyword}`" for keyword in self.keywords) or "no keyword"
            refuse_keywords(unknown, f"The {self.name} metric takes {takes}")
        return self.recipe(self.name, self.numbers(X, "X", labels), **kwargs)

    def check(self, kwargs: dict[str, Any], features: int) -> None:
        """Raise now for bad keywords. None stands for the default, except as `p`."""
        if any(value is not None or name not in ("w", "V", "VI") for name, value in kwargs.items()):
            self.prepare(np.empty((0, features)), kwargs)

    def numbers(
        self, X: NDArray[Any], name: str, labels: Labels, copy: bool = False
    ) -> NDArray[Any]:
        """X as float64, except that fingerprints need not grow 8-fold on their way to bits."""
        if (
            self.recipe in (_bitsets, _hamming, _apart_if_empty)
            and X.dtype.kind in "biu"
            and X.itemsize <= 4
        ):
            return X
        return as_floats(X, name, labels, copy=copy)


_ROWS: tuple[Need, ...] = ("no zero row",)
_PAIRS: tuple[Need, ...] = ("one zero row at most",)
METRICS = (
    Metric("euclidean", _plain, 1, "euclid eu e l2", power=2, short_cut="euclidean"),
    Metric("sqeuclidean", _plain, 2, "sqeuclid sqe", power=2, short_cut="sqeuclidean"),
    Metric("cityblock", _plain, 1, "cblock cb c manhattan l1", short_cut="cityblock"),
    Metric("chebyshev", _chebyshev, 1, "chebychev cheby cheb ch", short_cut="chebyshev"),
    Metric("minkowski", _minkowski, 1, "mi m pnorm", ("p", "w"), power=2),
    Metric("cosine", _cosine, 0, "cos", needs=_ROWS, short_cut="cosine"),
    Metric("correlation", _correlation, 0, "co", needs=("no constant row",), short_cut="cosine"),
    Metric("seuclidean", _seuclidean, 0, "se s", ("V",), ("variance",), power=2),
    Metric("mahalanobis", _mahalanobis, 0, "mahal mah", ("VI",), power=2),
    Metric("braycurtis", _plain, 0, needs=_PAIRS, short_cut="braycurtis"),
    Metric("canberra", _plain, 0, short_cut="canberra"),
    Metric("jensenshannon", _jensenshannon, 0, "js", (), ("no negative", *_ROWS)),
    Metric("hamming", _hamming, None, "matching hamm ha h", short_cut="hamming"),
    Metric("jaccard", _bitsets, None, "jacc ja j", short_cut="jaccard"),
    Metric("dice", _bitsets, None, needs=_PAIRS, short_cut="dice"),
    Metric("rogerstanimoto", _bitsets, None, short_cut="rogerstanimoto"),
    Metric("russellrao", _bitsets, None, short_cut="russellrao"),
    Metric("sokalsneath", _bitsets, None, needs=_PAIRS, short_cut="sokalsneath"),
    Metric("yule", _bitsets, None, short_cut="yule"),
)
_BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases.split())}


SHORT_CUT_METRICS = {
    name: (metric.short_cut, metric.recipe is _correlation)
    for name, metric in _BY_NAME.items()
    if metric.short_cut
}


def _apart_if_empty(name: str, X: NDArray[Any]) -> Prepared:
    return replace(_bitsets(name, X), ceiling=math.nextafter(1, 2))


# Where scikit-learn's single linkage has formulas of its own. It never links two empty rows, whose
# dice and sokalsneath distances are NaN, so they are farther apart than any others.
SCIKIT_LEARNS_METRICS = {
    "braycurtis": Metric("braycurtis_of_sizes", _plain, 0),
    "dice": Metric("dice", _apart_if_empty, None),
    "sokalsneath": Metric("sokalsneath", _apart_if_empty, None),
}
_OTHER_KEYWORDS = {
    "sample_weight": "Rows have no weights, and `w` weighs columns. For whole weights, repeat the "
    "points: `np.repeat(X, sample_weight, axis=0)`.",
    "connectivity": "The estimator takes it: "
    "`agglo.AgglomerativeClustering(connectivity=connectivity).fit(X)`.",
}


def refuse_keywords(unknown: set[str], reason: str) -> NoReturn:
    name = min(unknown)
    if name in _OTHER_KEYWORDS:
        raise TypeError(f"Unexpected keyword `{name}`. {_OTHER_KEYWORDS[name]}")
    raise TypeError(f"{reason}, not `{name}`.")


def named_metric(name: object) -> Metric:
    if isinstance(name, Metric):
        return name
    if not isinstance(name, str):
        raise TypeError(f"`metric` must be a string identifier or a function, not {name!r}.")
    if name.lower() not in _BY_NAME:
        known = ", ".join(metric.name for metric in METRICS)
        raise ValueError(f"Unknown Distance Metric: {name}. Choose from {known}.")
    return _BY_NAME[name.lower()]


def rows_for_a_function(array: NDArray[Any], labels: Labels) -> NDArray[Any]:
    """Numbers become float64, as in SciPy's `linkage`, unless that would round integers such as
    hashes. Anything else stays as it is."""
    if array.dtype == object:
        kinds = set(map(type, array.flat))
        numeric = all(issubclass(kind, Real | Decimal | np.bool_ | None) for kind in kinds)
    elif array.dtype.kind in "iu":
        numeric = int(array.min(initial=0)) >= -(2**53) and int(array.max(initial=0)) <= 2**53
    else:
        numeric = array.dtype.kind in "fbmM"
    return as_floats(array, "y", labels, copy=True) if numeric else array.copy()


def open_callable(
    job: kernels.Job, X: NDArray[Any], function: Callable[..., Any], kwargs: dict[str, Any]
) -> kernels.Distances:
    if str(getattr(function, "__module__", "")).startswith("scipy.spatial") and (
        metric := _BY_NAME.get(function.__name__)
    ):
        # SciPy's own functions expect these casts and defaults from their caller.
        X = X != 0 if metric.recipe is _bitsets else as_floats(X, "X")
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
