"""Points as the kernels take them, with their formula."""

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from .._core.arrays import Floats, is_sparse, take_rows
from .._core.instruction_sets import kernels


@dataclass(slots=True)
class Prepared:
    points: Any  # C-ordered float64, bitsets in 64-bit words, or a CSR array
    formula: str
    weights: Floats | None = None  # w, V or VI
    parameter: float = 0.0  # p, the radius, or the total weight for the metrics that divide by it
    # By point. For jensenshannon its number, or the inf or NaN that all its distances are; for the
    # correlation of sparse rows its mean; with gaps, their number.
    offsets: Floats | None = None
    ceiling: float = 0.0  # if not 0, it takes the place of NaN between sets
    with_gaps: int = 0  # if not 0: so many columns are values, and the rest describe their gaps
    as_dense: bool = False  # whether the correlation of sparse rows must round as SciPy's does

    def open(self, job: kernels.Job) -> kernels.Distances:
        if self.formula == "spearman":
            return kernels.RankedInPairs(job, self)
        return (kernels.Sparse if is_sparse(self.points) else kernels.Computed)(job, self)

    def rows(self, rows: NDArray[Any]) -> Prepared:
        offsets = None if self.offsets is None else self.offsets.take(rows)
        return replace(self, points=take_rows(self.points, rows), offsets=offsets)

    @property
    def are_coordinates(self) -> bool:
        """Whether clusters can be known by their means, as far as the formula allows that."""
        return self.weights is None and not self.with_gaps and not is_sparse(self.points)
