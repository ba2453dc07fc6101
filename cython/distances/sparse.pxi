# Distances between sparse rows, with the dense ones' bits: a feature that neither row has adds
# 0 to every sum. A few rows are gathered into a panel of their own features, and meet each column.

from core.sorting cimport Item, sort_here
from core.tuning cimport (TERMS_PER_CENTRED_ENTRY, TERMS_PER_ENTRY, TERMS_PER_PRODUCT,
                          TERMS_PER_SPARSE_PAIR)
from distances.repeated_sums cimport add_often
from distances.sums cimport ONE_PAIR, PANEL, PRODUCT, ROW_BY_PANEL, TILE, Tile, paired_sum

cdef struct Gathered:  # one thread's panel; see Tile
    double* panel
    slot_t* ids
    slot_t* places
    Item* items


@cython.final
cdef class Sparse(ByFormula):
    """Sparse(job, prepared), whose points are a CSR array in canonical form.

    The features that occur get ids from 1, and 0 stands for none. For a sum of products, a row has
    its even and odd features in turn and then the one left over, as paired_sum() takes them. For
    other sums they ascend, up to an id above all others.
    """
    cdef idx* starts  # by point
    cdef slot_t* ids
    cdef double* values
    cdef const int64_t* numbers  # by id: the feature's own number
    cdef const double* means  # by point, for correlation
    cdef Gathered* gathered  # by thread
    cdef idx features
    cdef bint by_products
    cdef bint as_dense  # whether correlation adds a term for every feature, as SciPy does

    def __init__(self, Job job, prepared):
        cdef Formula formula = self.read(prepared)
        rows, self.as_dense = prepared.points, prepared.as_dense
        cdef idx i, n
        n, self.features = rows.shape
        self.by_products = formula in (COSINE, CORRELATION) or (
            formula >= MATCHING and not self.weights)
        self.describe(job, n, formula, self.features, self.terms_for(rows.nnz / max(n, 1)))
        self.depth, self.extra = 1, job.doubles(n, 0)  # a depth, to be asked for rows in batches
        used = np.unique(rows.indices)
        numbers = np.concatenate([[self.features & -2], used], dtype="i8")
        weights = None if not self.weights else np.pad(prepared.weights[used], 1)
        self.prepared = prepared, numbers, weights
        self.numbers = <int64_t*>address_of(numbers)
        if self.weights:
            self.weights = <double*>address_of(weights)
        if formula == CORRELATION:
            self.means = <double*>address_of(prepared.offsets)
        self.lay_out(rows.indptr.astype("i8"), (1 + used.searchsorted(rows.indices)).astype("i4"),
                     rows.data, len(numbers))
        self.make_panels(len(numbers) + 1)
        if self.by_products:
            with nogil:
                for i in range(n):
                    self.extra[i] = self.size_of(i)
                    job.tick(<idx>self.cost)

    cdef double terms_for(self, double stored) noexcept:
        """As many dense ones as take as long."""
        return TERMS_PER_SPARSE_PAIR + stored * (
            TERMS_PER_CENTRED_ENTRY if self.as_dense else
            TERMS_PER_PRODUCT if self.by_products else TERMS_PER_ENTRY)

    cdef int lay_out(self, const int64_t[::1] starts, const slot_t[::1] ids,
                     const double[::1] values, idx last_id) except -1:
        cdef idx i, k, at, side, stop, room = len(ids) * (1 + self.by_products) + self.n
        cdef idx ends[2]
        self.starts = <idx*>self.job.take(self.n + 1, sizeof(idx))
        self.ids, self.values, self.starts[0] = self.job.slots(room), self.job.doubles(room, 0), 0
        with nogil:
            for i in range(self.n):
                ends[0], ends[1], stop = self.starts[i], self.starts[i] + 1, self.starts[i]
                for k in range(starts[i], starts[i + 1]):
                    if not self.by_products:
                        at, stop = stop, stop + 1
                    elif self.numbers[ids[k]] == self.numbers[0]:
                        at = stop
                    else:
                        side = self.numbers[ids[k]] & 1
                        at, ends[side] = ends[side], ends[side] + 2
                        stop = max(stop, ends[side] - side)
                    self.ids[at], self.values[at] = ids[k], values[k]
                if not self.by_products:
                    self.ids[stop] = last_id
                self.starts[i + 1] = stop + 1
                self.job.tick(stop - self.starts[i] + 5)
        return 0

    cdef int make_panels(self, idx id_count) except -1:
        cdef idx i, rows = 0
        for i in range(self.n):
            rows = max(rows, min(PANEL * (self.starts[i + 1] - self.starts[i]), id_count))
        self.gathered = <Gathered*>self.job.take(self.job.workers, sizeof(Gathered))
        for i in range(self.job.workers):
            self.gathered[i] = Gathered(
                self.job.doubles((rows + 1) * PANEL, 0), self.job.slots(rows),
                self.job.slots(id_count), <Item*>self.job.take(rows, sizeof(Item)))
        return 0

    cdef double size_of(self, idx i) noexcept nogil:
        """A point's norm, or its count of ones."""
        cdef Tile tile = self.new_tile(NULL, self.starts[i + 1] - self.starts[i])
        cdef vec total[TILE]
        if self.as_dense:
            return sqrt(self.centred_product(i, i))
        tile.u[0] = tile.v = self.values + self.starts[i]
        paired_sum(PRODUCT, False, &tile, ONE_PAIR, total)
        if self.means:
            total[0] = total[0] - splat(self.features * (self.means[i] * self.means[i]))
        return first_lane(total[0] if self.formula >= MATCHING else vsqrt(total[0]))

    cdef double least_size(self) noexcept:
        cdef double least = INFINITY
        cdef idx i, count
        for i in range(self.n):
            count = self.starts[i + 1] - self.starts[i]
            least = min(least,
                        extent_of(self.job, self.values + self.starts[i], 1, count, 0).least_size)
        return least

    cdef double centred_product(self, idx i, idx j) noexcept nogil:
        """paired_sum() of the dense rows less their means."""
        cdef double u_mean = self.means[i], v_mean = self.means[j]
        cdef idx u_last = self.starts[i + 1] - 1, v_last = self.starts[j + 1] - 1
        cdef idx side, u, v, u_at, v_at, at, done, half = self.features // 2
        cdef double sums[2]
        for side in range(2):
            u, v, sums[side], done = self.starts[i] + side, self.starts[j] + side, 0, 0
            while True:
                u_at = self.numbers[self.ids[u]] >> 1 if u < u_last else half
                v_at = self.numbers[self.ids[v]] >> 1 if v < v_last else half
                at = min(u_at, v_at)
                sums[side] = add_often(sums[side], u_mean * v_mean, at - done)
                if at == half:
                    break
                sums[side] += (((self.values[u] if u_at == at else 0) - u_mean)
                               * ((self.values[v] if v_at == at else 0) - v_mean))
                u, v, done = u + 2 * (u_at == at), v + 2 * (v_at == at), at + 1
        return sums[0] + sums[1] + self.features % 2 * (
            (self.values[u_last] - u_mean) * (self.values[v_last] - v_mean))

    cdef inline idx gather(self, const slot_t* rows, idx count, Gathered* into) noexcept nogil:
        """Returns how many features they have."""
        cdef idx r, k, found = 0
        for r in range(count):
            for k in range(self.starts[rows[r]], self.starts[rows[r] + 1]):
                if not into.places[self.ids[k]]:
                    into.ids[found], found = self.ids[k], found + 1
                    into.places[self.ids[k]] = found
        if count > 1 and not self.by_products:
            for k in range(found):
                into.items[k] = Item(0, into.ids[k])
            sort_here(into.items, found)
            for k in range(found):
                into.ids[k], into.places[into.items[k].index] = into.items[k].index, k + 1
        memset(into.panel + PANEL, 0, found * PANEL * sizeof(double))
        for r in range(count):
            for k in range(self.starts[rows[r]], self.starts[rows[r] + 1]):
                into.panel[into.places[self.ids[k]] * PANEL + r] = self.values[k]
        return found

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride, int thread) noexcept nogil:
        cdef Gathered* own = self.gathered + thread
        cdef idx r, k, found
        if self.as_dense:
            for r in range(count):
                for k in range(columns.count):
                    out[r * stride + k] = first_lane(cosine_distance(splat(
                        self.centred_product(rows[r], columns.ids[k])
                        / (self.extra[rows[r]] * self.extra[columns.ids[k]]))))
            return
        while count > 0:
            r = min(count, <idx>PANEL)
            found = self.gather(rows, r, own)
            self.fill_from_panel(rows, r, own, columns, out, stride)
            for k in range(found):
                own.places[own.ids[k]] = 0
            rows, count, out = rows + r, count - r, out + r * stride

    cdef void prefetch_place(self, idx row) noexcept nogil:
        prefetch(self.starts + row)

    cdef void prefetch(self, idx row, const Columns* _columns) noexcept nogil:
        prefetch(self.ids + self.starts[row])
        prefetch(self.values + self.starts[row])

    cdef void fill_from_panel(self, const slot_t* rows, idx count, const Gathered* own,
                              const Columns* columns, double* out, idx stride) noexcept nogil:
        cdef Tile tile = self.new_tile(self.weights, 0)
        cdef vec u_extra[TILE]
        cdef vec v_extra[TILE]
        cdef vec v_means[2]
        cdef vec d[TILE]
        cdef idx r, c, point
        cdef int k
        tile.sparse, tile.columns = True, count
        tile.v, tile.v_ids, tile.places = own.panel, own.ids, own.places
        for r in range(PANEL):
            point = rows[min(r, count - 1)]
            (<double*>v_extra)[r] = self.extra[point]
            (<double*>v_means)[r] = self.means[point] if self.means else 0
        for c in range(columns.count):
            point = columns.ids[c]
            tile.u[0], tile.u_ids = self.values + self.starts[point], self.ids + self.starts[point]
            tile.features = self.starts[point + 1] - self.starts[point]
            u_extra[0] = u_extra[1] = splat(self.extra[point])
            if self.formula == CORRELATION:
                paired_sum(PRODUCT, False, &tile, ROW_BY_PANEL, d)
                for k in range(2):
                    d[k] = d[k] - splat(self.features) * (splat(self.means[point]) * v_means[k])
                    d[k] = cosine_distance(d[k] / (u_extra[k] * v_extra[k]))
            else:
                evaluate(self.formula, &tile, ROW_BY_PANEL, u_extra, v_extra, d)
            for r in range(count):
                out[r * stride + c] = (<double*>d)[r]
