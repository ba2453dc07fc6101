# Metrics on flags: packing them into bits, counting those in common, and the formulas.

cdef uint64_t LOW_BITS = 0x0101010101010101ULL  # of each byte


cdef inline uint64_t word_of_bytes(const char* entries, idx count, bint* binary) noexcept nogil:
    cdef uint64_t eight, word = 0
    cdef idx k = 0
    while k + 8 <= count:
        memcpy(&eight, entries + k, 8)
        binary[0] &= eight & ~LOW_BITS == 0
        # A carry marks each byte that is not 0, and a product moves the marks side by side.
        eight = ((eight & 127 * LOW_BITS) + 127 * LOW_BITS | eight) >> 7 & LOW_BITS
        word |= eight * 0x0102040810204080ULL >> 56 << k
        k += 8
    while k < count:
        binary[0] &= entries[k] & ~1 == 0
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


cdef bint pack_bits(const char* X, idx itemsize, idx n, idx features,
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


def pack_flags(X, words):
    """pack_bits() on C-ordered arrays."""
    cdef const char* entries = address_of(X)
    cdef uint64_t* out = <uint64_t*>address_of(words)
    cdef idx n, features, itemsize = X.itemsize
    cdef bint binary
    n, features = X.shape
    with nogil:
        binary = pack_bits(entries, itemsize, n, features, out)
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


cdef inline vec flag_distance(Metric metric, vec both, vec only_u, vec only_v,
                              vec total) noexcept nogil:
    cdef vec zero = splat(0), two = splat(2), differ = only_u + only_v, cross = only_u * only_v
    if metric == MATCHING:
        return differ / total
    if metric == JACCARD:
        return where_less(zero, differ, differ / (both + differ), zero)
    if metric == DICE:
        return differ / (two * both + differ)
    if metric == ROGERSTANIMOTO:
        return two * differ / (total + differ)
    if metric == RUSSELLRAO:
        return (total - both) / total
    if metric == SOKALSNEATH:
        return two * differ / (two * differ + both)
    return where_less(zero, cross, two * cross / (both * (total - both - differ) + cross), zero)
