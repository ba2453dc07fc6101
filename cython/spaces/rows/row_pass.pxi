# One pass over the columns of the distance rows, on all threads: make rows for single points,
# bring one or two rows up to date, merge them, and find each block's minimum.
#
# Blocks of columns are dealt to the threads in runs, and stay with their thread. The pass is bound
# by cache misses, so it asks for the next block's entries before it works on the current one.

cdef enum:
    COLUMNS_TO_SHARE = 3000  # narrower rows are done before a second thread could answer
    # The hardware prefetcher runs past a thread's blocks and takes lines from the next thread, so
    # runs of blocks are long; but the cost of a row is uneven, so there are several.
    RUNS_PER_THREAD = 3
    COST_TO_SPLIT = 6000  # of computing one row

cdef struct ColumnBlock:
    Union* unions  # those in this block's columns, oldest first
    idx union_count

cdef struct Layout:  # changes only when the rows are narrowed
    ColumnBlock* blocks
    Columns* singles  # by block
    slot_t* single_columns  # BLOCK for each block, in the order of `singles`
    double* slot_at  # by column; -1 if dead
    double* size_at
    double* bound_at  # NULL if nothing is watched
    idx width, block_count, parts
    # By block: where in a row its minimum is. They follow the columns, grouped by thread.
    slot_t* low_at
    slot_t* part_of
    slot_t* next_block  # of the same thread
    idx run
    Method method
    bint hints

cdef struct Request:  # a row to bring up to date
    double* row
    slot_t column, since
    bint cold  # whether it has probably left the cache

cdef struct Order:  # what one pass is to do
    Request requests[2]  # with two, the rows merge into the second
    slot_t request_count, fresh_count, first_block, floor, low_size, high_size
    double height
    slot_t fresh[BATCH]  # points whose rows come from the source
    double* fresh_rows[BATCH]

cdef struct Findings:  # of one thread
    uint64_t undercut  # bit b % 64: its block b may hold a watched slot that the union undercuts
    Item nearest_single[BATCH]  # by fresh row: (distance, point)
    char padding[CACHE_LINE - 8]


@cython.final
cdef class RowPass:
    cdef Distances source
    cdef Findings* findings
    cdef Layout layout
    cdef char before[CACHE_LINE]  # other threads fetch `order` anew for each pass, and no more
    cdef Order order
    cdef char after[CACHE_LINE]

    cdef void arrange(self, idx width) noexcept nogil:
        cdef Layout* layout = &self.layout
        cdef idx b, part, place = round_up(width, 16)
        layout.width, layout.block_count = width, ceil_div(width, BLOCK)
        layout.parts = min(self.source.job.workers, layout.block_count, 1 + max(
            width // COLUMNS_TO_SHARE, <idx>(self.source.cost * width / COST_TO_SPLIT)))
        layout.run = ceil_div(layout.block_count, RUNS_PER_THREAD * layout.parts)
        for b in range(layout.block_count):
            layout.part_of[b] = b // layout.run % layout.parts
            layout.next_block[b] = b + 1 + (layout.parts - 1) * layout.run * (
                (b + 1) % layout.run == 0)
        for part in range(layout.parts):
            b = part * layout.run
            while b < layout.block_count:
                layout.low_at[b], b, place = place, layout.next_block[b], place + 1
            place = round_up(place, 8)

    cdef inline double* low(self, double* row, idx b) noexcept nogil:
        return row + self.layout.low_at[b]

    cdef inline bint undercuts(self, idx b) noexcept nogil:
        return self.findings[self.layout.part_of[b]].undercut >> (b & 63) & 1

    cdef inline int run(self) except -1 nogil:
        if self.layout.parts == 1:
            self.do_part(0, 0)
        else:
            self.source.job.split(<Work>RowPass.do_part, <void*>self, self.layout.parts)
        return self.source.job.tick(self.layout.width)

    cdef void do_part(self, idx part, int thread) noexcept nogil:
        # The calling thread, which has the bookkeeping too, takes the last and cheapest runs.
        part = (part if part else self.layout.parts) - 1
        cdef const Layout* layout = &self.layout
        cdef const Order* order = &self.order
        cdef const Request* target = &order.requests[order.request_count - 1]
        cdef Findings* findings = &self.findings[part]
        cdef uint64_t undercut = 0
        cdef idx k, following, b = part * layout.run
        for k in range(order.fresh_count if layout.hints else 0):
            findings.nearest_single[k] = Item(INFINITY, NOBODY)
        while b < order.first_block:
            target.row[layout.low_at[b]] = INFINITY
            b = layout.next_block[b]
        if 1 < layout.block_count > b:
            self.expect(b)
        while b < layout.block_count:
            following = layout.next_block[b]
            if following >= layout.block_count:
                following = NOBODY
            if order.fresh_count:
                self.fetch(b, following, findings, thread)
            for k in range(order.request_count):
                catch_up(order.requests[k], layout.blocks, b, following)
            if order.request_count == 2:
                self.combine(b)
                if layout.bound_at and b * BLOCK < target.column:
                    undercut |= <uint64_t>self.any_undercut(target.row, b) << (b & 63)
            if target.column // BLOCK == b:
                target.row[target.column] = INFINITY
            target.row[layout.low_at[b]] = self.least(target.row, b, order.floor)
            b = layout.next_block[b]
        if layout.bound_at and order.request_count == 2:
            findings.undercut = undercut

    cdef inline void expect(self, idx b) noexcept nogil:
        cdef const Union* unions = self.layout.blocks[b].unions
        cdef Request request
        cdef idx r, k
        for r in range(self.order.fresh_count):
            self.source.expect(self.order.fresh[r], &self.layout.singles[b])
        for r in range(self.order.request_count):
            request, k = self.order.requests[r], self.layout.blocks[b].union_count - 1
            while k >= 0 and unions[k].born >= request.since:
                prefetch(unions[k].row + request.column)
                k -= 1

    cdef inline void fetch(self, idx b, idx following, Findings* findings,
                           int thread) noexcept nogil:
        cdef double out[BATCH * BLOCK]
        cdef const Columns* singles = &self.layout.singles[b]
        cdef const Columns* next_singles = NULL
        cdef const slot_t* columns = self.layout.single_columns + b * BLOCK
        cdef double* row
        cdef double* distances
        cdef Item* nearest
        cdef idx r = 0, k, count = singles.count
        if following != NOBODY:
            next_singles = &self.layout.singles[following]
        while r < self.order.fresh_count and self.source.scatter(
                self.order.fresh[r], singles, columns, self.order.fresh_rows[r], next_singles):
            r += 1
        if r == self.order.fresh_count:
            return
        for r in range(self.order.fresh_count if next_singles else 0):
            self.source.expect(self.order.fresh[r], next_singles)
        self.source.block(self.order.fresh, self.order.fresh_count, singles, out, BLOCK, thread)
        for r in range(self.order.fresh_count):
            row, distances, nearest = self.order.fresh_rows[r], out + r * BLOCK, (
                findings.nearest_single + r)
            for k in range(count):
                row[columns[k]] = distances[k]
            if self.layout.hints and least_in(distances, count) < nearest.key:
                for k in range(count):
                    if distances[k] < nearest.key and singles.ids[k] != self.order.fresh[r]:
                        nearest[0] = Item(distances[k], singles.ids[k])

    cdef inline void combine(self, idx b) noexcept nogil:
        cdef const Layout* layout = &self.layout
        cdef const Order* order = &self.order
        update_row(layout.method, Update(
            order.requests[1].row, order.requests[0].row, layout.size_at, layout.slot_at,
            order.height, order.low_size, order.high_size,
            b * BLOCK, min((b + 1) * BLOCK, layout.width)))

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


cdef inline void catch_up(Request request, const ColumnBlock* blocks, idx b,
                          idx following) noexcept nogil:
    """Read the row's column from the rows born since it was last up to date."""
    cdef const Union* unions = blocks[b].unions
    cdef const Union* ahead = unions
    cdef idx line, k = blocks[b].union_count - 1, j = -1
    if following != NOBODY:
        ahead, j = blocks[following].unions, blocks[following].union_count - 1
        if request.cold:
            for line in range(BLOCK // 8):
                prefetch(request.row + following * BLOCK + 8 * line)
    while k >= 0 and unions[k].born >= request.since:
        if j >= 0 and ahead[j].born >= request.since:
            prefetch(ahead[j].row + request.column)
            j -= 1
        request.row[unions[k].column] = unions[k].row[request.column]
        k -= 1
    while j >= 0 and ahead[j].born >= request.since:
        prefetch(ahead[j].row + request.column)
        j -= 1
