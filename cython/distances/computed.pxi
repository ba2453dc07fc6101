# Distances computed from points, a tile at a time.

from core.threads cimport Task, Work
from core.tuning cimport BLOCK
from distances.bitsets cimport common_bits
from distances.sums cimport (ONE_PAIR, PANEL, PRODUCT, ROWS_BY_PANEL, ROW_BY_PANEL, Shape, TILE,
                             TILE_ROWS, Tile, paired_sum, sums_in)


cpdef double cosine_noise(idx features) noexcept:
    """The error to expect of a cosine distance: its roundings add up like a random walk."""
    return (8 + 2 * sqrt(features)) * DBL_EPSILON


@cython.final
cdef class Computed(Distances):
    """Computed(job, points, formula, weights=None, parameter=0, offsets=None, ceiling=0).

    `points` is C-ordered float64, or bitsets in 64-bit words. `weights` holds w, V or VI.
    `parameter` is p, or the total weight for the metrics that divide by it. Only jensenshannon
    reads `offsets`: each point's number, or the inf or NaN that all its distances are. On
    bitsets, a `ceiling` other than 0 takes the place of NaN.
    """
    cdef object arrays
    cdef const double* points
    cdef const double* weights
    cdef double* extra  # by point: its norm, its count of bits or its offset; last in a panel
    cdef idx features
    cdef Formula formula
    cdef double parameter, ceiling
    cdef bint narrow  # whether panels hold floats

    def __init__(self, Job job, points, str formula, weights=None, double parameter=0,
                 offsets=None, double ceiling=0):
        self.arrays, self.parameter, self.ceiling = (points, weights, offsets), parameter, ceiling
        cdef Formula known = Formula[formula.upper()]
        if points.dtype != ("u8" if known >= MATCHING and weights is None else "f8"):
            raise TypeError(f"The {formula} formula cannot read points of {points.dtype}.")
        if weights is not None:
            self.weights = <double*>address_of(weights)
        if offsets is not None:
            self.extra = <double*>address_of(offsets)
        self.set_up(job, <double*>address_of(points), points.shape[0], points.shape[1], known)

    cdef int set_up(self, Job job, const double* points, idx n, idx features,
                    Formula formula) except -1:
        self.job, self.points, self.n, self.features = job, points, n, features
        self.formula, self.depth, self.checked = formula, features + 1, True
        self.squared = formula == SQEUCLIDEAN
        self.cost = 0.5 + features * (15 if formula in (MINKOWSKI, JENSENSHANNON) else
                                      0.04 * features if formula == MAHALANOBIS else 0.05)
        # These subtract numbers near 1, so their error does not shrink with the distance.
        if formula == COSINE:
            self.noise, self.error = cosine_noise(features), (features + 8) * DBL_EPSILON
        elif formula == JENSENSHANNON:
            self.square_noise = cosine_noise(features)
        if self.extra == NULL:
            self.extra = job.doubles(n, 0)
        if formula == COSINE or (formula >= MATCHING and not self.weights):
            job.run(Task(<Work>Computed.measure, <void*>self, NULL), ceil_div(n, BLOCK),
                    min(n, <idx>BLOCK) * features)
        return 0

    cdef void measure(self, void* _, idx block, int _thread) noexcept nogil:
        cdef vec total[TILE]
        cdef Tile tile
        cdef idx i
        tile.features = self.features
        for i in range(block * BLOCK, min(self.n, (block + 1) * BLOCK)):
            tile.u[0] = tile.v = self.points + i * self.features
            if self.formula == COSINE:
                paired_sum(PRODUCT, False, &tile, ONE_PAIR, total)
                total[0] = vsqrt(total[0])
            else:
                common_bits(&tile, ONE_PAIR, total)
            self.extra[i] = first_lane(total[0])

    cdef inline void fill_tile(self, Formula formula, const Tile* tile, Shape shape,
                               const slot_t* rows, const double* extra, double* out,
                               idx stride) noexcept nogil:
        cdef vec u_extra[TILE]
        cdef vec v_extra[TILE]
        cdef vec d[TILE]
        cdef int k
        for k in range(sums_in(shape)):
            u_extra[k] = splat(self.extra[rows[k // 2]])
            v_extra[k] = splat(extra[0]) if shape == ONE_PAIR else load(extra + k % 2 * LANES)
        evaluate(formula, tile, shape, u_extra, v_extra, d)
        for k in range(sums_in(shape)):
            if formula >= MATCHING and self.ceiling:
                d[k] = vmin(d[k], splat(self.ceiling))
            store(out + k // 2 * stride + k % 2 * LANES, d[k])

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride) noexcept nogil:
        if self.narrow:
            self.fill_common(True, rows, count, columns, out, stride)
        elif self.is_common():
            self.fill_common(False, rows, count, columns, out, stride)
        else:
            self.fill_as(self.formula, self.weights, False, rows, count, columns, out, stride)

    cdef void prefetch(self, idx row, const Columns* _columns) noexcept nogil:
        """The start of the point; the hardware follows on from there."""
        cdef idx line
        prefetch(self.extra + row)
        for line in range(min(self.features // 8 + 1, 9)):
            prefetch(self.points + row * self.features + 8 * line)

    cdef inline bint is_common(self) noexcept nogil:
        return self.formula in (EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, COSINE) and (
            not self.weights)

    cdef inline void fill_common(self, bint narrow, const slot_t* rows, idx count,
                                 const Columns* columns, double* out, idx stride) noexcept nogil:
        """With the formula a constant, the sums never leave the registers."""
        if self.formula == EUCLIDEAN:
            self.fill_as(EUCLIDEAN, NULL, narrow, rows, count, columns, out, stride)
        elif self.formula == SQEUCLIDEAN:
            self.fill_as(SQEUCLIDEAN, NULL, narrow, rows, count, columns, out, stride)
        elif self.formula == CITYBLOCK:
            self.fill_as(CITYBLOCK, NULL, narrow, rows, count, columns, out, stride)
        elif self.formula == CHEBYSHEV:
            self.fill_as(CHEBYSHEV, NULL, narrow, rows, count, columns, out, stride)
        else:
            self.fill_as(COSINE, NULL, narrow, rows, count, columns, out, stride)

    cdef inline void fill_as(self, Formula formula, const double* weights, bint narrow,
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
                self.fill_tile(formula, &tile, ROWS_BY_PANEL, rows + r, extra,
                               out + r * stride + start, stride)
                r += TILE_ROWS
            while r < count:
                tile.u[0] = self.points + rows[r] * self.features
                self.fill_tile(formula, &tile, ROW_BY_PANEL, rows + r, extra,
                               out + r * stride + start, 0)
                r += 1
            start += PANEL

    cdef double pair(self, idx i, idx j) noexcept nogil:
        cdef Tile tile
        cdef slot_t row = i
        cdef double lanes[LANES]
        tile.w, tile.features, tile.p = self.weights, self.features, self.parameter
        tile.u[0], tile.v = self.points + i * self.features, self.points + j * self.features
        self.fill_tile(self.formula, &tile, ONE_PAIR, &row, self.extra + j, lanes, 0)
        return lanes[0]

    cdef double offset(self) noexcept:
        if self.weights or self.formula not in (EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV,
                                                MINKOWSKI):
            return 0
        cdef Extent extent = extent_of(self.job, self.points, self.n, self.features)
        return min(extent.least_size, extent.largest)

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
