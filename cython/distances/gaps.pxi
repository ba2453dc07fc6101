# Pairs of points with missing values. After its values, a point has a bit for each that is there.

from distances.bitsets cimport common_bits
from distances.sums cimport (BOTH_NUMBERS, ONE_PAIR, PANEL, Shape, Tile, column_feature, plain_sum,
                             sums_in)

cdef struct PairSums:  # sums of the values less their shifts, over the features that both have
    vec u_shift, v_shift, u, v, uu, vv, uv


cdef inline void weigh_common(const Tile* tile, Shape shape, vec* weights) noexcept nogil:
    """The weight of the features that both points have."""
    cdef Tile bits = tile[0]
    cdef int k
    if tile.w:
        plain_sum(BOTH_NUMBERS, tile, shape, weights)
        return
    for k in range(ceil_div(sums_in(shape), 2)):
        bits.u[k] += tile.features
    bits.v += tile.features * (1 if shape == ONE_PAIR else <int>PANEL)
    bits.features = ceil_div(tile.features, 64)
    common_bits(&bits, shape, weights)


cdef inline void add_moments(const Tile* tile, Shape shape, const double* row, bint weighted,
                             bint shifted, PairSums* sums) noexcept nogil:
    cdef vec u, v, column, w, zero = splat(0), far = splat(INFINITY)
    cdef PairSums* m
    cdef idx f
    cdef int k
    for k in range(2):
        sums[k].u = sums[k].v = sums[k].uu = sums[k].vv = sums[k].uv = zero
    for f in range(tile.features):
        if row[f] != row[f]:
            continue
        w = splat(tile.w[f] if weighted else 1)
        for k in range(2):
            m, column = sums + k, column_feature(tile, shape, f, k)
            u = where_less(column, far, splat(row[f]) - (m.u_shift if shifted else zero), zero)
            v = where_less(column, far, column - (m.v_shift if shifted else zero), zero)
            m.u, m.v = m.u + w * u, m.v + w * v
            m.uu, m.vv, m.uv = m.uu + w * (u * u), m.vv + w * (v * v), m.uv + w * (u * v)


cdef inline vec correlation_of(const PairSums* m, vec weight, double least_share) noexcept nogil:
    """NaN unless each sum of squares keeps more than this share of itself as it is centred."""
    cdef vec uu = m.uu - m.u * m.u / weight, vv = m.vv - m.v * m.v / weight
    cdef vec spare = vmin(uu - splat(least_share) * m.uu, vv - splat(least_share) * m.vv)
    return where_less(splat(0), spare, (m.uv - m.u * m.v / weight) / vsqrt(uu * vv), splat(NAN))


cdef void correlate_about_means(Tile tile, Shape shape, const double* row, const vec* weights,
                                vec* correlations) noexcept nogil:
    """Those that are NaN again, in two passes. They stay so where a point is constant."""
    cdef PairSums m[2]
    cdef int k
    add_moments(&tile, shape, row, tile.w != NULL, False, m)
    for k in range(2):
        m[k].u_shift, m[k].v_shift = m[k].u / weights[k], m[k].v / weights[k]
    add_moments(&tile, shape, row, tile.w != NULL, True, m)
    for k in range(2):
        correlations[k] = where_less(correlations[k], splat(INFINITY), correlations[k],
                                     correlation_of(m + k, weights[k], 2.0 ** -30))


cdef inline void cosines_with_gaps(const Tile* tile, Shape shape, bint centred, vec* weights,
                                   vec* cosines) noexcept nogil:
    """If `centred`, each point should lie about 0, so that one pass is nearly always enough."""
    cdef PairSums m[2]
    cdef int k, r
    if shape == ONE_PAIR:
        weights[1] = weights[0]
    for r in range(ceil_div(sums_in(shape), 2)):
        if tile.w:
            add_moments(tile, shape, tile.u[r], True, False, m)
        else:
            add_moments(tile, shape, tile.u[r], False, False, m)
        for k in range(2):
            cosines[2 * r + k] = (correlation_of(m + k, weights[2 * r + k], 0.125) if centred
                                  else m[k].uv / vsqrt(m[k].uu * m[k].vv))
        if centred and lanes_upto(cosines[2 * r] + cosines[2 * r + 1],
                                  splat(INFINITY)) != (1 << LANES) - 1:
            correlate_about_means(tile[0], shape, tile.u[r], weights + 2 * r, cosines + 2 * r)
