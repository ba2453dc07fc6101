"""Orders points by their coordinates: for canonical ties, and to find repeated rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Slots, as_floats
from .._core.instruction_sets import kernels


class Classes(NamedTuple):
    """Rows in order, in classes of equal ones."""

    order: Slots
    starts: NDArray[np.uint8]  # by place in the order: whether a class begins there
    count: int  # type: ignore[assignment]

    def firsts(self) -> Slots:
        return self.order[self.starts.view(bool)]

    def twins(self, job: kernels.Job) -> kernels.Twins:
        return kernels.Twins(job, self.order, self.starts)


def equal_rows(job: kernels.Job, X: NDArray[Any], atol: float = 0) -> Classes:
    """The classes of equal rows, each in input order."""
    if X.dtype == np.uint64:  # packed flags: float64 holds half a word exactly
        X = X.view(np.uint32)
    return Classes(*kernels.equal_rows(job, as_floats(X, "y"), atol))


def rank_points(job: kernels.Job, X: NDArray[Any]) -> Classes:
    """The lexicographic order of the rows, in which rounding noise speaks last."""
    return Classes(*kernels.rank_points(job, as_floats(X, "y")))
