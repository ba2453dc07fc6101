"""Checks points for clustering: every distance between them must be defined and in range."""

import math
import warnings
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
lazy from scipy.cluster.hierarchy import ClusterWarning

from .._core.arrays import (
    Floats,
    Slots,
    first_non_finite,
    largest_magnitude,
    row_chunks,
    take_columns,
    take_rows,
    times_power_of_two,
)
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import stack_level
from .given import absolute_noise
from .metrics import Metric, MetricLike, Prepared, named_metric, open_callable, rows_for_a_function

# Coordinates between 2 ** -200 and 2 ** 200 can be squared twice over.
SAFE_EXPONENT = 200


@dataclass(slots=True)
class Points:
    X: NDArray[Any]
    metric: Any  # a Metric, or the user's function
    kwargs: dict[str, Any]
    largest: float
    labels: Labels
    exponent: int = 0  # the kernels' distances are the true ones times 2 ** exponent
    _prepared: Prepared | None = field(default=None, init=False)

    @property
    def n(self) -> int:
        return len(self.X)

    @property
    def cost(self) -> float:
        """Rough nanoseconds to go through all distances; 0 where threads are of no use."""
        return 0 if callable(self.metric) else self.n**2 * (1 + self.X.shape[1] / 32)

    @property
    def is_angular(self) -> bool:
        return not callable(self.metric) and self.metric.is_angular

    @property
    def prepared(self) -> Prepared:
        if self._prepared is None:
            self._prepared = self.metric.prepare(self.X, self.kwargs)
        return self._prepared

    def open(self, job: kernels.Job) -> kernels.Distances:
        if callable(self.metric):
            return open_callable(job, self.X, self.metric, self.kwargs)
        return self.prepared.open(job)

    def reordered(self, order: Slots) -> Points:
        """Fingerprints are moved as bits, which leaves the rows of X as they were."""
        if callable(self.metric) or self.X.dtype == float:
            return replace(self, X=take_rows(self.X, order))
        points = replace(self)
        points._prepared = self.metric.prepare(self.X, self.kwargs).rows(order)
        return points

    def sort_keys(self) -> NDArray[Any]:
        """Rows of finite numbers in the order of X's, which under a function can hold anything."""
        if self.X.dtype.kind in "bu" and self.X.itemsize == 1 and self.X.max(initial=0) <= 1:
            packed = np.packbits(self.X, axis=1)  # as floats, fingerprints would take 16 kB each
            padded = np.pad(packed, [(0, 0), (0, -packed.shape[1] % 4)])
            return np.ascontiguousarray(padded).view(">u4").astype(float)
        if not callable(self.metric) or (self.X.dtype == float and np.isfinite(self.X).all()):
            return self.X
        keys = np.empty(self.X.shape)
        for column, values in enumerate(self.X.T):
            comparable = list(map(repr, values)) if values.dtype == object else values
            keys[:, column] = np.unique(comparable, return_inverse=True)[1]
        return keys

    def undefined_distance(self, i: int, j: int, distance: float) -> ValueError:
        name = "metric function" if callable(self.metric) else f"{self.metric.name} metric"
        return ValueError(
            f"The {name} gives {distance} between rows {self.labels.row(i)} and "
            f"{self.labels.row(j)}, but clustering needs finite values that can be squared. "
            "Check those rows and the metric's parameters."
        )

    def in_safe_range(self) -> Points:
        """The points times a power of two, which is exact, if they would overflow or underflow."""
        points = self._scaled()
        if self.is_angular and self.X.size and self.kwargs.get("w") is not None:
            points._require_directions()
        return points

    def _require_directions(self) -> None:
        """Weights can take a row to where float64 cannot hold its length."""
        sizes = _row_sizes(self.prepared.points)
        if not (held := (sizes > 2.0**-511) & (sizes < 2.0**511 / self.X.shape[1] ** 0.5)).all():
            raise ValueError(
                f"With these weights, the squares of row {self.labels.row(held.argmin())} are "
                f"beyond the finite values of float64, so its {self.metric.name} distances are "
                "undefined. Bring the weights nearer to 1."
            )

    def _scaled(self) -> Points:
        if callable(self.metric) or not self.largest:
            return self
        degree = self.metric.degree
        if self.kwargs.get("V") is not None or self.kwargs.get("VI") is not None:
            degree = 1
        power = self.kwargs.get("p", self.metric.power)
        power = 1 if power == math.inf else power
        safe = min(SAFE_EXPONENT, int(1000 // max(power, 1)))
        exponent = math.frexp(self.largest)[1]
        if degree is None or abs(exponent) <= safe:
            return self
        shift = max(safe - 2, 0) - exponent
        largest = math.ldexp(self.largest, shift)
        if power > 1 and exponent * power > 1024:
            self._require_above(math.ldexp(2 ** (-940 / power), min(-shift, 1023)), power)
        X = times_power_of_two(self.X, shift)
        return replace(self, X=X, largest=largest, exponent=shift * degree)

    def _require_above(self, floor: float, power: float) -> None:
        """No one scaling keeps the powers of values this far apart from overflow and underflow."""
        for rows in row_chunks(self.X):
            sizes = np.abs(self.X[rows])
            if (smallest := sizes.min(where=sizes > 0, initial=np.inf)) < floor:
                raise ValueError(
                    f"The {self.metric.name} metric takes differences to the power {power}, and "
                    f"the finite values of float64 cannot hold that for both {smallest:.3g} and "
                    f"{self.largest:.3g}. Drop or clip the extreme values."
                )


def read_points(
    array: NDArray[Any], metric: MetricLike | Metric, kwargs: dict[str, Any], labels: Labels
) -> Points:
    """Checks a copy: the kernels trust the result, whatever other threads do to the original."""
    if callable(metric):
        X = rows_for_a_function(array, labels)
        if X.shape[0] == X.shape[1] and X.dtype == float:
            _warn_if_distances(X)
        return Points(X, metric, kwargs, 1.0, labels)
    spec = named_metric(metric)
    X = spec.numbers(array, "y", labels, copy=True)
    extent = require_finite(X, labels) if X.dtype.kind == "f" else None
    largest = extent["largest"] if extent else 1.0
    if X.shape[0] == X.shape[1]:
        _warn_if_distances(X)
    if kwargs:
        spec.check(kwargs, X.shape[1])
        kwargs = deepcopy(kwargs)
    if spec.needs and X.shape[1]:
        if (w := kwargs.get("w")) is not None:
            weighed = take_columns(X, np.asarray(w, float) > 0)
            extent = kernels.extent(weighed) if extent else None
        else:
            weighed = X
        _check_needs(weighed, extent, spec, kwargs.get("V"), labels)
        # A row's own scale is irrelevant to its distances, but not to its canonical rank.
        if (
            spec.scales_rows
            and extent
            and (
                math.frexp(extent["largest"])[1] - math.frexp(extent["least_size"])[1]
                > SAFE_EXPONENT
            )
        ):
            X = times_power_of_two(X, -np.frexp(_row_sizes(weighed))[1])
            largest = largest_magnitude(X)
    return Points(X, spec, kwargs, largest, labels)


def require_finite(X: Floats, labels: Labels) -> Any:
    """Returns the extent of X."""
    extent = kernels.extent(X)
    if not math.isfinite(extent["largest"]):
        row, column = first_non_finite(X)
        raise ValueError(
            "The observations must contain only finite values, no NaN or inf, but row "
            f"{labels.row(row)} has {X[row, column]} in column {labels.column(column)}. Impute the "
            "value, or drop the row."
        )
    return extent


def _warn_if_distances(X: NDArray[Any]) -> None:
    noise = max(1e-8, absolute_noise(float(X[0].max())))
    if np.abs(X.diagonal()).max() <= noise and all(
        X[rows].min() >= -noise and np.allclose(X[rows], X[:, rows].T, atol=noise)
        for rows in row_chunks(X)
    ):
        warnings.warn(
            "The symmetric non-negative hollow observation matrix looks suspiciously like an "
            'uncondensed distance matrix. If it is one, pass metric="precomputed".',
            ClusterWarning,
            stacklevel=stack_level(),
        )


def _check_needs(X: NDArray[Any], extent: Any, metric: Metric, V: Any, labels: Labels) -> None:
    """Refuse rows that have no distance. `extent` is that of X, or None for integers."""
    needs, refuse = metric.needs, partial(_refuse_rows, metric.name, labels)
    if "no constant row" in needs and extent["constant_rows"]:
        refuse(np.greater_equal(*_row_ranges(X)), 1, "is constant")
    if "no negative" in needs and extent["lowest"] < 0:
        refuse(_row_ranges(X)[0] < 0, 1, "has a negative value")
    zero_rows = extent["zero_rows"] if extent else len(X) - np.count_nonzero(X.any(axis=1))
    if "no zero row" in needs and zero_rows:
        refuse(~X.any(axis=1), 1, "is all zeros")
    if "one zero row at most" in needs and zero_rows > 1:
        refuse(~X.any(axis=1), 2, "are all zeros")
    if "variance" in needs:
        varied = X.min(axis=0) < X.max(axis=0) if V is None else np.asarray(V, float) > 0
        if not varied.all():
            raise ValueError(
                f"The variance of column {labels.column(varied.argmin())} is not positive, so "
                f"its {metric.name} distances are not finite values. Drop the column."
            )


def _row_sizes(X: Floats) -> Floats:
    low, high = _row_ranges(X)
    return np.maximum(high, -low)


def _row_ranges(X: Floats) -> tuple[Floats, Floats]:
    low, high = np.empty((2, len(X)))
    for rows in row_chunks(X):
        X[rows].min(axis=1, out=low[rows], initial=np.inf)
        X[rows].max(axis=1, out=high[rows], initial=-np.inf)
    return low, high


def _refuse_rows(metric: str, labels: Labels, faulty: Any, named: int, cause: str) -> NoReturn:
    rows = np.flatnonzero(faulty)
    which = "Row" + "s" * (named > 1) + " " + " and ".join(map(labels.row, rows[:named]))
    more = f" (and {len(rows) - named} more)" if len(rows) > named else ""
    raise ValueError(
        f"{which}{more} {cause}, so the {metric} distance is undefined, and clustering needs "
        "finite values. Drop such rows, or use another metric."
    )
