# The metrics. Vectors run across pairs, never along one pair's sum, so each pair is summed in
# SciPy's order whatever the vector width.

cdef enum Metric:
    EUCLIDEAN
    SQEUCLIDEAN
    CITYBLOCK
    CHEBYSHEV
    MINKOWSKI
    COSINE
    SEUCLIDEAN
    MAHALANOBIS
    BRAYCURTIS
    CANBERRA
    JENSENSHANNON
    HAMMING
    # On flags: packed bits, or zeros and ones if there are weights.
    MATCHING
    JACCARD
    DICE
    ROGERSTANIMOTO
    RUSSELLRAO
    SOKALSNEATH
    YULE

FORMULAS = {
    "euclidean": EUCLIDEAN, "sqeuclidean": SQEUCLIDEAN, "cityblock": CITYBLOCK,
    "chebyshev": CHEBYSHEV, "minkowski": MINKOWSKI, "cosine": COSINE, "seuclidean": SEUCLIDEAN,
    "mahalanobis": MAHALANOBIS, "braycurtis": BRAYCURTIS, "canberra": CANBERRA,
    "jensenshannon": JENSENSHANNON, "hamming": HAMMING, "matching": MATCHING, "jaccard": JACCARD,
    "dice": DICE, "rogerstanimoto": ROGERSTANIMOTO, "russellrao": RUSSELLRAO,
    "sokalsneath": SOKALSNEATH, "yule": YULE,
}

cdef enum Term:  # what one feature adds to a sum
    SQUARE
    SQUARE_WEIGHT_FIRST
    SQUARE_OVER_WEIGHT
    DIFFERENCE
    GAP
    LARGEST_GAP
    POWER
    PRODUCT
    MAGNITUDE
    RELATIVE_GAP
    UNEQUAL
    ONLY_U
    ONLY_V

cdef enum:
    TILE_ROWS = 4  # with two vectors a row, 8 sums: enough to hide latency, and AVX2 holds them
    TILE = 2 * TILE_ROWS

cdef struct Tile:  # a few points u against the points v of one panel, or against one point
    const double* u[TILE_ROWS]
    const double* v
    const double* w
    idx features
    double p

cdef enum Shape:
    ROWS_BY_PANEL
    ROW_BY_PANEL
    ONE_PAIR


cdef inline int sums_in(Shape shape) noexcept nogil:
    return TILE if shape == ROWS_BY_PANEL else 2 if shape == ROW_BY_PANEL else 1


cdef inline vec add_term(Term term, vec total, vec u, vec v, vec w, double p,
                         Shape shape) noexcept nogil:
    cdef vec zero = splat(0), one = splat(1), gap = u - v
    if term == SQUARE:
        return total + w * (gap * gap)
    if term == SQUARE_WEIGHT_FIRST:
        return total + (w * gap) * gap
    if term == SQUARE_OVER_WEIGHT:
        return total + (gap * gap) / w
    if term == DIFFERENCE:
        return total + w * gap
    if term == GAP:
        return total + w * vabs(gap)
    if term == LARGEST_GAP:
        return vmax(vabs(gap), total)
    if term == POWER:
        return total + w * powers(vabs(gap), p, shape)
    if term == PRODUCT:
        return total + w * (u * v)
    if term == MAGNITUDE:
        return total + w * vabs(u + v)
    if term == RELATIVE_GAP:
        return total + w * vabs(gap) / where_less(zero, vabs(u) + vabs(v), vabs(u) + vabs(v), one)
    if term == UNEQUAL:
        return total + where_unequal(u, v, w)
    if term == ONLY_U:
        return total + w * (u * (one - v))
    return total + w * (v * (one - u))


cdef vec powers(vec bases, double exponent, Shape shape) noexcept nogil:
    cdef double lanes[LANES]
    cdef int k
    store(lanes, bases)
    for k in range(1 if shape == ONE_PAIR else LANES):
        lanes[k] = pow(lanes[k], exponent)
    return load(lanes)


cdef vec entropies(vec shares, vec means, Shape shape) noexcept nogil:
    cdef double lanes[LANES]
    cdef int k
    store(lanes, where_less(splat(0), shares, shares / means, splat(1)))
    for k in range(1 if shape == ONE_PAIR else LANES):
        lanes[k] = log(lanes[k])
    return shares * load(lanes)


cdef inline vec column_feature(const Tile* tile, Shape shape, idx f, int k) noexcept nogil:
    return splat(tile.v[f]) if shape == ONE_PAIR else load(tile.v + f * PANEL + k % 2 * LANES)


cdef inline void add_terms(Term term, bint weighted, const Tile* tile, Shape shape,
                           idx f, idx stop, idx step, vec* totals) noexcept nogil:
    cdef vec sums[TILE]
    cdef int k
    for k in range(sums_in(shape)):
        sums[k] = totals[k]
    while f < stop:
        for k in range(sums_in(shape)):
            sums[k] = add_term(term, sums[k], splat(tile.u[k // 2][f]),
                               column_feature(tile, shape, f, k),
                               splat(tile.w[f] if weighted else 1), tile.p, shape)
        f += step
    for k in range(sums_in(shape)):
        totals[k] = sums[k]


cdef inline void clear(vec* totals, Shape shape) noexcept nogil:
    cdef int k
    for k in range(sums_in(shape)):
        totals[k] = splat(0)


cdef inline void plain_sum(Term term, const Tile* tile, Shape shape, vec* totals) noexcept nogil:
    """Left to right."""
    clear(totals, shape)
    if tile.w:
        add_terms(term, True, tile, shape, 0, tile.features, 1, totals)
    else:
        add_terms(term, False, tile, shape, 0, tile.features, 1, totals)


cdef inline void paired_sum(Term term, bint weighted, const Tile* tile, Shape shape,
                            vec* totals) noexcept nogil:
    """Even features, plus odd ones, plus the one left over: as SciPy's compiler arranged it."""
    cdef vec odd[TILE]
    cdef idx paired = tile.features & -2
    cdef int k
    clear(totals, shape)
    clear(odd, shape)
    add_terms(term, weighted, tile, shape, 0, paired, 2, totals)
    add_terms(term, weighted, tile, shape, 1, paired, 2, odd)
    for k in range(sums_in(shape)):
        totals[k] = totals[k] + odd[k]
    add_terms(term, weighted, tile, shape, paired, tile.features, 1, totals)


cdef inline void quadratic_form(Tile tile, Shape shape, vec* totals) noexcept nogil:
    """The paired sum over f of (u - v)[f] * (row f of w) . (u - v)."""
    cdef vec inner[TILE]
    cdef vec odd[TILE]
    cdef vec* sums
    cdef idx f
    cdef int k
    clear(totals, shape)
    clear(odd, shape)
    for f in range(tile.features):
        paired_sum(DIFFERENCE, True, &tile, shape, inner)
        tile.w += tile.features
        sums = &odd[0] if f % 2 else totals
        for k in range(sums_in(shape)):
            sums[k] = sums[k] + inner[k] * (splat(tile.u[k // 2][f])
                                            - column_feature(&tile, shape, f, k))
            if f + 1 == tile.features & -2:
                totals[k] = totals[k] + odd[k]


cdef vec jensen_shannon(const Tile* tile, Shape shape, int k, vec i, vec j) noexcept nogil:
    """Between points i and j. Each feature adds the earlier point's term first, as in SciPy."""
    cdef vec u, v, mean, total = splat(0)
    cdef idx f
    for f in range(tile.features):
        u, v = splat(tile.u[k // 2][f]), column_feature(tile, shape, f, k)
        mean = (u + v) * splat(0.5)
        total = (total + entropies(where_less(i, j, u, v), mean, shape)
                 + entropies(where_less(i, j, v, u), mean, shape))
    return vsqrt(vmax(splat(0), total) * splat(0.5))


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


@cython.final
cdef class Computed(Distances):
    """Computed(job, points, formula, weights=None, parameter=0, offsets=None).

    `points` is C-ordered float64, or 64-bit words of flags. `weights` holds w, V or VI.
    `parameter` is p, or the total weight for the metrics that divide by it. Only jensenshannon
    reads `offsets`: each point's number, or the inf or NaN that all its distances are.
    """
    cdef object arrays
    cdef const double* points
    cdef const double* weights
    cdef double* extra  # by point: its norm, its count of bits or its offset; last in a panel
    cdef idx features
    cdef Metric metric
    cdef double parameter

    def __init__(self, Job job, points, str formula, weights=None, double parameter=0,
                 offsets=None):
        self.arrays, self.parameter = (points, weights, offsets), parameter
        if weights is not None:
            self.weights = <double*>address_of(weights)
        if offsets is not None:
            self.extra = <double*>address_of(offsets)
        self.set_up(job, <double*>address_of(points), points.shape[0], points.shape[1],
                    FORMULAS[formula])

    cdef int set_up(self, Job job, const double* points, idx n, idx features,
                    Metric metric) except -1:
        self.job, self.points, self.n, self.features = job, points, n, features
        self.metric, self.depth, self.checked = metric, features + 1, True
        self.cost = 0.5 + features * (15 if metric in (MINKOWSKI, JENSENSHANNON) else
                                      0.04 * features if metric == MAHALANOBIS else 0.05)
        if self.extra == NULL:
            self.extra = job.doubles(n, 0)
        if metric == COSINE or metric >= MATCHING and not self.weights:
            with nogil:
                job.each(<Work>Computed.measure, <void*>self, ceil_div(n, BLOCK), BLOCK * features)
        return 0

    cdef void measure(self, idx block, int _thread) noexcept nogil:
        cdef vec total[TILE]
        cdef Tile tile
        cdef idx i
        tile.features = self.features
        for i in range(block * BLOCK, min(self.n, (block + 1) * BLOCK)):
            tile.u[0] = tile.v = self.points + i * self.features
            if self.metric == COSINE:
                paired_sum(PRODUCT, False, &tile, ONE_PAIR, total)
                total[0] = vsqrt(total[0])
            else:
                common_bits(&tile, ONE_PAIR, total)
            self.extra[i] = first_lane(total[0])

    cdef inline void evaluate(self, const Tile* tile, Shape shape, const slot_t* rows,
                              const double* v_extra, double* out, idx stride) noexcept nogil:
        cdef vec a[TILE]
        cdef vec b[TILE]
        cdef vec c[TILE]
        cdef vec eu, ev, one = splat(1)
        cdef Metric metric = self.metric
        cdef int k
        if metric == EUCLIDEAN:
            plain_sum(SQUARE, tile, shape, a)
        elif metric == SQEUCLIDEAN:
            plain_sum(SQUARE_WEIGHT_FIRST, tile, shape, a)
        elif metric == CITYBLOCK:
            plain_sum(GAP, tile, shape, a)
        elif metric == CHEBYSHEV:
            plain_sum(LARGEST_GAP, tile, shape, a)
        elif metric == MINKOWSKI:
            plain_sum(POWER, tile, shape, a)
        elif metric == COSINE:
            paired_sum(PRODUCT, False, tile, shape, a)
        elif metric == SEUCLIDEAN:
            paired_sum(SQUARE_OVER_WEIGHT, True, tile, shape, a)
        elif metric == MAHALANOBIS:
            quadratic_form(tile[0], shape, a)
        elif metric == BRAYCURTIS:
            plain_sum(GAP, tile, shape, a)
            plain_sum(MAGNITUDE, tile, shape, b)
        elif metric == CANBERRA:
            plain_sum(RELATIVE_GAP, tile, shape, a)
        elif metric == JENSENSHANNON:
            pass  # needs the points' numbers: see below
        elif metric == HAMMING:
            plain_sum(UNEQUAL, tile, shape, a)
        elif tile.w:
            plain_sum(PRODUCT, tile, shape, a)
            plain_sum(ONLY_U, tile, shape, b)
            plain_sum(ONLY_V, tile, shape, c)
        else:
            common_bits(tile, shape, a)

        for k in range(sums_in(shape)):
            eu = splat(self.extra[rows[k // 2]])
            ev = splat(v_extra[0]) if shape == ONE_PAIR else load(v_extra + k % 2 * LANES)
            if metric in (EUCLIDEAN, SEUCLIDEAN, MAHALANOBIS):
                a[k] = vsqrt(a[k])
            elif metric == MINKOWSKI:
                a[k] = powers(a[k], 1 / tile.p, shape)
            elif metric == COSINE:
                a[k] = one - vmax(splat(-1), vmin(one, a[k] / (eu * ev)))
            elif metric == BRAYCURTIS:
                a[k] = a[k] / b[k]
            elif metric == JENSENSHANNON:
                a[k] = where_less(eu + ev, splat(INFINITY), jensen_shannon(tile, shape, k, eu, ev),
                                  eu + ev)
            elif metric == HAMMING:
                a[k] = a[k] / splat(tile.p)
            elif metric >= MATCHING:
                if not tile.w:
                    b[k], c[k] = eu - a[k], ev - a[k]
                a[k] = flag_distance(metric, a[k], b[k], c[k], splat(tile.p))
            store(out + k // 2 * stride + k % 2 * LANES, a[k])

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride) noexcept nogil:
        cdef Tile tile
        cdef idx r, k, start = 0
        cdef const double* extra
        tile.w, tile.features, tile.p = self.weights, self.features, self.parameter
        while start < columns.count:
            tile.v = columns.panels + start * self.depth
            extra = tile.v + self.features * PANEL
            r = 0
            while r + TILE_ROWS <= count:
                for k in range(TILE_ROWS):
                    tile.u[k] = self.points + rows[r + k] * self.features
                self.evaluate(&tile, ROWS_BY_PANEL, rows + r, extra, out + r * stride + start,
                              stride)
                r += TILE_ROWS
            while r < count:
                tile.u[0] = self.points + rows[r] * self.features
                self.evaluate(&tile, ROW_BY_PANEL, rows + r, extra, out + r * stride + start, 0)
                r += 1
            start += PANEL

    cdef double pair(self, idx i, idx j) noexcept nogil:
        cdef Tile tile
        cdef slot_t row = i
        cdef double lanes[LANES]
        tile.w, tile.features, tile.p = self.weights, self.features, self.parameter
        tile.u[0], tile.v = self.points + i * self.features, self.points + j * self.features
        self.evaluate(&tile, ONE_PAIR, &row, self.extra + j, lanes, 0)
        return lanes[0]

    cdef void pack(self, double* lane, idx point) noexcept nogil:
        cdef idx f
        for f in range(self.features):
            memcpy(lane + f * PANEL, self.points + point * self.features + f, sizeof(double))
        lane[self.features * PANEL] = self.extra[point]
