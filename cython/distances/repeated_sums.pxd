# The bits of a long run of equal additions, without making them all.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from core.vector cimport idx


cdef inline double binade(double value) noexcept nogil:
    """The power of two at or below the value's size, with its sign."""
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(double))
    bits &= ~0ULL << 52
    memcpy(&value, &bits, sizeof(double))
    return value


cdef inline double add_often(double total, double term, idx times) noexcept nogil:
    """Between two powers of two, each addition after the first moves the total by one same step."""
    cdef double start, first, step, edge
    cdef idx leaps
    while times > 8:
        start, first = binade(total), total + term
        total, times = first + term, times - 2
        if start != 0 and binade(total) == start:
            step, leaps = total - first, times
            if binade(total + (times + 1) * step) != start:
                edge = 2 * start if (step > 0) == (start > 0) else start
                leaps = max(min(<idx>((edge - total) / step) - 1, times), 0)
            total, times = total + leaps * step, times - leaps
    while times:
        total, times = total + term, times - 1
    return total
