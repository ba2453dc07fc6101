# Memory for the distance rows: equal rows in one allocation, repacked as they get narrower.

from core.threads cimport Task, Work
from core.tuning cimport (AMPLE_DOUBLES, CACHED_BYTES, DEAD_SHARE, DEAD_SHARE_IF_TIGHT, FEWEST_DEAD,
                          FEWEST_SPARE_ROWS, POINTS_PER_SPARE_ROW, TIGHT_PERCENT)
from indexes.rows.unions cimport row_stride

cdef struct Repacking:
    const slot_t* kept
    idx width, old_stride, first_row


cdef inline idx spare_rows(idx n) noexcept nogil:
    """How many single points may hold a row at once."""
    return FEWEST_SPARE_ROWS + n // POINTS_PER_SPARE_ROW


cdef idx pool_doubles(idx n) noexcept:
    """The most that the rows of n points can take.

    With m live clusters, at most min(m, n - m) are unions, and rows are at most 5 m / 4 wide.
    """
    cdef idx spare = spare_rows(n), live = (n + spare) // 2 + 4
    cdef idx width = live * DEAD_SHARE // (DEAD_SHARE - 1) + FEWEST_DEAD + 48
    return min((n + 1) * row_stride(n), (live + spare // 2) * row_stride(width))


@cython.final
cdef class RowPool:
    cdef Job job
    cdef double* memory
    cdef idx stride, capacity
    cdef slot_t* owner  # by row: a slot, or NOBODY
    cdef slot_t* row_of  # by slot: a row, or NOBODY
    cdef slot_t* free  # a stack, so that the row in the cache is the one used again
    cdef idx free_count, rows
    cdef idx tight_from  # doubles in use: most of the half condensed matrix to stay within
    cdef slot_t* origin  # by row: where it was before the latest repacking

    cdef inline double* row(self, idx slot) noexcept nogil:
        return self.memory + self.row_of[slot] * self.stride

    cdef inline bint holds(self, idx slot) noexcept nogil:
        return self.row_of[slot] != NOBODY

    cdef inline idx most_rows(self) noexcept nogil:
        return self.capacity // self.stride

    cdef inline idx room(self) noexcept nogil:
        return self.most_rows() - self.rows + self.free_count

    cdef inline bint should_narrow(self, idx width, idx dead) noexcept nogil:
        cdef bint tight = (self.rows - self.free_count) * self.stride > self.tight_from
        return dead >= FEWEST_DEAD and dead * (
            DEAD_SHARE_IF_TIGHT if tight else DEAD_SHARE) >= width

    cdef inline void acquire(self, idx slot) noexcept nogil:
        cdef idx row = self.rows
        if self.free_count:
            self.free_count -= 1
            row = self.free[self.free_count]
        else:
            self.rows += 1
        invariant((row + 1) * self.stride <= self.capacity)
        self.owner[row], self.row_of[slot] = slot, row

    cdef inline void release(self, idx slot) noexcept nogil:
        self.free[self.free_count] = self.row_of[slot]
        self.free_count += 1
        self.owner[self.row_of[slot]] = NOBODY
        self.row_of[slot] = NOBODY

    cdef int narrow(self, const slot_t* kept, idx width) except -1 nogil:
        """Keep only these columns, and move the rows together, in place."""
        cdef idx row, end, count = 0
        for row in range(self.rows):
            if self.owner[row] != NOBODY:
                self.origin[count], self.owner[count] = row, self.owner[row]
                self.row_of[self.owner[count]] = count
                count += 1
        cdef Repacking wave = Repacking(kept, width, self.stride, 0)
        self.rows, self.free_count, self.stride = count, 0, row_stride(width)
        cdef bint shared = count * width > CACHED_BYTES // 4  # else they stay in this core's cache
        while wave.first_row < count:
            # Rows can move at once if they land before the first of them starts.
            end = self.origin[wave.first_row] * wave.old_stride // self.stride if shared else 0
            end = min(max(end, wave.first_row + 1), count)
            self.job.each(Task(<Work>RowPool.move, <void*>self, &wave), end - wave.first_row, width)
            wave.first_row = end
        return 0

    cdef void move(self, const Repacking* wave, idx item, int _thread) noexcept nogil:
        cdef idx k, line, row = wave.first_row + item, width = wave.width
        cdef const double* old = self.memory + self.origin[row] * wave.old_stride
        cdef double* new = self.memory + row * self.stride
        cdef const slot_t* kept = wave.kept
        for line in range(width // 8):
            prefetch(old + kept[8 * line] + 512)
            prefetch(new + 8 * line + 512)
            for k in range(8 * line, 8 * line + 8):
                new[k] = old[kept[k]]
        for k in range(width & -8, width):
            new[k] = old[kept[k]]


cdef RowPool new_row_pool(Job job, idx n, idx capacity):
    cdef RowPool pool = RowPool.__new__(RowPool)
    pool.job, pool.stride, pool.capacity = job, row_stride(n), capacity
    pool.tight_from = max(n * n // 4, <idx>AMPLE_DOUBLES) * TIGHT_PERCENT // 100
    pool.row_of = job.slots(4 * n, NOBODY)
    pool.owner, pool.free, pool.origin = pool.row_of + n, pool.row_of + 2 * n, pool.row_of + 3 * n
    pool.memory = <double*>job.take(pool.capacity, sizeof(double))
    return pool
