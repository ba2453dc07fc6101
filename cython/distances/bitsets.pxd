# Rows as bitsets: packing them, and counting the bits that two have in common.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from core.vector cimport *
from distances.sums cimport ONE_PAIR, PANEL, Shape, TILE, Tile, sums_in

cdef enum:
    TALLIED = 16  # words at a time


cdef inline uint64_t word_of_bytes(const char* entries, idx count, bint* binary) noexcept nogil:
    cdef uint64_t eight, word = 0, low_bits = 0x0101010101010101ULL  # of each byte
    cdef idx k = 0
    while k + 8 <= count:
        memcpy(&eight, entries + k, 8)
        binary[0] &= (eight & ~low_bits) == 0
        # A carry marks each byte that is not 0, and a product moves the marks side by side.
        eight = ((((eight & (127 * low_bits)) + 127 * low_bits) | eight) >> 7) & low_bits
        word |= ((eight * 0x0102040810204080ULL) >> 56) << k
        k += 8
    while k < count:
        binary[0] &= (entries[k] & ~1) == 0
        word |= <uint64_t>(entries[k] != 0) << k
        k += 1
    return word


cdef inline uint64_t word_of_doubles(const double* entries, idx count, bint* binary) noexcept nogil:
    cdef uint64_t word = 0, ones = 0
    cdef idx k
    for k in range(count):
        word |= <uint64_t>(entries[k] != 0) << k
        ones |= <uint64_t>(entries[k] == 1) << k
    binary[0] &= word == ones
    return word


cdef inline bint pack_bits(const char* X, idx itemsize, idx n, idx features,
                           uint64_t* words) noexcept nogil:
    """Write ceil(features / 64) words for each row of bytes or doubles, with a bit for each entry
    that is not 0. Returns whether all those are 1."""
    cdef idx i, k, count, width = ceil_div(features, 64)
    cdef const char* entries
    cdef bint binary = True
    for i in range(n):
        for k in range(width):
            entries, count = X + (i * features + 64 * k) * itemsize, min(64, features - 64 * k)
            words[i * width + k] = (word_of_bytes(entries, count, &binary) if itemsize == 1
                                    else word_of_doubles(<double*>entries, count, &binary))
    return binary


cdef inline void common_bits(const Tile* tile, Shape shape, vec* totals) noexcept nogil:
    cdef const uint64_t* const* u = <const uint64_t* const*>tile.u
    cdef vec tallies[TILE]
    cdef idx f, run, common = 0
    cdef int k
    if shape == ONE_PAIR:
        for f in range(tile.features):
            common += popcount(u[0][f] & (<uint64_t*>tile.v)[f])
        totals[0] = splat(common)
        return
    for k in range(sums_in(shape)):
        totals[k] = splat(0)
    for run in range(ceil_div(tile.features, TALLIED)):
        for k in range(sums_in(shape)):
            tallies[k] = splat(0)
        for f in range(run * TALLIED, min((run + 1) * TALLIED, tile.features)):
            for k in range(sums_in(shape)):
                tallies[k] = tally_common_bits(tallies[k], u[k // 2][f],
                                               load(tile.v + f * PANEL + k % 2 * LANES))
        for k in range(sums_in(shape)):
            totals[k] = totals[k] + tallied(tallies[k])
