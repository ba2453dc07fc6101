# Distances computed from points, a tile at a time.

from core.threads cimport Task, Work
from core.tuning cimport BLOCK
from distances.bitsets cimport common_bits
from distances.sums cimport (ONE_PAIR, PANEL, PRODUCT, ROWS_BY_PANEL, ROW_BY_PANEL, Shape, TILE,
                             TILE_ROWS, Tile, paired_sum, sums_in)


@cython.final
cdef class Computed(ByFormula):
    """Computed(job, prepared), for dense points. A point's `extra` is last in a panel."""
    cdef const double* points
    cdef idx features  # doubles or words in a point
    cdef idx with_gaps  # if not 0: so many of those are its values, which may be missing
    cdef double whole
    cdef bint narrow  # whether panels hold floats
    cdef BitLists bit_lists  # or None

    def __init__(self, Job job, prepared):
        cdef Formula formula = self.read(prepared)
        cdef idx f
        points, self.with_gaps = prepared.points, prepared.with_gaps
        if points.dtype != ("u8" if self.counts_bits(formula) else "f8"):
            raise TypeError(f"The {prepared.formula} formula cannot read points of {points.dtype}.")
        if prepared.offsets is not None:
            self.extra = <double*>address_of(prepared.offsets)
        for f in range(self.with_gaps):
            self.whole += self.weights[f] if self.weights else 1
        self.set_up(job, <double*>address_of(points), points.shape[0], points.shape[1], formula)
        if self.counts_bits(formula) and self.n > BLOCK:
            self.bit_lists = new_bit_lists(job, <uint64_t*>self.points, self.n, self.features,
                                           self.extra)
        if self.bit_lists is not None:
            self.widest_run = MARKED_COLUMNS

    cdef inline bint counts_bits(self, Formula formula) noexcept:
        return formula >= MATCHING and not (self.weights or self.with_gaps)

    cdef int set_up(self, Job job, const double* points, idx n, idx features,
                    Formula formula) except -1:
        self.describe(job, n, formula, features, features * (2 if self.with_gaps else 1))
        self.points, self.features, self.depth = points, features, features + 1
        if self.extra == NULL:
            self.extra = job.doubles(n, 0)
        if (formula == COSINE and not self.with_gaps) or self.counts_bits(formula):
            job.run(Task(<Work>Computed.measure, <void*>self, NULL), ceil_div(n, BLOCK),
                    min(n, <idx>BLOCK) * features)
        return 0

    cdef void measure(self, void* _, idx block, int _thread) noexcept nogil:
        cdef vec total[TILE]
        cdef Tile tile = self.new_tile(NULL, self.features)
        cdef idx i
        for i in range(block * BLOCK, min(self.n, (block + 1) * BLOCK)):
            tile.u[0] = tile.v = self.points + i * self.features
            if self.formula == COSINE:
                paired_sum(PRODUCT, False, &tile, ONE_PAIR, total)
                total[0] = vsqrt(total[0])
            else:
                common_bits(&tile, ONE_PAIR, total)
            self.extra[i] = first_lane(total[0])

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride, int thread) noexcept nogil:
        if self.bit_lists is not None and self.bit_lists.serves(rows, count):
            self.bit_lists.fill(self.formula, self.new_tile(NULL, 0), Slots(rows, count),
                                Slots(columns.ids, columns.count), out, stride, thread)
        elif self.narrow:
            fill_common(self, True, rows, count, columns, out, stride)
        elif self.is_common():
            fill_common(self, False, rows, count, columns, out, stride)
        elif self.with_gaps:
            fill_as(self, self.formula, self.tile_with_gaps(), rows, count, columns, out, stride)
        else:
            fill_as(self, self.formula, self.new_tile(self.weights, self.features), rows, count,
                    columns, out, stride)

    cdef inline Tile tile_with_gaps(self) noexcept nogil:
        cdef Tile tile = self.new_tile(self.weights, self.with_gaps)
        tile.missing, tile.whole = True, self.whole
        return tile

    cdef void prefetch_place(self, idx row) noexcept nogil:
        prefetch(self.extra + row)
        if self.bit_lists is not None:
            prefetch(self.bit_lists.starts + row)

    cdef void prefetch(self, idx row, const Columns* _columns) noexcept nogil:
        if self.bit_lists is not None:
            self.bit_lists.prefetch(row)
        else:
            prefetch_row(self.points + row * self.features, self.features)

    cdef inline bint is_common(self) noexcept nogil:
        return self.formula in (EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV, COSINE) and not (
            self.weights or self.with_gaps)

    cdef double fill_pair(self, idx i, idx j) noexcept nogil:
        if self.with_gaps:
            return pair_in(self, self.tile_with_gaps(), i, j)
        return pair_in(self, self.new_tile(self.weights, self.features), i, j)

    cdef double least_size(self) noexcept:
        return extent_of(self.job, self.points, self.n, self.with_gaps or self.features,
                         self.features).least_size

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


# Not methods, of which a table would need an unspecialised copy that takes long to compile.
cdef inline void fill_tile(Computed self, Formula formula, const Tile* tile, Shape shape,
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
        store(out + k // 2 * stride + k % 2 * LANES, d[k])


cdef inline void fill_as(Computed self, Formula formula, Tile tile, const slot_t* rows, idx count,
                         const Columns* columns, double* out, idx stride) noexcept nogil:
    cdef idx r, k, start = 0
    cdef const double* extra
    while start < columns.count:
        tile.v, tile.columns = columns.panels + start * self.depth, columns.count - start
        extra = tile.v + (self.depth - 1) * PANEL
        r = 0
        while r + TILE_ROWS <= count:
            for k in range(TILE_ROWS):
                tile.u[k] = self.points + rows[r + k] * self.features
            fill_tile(self, formula, &tile, ROWS_BY_PANEL, rows + r, extra,
                      out + r * stride + start, stride)
            r += TILE_ROWS
        while r < count:
            tile.u[0] = self.points + rows[r] * self.features
            fill_tile(self, formula, &tile, ROW_BY_PANEL, rows + r, extra,
                      out + r * stride + start, 0)
            r += 1
        start += PANEL


cdef inline void fill_common(Computed self, bint narrow, const slot_t* rows, idx count,
                             const Columns* columns, double* out, idx stride) noexcept nogil:
    """With the formula a constant, the sums never leave the registers."""
    cdef Tile tile = self.new_tile(NULL, self.features)
    tile.narrow = narrow
    if self.formula == EUCLIDEAN:
        fill_as(self, EUCLIDEAN, tile, rows, count, columns, out, stride)
    elif self.formula == SQEUCLIDEAN:
        fill_as(self, SQEUCLIDEAN, tile, rows, count, columns, out, stride)
    elif self.formula == CITYBLOCK:
        fill_as(self, CITYBLOCK, tile, rows, count, columns, out, stride)
    elif self.formula == CHEBYSHEV:
        fill_as(self, CHEBYSHEV, tile, rows, count, columns, out, stride)
    else:
        fill_as(self, COSINE, tile, rows, count, columns, out, stride)


cdef inline double pair_in(Computed self, Tile tile, slot_t i, idx j) noexcept nogil:
    cdef double lanes[LANES]
    tile.u[0], tile.v = self.points + i * self.features, self.points + j * self.features
    fill_tile(self, self.formula, &tile, ONE_PAIR, &i, self.extra + j, lanes, 0)
    return lanes[0]
