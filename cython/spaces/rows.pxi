# Distance rows: SciPy's own numbers, without its matrix and without ever writing a column.
#
# Each union keeps a contiguous row of its distances to all clusters alive at its birth, so the
# distance of a pair is in the row of the younger one. A row catches up by reading its own column
# from the rows born since. A single point gets a row from the source only when it is needed.
# Columns are dealt to the threads in blocks, and a block stays with its thread.

cdef struct Union:
    double* row
    slot_t born, column

cdef struct ColumnBlock:
    Union* unions  # those in this block's columns, oldest first
    idx union_count

cdef struct Request:  # a row to bring up to date
    double* row
    idx column, since

cdef enum:
    COLUMNS_TO_SHARE = 1200  # narrower rows are done before a second thread could answer


@cython.final
cdef class Rows(Space):
    cdef Distances source
    cdef RowPool pool
    cdef Roster singles  # the points still alone, in the blocks of their columns
    cdef const slot_t* point_of  # by slot: the source's number; the columns are in that order
    cdef slot_t* column_of  # by point
    cdef slot_t* since  # by slot: how many merges its row has seen
    cdef slot_t* slot_at  # by column
    cdef double* rank_at  # by column: the slot, or -1 if dead, for vector comparisons
    cdef double* size_at
    cdef double* bound_at  # by column, for closer(); NULL if nothing is watched
    cdef ColumnBlock* blocks
    cdef idx width, block_count
    cdef bint in_slot_order, saw_negative
    # The single points that hold a row, as a ring, oldest first; some may since have merged.
    cdef slot_t* holders
    cdef slot_t* hint  # by slot: its nearest single point when its row was made
    cdef idx spare, next_holder, last_searched
    # The pass in hand.
    cdef slot_t fresh[BATCH]  # points whose rows come from the source
    cdef double* fresh_rows[BATCH]
    cdef Request requests[2]  # with two, the rows merge into the second
    cdef idx fresh_count, request_count, first_block, floor, parts, lows_for
    cdef double height, low_size, high_size
    cdef double* lows  # each block's minimum, grouped by the thread that writes it
    cdef idx lows_stride
    cdef Item* nearest_single  # by part and fresh row

    cdef inline idx column(self, idx slot) noexcept nogil:
        return self.column_of[self.point_of[slot]]

    cdef inline double* low(self, idx b) noexcept nogil:
        if self.parts == 1:
            return self.lows + b
        return self.lows + <unsigned>b % <unsigned>self.parts * self.lows_stride + (
            <unsigned>b // <unsigned>self.parts)

    cdef int lay_out(self) except -1 nogil:
        """Index the first `width` columns, which are all alive."""
        cdef idx b, c, k, slot
        self.block_count = ceil_div(self.width, BLOCK)
        self.singles.clear(self.block_count)
        for b in range(self.block_count):
            self.blocks[b].union_count = 0
        for c in range(self.width):
            slot = self.slot_at[c]
            self.column_of[self.point_of[slot]] = c
            self.rank_at[c], self.size_at[c] = slot, self.forest.size[slot]
            if self.forest.size[slot] == 1:
                self.singles.add(c // BLOCK, self.point_of[slot])
                self.job.tick(self.source.depth)
        for c in range(self.width, round_up(self.width, PANEL)):
            self.rank_at[c], self.size_at[c] = -1, 1
        for k in range(self.forest.count):
            slot = self.forest.merges[k].high
            if self.forest.size[slot] and self.forest.node[slot] == self.forest.n + k:
                self.enrol(slot)
        self.lows_for = NOBODY
        return 0

    cdef inline void enrol(self, idx slot) noexcept nogil:
        cdef idx column = self.column(slot)
        cdef ColumnBlock* block = &self.blocks[column // BLOCK]
        block.unions[block.union_count] = Union(
            self.pool.row(slot), self.forest.node[slot] - self.forest.n, column)
        block.union_count += 1

    cdef inline void strike(self, idx slot) noexcept nogil:
        cdef idx column = self.column(slot)
        cdef ColumnBlock* block = &self.blocks[column // BLOCK]
        cdef idx k = block.union_count - 1
        cdef Union later, current
        if self.forest.size[slot] == 1:
            self.singles.remove(self.point_of[slot])
            return
        current, block.union_count = block.unions[k], k
        while current.column != column:
            k -= 1
            later, current = current, block.unions[k]
            block.unions[k] = later

    cdef int narrow(self) except -1 nogil:
        cdef slot_t* kept = <slot_t*>self.shortlists.items
        cdef idx c, width = 0
        for c in range(self.width):
            if self.rank_at[c] >= 0:
                kept[width], self.slot_at[width] = c, self.slot_at[c]
                if self.bound_at:
                    self.bound_at[width] = self.bound_at[c]
                width += 1
        self.width = width
        self.pool.narrow(kept, width)
        return self.lay_out()

    # Which rows to make.

    cdef inline void make_row(self, idx slot, idx keep) noexcept nogil:
        """Give a single point a row, at the cost of the oldest such row that is not in use."""
        cdef idx oldest = self.holders[self.next_holder]
        while oldest != NOBODY and (oldest == keep or self.is_fresh(oldest)):
            self.next_holder = (self.next_holder + 1) % self.spare
            oldest = self.holders[self.next_holder]
        if oldest != NOBODY and self.forest.size[oldest] == 1 and self.pool.holds(oldest):
            self.pool.release(oldest)
        self.holders[self.next_holder] = slot
        self.next_holder = 0 if self.next_holder + 1 == self.spare else self.next_holder + 1
        self.pool.acquire(slot)
        self.since[slot], self.hint[slot] = 0, NOBODY
        self.fresh[self.fresh_count] = self.point_of[slot]
        self.fresh_rows[self.fresh_count] = self.pool.row(slot)
        self.fresh_count += 1

    cdef inline bint is_fresh(self, idx slot) noexcept nogil:
        cdef idx k
        for k in range(self.fresh_count):
            if self.fresh[k] == self.point_of[slot]:
                return True
        return False

    cdef inline bint lacks_row(self, idx slot) noexcept nogil:
        return self.forest.size[slot] == 1 and not self.pool.holds(slot)

    cdef void guess_rows(self, idx x, idx y) noexcept nogil:
        """Fill the batch with points that will be needed soon: a row costs much less in company."""
        cdef idx k, c, slot, hops, count = 0
        cdef slot_t wanted[BATCH]
        cdef double keys[BATCH]
        cdef const double* row
        for k in range(self.upcoming_count):
            slot, hops = self.upcoming[k], 0
            while slot != NOBODY and self.pool.holds(slot) and hops < 4:
                slot, hops = self.hint[slot], hops + 1
            if slot != NOBODY and self.lacks_row(slot) and self.fresh_count < BATCH - 2:
                self.make_row(slot, x if self.is_fresh(y) else y)
        if self.last_searched == NOBODY or not self.pool.holds(self.last_searched) or (
                self.is_fresh(self.last_searched)):
            return
        # A cluster that has just reached for one point tends to reach for the next nearest.
        row, count = self.pool.row(self.last_searched), (BATCH - self.fresh_count) % TILE_ROWS
        if count == 0:
            return
        for k in range(count):
            keys[k], wanted[k] = INFINITY, NOBODY
        for c in range(self.width):
            if row[c] < keys[count - 1] and self.lacks_row(self.slot_at[c]):
                insert_sorted(keys, wanted, count, self.slot_at[c], row[c])
        for k in range(count):
            if wanted[k] != NOBODY:
                self.make_row(wanted[k], x if self.is_fresh(y) else y)

    # One pass over the columns.

    cdef int update(self, idx x, idx y, idx floor) except -1 nogil:
        """Bring the row of y up to date, merge that of x into it if x is not y, and find `lows`."""
        cdef idx k, slot
        self.fresh_count, self.request_count, self.floor = 0, 1 + (x != y), floor
        if not self.pool.holds(x):
            self.make_row(x, y)
        if not self.pool.holds(y):
            self.make_row(y, x)
        if self.fresh_count and self.looks_ahead:
            self.guess_rows(x, y)
        for k in range(self.request_count):
            slot = y if k else x
            self.requests[k] = Request(self.pool.row(slot), self.column(slot), self.since[slot])
            self.since[slot] = self.forest.count
        self.parts = min(self.job.workers, 1 + self.width // COLUMNS_TO_SHARE)
        if self.fresh_count and self.job.shares(<idx>(self.source.cost * self.width / 4)):
            self.parts = min(self.job.workers, self.block_count)
        if self.parts == 1:
            self.do_part(0, 0)
        else:
            self.job.split(<Work>Rows.do_part, <void*>self, self.parts)
        self.lows_for = y
        if self.looks_ahead:
            for k in range(self.fresh_count):
                self.leave_hint(self.slot_at[self.column_of[self.fresh[k]]])
        return self.job.tick(self.width)

    cdef void leave_hint(self, idx slot) noexcept nogil:
        cdef idx part
        cdef Item best = Item(INFINITY, NOBODY)
        cdef idx k = 0
        while self.fresh[k] != self.point_of[slot]:
            k += 1
        for part in range(self.parts):
            if self.nearest_single[part * BATCH + k].key < best.key:
                best = self.nearest_single[part * BATCH + k]
        if best.index != NOBODY:
            self.hint[slot] = self.slot_at[self.column_of[best.index]]

    cdef void do_part(self, idx part, int thread) noexcept nogil:
        cdef idx k, b = part
        cdef double* low = self.lows + part * self.lows_stride
        cdef Request* target = &self.requests[self.request_count - 1]
        if self.looks_ahead:
            for k in range(self.fresh_count):
                self.nearest_single[part * BATCH + k] = Item(INFINITY, NOBODY)
        while b < self.block_count:
            low[0] = INFINITY
            if b >= self.first_block:
                if self.fresh_count:
                    self.fetch(b, part, thread)
                for k in range(self.request_count):
                    catch_up(&self.requests[k], &self.blocks[b])
                if self.request_count == 2:
                    self.combine(b)
                if target.column // BLOCK == b:
                    target.row[target.column] = INFINITY
                low[0] = self.least(target.row, b)
            b, low = b + self.parts, low + 1

    cdef inline void fetch(self, idx b, idx part, int thread) noexcept nogil:
        cdef double out[BATCH * BLOCK]
        cdef const Columns* singles = &self.singles.blocks[b]
        cdef const slot_t* ids = singles.ids
        cdef const slot_t* column_of = self.column_of
        cdef double* row
        cdef double* distances
        cdef idx r, k
        self.source.block(self.fresh, self.fresh_count, singles, out, BLOCK, thread)
        for r in range(self.fresh_count):
            row, distances = self.fresh_rows[r], out + r * BLOCK
            for k in range(singles.count):
                row[column_of[ids[k]]] = distances[k]
            if self.looks_ahead and (least_in(distances, singles.count)
                                     < self.nearest_single[part * BATCH + r].key):
                for k in range(singles.count):
                    if distances[k] < self.nearest_single[part * BATCH + r].key and (
                            ids[k] != self.fresh[r]):
                        self.nearest_single[part * BATCH + r] = Item(distances[k], ids[k])

    cdef inline void combine(self, idx b) noexcept nogil:
        cdef const double* a = self.requests[0].row
        cdef double* row = self.requests[1].row
        cdef const double* rank_at = self.rank_at
        cdef const double* size_at = self.size_at
        cdef vec c = splat(self.height), nx = splat(self.low_size), ny = splat(self.high_size)
        cdef vec dead = splat(-1), zero = splat(0), alive
        cdef Method method = self.method
        cdef idx k = b * BLOCK, end = min(k + BLOCK, self.width)
        while k < end:
            # Dead columns hold any bits, and subnormal ones would be slow.
            alive = load(rank_at + k)
            store(row + k, updated(method, where_less(dead, alive, load(a + k), zero),
                                   where_less(dead, alive, load(row + k), zero),
                                   c, nx, ny, load(size_at + k)))
            k += LANES

    cdef inline double least(self, const double* row, idx b) noexcept nogil:
        cdef vec floor = splat(self.floor), far = splat(INFINITY), low = far, other = far
        cdef const double* rank_at = self.rank_at
        cdef idx k = b * BLOCK, end = min(k + BLOCK, self.width)
        while k < end:
            low = vmin(where_less(floor, load(rank_at + k), load(row + k), far), low)
            k += LANES
            other = vmin(where_less(floor, load(rank_at + k), load(row + k), far), other)
            k += LANES
        return least_lane(vmin(low, other))

    # The interface.

    cdef int shortlist_row(self, idx x, idx floor, Shortlist* shortlist,
                           bint first_only) except -1 nogil:
        cdef idx b, k, c
        cdef unsigned found
        cdef double least = INFINITY
        if self.forest.live() * DEAD_SHARE <= self.width * (DEAD_SHARE - 1) and (
                self.width - self.forest.live() >= FEWEST_DEAD):
            self.narrow()
        # A point that only looks above itself need not read the scattered half of its row.
        cdef bint partial = (floor == x and self.in_slot_order and not self.source.depth
                             and not self.pool.holds(x) and self.column(x) >= BLOCK)
        if self.lows_for != x or self.floor != floor:
            self.first_block = self.column(x) // BLOCK if partial else 0
            self.update(x, x, floor)
            self.first_block = 0
        cdef const double* row = self.pool.row(x)
        for b in range(self.block_count):
            least = min(least, self.low(b)[0])
        if least < INFINITY:
            shortlist.best, shortlist.limit = least, self.referee.widen(least)
        cdef vec limit = splat(shortlist.limit), above = splat(floor + 1)
        for b in range(self.block_count):
            if self.low(b)[0] > shortlist.limit:
                continue
            k = b * BLOCK
            while k < min((b + 1) * BLOCK, self.width) and not (first_only and shortlist.count):
                found = lanes_upto(load(row + k), limit) & lanes_upto(above, load(self.rank_at + k))
                while found:
                    c = k + lowest_bit(found)
                    found &= found - 1
                    self.referee.offer(shortlist, self.slot_at[c], row[c])
                k += LANES
        if partial:
            self.pool.release(x)
            self.lows_for = NOBODY
        self.last_searched = x
        return 0

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        return self.shortlist_row(x, floor, shortlist, False)

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        cdef Shortlist* shortlist = self.shortlists
        restart(shortlist)
        self.shortlist_row(x, floor, shortlist, self.in_slot_order)
        if predecessor != NOBODY:
            self.referee.offer(shortlist, predecessor, self.pool.row(x)[self.column(predecessor)])
        found[0] = self.referee.choose(x, shortlist, predecessor)
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        self.height, self.low_size, self.high_size = height, self.forest.size[x], self.forest.size[y]
        self.rank_at[self.column(x)] = -1
        # The heap asks next for the union's nearest above, the other drivers for its nearest.
        self.update(x, y, y if self.bound_at else NOBODY)
        self.strike(x)
        self.strike(y)
        self.pool.release(x)
        self.forest.join(x, y, height)
        self.enrol(y)
        self.since[y], self.size_at[self.column(y)] = self.forest.count, self.forest.size[y]
        self.hint[y], self.last_searched = NOBODY, y
        self.saw_negative |= height < 0
        if self.saw_negative and is_geometric(self.method):
            self.refuse_nan(y)
        return 0

    cdef int refuse_nan(self, idx y) except -1 nogil:
        """Only a negative distance can put a negative number under the root of an update."""
        cdef const double* row = self.pool.row(y)
        cdef idx c
        for c in range(self.width):
            if self.rank_at[c] >= 0 and row[c] != row[c]:
                with gil:
                    raise ValueError(
                        "These distances would give a NaN height: some are negative, and the "
                        "ward, centroid and median methods take the root of a sum of their "
                        "squares. Make the distances non-negative, or use another method.")
        return 0

    cdef double distance(self, idx x, idx y) noexcept nogil:
        if self.forest.node[x] > self.forest.node[y]:
            x, y = y, x
        if self.forest.size[y] == 1:
            return self.source.pair(self.point_of[x], self.point_of[y])
        return self.pool.row(y)[self.column(x)]

    cdef int first_neighbours(self, Item* nearest) except -1:
        cdef idx x
        cdef NearestAbove sweep
        cdef Lists lists
        self.job.stage(0.4 if self.source.depth else 0.1)
        if self.in_slot_order:
            sweep = NearestAbove.__new__(NearestAbove)
            sweep.nearest = nearest
            sweep.each_pair(self.source)
        else:
            lists = nearest_few(self.source, 1)
            for x in range(self.forest.n):
                nearest[x].key = lists.bounds[self.point_of[x]]
        self.job.stage(1)
        if not self.referee.canonical:
            self.bound_at = self.job.doubles(self.forest.n + PANEL, -INFINITY)
        return 0

    cdef void watch(self, idx z, double bound) noexcept nogil:
        self.bound_at[self.column(z)] = bound

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        cdef const double* row = self.pool.row(y)
        cdef idx c, k = 0, count = 0, end = self.column(y)
        cdef unsigned below
        while k < end:
            below = ~lanes_upto(load(self.bound_at + k), load(row + k)) & lanes_upto(
                splat(0), load(self.rank_at + k))
            while below:
                c = k + lowest_bit(below)
                below &= below - 1
                found[count] = Item(row[c], self.slot_at[c])
                count += c < end
            k += LANES
        return count


cdef inline void catch_up(const Request* request, const ColumnBlock* block) noexcept nogil:
    cdef const Union* unions = block.unions
    cdef double* row = request.row
    cdef idx k = block.union_count - 1, column = request.column, since = request.since
    while k >= 0 and unions[k].born >= since:
        row[unions[k].column] = unions[k].row[column]
        k -= 1


cdef Rows new_rows(Distances source, Forest forest, Referee referee, Method method,
                   const slot_t* point_of):
    """`point_of` gives the source's point for each slot, or is NULL if they are the same."""
    cdef Rows rows = Rows.__new__(Rows)
    cdef Job job = source.job
    cdef idx k, n = source.n, block_count = ceil_div(n, BLOCK)
    rows.attach(forest, referee, method, 1)
    rows.source, rows.width, rows.in_slot_order = source, n, point_of == NULL
    rows.point_of = point_of if point_of else job.slots(n, 0, 1)
    rows.pool, rows.singles = new_row_pool(job, n), new_roster(source)
    rows.column_of = <slot_t*>job.take(4 * n, sizeof(slot_t))
    rows.since, rows.slot_at = rows.column_of + n, rows.column_of + 2 * n
    rows.hint = rows.column_of + 3 * n
    rows.rank_at = <double*>job.take(n + PANEL, sizeof(double))
    rows.size_at = <double*>job.take(n + PANEL, sizeof(double))
    rows.blocks = <ColumnBlock*>job.take(block_count, sizeof(ColumnBlock))
    cdef Union* unions = <Union*>job.take(n, sizeof(Union))
    for k in range(block_count):
        rows.blocks[k].unions = unions + k * BLOCK
    rows.lows_stride = round_up(block_count, 16)
    rows.lows = <double*>job.take(job.workers * rows.lows_stride, sizeof(double))
    rows.spare, rows.last_searched = spare_rows(n), NOBODY
    rows.holders = job.slots(rows.spare, NOBODY)
    # Points that fit in L2 are read about as fast for one row as for several.
    rows.looks_ahead = n * source.depth > 1 << 16
    rows.nearest_single = <Item*>job.take(job.workers * BATCH, sizeof(Item))
    for k in range(n):
        rows.slot_at[rows.point_of[k]] = k
    rows.lay_out()
    return rows
