# The rows of the live unions, oldest first. The distance of a pair is in the row of the younger
# one, so a row catches up by reading its own column from the end of such a list.

from libc.string cimport memmove

from core.vector cimport *

cdef struct Union:
    double* row
    slot_t born, column


cdef inline idx row_stride(idx width) noexcept nogil:
    """An odd number of cache lines, so that a column does not fall into one cache set."""
    return round_up(width, 16) + 8


cdef inline void drop_union(Union* unions, idx count, idx column) noexcept nogil:
    cdef idx k = count - 1
    while unions[k].column != column:
        k -= 1
    if k < count - 1:
        memmove(unions + k, unions + k + 1, (count - 1 - k) * sizeof(Union))
