"""Checks points for clustering: every distance between them must be defined and in range."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._arrays import (
    Floats,
    Slots,
    as_floats,
    first_non_finite,
    largest_magnitude,
    row_chunks,
    take_rows,
)
from ._given import absolute_noise
from ._metrics import Metric, MetricLike, Prepared, named_metric, open_callable
from ._resources import require_memory, stack_level
from ._simd import kernels

# Coordinates between 2 ** -200 and 2 ** 200 can be squared twice over.
_SAFE_EXPONENT = 200


@dataclass(frozen=True)
class Points:
    X: NDArray[Any]
    metric: Any  # a Metric, or the user's function
    kwargs: dict[str, Any]
    largest: float
    exponent: int = 0  # the kernels' distances are the true ones times 2 ** exponent

    @property
    def n(self) -> int:
        return len(self.X)

    @property
    def cost(self) -> float:
        """Rough nanoseconds to go through all distances; 0 where threads are of no use."""
        return 0 if callable(self.metric) else self.n**2 * (1 + self.X.shape[1] / 32)

    @cached_property
    def prepared(self) -> Prepared:
        prepared: Prepared = self.metric.prepare(self.X, self.kwargs)
        return prepared

    def open(self, job: kernels.Job) -> kernels.Distances:
        if callable(self.metric):
            return open_callable(job, self.X, self.metric, self.kwargs)
        return self.prepared.open(job)

    def reordered(self, order: Slots) -> "Points":
        return replace(self, X=take_rows(self.X, order))

    def undefined_distance(self, i: int, j: int, distance: float) -> ValueError:
        name = "metric function" if callable(self.metric) else f"{self.metric.name} metric"
        return ValueError(
            f"The {name} gives {distance} between rows {i} and {j}, but clustering needs finite "
            "values that can be squared. Check those rows and the metric's parameters."
        )

    def in_safe_range(self) -> "Points":
        """The points times a power of two, which is exact, if they would overflow or underflow."""
        if callable(self.metric) or not self.largest:
            return self
        degree = self.metric.degree
        if self.kwargs.get("V") is not None or self.kwargs.get("VI") is not None:
            degree = 1
        safe = _SAFE_EXPONENT
        if 5 < (p := self.kwargs.get("p", 2)) < math.inf:
            safe = int(1000 // p)
        exponent = math.frexp(self.largest)[1]
        if degree is None or abs(exponent) <= safe:
            return self
        shift = max(safe - 2, 0) - exponent
        largest = math.ldexp(self.largest, shift)
        return replace(self, X=np.ldexp(self.X, shift), largest=largest, exponent=shift * degree)


def read_points(array: NDArray[Any], metric: MetricLike, kwargs: dict[str, Any]) -> Points:
    spec = metric if callable(metric) else named_metric(metric)
    if array.dtype != np.float64 and not (isinstance(spec, Metric) and spec.degree is None):
        require_memory(8 * array.size, "Converting the points to float64")
    X = spec.numbers(array, "y") if isinstance(spec, Metric) else as_floats(array, "y")
    largest = largest_magnitude(X) if X.dtype == np.float64 else 1.0
    if not math.isfinite(largest):
        row, column = first_non_finite(X)
        raise ValueError(
            f"The observations must contain only finite values, but row {row} has "
            f"{X[row, column]} in column {column}. Impute the value, or drop the row."
        )
    if X.shape[0] == X.shape[1]:
        _warn_if_distances(X)
    if isinstance(spec, Metric):
        if any(value is not None for value in kwargs.values()):
            spec.prepare(X[:0], kwargs)  # checks the keywords
        X, largest = _check_defined(X, largest, spec.name, kwargs)
    return Points(X, spec, kwargs, largest)


def _warn_if_distances(X: NDArray[Any]) -> None:
    noise = max(1e-8, absolute_noise(float(X[0].max())))
    if np.abs(X.diagonal()).max() <= noise and all(
        X[rows].min() >= -noise and np.allclose(X[rows], X[:, rows].T, atol=noise)
        for rows in row_chunks(X)
    ):
        from scipy.cluster.hierarchy import ClusterWarning

        warnings.warn(
            "The symmetric non-negative hollow observation matrix looks suspiciously like an "
            'uncondensed distance matrix. If it is one, pass metric="precomputed".',
            ClusterWarning,
            stacklevel=stack_level(),
        )


def _check_defined(
    X: NDArray[Any], largest: float, name: str, kwargs: dict[str, Any]
) -> tuple[NDArray[Any], float]:
    """Refuse rows that have no distance under this metric; rescale those that only need that."""

    def refuse(rows: Any, cause: str, allowed: int = 0) -> None:
        if rows.sum() > allowed:
            _refuse_rows(np.flatnonzero(rows), allowed + 1, cause, name)

    if not X.shape[1]:
        return X, largest
    counted = X if kwargs.get("w") is None else X[:, np.asarray(kwargs["w"], float) > 0]
    if name in ("cosine", "correlation"):
        low, high = _row_ranges(counted)
        if name == "correlation":
            refuse(low >= high, "is constant")
        exponents = np.frexp(np.maximum(high, -low))[1]
        refuse((low >= 0) & (high <= 0), "is all zeros")
        if np.abs(exponents).max() > _SAFE_EXPONENT:  # each row's own scale is irrelevant
            X = np.ldexp(X, -exponents[:, None])
            largest = largest_magnitude(X)
    elif name == "jensenshannon":
        low, high = _row_ranges(X)
        refuse(low < 0, "has a negative value")
        refuse(high == 0, "is all zeros")
    elif name in ("braycurtis", "dice", "sokalsneath"):
        refuse(~counted.any(axis=1), "are all zeros", allowed=1)
    elif name == "seuclidean":
        V = kwargs.get("V")
        flat = X.min(axis=0) == X.max(axis=0) if V is None else ~(np.asarray(V, float) > 0)
        if flat.any():
            raise ValueError(
                f"The variance of column {flat.argmax()} is not positive, so its seuclidean "
                "distances are not finite values. Drop the column."
            )
    return X, largest


def _row_ranges(X: Floats) -> tuple[Floats, Floats]:
    low, high = np.empty((2, len(X)))
    for rows in row_chunks(X):
        X[rows].min(axis=1, out=low[rows], initial=np.inf)
        X[rows].max(axis=1, out=high[rows], initial=-np.inf)
    return low, high


def _refuse_rows(rows: NDArray[np.intp], named: int, cause: str, metric: str) -> NoReturn:
    which = "Row" + "s" * (named > 1) + " " + " and ".join(map(str, rows[:named]))
    more = f" (and {len(rows) - named} more)" if len(rows) > named else ""
    raise ValueError(
        f"{which}{more} {cause}, so the {metric} distance is undefined, and clustering needs "
        "finite values. Drop such rows, or use another metric."
    )
