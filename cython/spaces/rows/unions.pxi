# The rows of the live unions, oldest first. The distance of a pair is in the row of the younger
# one, so a row catches up by reading its own column from the end of such a list.

cdef struct Union:
    double* row
    slot_t born, column


cdef inline void drop_union(Union* unions, idx count, idx column) noexcept nogil:
    cdef idx k = count - 1
    while unions[k].column != column:
        k -= 1
    if k < count - 1:
        memmove(unions + k, unions + k + 1, (count - 1 - k) * sizeof(Union))
