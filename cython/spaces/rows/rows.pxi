# Distance rows: SciPy's own numbers, without its matrix. Searches and merges, on a RowStore.


@cython.final
cdef class Rows(RowStore):
    cdef Item* first_above  # for the heap: each point's nearest point above, before any merge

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
    cdef Rows rows = Rows.__new__(Rows)
    rows.attach(forest, referee, method, 1)
    rows.set_up(source, point_of)
    return rows
