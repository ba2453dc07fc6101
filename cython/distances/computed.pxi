# Distances computed from points: each metric picks its sums, and then finishes them.


@cython.final
cdef class Computed(Distances):
    """Computed(job, points, formula, weights=None, parameter=0, offsets=None, ceiling=0).

    `points` is C-ordered float64, or 64-bit words of flags. `weights` holds w, V or VI.
    `parameter` is p, or the total weight for the metrics that divide by it. Only jensenshannon
    reads `offsets`: each point's number, or the inf or NaN that all its distances are. On
    flags, a `ceiling` other than 0 takes the place of NaN.
    """
    cdef object arrays
    cdef const double* points
    cdef const double* weights
    cdef double* extra  # by point: its norm, its count of bits or its offset; last in a panel
    cdef idx features
    cdef Metric metric
    cdef double parameter, ceiling
    cdef bint narrow  # whether panels hold floats

    def __init__(self, Job job, points, str formula, weights=None, double parameter=0,
                 offsets=None, double ceiling=0):
        self.arrays, self.parameter, self.ceiling = (points, weights, offsets), parameter, ceiling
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
            job.run(<Work>Computed.measure, <void*>self, ceil_div(n, BLOCK),
                    min(n, <idx>BLOCK) * features)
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

    cdef inline void evaluate(self, Metric metric, const Tile* tile, Shape shape,
                              const slot_t* rows, const double* v_extra, double* out,
                              idx stride) noexcept nogil:
        cdef vec a[TILE]
        cdef vec b[TILE]
        cdef vec c[TILE]
        cdef vec eu, ev, one = splat(1)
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
        elif metric == BRAYCURTIS_OF_SIZES:
            plain_sum(GAP, tile, shape, a)
            plain_sum(MAGNITUDES, tile, shape, b)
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
                a[k] = powers(a[k], 1 / tile.p, lanes_in(tile, shape, k))
            elif metric == COSINE:
                a[k] = one - vmax(splat(-1), vmin(one, a[k] / (eu * ev)))
            elif metric == BRAYCURTIS:
                a[k] = a[k] / b[k]
            elif metric == BRAYCURTIS_OF_SIZES:
                a[k] = where_less(splat(0), b[k], a[k] / b[k], splat(0))
            elif metric == JENSENSHANNON:
                a[k] = where_less(eu + ev, splat(INFINITY), jensen_shannon(tile, shape, k, eu, ev),
                                  eu + ev)
            elif metric == HAMMING:
                a[k] = a[k] / splat(tile.p)
            elif metric >= MATCHING:
                if not tile.w:
                    b[k], c[k] = eu - a[k], ev - a[k]
                a[k] = flag_distance(metric, a[k], b[k], c[k], splat(tile.p))
                if self.ceiling:
                    a[k] = vmin(a[k], splat(self.ceiling))
            store(out + k // 2 * stride + k % 2 * LANES, a[k])

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride) noexcept nogil:
        if self.narrow:
            self.fill_common(True, rows, count, columns, out, stride)
        elif self.is_common():
            self.fill_common(False, rows, count, columns, out, stride)
        else:
            self.fill_as(self.metric, self.weights, False, rows, count, columns, out, stride)

    cdef inline bint is_common(self) noexcept nogil:
        return self.metric in (EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, COSINE) and (
            not self.weights)

    cdef inline void fill_common(self, bint narrow, const slot_t* rows, idx count,
                                 const Columns* columns, double* out, idx stride) noexcept nogil:
        """With the metric a constant, the sums never leave the registers."""
        if self.metric == EUCLIDEAN:
            self.fill_as(EUCLIDEAN, NULL, narrow, rows, count, columns, out, stride)
        elif self.metric == SQEUCLIDEAN:
            self.fill_as(SQEUCLIDEAN, NULL, narrow, rows, count, columns, out, stride)
        elif self.metric == CITYBLOCK:
            self.fill_as(CITYBLOCK, NULL, narrow, rows, count, columns, out, stride)
        elif self.metric == CHEBYSHEV:
            self.fill_as(CHEBYSHEV, NULL, narrow, rows, count, columns, out, stride)
        else:
            self.fill_as(COSINE, NULL, narrow, rows, count, columns, out, stride)

    cdef inline void fill_as(self, Metric metric, const double* weights, bint narrow,
                             const slot_t* rows, idx count, const Columns* columns, double* out,
                             idx stride) noexcept nogil:
        cdef Tile tile
        cdef idx r, k, start = 0
        cdef const double* extra
        tile.w, tile.features, tile.p, tile.narrow = weights, self.features, self.parameter, narrow
        while start < columns.count:
            tile.v, tile.columns = columns.panels + start * self.depth, columns.count - start
            extra = tile.v + (self.depth - 1) * PANEL
            r = 0
            while r + TILE_ROWS <= count:
                for k in range(TILE_ROWS):
                    tile.u[k] = self.points + rows[r + k] * self.features
                self.evaluate(metric, &tile, ROWS_BY_PANEL, rows + r, extra,
                              out + r * stride + start, stride)
                r += TILE_ROWS
            while r < count:
                tile.u[0] = self.points + rows[r] * self.features
                self.evaluate(metric, &tile, ROW_BY_PANEL, rows + r, extra,
                              out + r * stride + start, 0)
                r += 1
            start += PANEL

    cdef double pair(self, idx i, idx j) noexcept nogil:
        cdef Tile tile
        cdef slot_t row = i
        cdef double lanes[LANES]
        tile.w, tile.features, tile.p = self.weights, self.features, self.parameter
        tile.u[0], tile.v = self.points + i * self.features, self.points + j * self.features
        self.evaluate(self.metric, &tile, ONE_PAIR, &row, self.extra + j, lanes, 0)
        return lanes[0]

    cdef int shrink_panels(self) except -1:
        cdef const double* point
        cdef idx i, f, inexact = not self.is_common()
        with nogil:
            for i in range(self.n):
                point = self.points + i * self.features
                for f in range(self.features):
                    inexact += <float>min(fabs(point[f]), FLT_MAX) != fabs(point[f])
                if inexact:
                    return 0
                self.job.tick(self.features)
        self.narrow, self.depth = True, ceil_div(self.features, 2) + 1
        return 0

    cdef void pack(self, double* panel, idx lane, idx point) noexcept nogil:
        cdef const double* values = self.points + point * self.features
        cdef idx f
        if self.narrow:
            for f in range(self.features):
                (<float*>panel)[f * PANEL + lane] = <float>values[f]
        else:
            for f in range(self.features):
                memcpy(panel + f * PANEL + lane, values + f, sizeof(double))
        panel[(self.depth - 1) * PANEL + lane] = self.extra[point]
