"""Tables with columns of mixed types, for Gower's distance."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
lazy from narwhals.stable import v2 as narwhals

from .._core.arrays import Floats, as_array, gaps_in, row_ranges
from .._core.labels import Labels, column_names


@dataclass(frozen=True)
class Table:
    values: Floats  # with NaN for gaps
    categorical: NDArray[np.bool_]  # by column: whether it numbers categories that have no order
    ndim: ClassVar[int] = 2

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, rows: NDArray[Any]) -> Table:
        return replace(self, values=self.values[rows])

    @np.errstate(invalid="ignore")
    def scaled(self) -> Floats:
        """Each column from 0 to 1, but categories 1 or more apart. What is infinite stays so."""
        halves = self.values / 2  # whose range cannot overflow
        low, high = row_ranges(np.where(np.isfinite(halves), halves, np.nan).T).T
        ranges = np.where(self.categorical | ~(low < high), 0.5, high - low)
        return np.ascontiguousarray((halves - np.nan_to_num(low)) / ranges)


def read_table(data: Any, categorical: Any, name: str) -> Table | NDArray[Any]:
    """Or an array, if it has other than two dimensions."""
    if isinstance(data, Table):
        return data
    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, narwhals.DataFrame):
        n, columns = len(frame), [_cells(series) for series in frame.iter_columns()]
    elif fields := column_names(data):
        n, columns = len(data), [(data[field], False) for field in fields]
    else:
        mixed = isinstance(data, list | tuple) and not any(map(np.ma.isMaskedArray, data))
        array = as_array(np.array(data, object) if mixed else data, name, gaps=True)
        if array.ndim != 2:
            return array
        n, columns = len(array), [(column, False) for column in array.T]
    chosen = _chosen(categorical, column_names(data), len(columns))
    values = np.full((n, len(columns)), np.nan)
    for k, (cells, unordered) in enumerate(columns):
        present = cells[there := ~gaps_in(cells)]
        numbers = None if unordered or chosen[k] else _as_numbers(present, k, Labels(data))
        chosen[k] = numbers is None
        values[there, k] = _codes(present) if numbers is None else numbers
    return Table(values, chosen)


def _cells(series: Any) -> tuple[NDArray[Any], bool]:
    """A column with the codes of ordered categories, and whether it has unordered ones."""
    there = ~series.is_null()
    present = series.filter(there).to_numpy()
    if ordered := narwhals.is_ordered_categorical(series):
        code_of = {category: k for k, category in enumerate(series.cat.get_categories().to_numpy())}
        present = np.array([code_of[category] for category in present], float)
    kind = float if present.dtype.kind in "fiub" else present.dtype
    cells = np.full(len(series), None, kind if present.dtype.kind in "fiubmM" else object)
    cells[there.to_numpy().astype(bool)] = present
    return cells, not ordered and series.dtype in (narwhals.Categorical, narwhals.Enum)


def _chosen(categorical: Any, names: list[Any], count: int) -> NDArray[np.bool_]:
    """`categorical` as a mask. A name comes before a position."""
    chosen = np.zeros(count, bool)
    if categorical is None:
        return chosen
    keys = [categorical] if isinstance(categorical, str | Integral) else list(categorical)
    if keys and all(isinstance(key, bool | np.bool_) for key in keys):
        if len(keys) != count:
            raise ValueError(f"As a mask, `categorical` needs {count} entries, not {len(keys)}.")
        return np.array(keys)
    for key in keys:
        if key not in names and not (isinstance(key, Integral) and -count <= int(key) < count):
            raise ValueError(
                f"`categorical` has {key!r}, which is neither the name nor the position of one of "
                f"the {count} columns."
            )
        chosen[names.index(key) if key in names else key] = True
    return chosen


def _as_numbers(present: NDArray[Any], column: int, labels: Labels) -> NDArray[Any] | None:
    """None for categories."""
    if present.dtype.kind in "fiub" or not present.size:
        return present
    if present.dtype.kind in "mM":
        return np.asarray(present - present.min()).astype(float)
    if present.dtype != object:
        return None
    is_number = np.array([isinstance(cell, Real | Decimal | np.bool_) for cell in present])
    if all(isinstance(cell, date | timedelta | np.datetime64 | np.timedelta64) for cell in present):
        first = present.min()
        return np.array([cell - first for cell in present], "m8[us]").astype(float)
    if is_number.any() and not is_number.all():
        raise ValueError(
            f"Column {labels.column(column)} has both numbers and {present[~is_number][0]!r}. If "
            "that marks a gap, replace it by NaN. If all are categories, pass "
            f"`categorical=[{(column_names(labels.data) or range(column + 1))[column]!r}]`."
        )
    return present.astype(float) if is_number.all() else None


def _codes(present: NDArray[Any]) -> NDArray[np.intp]:
    """In an order that follows from the categories alone, and not from the rows or the library."""
    if present.dtype != object:
        return np.unique(present, return_inverse=True)[1]
    code_of = {category: k for k, category in enumerate(sorted(set(present), key=_sort_key))}
    return np.array([code_of[category] for category in present], np.intp)


def _sort_key(category: Any) -> tuple[bool, Any]:
    return (False, category) if isinstance(category, Real) else (True, str(category))
