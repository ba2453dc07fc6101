# A float32 row a as whole multiples a' of a step, in bytes, and a rest r = a - a'.
#
# Since a.b = a'.b' + r.b + a.s - r.s for b = b' + s, and 2 u.v <= t |u|^2 + |v|^2 / t for any t,
#
#     2 a.b <= 2 a'.b' + loss(a) + loss(b),    where loss(a) = t |a|^2 + (1 / t + 1) |r|^2.
#
# So the filter's bound holds for the bytes, once each norm is lowered by its own row's loss. It is
# tightest where t is |r| / |a|, which is about 1 / 128 for rows without an outstanding feature.
# Another 2% covers the roundings of the rest, of the two sums, and of scaling the product.

from core.vector cimport *

cdef enum:
    LARGEST_BYTE = 127
    MOST_BYTES = 1 << 16  # in a row, whose products then fit in 32 bits

cdef struct InBytes:  # what goes with a row of bytes
    float norm, step
    slot_t surplus  # by which the other side's BYTE_OFFSET raises a product


cdef inline InBytes round_to_bytes(const float* row, idx count, float norm,
                                   signed char* out) noexcept nogil:
    """`count` is a multiple of FLANES."""
    cdef float lanes[FLANES]
    cdef float step = 2.0 ** -50  # at least, so that its products do not underflow
    cdef fvec values, whole, rest, top = fsplat(0), squares = top, rests = top
    cdef fvec rounder = fsplat(3 << 22)  # whose last bit counts ones
    cdef idx f, k, total = 0
    for f in range(count // FLANES):
        values = fload(row + f * FLANES)
        top, squares = fvmax(top, fvmax(values, -values)), multiply_add(values, values, squares)
    fstore(lanes, top)
    for k in range(FLANES):
        step = max(step, lanes[k] / LARGEST_BYTE)
    for f in range(count // FLANES):
        values = fload(row + f * FLANES)
        whole = (values / fsplat(step) + rounder) - rounder
        rest = values - whole * fsplat(step)
        rests = multiply_add(rest, rest, rests)
        fstore(lanes, whole)
        for k in range(FLANES):
            out[f * FLANES + k] = <signed char>lanes[k]
    for f in range(count):
        total += out[f]
    return InBytes(<float>(norm - 1.02 * (lane_sum(squares) / 128.0 + 129.0 * lane_sum(rests))),
                   step, BYTE_OFFSET * total)
