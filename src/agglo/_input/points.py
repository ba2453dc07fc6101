"""Points under a metric. Those that are sparse, packed or have gaps are subclasses."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import (
    Floats,
    Slots,
    first_entry,
    row_chunks,
    row_sizes,
    take_rows,
    times_power_of_two,
    width_of,
)
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .functions import open_callable
from .prepared import Prepared

# Coordinates between 2 ** -200 and 2 ** 200 can be squared twice over.
SAFE_EXPONENT = 200


@dataclass(slots=True)
class Points:
    X: Any
    metric: Any  # a Metric, or the user's function
    kwargs: dict[str, Any]
    labels: Labels
    largest: float = 1.0
    sample_weight: Floats | None = None
    exponent: int = 0  # the kernels' distances are the true ones times 2 ** exponent
    _prepared: Prepared | None = field(default=None, init=False)

    @property
    def n(self) -> int:
        return int(self.X.shape[0])

    @property
    def cost(self) -> float:
        """Rough nanoseconds to go through all distances; 0 where threads are of no use."""
        return 0 if callable(self.metric) else self.n**2 * (1 + width_of(self.X) / 32)

    @property
    def is_angular(self) -> bool:
        return not callable(self.metric) and self.metric.is_angular

    @property
    def prepared(self) -> Prepared:
        if self._prepared is None:
            self._prepared = self.prepare(self.X)
        return self._prepared

    def prepare(self, X: Any) -> Prepared:
        prepared: Prepared = self.metric.prepare(X, self.kwargs)
        return prepared

    def as_scipy_rounds(self) -> Self:
        """The same points, with distances that have SciPy's last bits even where that is dear."""
        return self

    def outline(self, X: Any) -> Any:
        """Dense rows with the same least and greatest values as those of X."""
        return X

    def entries(self) -> NDArray[Any]:
        """An array with every value but perhaps 0."""
        return np.asarray(self.X)

    def require_finite(self, advice: str) -> None:
        require_finite(self.X, self.labels, advice)

    def open(self, job: kernels.Job) -> kernels.Distances:
        if callable(self.metric):
            return open_callable(job, self.X, self.metric, self.kwargs)
        return self.prepared.open(job)

    @property
    def default_spread(self) -> str | None:
        """The keyword `V` or `VI`, if the metric takes that from the points."""
        names = () if callable(self.metric) else {"V", "VI"}.intersection(self.metric.keywords)
        return next((name for name in names if self.kwargs.get(name) is None), None)

    def reordered(self, order: Slots) -> Points:
        """Fingerprints are moved as bits, which leaves the rows of X as they were."""
        weights = None if self.sample_weight is None else self.sample_weight.take(order)
        points = replace(self, sample_weight=weights, labels=self.labels._replace(order=order))
        if callable(self.metric) or self.X.dtype == float:
            points.X = take_rows(self.X, order)
        else:
            points._prepared = self.prepare(self.X).rows(order)
        return points

    def sort_keys(self) -> NDArray[Any]:
        """Rows of finite numbers in the order of X's, which under a function can hold anything."""
        if self.X.dtype.kind in "bu" and self.X.itemsize == 1 and self.X.max(initial=0) <= 1:
            return bit_keys(np.packbits(self.X, axis=1))
        if not callable(self.metric) or (self.X.dtype == float and np.isfinite(self.X).all()):
            return np.asarray(self.X)
        keys = np.empty(self.X.shape)
        for column, values in enumerate(self.X.T):
            comparable = list(map(repr, values)) if values.dtype == object else values
            keys[:, column] = np.unique(comparable, return_inverse=True)[1]
        return keys

    def undefined_distance(self, i: int, j: int, distance: float) -> ValueError:
        name = "metric function" if callable(self.metric) else f"{self.metric.name} metric"
        return ValueError(
            f"The {name} gives {distance} between rows {self.labels.pair(i, j)}, "
            "but clustering needs finite values that can be squared. "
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
        sizes = row_sizes(self.prepared.points)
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
        entries = self.entries()
        for rows in row_chunks(entries):
            sizes = np.abs(entries[rows])
            if (smallest := sizes.min(where=sizes > 0, initial=np.inf)) < floor:
                raise ValueError(
                    f"The {self.metric.name} metric takes differences to the power {power}, and "
                    f"the finite values of float64 cannot hold that for both {smallest:.3g} and "
                    f"{self.largest:.3g}. Drop or clip the extreme values."
                )


def bit_keys(packed: NDArray[np.uint8]) -> Floats:
    """Sort keys for rows of bits. With a float for each, fingerprints would take 16 kB."""
    padded = np.pad(packed, [(0, 0), (0, -packed.shape[1] % 4)])
    return np.ascontiguousarray(padded).view(">u4").astype(float)


def refuse_non_finite(
    value: float, place: tuple[int, ...], labels: Labels, advice: str
) -> NoReturn:
    row, column = place
    raise ValueError(
        "The observations must contain only finite values, no NaN or inf, but row "
        f"{labels.row(row)} has {value} in column {labels.column(column)}. Impute the value, or "
        f"drop the row.{advice * math.isnan(value)}"
    )


def require_finite(X: Floats, labels: Labels, advice: str = "") -> None:
    """The advice is for NaN."""
    if place := first_entry(X, lambda some: ~np.isfinite(some)):
        refuse_non_finite(X[place], place, labels, advice)
