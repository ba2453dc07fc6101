# The interface to distances between points, whether given or computed.

from core.threads cimport Task, Work
from core.tuning cimport BLOCK, DEAR_PAIR
from distances.sums cimport PANEL

# Below this, the squares and size products of the update formulas cannot overflow.
cdef double LARGEST_DISTANCE = 2.0 ** 470

cdef struct Columns:  # points laid out for computing distances to them
    slot_t* ids
    double* panels  # feature by feature, PANEL points at a time; only if the source packs
    idx count
    slot_t lowest, highest  # bounds on the ids
    slot_t split  # if not -1: the ids before this place are below the row, the rest above
    bint consecutive  # whether ids[k] is ids[0] + k


cdef inline idx condensed_start(idx n, idx i) noexcept nogil:
    """The condensed index of the pair (i, i + 1)."""
    return n * i - i * (i + 1) // 2


cdef class Distances:
    cdef readonly Job job
    cdef readonly idx n
    cdef idx depth  # doubles that a point takes in a panel; 0 if nothing is packed
    cdef idx widest_run  # of columns that many rows should meet in turn
    cdef readonly double cost  # rough nanoseconds a pair
    cdef public bint checked  # whether to raise DistanceOutOfRange
    cdef double largest
    # Absolute rounding errors: to be expected of a distance, or of its square; and the most by
    # which the difference of two distances can be off.
    cdef double noise, square_noise, error
    cdef bint squared  # whether its distances are the squares of lengths
    cdef object weighing  # which keeps these two alive; both are by point, or NULL
    cdef const double* masses
    cdef const double* shares  # 1 / (2 mass), under Ward's method only

    def __cinit__(self):
        self.largest, self.widest_run = LARGEST_DISTANCE, BLOCK

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride, int thread) noexcept nogil:
        """out[r * stride + k] = d(rows[r], column k). May write on to the end of a panel."""
        abstract()

    cdef void prefetch_place(self, idx row) noexcept nogil:
        """Long before prefetch(): start fetching the few numbers that say where the row is."""

    cdef void prefetch(self, idx row, const Columns* columns) noexcept nogil:
        """Start fetching what fill() will read."""

    cdef double fill_pair(self, idx i, idx j) noexcept nogil:
        """The same bits as fill() gives. Unless overridden, only on the calling thread."""
        cdef slot_t row = i, column = j
        cdef Columns columns = Columns(&column, NULL, 1, j, j, -1, False)
        cdef double distance
        self.fill(&row, 1, &columns, &distance, 0, 0)
        return distance

    @cython.final
    cdef inline double pair(self, idx i, idx j) noexcept nogil:
        cdef double distance = self.fill_pair(i, j)
        return distance / sqrt(self.shares[i] + self.shares[j]) if self.shares else distance

    def weigh(self, masses, bint as_ward):
        """Give the points masses of at most 1. Ward's distance between two grows with theirs."""
        self.weighing = masses, 0.5 / masses
        self.masses = <double*>address_of(masses)
        if as_ward:
            self.shares = <double*>address_of(self.weighing[1])

    cdef double offset(self) noexcept:
        """How far the points off the origin lie from it; 0 if distances have another unit."""
        return 0

    cdef void pack(self, double* panel, idx lane, idx point) noexcept nogil:
        """Write a point into a panel, if `depth` is not 0."""

    cdef int shrink_panels(self) except -1:
        """Before any columns exist: pack them as floats, if that loses nothing. It pays where
        a row or two at a time pass over them all."""

    cdef Columns new_columns(self, idx capacity) except *:
        cdef Columns columns = Columns(NULL, NULL, 0, 0, self.n, -1, False)
        columns.ids = <slot_t*>self.job.take(capacity, sizeof(slot_t))
        if self.depth:
            columns.panels = self.job.doubles(round_up(capacity, PANEL) * self.depth, 0)
        return columns

    cdef inline void place(self, Columns* columns, idx k, idx point) noexcept nogil:
        columns.ids[k] = point
        if self.depth:
            self.pack(columns.panels + (k & -PANEL) * self.depth, k & (PANEL - 1), point)

    cdef inline Columns part(self, const Columns* columns, idx start, idx stop) noexcept nogil:
        """Columns `start` up to `stop`. If there are panels, `start` must begin one."""
        cdef Columns some = columns[0]
        some.ids, some.count = some.ids + start, min(stop, some.count) - start
        if some.consecutive and some.count > 0:
            some.lowest, some.highest = some.ids[0], some.ids[some.count - 1]
        if self.depth:
            some.panels += start * self.depth
        return some

    @cython.final
    cdef void block(self, const slot_t* rows, idx count, const Columns* columns,
                    double* out, idx stride, int thread) noexcept nogil:
        """fill(), but weighed, interruptible and checked. It gives 0 once the job has failed."""
        # Even the dearest metric comes up for air every few milliseconds.
        cdef idx step = PANEL if self.cost > DEAR_PAIR else max(columns.count, 1)
        cdef idx r, k, start = 0
        cdef Columns some
        while start < columns.count:
            some = self.part(columns, start, start + step)
            if self.job.halted(thread, <idx>(self.cost * count * some.count)):
                break
            self.fill(rows, count, &some, out + start, stride, thread)
            start += step
        for r in range(count):
            if self.shares and start >= columns.count:
                for k in range(columns.count):
                    out[r * stride + k] /= sqrt(self.shares[rows[r]] + self.shares[columns.ids[k]])
            if start < columns.count or (
                    self.checked and not self.in_range(rows[r], columns, out + r * stride)):
                memset(out + r * stride, 0, columns.count * sizeof(double))

    @cython.final
    cdef inline bint in_range(self, idx point, const Columns* columns, double* row) noexcept nogil:
        cdef vec total = splat(0), more = splat(0)
        cdef idx k = 0
        while k + PANEL <= columns.count:
            total = total + vabs(load(row + k))
            more = more + vabs(load(row + k + LANES))
            k += PANEL
        if lanes_upto(total + more, splat(self.largest)) != (1 << LANES) - 1:
            k = 0
        while k < columns.count:
            if not fabs(row[k]) <= self.largest:
                if columns.ids[k] != point:
                    self.job.refuse(point, columns.ids[k], row[k])
                    return False
                row[k] = 0
            k += 1
        return True

    cdef Columns columns_of(self, const slot_t* points, idx count) except *:
        """These points as columns, or the first `count` if `points` is NULL."""
        cdef Columns columns = self.new_columns(count)
        cdef idx k
        columns.count, columns.consecutive = count, True
        for k in range(count):
            columns.ids[k] = points[k] if points else k
            columns.consecutive &= columns.ids[k] == columns.ids[0] + k
        if self.depth:
            self.job.run(Task(<Work>Distances.pack_block, <void*>self, &columns),
                         ceil_div(count, BLOCK), min(count, <idx>BLOCK) * self.depth)
        return columns

    @cython.final
    cdef void pack_block(self, Columns* columns, idx block, int thread) noexcept nogil:
        cdef idx k
        for k in range(block * BLOCK, min((block + 1) * BLOCK, columns.count)):
            self.place(columns, k, columns.ids[k])
            if self.job.halted(thread, self.depth):
                return


cdef Forest forest_of(Distances source, idx n, const slot_t* points=NULL):
    """Slot k has the mass of the source's point points[k], or k."""
    cdef double* masses = source.job.doubles(n, 0) if source.masses else NULL
    cdef idx k
    if masses:
        for k in range(n):
            masses[k] = source.masses[points[k] if points else k]
    return new_forest(source.job, n, masses)
