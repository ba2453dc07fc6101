"""Orders points by their coordinates: for canonical ties, and to find repeated rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, Slots, as_floats, row_chunks
from ._simd import kernels

# Coordinates within this share of their column's range differ by rounding alone.
_ROUNDING = 2.0**-46


class Classes(NamedTuple):
    """Rows in order, in classes of equal ones."""

    order: Slots
    starts: NDArray[np.uint8]  # by place in the order: whether a class begins there
    count: int  # type: ignore[assignment]

    def firsts(self) -> Slots:
        return self.order[self.starts.view(bool)]

    def twins(self, job: kernels.Job) -> kernels.Twins:
        return kernels.Twins(job, self.order, self.starts)


def one_class(n: int) -> Classes:
    starts = np.zeros(n, np.uint8)
    starts[0] = 1
    return Classes(np.arange(n, dtype=np.int32), starts, 1)


def refined(job: kernels.Job, classes: Classes, keys: Floats, atol: Floats | float) -> Classes:
    """Split the classes, in place, by the columns of `keys` in turn."""
    tolerances = np.full(keys.shape[1], atol, np.float64)
    count = kernels.refine_order(job, keys, classes.order, classes.starts, tolerances)
    return classes._replace(count=count)


def equal_rows(job: kernels.Job, X: NDArray[Any], atol: float = 0) -> Classes:
    """The classes of equal rows, each in input order."""
    if X.dtype == np.uint64:  # packed flags: float64 holds half a word exactly
        X = X.view(np.uint32)
    return refined(job, one_class(len(X)), as_floats(X, "y"), atol)


def rank_points(job: kernels.Job, X: NDArray[Any]) -> Classes:
    """The lexicographic order of the rows, in which rounding noise speaks last."""
    X = as_floats(X, "y")
    classes = refined(job, one_class(len(X)), X, _ROUNDING * _column_ranges(X))
    return refined(job, classes, X, 0) if classes.count < len(X) else classes


def _column_ranges(X: Floats) -> Floats:
    if X.shape[1] <= 16:  # NumPy is slow at reducing narrow rows
        return np.array([np.ptp(column) for column in X.T])
    high = np.max([X[rows].max(axis=0) for rows in row_chunks(X)], axis=0)
    low: Floats = np.min([X[rows].min(axis=0) for rows in row_chunks(X)], axis=0)
    return high - low
