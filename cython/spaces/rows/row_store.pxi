# Which distance rows exist, and how far each is up to date.
#
# Each union keeps a contiguous row of its distances to all clusters alive at its birth. A single
# point gets a row from the source only when it is needed. No column is ever written.

cdef enum:
    MERGES_TO_PATCH = 6  # a row this few merges behind is mended without a pass
    STALE = -2  # in place of a floor: the row's block minima are not known
    HOPS = 4  # how far to follow nearest neighbours when guessing which rows will be needed

cdef struct RowState:
    slot_t since  # how many merges the row has seen
    slot_t floor  # its block minima are over the slots above this
    slot_t hint  # the point's nearest single point when the row was made
    slot_t held_at  # the point's place in `holders`


cdef class RowStore(Space):
    cdef RowPass sweep
    cdef RowPool pool
    cdef Roster singles  # the points still alone, in the blocks of their columns
    cdef const slot_t* point_of  # by slot: the source's number; the columns are in that order
    cdef slot_t* column_of  # by slot
    cdef slot_t* slot_of  # by point
    cdef RowState* states  # by slot
    cdef slot_t* holders  # the single points that hold a row
    cdef idx holder_count, spare, next_victim, last_searched
    cdef bint in_slot_order

    @cython.final
    cdef int set_up(self, Distances source, const slot_t* point_of) except -1:
        """`point_of` gives the source's point for each slot, or is NULL if they are the same."""
        cdef Job job = source.job
        cdef idx k, n = source.n, block_count = ceil_div(n, BLOCK)
        # Points that fit in L2 are read about as fast for one row as for several.
        self.looks_ahead = n * source.depth > 1 << 16
        if self.looks_ahead:
            source.shrink_panels()
        self.spare, self.last_searched = spare_rows(n, self.looks_ahead), NOBODY
        self.pool, self.singles = new_row_pool(job, n, self.spare), new_roster(source)
        self.in_slot_order = point_of == NULL
        self.point_of = point_of if point_of else job.slots(n, 0, 1)
        self.column_of = <slot_t*>job.take(2 * n + self.spare, sizeof(slot_t))
        self.slot_of, self.holders = self.column_of + n, self.column_of + 2 * n
        self.states = <RowState*>job.take(n, sizeof(RowState))

        self.sweep = RowPass.__new__(RowPass)
        self.sweep.source = source
        self.sweep.findings = <Findings*>job.take(job.workers, sizeof(Findings))
        cdef Layout* layout = &self.sweep.layout
        layout.method, layout.hints = self.method, self.looks_ahead
        layout.singles = self.singles.blocks
        layout.single_columns = <slot_t*>job.take(n, sizeof(slot_t))
        layout.low_at = <slot_t*>job.take(3 * block_count, sizeof(slot_t))
        layout.part_of = layout.low_at + block_count
        layout.next_block = layout.low_at + 2 * block_count
        layout.slot_at = <double*>job.take(n + PANEL, sizeof(double))
        layout.size_at = <double*>job.take(n + PANEL, sizeof(double))
        layout.blocks = <ColumnBlock*>job.take(block_count, sizeof(ColumnBlock))
        cdef Union* unions = <Union*>job.take(n, sizeof(Union))
        for k in range(block_count):
            layout.blocks[k].unions = unions + k * BLOCK
        for k in range(n):
            layout.slot_at[self.point_of[k]] = self.slot_of[self.point_of[k]] = k
        return self.lay_out(n)

    # The columns.

    @cython.final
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

    @cython.final
    cdef inline void enrol(self, idx slot) noexcept nogil:
        cdef idx column = self.column_of[slot]
        cdef ColumnBlock* block = &self.sweep.layout.blocks[column // BLOCK]
        block.unions[block.union_count] = Union(
            self.pool.row(slot), self.forest.node[slot] - self.forest.n, column)
        block.union_count += 1

    @cython.final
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

    @cython.final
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

    @cython.final
    cdef inline bint lacks_row(self, idx slot) noexcept nogil:
        return self.forest.size[slot] == 1 and not self.pool.holds(slot)

    @cython.final
    cdef inline void drop_holder(self, idx slot) noexcept nogil:
        self.holder_count -= 1
        cdef idx last = self.holders[self.holder_count]
        self.holders[self.states[slot].held_at] = last
        self.states[last].held_at = self.states[slot].held_at

    @cython.final
    cdef inline idx most_holders(self) noexcept nogil:
        return min(self.spare, 8 * BATCH) if self.pool.is_crowded(76) else self.spare

    @cython.final
    cdef inline void make_room(self, idx x, idx y) noexcept nogil:
        cdef idx victim
        while self.holder_count > self.most_holders() - 2:
            self.next_victim = (self.next_victim + 1) % self.holder_count
            victim = self.holders[self.next_victim]
            if victim != x and victim != y:
                self.drop_holder(victim)
                self.pool.release(victim)

    @cython.final
    cdef inline void make_row(self, idx slot) noexcept nogil:
        cdef Order* order = &self.sweep.order
        self.pool.acquire(slot)
        self.states[slot] = RowState(0, STALE, NOBODY, self.holder_count)
        self.holders[self.holder_count] = slot
        self.holder_count += 1
        order.fresh[order.fresh_count] = self.point_of[slot]
        order.fresh_rows[order.fresh_count] = self.pool.row(slot)
        order.fresh_count += 1

    @cython.final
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

    @cython.final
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

    @cython.final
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

    @cython.final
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

    @cython.final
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
