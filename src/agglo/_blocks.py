"""Distances in blocks, for the functions that hold a finished tree against its data."""

from ._inputs import Source
from ._points import Points
from ._simd import kernels

BLOCK_ENTRIES = 1 << 20  # 8 MB, which the last-level cache can hold


def open_blocks(source: Source, job: "kernels.Job") -> "kernels.Distances":
    """The distances in some unit, for `rows()`. The caller must check that they are finite."""
    distances = (source.in_safe_range() if isinstance(source, Points) else source).open(job)
    distances.checked = False
    return distances
