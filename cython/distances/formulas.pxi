# The formulas of the named metrics. Python's table of metrics refers to them in lower case.

from distances.bitsets cimport common_bits
from distances.sums cimport (GAP, LARGEST_GAP, MAGNITUDE, MAGNITUDES, ONLY_U, ONLY_V, POWER,
                             PRODUCT, RELATIVE_GAP, SQUARE, SQUARE_OVER_WEIGHT, SQUARE_WEIGHT_FIRST,
                             Shape, TILE, Tile, UNEQUAL, jensen_shannon, lanes_in, paired_sum,
                             plain_sum, powers, quadratic_form, sums_in, take_roots)

cpdef enum Formula:
    EUCLIDEAN
    SQEUCLIDEAN
    CITYBLOCK
    CHEBYSHEV
    MINKOWSKI
    COSINE
    SEUCLIDEAN
    MAHALANOBIS
    BRAYCURTIS
    BRAYCURTIS_OF_SIZES  # scikit-learn's
    CANBERRA
    JENSENSHANNON
    HAMMING
    # From here on, the points are bitsets; or zeros and ones, if there are weights.
    MATCHING
    JACCARD
    DICE
    ROGERSTANIMOTO
    RUSSELLRAO
    SOKALSNEATH
    YULE


cdef inline void evaluate(Formula formula, const Tile* tile, Shape shape, const vec* u_extra,
                          const vec* v_extra, vec* d) noexcept nogil:
    """Write a tile's distances to d. Each pair's points come with a number: see Computed.extra."""
    cdef vec b[TILE]
    cdef vec c[TILE]
    cdef vec zero = splat(0), one = splat(1)
    cdef int k, sums = sums_in(shape)
    if formula == EUCLIDEAN:
        plain_sum(SQUARE, tile, shape, d)
        take_roots(d, shape)
    elif formula == SQEUCLIDEAN:
        plain_sum(SQUARE_WEIGHT_FIRST, tile, shape, d)
    elif formula == CITYBLOCK:
        plain_sum(GAP, tile, shape, d)
    elif formula == CHEBYSHEV:
        plain_sum(LARGEST_GAP, tile, shape, d)
    elif formula == MINKOWSKI:
        plain_sum(POWER, tile, shape, d)
        for k in range(sums):
            d[k] = powers(d[k], 1 / tile.p, lanes_in(tile, shape, k))
    elif formula == COSINE:
        paired_sum(PRODUCT, False, tile, shape, d)
        for k in range(sums):
            d[k] = one - vmax(-one, vmin(one, d[k] / (u_extra[k] * v_extra[k])))
    elif formula == SEUCLIDEAN:
        paired_sum(SQUARE_OVER_WEIGHT, True, tile, shape, d)
        take_roots(d, shape)
    elif formula == MAHALANOBIS:
        quadratic_form(tile[0], shape, d)
        take_roots(d, shape)
    elif formula == BRAYCURTIS:
        plain_sum(GAP, tile, shape, d)
        plain_sum(MAGNITUDE, tile, shape, b)
        for k in range(sums):
            d[k] = d[k] / b[k]
    elif formula == BRAYCURTIS_OF_SIZES:
        plain_sum(GAP, tile, shape, d)
        plain_sum(MAGNITUDES, tile, shape, b)
        for k in range(sums):
            d[k] = where_less(zero, b[k], d[k] / b[k], zero)
    elif formula == CANBERRA:
        plain_sum(RELATIVE_GAP, tile, shape, d)
    elif formula == JENSENSHANNON:
        for k in range(sums):
            b[k] = u_extra[k] + v_extra[k]
            d[k] = where_less(b[k], splat(INFINITY),
                              jensen_shannon(tile, shape, k, u_extra[k], v_extra[k]), b[k])
    elif formula == HAMMING:
        plain_sum(UNEQUAL, tile, shape, d)
        for k in range(sums):
            d[k] = d[k] / splat(tile.p)
    elif tile.w:  # the rest are between sets
        plain_sum(PRODUCT, tile, shape, d)
        plain_sum(ONLY_U, tile, shape, b)
        plain_sum(ONLY_V, tile, shape, c)
        for k in range(sums):
            d[k] = between_sets(formula, d[k], b[k], c[k], splat(tile.p))
    else:
        common_bits(tile, shape, d)
        for k in range(sums):
            d[k] = between_sets(formula, d[k], u_extra[k] - d[k], v_extra[k] - d[k], splat(tile.p))


cdef inline vec between_sets(Formula formula, vec both, vec only_u, vec only_v,
                             vec total) noexcept nogil:
    cdef vec zero = splat(0), two = splat(2), differ = only_u + only_v, cross = only_u * only_v
    if formula == MATCHING:
        return differ / total
    if formula == JACCARD:
        return where_less(zero, differ, differ / (both + differ), zero)
    if formula == DICE:
        return differ / (two * both + differ)
    if formula == ROGERSTANIMOTO:
        return two * differ / (total + differ)
    if formula == RUSSELLRAO:
        return (total - both) / total
    if formula == SOKALSNEATH:
        return two * differ / (two * differ + both)
    if formula == YULE:
        return where_less(zero, cross, two * cross / (both * (total - both - differ) + cross), zero)
    return splat(NAN)
