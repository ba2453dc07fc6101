# A full square matrix, for so few points that it stays near the cache. As with distance rows, no
# column is ever written: a row catches up by reading its column from the rows born since.
# A search or a merge takes O(n).

from core.methods cimport Method, Update, update_row
from core.sorting cimport Item
from core.threads cimport Task, Work
from indexes.rows.unions cimport Union, drop_union, row_stride

cdef enum:
    MIRRORED_ROWS = 16  # a whole number of panels, and two cache lines of each row below
    SHUFFLED = -1  # in place of a time: the row's columns are still in the source's order


@cython.final
cdef class Matrix(ScannedRows):
    cdef Distances source
    cdef Columns everyone
    cdef const slot_t* point_of  # by slot; NULL if they are the same
    cdef double* matrix  # infinity on the diagonal
    cdef double* bounds
    cdef double* spare_row
    cdef slot_t* since  # by slot: how many merges its row has seen
    cdef Union* unions  # the live ones, oldest first, after one that no row needs
    cdef idx stride, last_union

    cdef void fill_strip(self, void* _, idx strip, int thread) noexcept nogil:
        """Some rows from the diagonal on, and their mirror image."""
        cdef idx r, top = strip * MIRRORED_ROWS, stride = self.stride, left = top + MIRRORED_ROWS
        cdef idx height = min(<idx>MIRRORED_ROWS, self.source.n - top)
        cdef double* rows = self.matrix + top * stride
        cdef double* image = self.matrix + top
        cdef Columns rest = self.source.part(&self.everyone, top, self.source.n)
        for r in range(height):
            store(rows + r * stride + self.width - LANES, splat(0))  # not subnormal, so not slow
        self.source.block(rest.ids, height, &rest, rows + top, stride, thread)
        for r in range(height):
            rows[r * stride + top + r] = INFINITY
        while left < self.source.n:
            for r in range(MIRRORED_ROWS // LANES):
                transpose(rows + r * LANES * stride + left, stride,
                          image + left * stride + r * LANES, stride)
            left += LANES

    cdef inline double* row(self, idx x) noexcept nogil:
        """The slot's row, up to date."""
        cdef double* row = self.matrix + (self.point_of[x] if self.point_of else x) * self.stride
        cdef const Union* union_ = self.unions + self.last_union
        cdef slot_t since = self.since[x]
        if since == SHUFFLED:
            self.sort_columns(row)
            since = 0
        while union_.born >= since:
            row[union_.column] = union_.row[x]
            union_ -= 1
        self.since[x] = self.forest.count
        return row

    cdef void sort_columns(self, double* row) noexcept nogil:
        cdef const slot_t* point_of = self.point_of
        cdef double* unsorted = self.spare_row
        cdef idx k, n = self.source.n
        memcpy(unsorted, row, n * sizeof(double))
        for k in range(self.start, n):
            row[k] = unsorted[point_of[k]]

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        found[0] = self.choose_in(self.row(x), max(floor + 1, self.start), predecessor)
        return 0

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        self.offer_row(self.row(x), max(floor + 1, self.start), shortlist)
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef const double* other = self.row(x)
        cdef double* row = self.row(y)
        update_row(self.method, Update(row, other, self.masses, NULL, height, self.masses[x],
                                       self.masses[y], self.start & -LANES, self.width))
        self.retire(x)
        self.retire(y)
        self.last_union += 1
        self.unions[self.last_union] = Union(row, self.forest.count, y)
        self.dead_mask[x] = INFINITY
        self.forest.join(x, y, height)
        self.masses[y], self.since[y] = self.forest.mass(y), self.forest.count
        while not self.forest.is_live(self.start):
            self.start += 1
        return self.job.tick(self.width)

    cdef inline void retire(self, idx slot) noexcept nogil:
        if not self.forest.is_point(slot):
            drop_union(self.unions, self.last_union + 1, slot)
            self.last_union -= 1

    cdef double distance(self, idx x, idx y) noexcept nogil:
        return self.row(x)[y]

    cdef void watch(self, idx z, double bound) noexcept nogil:
        self.bounds[z] = bound

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        return self.undercut(self.row(y), self.bounds, y, found)


cdef Matrix new_matrix(Distances source, Forest forest, TieBreaker ties, Method method,
                       const slot_t* point_of):
    cdef Matrix index = Matrix.__new__(Matrix)
    cdef Job job = source.job
    cdef idx n = source.n, stride = row_stride(n)
    index.attach(forest, ties, method, ties.canonical)
    index.make_columns()
    index.source, index.point_of, index.stride = source, point_of, stride
    index.everyone, index.width = source.columns_of(NULL, n), round_up(n, LANES)
    index.bounds = job.doubles(stride, -INFINITY)
    index.spare_row = <double*>job.take(stride, sizeof(double))
    index.since = job.slots(n, SHUFFLED if point_of else 0)
    index.unions = <Union*>job.take(n // 2 + 1, sizeof(Union))
    index.unions[0].born = -1
    index.matrix = <double*>job.take(index.width * stride, sizeof(double))
    job.run(Task(<Work>Matrix.fill_strip, <void*>index, NULL), ceil_div(n, MIRRORED_ROWS),
            <idx>(source.cost * MIRRORED_ROWS * n / 2))
    return index
