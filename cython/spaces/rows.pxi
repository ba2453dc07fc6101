# Distance rows: SciPy's own numbers, without its matrix and without ever writing a column.
#
# Each union keeps a contiguous row of its distances to all clusters alive at its birth, so the
# distance of a pair is in the row of the younger one. A row catches up by reading its own column
# from the rows born since. A single point gets a row from the source only when it is needed.

cdef enum:
    MERGES_TO_PATCH = 6  # a row this few merges behind is mended without a pass
    STALE = -2  # in place of a floor: the row's block minima are not known
    HOPS = 4  # how far to follow nearest neighbours when guessing which rows will be needed

cdef struct RowState:
    slot_t since  # how many merges the row has seen
    slot_t floor  # its block minima are over the slots above this
    slot_t hint  # the point's nearest single point when the row was made
    slot_t held_at  # the point's place in `holders`


@cython.final
cdef class Rows(Space):
    cdef RowPass sweep
    cdef RowPool pool
    cdef Roster singles  # the points still alone, in the blocks of their columns
    cdef const slot_t* point_of  # by slot: the source's number; the columns are in that order
    cdef slot_t* column_of  # by slot
    cdef slot_t* slot_of  # by point
    cdef RowState* states  # by slot
    cdef Item* first_above  # for the heap: each point's nearest point above, before any merge
    cdef slot_t* holders  # the single points that hold a row
    cdef idx holder_count, spare, next_victim, last_searched
    cdef bint in_slot_order

    # The columns.

    cdef int lay_out(self, idx width) except -1 nogil:
        """Index the first `width` columns, which are all alive."""
        cdef Layout* layout = &self.sweep.layout
        cdef idx b, c, k, slot
        self.sweep.arrange(width)
        self.singles.clear(layout.block_count)
        for b in range(layout.block_count):
            layout.blocks[b].union_count = 0
        for c in range(width):
            slot = <idx>layout.slot_at[c]
            self.column_of[slot], self.states[slot].floor = c, STALE
            layout.size_at[c] = self.forest.size[slot]
            if self.forest.size[slot] == 1:
                layout.single_columns[self.singles.add(c // BLOCK, self.point_of[slot])] = c
                self.job.tick(self.sweep.source.depth)
        for c in range(width, round_up(width, PANEL)):
            layout.slot_at[c], layout.size_at[c] = -1, 1
        for k in range(self.forest.count):
            slot = self.forest.merges[k].high
            if self.forest.size[slot] and self.forest.node[slot] == self.forest.n + k:
                self.enrol(slot)
        return 0

    cdef inline void enrol(self, idx slot) noexcept nogil:
        cdef idx column = self.column_of[slot]
        cdef ColumnBlock* block = &self.sweep.layout.blocks[column // BLOCK]
        block.unions[block.union_count] = Union(
            self.pool.row(slot), self.forest.node[slot] - self.forest.n, column)
        block.union_count += 1

    cdef inline void strike(self, idx slot) noexcept nogil:
        cdef idx column = self.column_of[slot], b = column // BLOCK
        cdef ColumnBlock* block = &self.sweep.layout.blocks[b]
        cdef slot_t* columns = self.sweep.layout.single_columns
        cdef idx k
        if self.forest.size[slot] == 1:
            k = self.singles.remove(self.point_of[slot])
            columns[k] = columns[b * BLOCK + self.singles.blocks[b].count]
            self.drop_holder(slot)
        else:
            drop_union(block.unions, block.union_count, column)
            block.union_count -= 1

    cdef int narrow_if_due(self) except -1 nogil:
        cdef Layout* layout = &self.sweep.layout
        cdef slot_t* kept = <slot_t*>self.shortlists.items
        cdef idx c, width = 0
        if not self.pool.should_narrow(layout.width, layout.width - self.forest.live()):
            return 0
        for c in range(layout.width):
            if layout.slot_at[c] >= 0:
                kept[width], layout.slot_at[width] = c, layout.slot_at[c]
                if layout.bound_at:
                    layout.bound_at[width] = layout.bound_at[c]
                width += 1
        self.pool.narrow(kept, width)
        return self.lay_out(width)

    # The rows of single points.

    cdef inline bint lacks_row(self, idx slot) noexcept nogil:
        return self.forest.size[slot] == 1 and not self.pool.holds(slot)

    cdef inline void drop_holder(self, idx slot) noexcept nogil:
        self.holder_count -= 1
        cdef idx last = self.holders[self.holder_count]
        self.holders[self.states[slot].held_at] = last
        self.states[last].held_at = self.states[slot].held_at

    cdef inline idx most_holders(self) noexcept nogil:
        return min(self.spare, 8 * BATCH) if self.pool.is_crowded(76) else self.spare

    cdef inline void make_room(self, idx x, idx y) noexcept nogil:
        cdef idx victim
        while self.holder_count > self.most_holders() - 2:
            self.next_victim = (self.next_victim + 1) % self.holder_count
            victim = self.holders[self.next_victim]
            if victim != x and victim != y:
                self.drop_holder(victim)
                self.pool.release(victim)

    cdef inline void make_row(self, idx slot) noexcept nogil:
        cdef Order* order = &self.sweep.order
        self.pool.acquire(slot)
        self.states[slot] = RowState(0, STALE, NOBODY, self.holder_count)
        self.holders[self.holder_count] = slot
        self.holder_count += 1
        order.fresh[order.fresh_count] = self.point_of[slot]
        order.fresh_rows[order.fresh_count] = self.pool.row(slot)
        order.fresh_count += 1

    cdef void guess_rows(self) noexcept nogil:
        """Fill the batch with points that will be needed soon: a row costs much less in company."""
        # A guess never costs another point its row, and the weaker guesses leave room.
        cdef idx k, slot, hops, count, room = self.most_holders() - 4
        cdef slot_t wanted[BATCH]
        for k in range(self.upcoming_count):
            slot, hops = self.upcoming[k], 0
            while slot != NOBODY and self.pool.holds(slot) and hops < HOPS:
                slot, hops = self.states[slot].hint, hops + 1
            if slot != NOBODY and self.lacks_row(slot) and (
                    self.sweep.order.fresh_count < BATCH and self.holder_count < room):
                self.make_row(slot)
        # A union that has just reached for one point tends to reach for the next nearest.
        slot = self.last_searched
        count = min(-self.sweep.order.fresh_count & TILE_ROWS - 1,
                    room * 3 // 4 - self.holder_count)
        if count > 0 and slot != NOBODY and self.forest.size[slot] and (
                self.pool.holds(slot) and self.states[slot].floor != STALE):
            self.find_lacking(slot, wanted, count)
            for k in range(count):
                if wanted[k] != NOBODY:
                    self.make_row(wanted[k])

    cdef void find_lacking(self, idx slot, slot_t* found, idx count) noexcept nogil:
        """The slot's nearest points that have no row."""
        cdef const Layout* layout = &self.sweep.layout
        cdef double* row = self.pool.row(slot)
        cdef double keys[BATCH]
        cdef idx k, c
        for k in range(count):
            keys[k], found[k] = INFINITY, NOBODY
        for k in range(layout.block_count):
            if self.sweep.low(row, k)[0] < keys[count - 1]:
                for c in range(k * BLOCK, min((k + 1) * BLOCK, layout.width)):
                    if layout.slot_at[c] >= 0 and row[c] < keys[count - 1] and self.lacks_row(
                            <idx>layout.slot_at[c]):
                        insert_sorted(keys, found, count, <idx>layout.slot_at[c], row[c])

    cdef void take_hints(self) noexcept nogil:
        cdef idx part, k
        cdef Item best
        for k in range(self.sweep.order.fresh_count):
            best = self.sweep.findings[0].nearest_single[k]
            for part in range(1, self.sweep.layout.parts):
                if self.sweep.findings[part].nearest_single[k].key < best.key:
                    best = self.sweep.findings[part].nearest_single[k]
            if best.index != NOBODY:
                self.states[self.slot_of[self.sweep.order.fresh[k]]].hint = self.slot_of[best.index]

    # Bringing rows up to date.

    cdef int update(self, idx x, idx y, idx floor, idx first_block) except -1 nogil:
        """A pass for the row of y, which takes in that of x if they differ."""
        cdef Order* order = &self.sweep.order
        cdef idx k, slot
        order.fresh_count, order.request_count = 0, 1 + (x != y)
        order.floor, order.first_block = floor, first_block
        for k in range(order.request_count):
            slot = y if k else x
            if not self.pool.holds(slot):
                if not order.fresh_count:
                    self.make_room(x, y)
                self.make_row(slot)
            order.requests[k] = Request(self.pool.row(slot), self.column_of[slot],
                                        self.states[slot].since, self.forest.size[slot] > 1
                                        and self.forest.count - self.states[slot].since > 8)
            self.states[slot].since = self.forest.count
        if order.fresh_count and self.looks_ahead:
            self.guess_rows()
        self.sweep.run()
        self.states[y].floor = floor
        if self.looks_ahead:
            self.take_hints()
        return 0

    cdef inline void patch(self, idx x) noexcept nogil:
        """Mend the few entries, and their blocks' minima, that the latest merges changed."""
        cdef double* row = self.pool.row(x)
        cdef double* low
        cdef idx k, slot, c
        cdef double old
        for k in range(self.states[x].since, self.forest.count):
            slot = self.forest.merges[k].high
            if self.forest.size[slot] and self.forest.node[slot] == self.forest.n + k:
                c = self.column_of[slot]
                old, row[c] = row[c], self.pool.row(slot)[self.column_of[x]]
                low = self.sweep.low(row, c // BLOCK)
                if min(old, row[c]) <= low[0]:
                    low[0] = -INFINITY
            c = self.column_of[self.forest.merges[k].low]
            low = self.sweep.low(row, c // BLOCK)
            if row[c] <= low[0]:
                low[0] = -INFINITY
        self.states[x].since = self.forest.count

    # The interface.

    cdef int shortlist_row(self, idx x, idx floor, Shortlist* shortlist,
                           bint first_only) except -1 nogil:
        cdef const Layout* layout = &self.sweep.layout
        cdef idx b, k, c, first_block = 0
        cdef unsigned found
        cdef double least = INFINITY
        cdef double* low
        self.narrow_if_due()
        if not self.pool.holds(x):
            # A point that only looks above itself need not read the scattered half of its row.
            if floor == x and self.in_slot_order and not self.sweep.source.depth:
                first_block = self.column_of[x] // BLOCK
            self.update(x, x, floor, first_block)
        elif self.states[x].floor == floor and (
                self.forest.count - self.states[x].since <= MERGES_TO_PATCH):
            self.patch(x)
        else:
            self.update(x, x, floor, 0)
        cdef double* row = self.pool.row(x)
        for b in range(layout.block_count):
            low = self.sweep.low(row, b)
            if low[0] == -INFINITY:
                low[0] = self.sweep.least(row, b, floor)
            least = min(least, low[0])
        if least < INFINITY:
            shortlist.best, shortlist.limit = least, self.referee.widen(least)
        cdef vec limit = splat(shortlist.limit), above = splat(floor + 1), slots
        cdef vec last = splat(INFINITY)  # if only the lowest slot is wanted, the lowest so far
        for b in range(layout.block_count):
            if self.sweep.low(row, b)[0] > shortlist.limit:
                continue
            k = b * BLOCK
            while k < min((b + 1) * BLOCK, layout.width):
                slots = load(layout.slot_at + k)
                found = (lanes_upto(load(row + k), limit) & lanes_upto(above, slots)
                         & lanes_upto(slots, last))
                while found:
                    c = k + lowest_bit(found)
                    found &= found - 1
                    self.referee.offer(shortlist, <idx>layout.slot_at[c], row[c])
                    if first_only:
                        last = vmin(last, splat(layout.slot_at[c]))
                k += LANES
                if first_only and self.in_slot_order and shortlist.count:
                    break
            if first_only and self.in_slot_order and shortlist.count:
                break
        if first_block:
            self.drop_holder(x)
            self.pool.release(x)
        self.last_searched = x
        return 0

    cdef bint search_unions(self, idx x, Shortlist* shortlist) noexcept nogil:
        """Search above a point without making its row; returns whether that settled it."""
        cdef const Layout* layout = &self.sweep.layout
        cdef const Union* unions
        cdef Item first = self.first_above[x]
        cdef idx b, k, column = self.column_of[x]
        for b in range(column // BLOCK, layout.block_count):
            unions = layout.blocks[b].unions
            for k in range(layout.blocks[b].union_count):
                prefetch(unions[k].row + column)
        for b in range(column // BLOCK, layout.block_count):
            unions = layout.blocks[b].unions
            for k in range(layout.blocks[b].union_count):
                if unions[k].column > column:
                    self.referee.offer(shortlist, <idx>layout.slot_at[unions[k].column],
                                       unions[k].row[column])
        if self.forest.size[first.index] != 1:  # the other points are no nearer than it was
            return shortlist.best < first.key
        self.referee.offer(shortlist, first.index, first.key)
        return True

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        return self.shortlist_row(x, floor, shortlist, False)

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        cdef Shortlist* shortlist = self.shortlists
        restart(shortlist)
        if not (self.first_above and self.lacks_row(x) and self.search_unions(x, shortlist)):
            restart(shortlist)
            self.shortlist_row(x, floor, shortlist, True)
        if predecessor != NOBODY:
            self.referee.offer(shortlist, predecessor,
                               self.pool.row(x)[self.column_of[predecessor]])
        found[0] = self.referee.choose(x, shortlist, predecessor)
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef Layout* layout = &self.sweep.layout
        cdef idx c
        self.narrow_if_due()
        self.sweep.order.height = height
        self.sweep.order.low_size = self.forest.size[x]
        self.sweep.order.high_size = self.forest.size[y]
        layout.slot_at[self.column_of[x]] = -1
        # The heap asks next for the union's nearest above, the other drivers for its nearest.
        self.update(x, y, y if layout.bound_at else NOBODY, 0)
        self.strike(x)
        self.strike(y)
        self.pool.release(x)
        self.forest.join(x, y, height)
        self.enrol(y)
        self.states[y].since = self.forest.count
        self.states[y].hint = NOBODY
        layout.size_at[self.column_of[y]] = self.forest.size[y]
        self.last_searched = y
        self.saw_negative |= height < 0
        for c in range(layout.width if self.saw_negative else 0):
            if layout.slot_at[c] >= 0:
                refuse_nan_height(self.pool.row(y)[c])
        return 0

    cdef double distance(self, idx x, idx y) noexcept nogil:
        if self.forest.node[x] > self.forest.node[y]:
            x, y = y, x
        if self.forest.size[y] == 1:
            return self.sweep.source.pair(self.point_of[x], self.point_of[y])
        return self.pool.row(y)[self.column_of[x]]

    cdef int first_neighbours(self, Item* nearest) except -1:
        cdef Distances source = self.sweep.source
        cdef idx x
        cdef NearestAbove above
        cdef Lists lists
        self.job.stage(0.4 if source.depth else 0.1)
        if self.in_slot_order:
            above = NearestAbove.__new__(NearestAbove)
            above.nearest = nearest
            above.each_pair(source)
        else:
            lists = nearest_few(source, 1)
            for x in range(self.forest.n):
                nearest[x].key = lists.bounds[self.point_of[x]]
        self.job.stage(1)
        if not self.referee.canonical:
            self.first_above = <Item*>self.job.take(self.forest.n, sizeof(Item))
            memcpy(self.first_above, nearest, self.forest.n * sizeof(Item))
            self.sweep.layout.bound_at = self.job.doubles(self.forest.n + PANEL, -INFINITY)
        return 0

    cdef void watch(self, idx z, double bound) noexcept nogil:
        self.sweep.layout.bound_at[self.column_of[z]] = bound

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        cdef const double* row = self.pool.row(y)
        cdef idx b, c, k, count = 0, end = self.column_of[y]
        cdef unsigned below
        for b in range(ceil_div(end, BLOCK)):
            k = b * BLOCK if self.sweep.undercuts(b) else end
            while k < min(end, (b + 1) * BLOCK):
                below = self.sweep.undercut_lanes(row, k)
                while below:
                    c = k + lowest_bit(below)
                    below &= below - 1
                    if c < end:
                        found[count] = Item(row[c], <idx>self.sweep.layout.slot_at[c])
                        self.sweep.layout.bound_at[c], count = row[c], count + 1
                k += LANES
        return count


cdef Rows new_rows(Distances source, Forest forest, Referee referee, Method method,
                   const slot_t* point_of):
    """`point_of` gives the source's point for each slot, or is NULL if they are the same."""
    cdef Rows rows = Rows.__new__(Rows)
    cdef Job job = source.job
    cdef idx k, n = source.n, block_count = ceil_div(n, BLOCK)
    rows.attach(forest, referee, method, 1)
    # Points that fit in L2 are read about as fast for one row as for several.
    rows.looks_ahead = n * source.depth > 1 << 16
    rows.spare, rows.last_searched = spare_rows(n, rows.looks_ahead), NOBODY
    rows.pool, rows.singles = new_row_pool(job, n, rows.spare), new_roster(source)
    rows.in_slot_order = point_of == NULL
    rows.point_of = point_of if point_of else job.slots(n, 0, 1)
    rows.column_of = <slot_t*>job.take(2 * n + rows.spare, sizeof(slot_t))
    rows.slot_of, rows.holders = rows.column_of + n, rows.column_of + 2 * n
    rows.states = <RowState*>job.take(n, sizeof(RowState))

    rows.sweep = RowPass.__new__(RowPass)
    rows.sweep.source = source
    rows.sweep.findings = <Findings*>job.take(job.workers, sizeof(Findings))
    cdef Layout* layout = &rows.sweep.layout
    layout.method, layout.hints, layout.singles = method, rows.looks_ahead, rows.singles.blocks
    layout.single_columns = <slot_t*>job.take(n, sizeof(slot_t))
    layout.low_at = <slot_t*>job.take(3 * block_count, sizeof(slot_t))
    layout.part_of, layout.next_block = layout.low_at + block_count, layout.low_at + 2 * block_count
    layout.slot_at = <double*>job.take(n + PANEL, sizeof(double))
    layout.size_at = <double*>job.take(n + PANEL, sizeof(double))
    layout.blocks = <ColumnBlock*>job.take(block_count, sizeof(ColumnBlock))
    cdef Union* unions = <Union*>job.take(n, sizeof(Union))
    for k in range(block_count):
        layout.blocks[k].unions = unions + k * BLOCK
    for k in range(n):
        layout.slot_at[rows.point_of[k]] = rows.slot_of[rows.point_of[k]] = k
    rows.lay_out(n)
    return rows
