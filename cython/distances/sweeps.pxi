# Passes over many distances, in the order that suits the cache, on all threads.

from core.sorting cimport Item
from core.threads cimport Task, Work
from core.tuning cimport BATCH, BLOCK, PACKED_BYTES, STREAMED, STRIP
from distances.sums cimport PANEL


cdef class Sweep:
    """Hands consume() the distances from strips of rows to runs of columns."""
    cdef Distances source
    cdef Columns columns

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        """Take the distances from `row` to `count` columns; there is room to pad a panel."""
        abstract()

    @cython.final
    cdef void cover(self, const slot_t* rows, idx top, idx bottom, idx left, idx right,
                    bint upper, int thread) noexcept nogil:
        """Rows top:bottom against columns left:right; only column > row if `upper`."""
        if self.source.depth:
            self.cover_in_tiles(rows, top, bottom, left, right, upper, thread)
        else:
            self.cover_by_rows(rows, top, bottom, left, right, upper, thread)

    @cython.final
    cdef void cover_by_rows(self, const slot_t* rows, idx top, idx bottom, idx left, idx right,
                            bint upper, int thread) noexcept nogil:
        """The order of given distances. Each run is on its way while the one before is consumed."""
        cdef double out[STREAMED + PANEL]
        cdef idx row = top, first = max(left, top + 1) if upper else left
        cdef idx count, next_row, next_first
        cdef Columns some = self.source.part(&self.columns, first, min(first + STREAMED, right))
        while row < bottom and some.count > 0 and not self.source.job.halted(thread, 0):
            self.source.block(rows + row, 1, &some, out, 0, thread)
            count, next_row, next_first = some.count, row, first + STREAMED
            if next_first >= right:
                next_row, next_first = row + 1, max(left, row + 2) if upper else left
            some = self.source.part(&self.columns, next_first, min(next_first + STREAMED, right))
            if next_row < bottom and some.count > 0:
                self.source.prefetch(rows[next_row], &some)
            self.consume(row, first, count, out)
            row, first = next_row, next_first

    @cython.final
    cdef void cover_in_tiles(self, const slot_t* rows, idx top, idx bottom, idx left, idx right,
                             bint upper, int thread) noexcept nogil:
        cdef double out[BATCH * (BLOCK + PANEL)]
        cdef idx run = max(<idx>PANEL, min(self.source.widest_run,
                                           (PACKED_BYTES // (8 * self.source.depth)) & -PANEL))
        cdef idx row, r, first, skip, count
        cdef idx start = (max(left, top + 1) if upper else left) & -PANEL
        cdef Columns some
        while start < right and not self.source.job.halted(thread, 0):
            row = top
            while row < bottom:
                count = min(<idx>BATCH, bottom - row)
                first = max(start, (row + 1) & -PANEL) if upper else start
                some = self.source.part(&self.columns, first, min(start + run, right))
                if some.count <= 0:
                    break
                self.source.block(rows + row, count, &some, out, BLOCK + PANEL, thread)
                for r in range(count):
                    skip = max(0, left - first, row + r + 1 - first if upper else 0)
                    if skip < some.count:
                        self.consume(row + r, first + skip, some.count - skip,
                                     out + r * (BLOCK + PANEL) + skip)
                row += count
            start += run

    @cython.final
    cdef void upper_strip(self, const idx* height, idx strip, int thread) noexcept nogil:
        cdef idx n = self.source.n, top = strip * height[0]
        self.cover(self.columns.ids, top, min(n, top + height[0]), 0, n, True, thread)
        if thread == 0:
            self.source.job.advance(1 - (1 - <double>top / n) ** 2)

    @cython.final
    cdef int each_pair(self, Distances source) except -1:
        """Every pair once. No two threads hold the same row."""
        cdef idx height = STRIP * BLOCK // source.widest_run  # as many pairs for each run
        self.source, self.columns = source, source.columns_of(NULL, source.n)
        return source.job.run(Task(<Work>Sweep.upper_strip, <void*>self, &height),
                              ceil_div(source.n, height),
                              <idx>(source.cost * height * source.n / 2))


@cython.final
cdef class Rectangle(Sweep):
    cdef double* out

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        memcpy(self.out + row * self.columns.count + first, distances, count * sizeof(double))

    cdef void strip(self, const Slots* rows, idx strip, int thread) noexcept nogil:
        self.cover(rows.ids, strip * STRIP, min(rows.count, (strip + 1) * STRIP),
                   0, self.columns.count, False, thread)


def between(Distances source, rows, columns):
    """The distances from the points `rows` to the points `columns`, as a matrix."""
    rows, columns = as_array(rows, "i4", "C"), as_array(columns, "i4", "C")
    matrix = new_array((len(rows), len(columns)))
    if not matrix.size:
        return matrix
    if min(rows.min(), columns.min()) < 0 or max(rows.max(), columns.max()) >= source.n:
        raise IndexError(f"Point numbers must lie between 0 and {source.n - 1}.")
    cdef Slots some = Slots(<slot_t*>address_of(rows), len(rows))
    cdef Rectangle sweep = Rectangle.__new__(Rectangle)
    cdef idx mark = source.job.mark()
    sweep.source, sweep.out = source, <double*>address_of(matrix)
    sweep.columns = source.columns_of(<slot_t*>address_of(columns), len(columns))
    source.job.run(Task(<Work>Rectangle.strip, <void*>sweep, &some), ceil_div(some.count, STRIP),
                   <idx>(source.cost * STRIP * sweep.columns.count))
    source.job.release(mark)
    return matrix


@cython.final
cdef class Condenser(Sweep):
    cdef char* out
    cdef bint narrow  # whether it holds floats

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        cdef idx k, start = condensed_start(self.source.n, row) + first - row - 1
        cdef float* floats = <float*>self.out
        if self.narrow:
            for k in range(count):
                floats[start + k] = <float>distances[k]
        else:
            memcpy(<double*>self.out + start, distances, count * sizeof(double))


def condense(Distances source, out):
    """Write every distance into `out`: contiguous float64 or float32, of the condensed size."""
    cdef Condenser sweep = Condenser.__new__(Condenser)
    sweep.out, sweep.narrow = address_of(out), out.itemsize == sizeof(float)
    sweep.each_pair(source)


cdef inline double least_in(double* values, idx count) noexcept nogil:
    """The minimum of any number of values."""
    cdef vec low = splat(INFINITY), other = low
    cdef double least = INFINITY
    cdef idx k = 0
    while k + PANEL <= count:
        low, other = vmin(load(values + k), low), vmin(load(values + k + LANES), other)
        k += PANEL
    while k < count:
        least = min(least, values[k])
        k += 1
    return min(least, least_lane(vmin(low, other)))


@cython.final
cdef class NearestAbove(Sweep):
    """For each point, the first of the nearest later points."""
    cdef Item* nearest

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        cdef double least = least_in(distances, count)
        cdef idx k = 0
        cdef unsigned found = 0
        if least < self.nearest[row].key:
            while not found:  # it ends before any lane past `count` is the first found
                found = lanes_upto(load(distances + k), splat(least))
                k += LANES
            self.nearest[row] = Item(least, first + k - LANES + lowest_bit(found))


@cython.final
cdef class ClassCheck(Sweep):
    cdef const slot_t* classes
    cdef const double* table
    cdef idx class_count
    cdef int64_t differs

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        cdef const double* expected = self.table + self.classes[row] * self.class_count
        cdef const slot_t* classes = self.classes + first
        cdef idx k, wrong = 0
        for k in range(count):
            wrong += distances[k] != expected[classes[k]]
        if wrong:
            atomic_swap(&self.differs, True)


def follows_classes(Distances source, classes, table):
    """Whether every distance d(i, j) is table[classes[i], classes[j]]."""
    cdef ClassCheck check = ClassCheck.__new__(ClassCheck)
    check.classes, check.table = <slot_t*>address_of(classes), <double*>address_of(table)
    check.class_count = len(table)
    check.each_pair(source)
    return not check.differs
