# Memory for the distance rows: equal rows in one allocation, repacked as they get narrower.

cdef enum:
    FEWEST_DEAD = 64  # narrowing the rows by less than this is not worth a pass over them
    DEAD_SHARE = 5  # rows are narrowed once 1 / DEAD_SHARE of the columns are dead
    DEAD_SHARE_IF_CROWDED = 25


cdef inline idx row_stride(idx width) noexcept nogil:
    """Room for the columns, and a cache line a block for the minima.

    An odd number of lines, so that a column does not fall into one cache set.
    """
    return round_up(round_up(width, 16) + 8 * (width // BLOCK), 16) + 8


cdef inline idx spare_rows(idx n, bint looks_ahead) noexcept:
    """How many single points may hold a row at once."""
    return 2 * BATCH + n // (20 if looks_ahead else 200)


cdef idx pool_doubles(idx n, idx spare) noexcept:
    """The most that the rows of n points can take.

    With m live clusters, at most min(m, n - m) are unions, and rows are at most 5 m / 4 wide.
    """
    cdef idx live = (n + spare) // 2 + 4
    cdef idx width = live * DEAD_SHARE // (DEAD_SHARE - 1) + FEWEST_DEAD + 48
    return min((n + 1) * row_stride(n), (live + spare // 2) * row_stride(width))


@cython.final
cdef class RowPool:
    cdef Job job
    cdef double* memory
    cdef idx stride
    cdef slot_t* owner  # by row: a slot, or NOBODY
    cdef slot_t* row_of  # by slot: a row, or NOBODY
    cdef slot_t* free  # a stack, so that the row in the cache is the one used again
    cdef idx free_count, rows
    cdef idx allowance  # in doubles: half the condensed matrix
    # The repacking in hand.
    cdef const slot_t* kept
    cdef slot_t* origin
    cdef idx width, old_stride, wave

    cdef inline double* row(self, idx slot) noexcept nogil:
        return self.memory + self.row_of[slot] * self.stride

    cdef inline bint holds(self, idx slot) noexcept nogil:
        return self.row_of[slot] != NOBODY

    cdef inline bint is_crowded(self, idx percent) noexcept nogil:
        """Whether the rows in use take this share of the memory that they should stay within."""
        return (self.rows - self.free_count) * self.stride * 100 > self.allowance * percent

    cdef inline bint should_narrow(self, idx width, idx dead) noexcept nogil:
        return dead >= FEWEST_DEAD and dead * (
            DEAD_SHARE_IF_CROWDED if self.is_crowded(90) else DEAD_SHARE) >= width

    cdef inline void acquire(self, idx slot) noexcept nogil:
        cdef idx row = self.rows
        if self.free_count:
            self.free_count -= 1
            row = self.free[self.free_count]
        else:
            self.rows += 1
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
        self.kept, self.width, self.rows, self.free_count = kept, width, count, 0
        self.old_stride, self.stride, self.wave = self.stride, row_stride(width), 0
        cdef bint shared = count * width > CACHED_BYTES // 4  # else they stay in this core's cache
        while self.wave < count:
            # Rows can move at once if they land before the first of them starts.
            end = self.origin[self.wave] * self.old_stride // self.stride
            end = min(max(end, self.wave + 1), count) if shared else self.wave + 1
            self.job.each(<Work>RowPool.move, <void*>self, end - self.wave, width)
            self.wave = end
        return 0

    cdef void move(self, idx item, int _thread) noexcept nogil:
        cdef idx k, line, row = self.wave + item
        cdef const double* old = self.memory + self.origin[row] * self.old_stride
        cdef double* new = self.memory + row * self.stride
        cdef const slot_t* kept = self.kept
        cdef idx width = self.width
        for line in range(width // 8):
            prefetch(old + kept[8 * line] + 512)
            prefetch(new + 8 * line + 512)
            for k in range(8 * line, 8 * line + 8):
                new[k] = old[kept[k]]
        for k in range(width & -8, width):
            new[k] = old[kept[k]]


cdef RowPool new_row_pool(Job job, idx n, idx spare):
    cdef RowPool pool = RowPool.__new__(RowPool)
    pool.job, pool.stride, pool.allowance = job, row_stride(n), max(n * n // 4, 1 << 23)
    pool.row_of = job.slots(4 * n, NOBODY)
    pool.owner, pool.free, pool.origin = pool.row_of + n, pool.row_of + 2 * n, pool.row_of + 3 * n
    pool.memory = <double*>job.take(pool_doubles(n, spare), sizeof(double))
    return pool
