"""Distances in blocks, for the functions that hold a finished tree against its data."""

from .._core.instruction_sets import kernels
from .points import Points
from .read import Source

BLOCK_ENTRIES = 1 << 20  # 8 MB, which the last-level cache can hold


def open_blocks(source: Source, job: "kernels.Job") -> "kernels.Distances":
    """The distances in some unit, for `rows()`. The caller must check that they are finite."""
    distances = (source.in_safe_range() if isinstance(source, Points) else source).open(job)
    distances.checked = False
    return distances
