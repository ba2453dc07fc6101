# Rows as bitsets: packing them, and counting the bits that two have in common.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from core.vector cimport *
from distances.sums cimport ONE_PAIR, PANEL, Shape, TILE, TILE_ROWS, Tile, sums_in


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
    cdef double counts[TILE * LANES]
    cdef idx common[TILE_ROWS]
    cdef idx f, step = 1 if shape == ONE_PAIR else PANEL
    cdef int r, k, rows = (sums_in(shape) + 1) // 2
    memset(counts, 0, sizeof(vec))
    for k in range(step):
        for r in range(rows):
            common[r] = 0
        for f in range(tile.features):
            for r in range(rows):
                common[r] += popcount((<uint64_t*>tile.u[r])[f] & (<uint64_t*>tile.v)[f * step + k])
        for r in range(rows):
            counts[r * PANEL + k] = common[r]
    for k in range(sums_in(shape)):
        totals[k] = load(counts + k * LANES)
