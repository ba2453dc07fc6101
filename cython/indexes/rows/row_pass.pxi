# One pass over the columns of the distance rows, on all threads: make rows for single points and
# bring them up to date; merge two; and find each block's minimum.
#
# Blocks of columns are dealt to the threads in runs, and stay with their thread. The pass is bound
# by cache misses, so it asks for the next block's entries before it works on the current one.

from core.methods cimport Method, Update, update_row
from core.threads cimport Task, Work
from core.tuning cimport BLOCK, COLUMNS_TO_SHARE, COST_TO_SPLIT_ROW, RUNS_PER_THREAD
from indexes.rows.unions cimport Union

cdef struct ColumnBlock:
    Union* unions  # those in this block's columns, oldest first
    idx union_count

cdef struct Layout:  # changes only when the rows are narrowed
    ColumnBlock* blocks
    Columns* singles  # by block
    slot_t* single_columns  # BLOCK for each block, in the order of `singles`
    double* slot_at  # by column; -1 if dead
    double* mass_at
    double* bound_at  # NULL if nothing is watched
    double* lows  # by block: the minimum in the latest pass's row
    slot_t* undercuts  # by block: whether the latest union may undercut a watched slot
    idx width, block_count, parts, run
    Method method

cdef struct StaleRow:  # a row to bring up to date
    double* row
    slot_t column, since
    bint cold  # whether it has probably left the cache

cdef struct Pass:
    StaleRow stale[2]  # with two, the rows merge into the second
    slot_t stale_count, fresh_count, first_block, floor
    slot_t fresh[2]  # points whose rows come from the source
    double* fresh_rows[2]
    double height, low_mass, high_mass


@cython.final
cdef class RowPass:
    cdef Distances source
    cdef Layout layout

    cdef void arrange(self, idx width) noexcept nogil:
        cdef Layout* layout = &self.layout
        layout.width, layout.block_count = width, ceil_div(width, BLOCK)
        layout.parts = min(self.source.job.workers, layout.block_count, 1 + max(
            width // COLUMNS_TO_SHARE, <idx>(self.source.cost * width / COST_TO_SPLIT_ROW)))
        layout.run = ceil_div(layout.block_count, RUNS_PER_THREAD * layout.parts)

    cdef inline idx next_block(self, idx b) noexcept nogil:
        """Of the same thread."""
        return b + 1 + (self.layout.parts - 1) * self.layout.run * ((b + 1) % self.layout.run == 0)

    cdef inline int run(self, const Pass* task) except -1 nogil:
        self.source.job.split(Task(<Work>RowPass.do_part, <void*>self, task), self.layout.parts)
        return self.source.job.tick(self.layout.width)

    cdef void do_part(self, const Pass* shared, idx part, int thread) noexcept nogil:
        cdef const Layout* layout = &self.layout
        cdef Pass task = shared[0]  # it lies on the caller's stack, beside what the caller writes
        cdef StaleRow target = task.stale[task.stale_count - 1]
        # The calling thread, which has the bookkeeping too, takes the last and cheapest runs.
        cdef idx k, following, b = ((part if part else layout.parts) - 1) * layout.run
        while b < task.first_block:
            layout.lows[b], b = INFINITY, self.next_block(b)
        while b < layout.block_count:
            following = self.next_block(b)
            if task.fresh_count:
                self.fetch(&task, b, following, thread)
            for k in range(task.stale_count):
                catch_up(task.stale[k], layout, b, following)
            if task.stale_count == 2:
                update_row(layout.method, Update(
                    target.row, task.stale[0].row, layout.mass_at, layout.slot_at, task.height,
                    task.low_mass, task.high_mass, b * BLOCK, min((b + 1) * BLOCK, layout.width)))
            if target.column // BLOCK == b:
                target.row[target.column] = INFINITY
            layout.lows[b] = self.least(target.row, b, task.floor)
            if task.stale_count == 2 and layout.bound_at and b * BLOCK < target.column:
                layout.undercuts[b] = self.any_undercut(target.row, b)
            b = following

    cdef inline void fetch(self, const Pass* task, idx b, idx following, int thread) noexcept nogil:
        cdef double out[2 * BLOCK]
        cdef const Columns* singles = &self.layout.singles[b]
        cdef const slot_t* columns = self.layout.single_columns + b * BLOCK
        cdef idx r, k, count = singles.count
        if following < self.layout.block_count:
            for r in range(task.fresh_count):
                self.source.prefetch(task.fresh[r], &self.layout.singles[following])
        self.source.block(task.fresh, task.fresh_count, singles, out, BLOCK, thread)
        for r in range(task.fresh_count):
            for k in range(count):
                task.fresh_rows[r][columns[k]] = out[r * BLOCK + k]

    cdef inline double least(self, const double* row, idx b, idx floor) noexcept nogil:
        """The minimum of a block, over the live slots above `floor`."""
        cdef vec under = splat(floor), far = splat(INFINITY), low = far, other = far
        cdef const double* slot_at = self.layout.slot_at
        cdef idx k = b * BLOCK, end = min(k + BLOCK, self.layout.width)
        while k < end:
            low = vmin(where_less(under, load(slot_at + k), load(row + k), far), low)
            k += LANES
            other = vmin(where_less(under, load(slot_at + k), load(row + k), far), other)
            k += LANES
        return least_lane(vmin(low, other))

    cdef inline unsigned undercut_lanes(self, const double* row, idx k) noexcept nogil:
        return ~lanes_upto(load(self.layout.bound_at + k), load(row + k)) & lanes_upto(
            splat(0), load(self.layout.slot_at + k))

    cdef inline bint any_undercut(self, const double* row, idx b) noexcept nogil:
        cdef idx k = b * BLOCK, end = min(k + BLOCK, self.layout.width)
        cdef unsigned found = 0
        while k < end:
            found |= self.undercut_lanes(row, k)
            k += LANES
        return found != 0


cdef inline void catch_up(StaleRow stale, const Layout* layout, idx b,
                          idx following) noexcept nogil:
    """Read the row's column from the rows born since it was last up to date."""
    cdef const Union* unions = layout.blocks[b].unions
    cdef const Union* ahead = unions
    cdef idx line, k = layout.blocks[b].union_count - 1, j = -1
    if following < layout.block_count:
        ahead, j = layout.blocks[following].unions, layout.blocks[following].union_count - 1
        if stale.cold:
            for line in range(BLOCK // 8):
                prefetch(stale.row + following * BLOCK + 8 * line)
    while k >= 0 and unions[k].born >= stale.since:
        if j >= 0 and ahead[j].born >= stale.since:
            prefetch(ahead[j].row + stale.column)
            j -= 1
        stale.row[unions[k].column] = unions[k].row[stale.column]
        k -= 1
    while j >= 0 and ahead[j].born >= stale.since:
        prefetch(ahead[j].row + stale.column)
        j -= 1
