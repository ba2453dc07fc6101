# Distance rows: SciPy's own numbers, without its matrix. Searches and merges, on a RowStore.
# Each takes O(n), or O(n d) if it must compute a row.

from core.methods cimport Method
from core.sorting cimport Item
from core.tuning cimport BLOCK
from distances.sums cimport PANEL
from indexes.rows.unions cimport Union


@cython.final
cdef class Rows(RowStore):
    cdef (idx, idx) lows_for  # the slot and floor of the search that the latest merge prepared
    cdef Item* first_above  # for the heap: each point's nearest point above, before any merge

    cdef int shortlist_row(self, idx x, idx floor, Shortlist* shortlist,
                           bint first_only) except -1 nogil:
        cdef const Layout* layout = &self.sweep.layout
        cdef idx b, k, c
        cdef unsigned found
        cdef Pass task
        task.floor, task.first_block = floor, 0
        # A point that only looks above itself need not read the scattered half of its row.
        if floor == x and self.in_slot_order and not (
                self.pool.holds(x) or self.sweep.source.depth):
            task.first_block = self.column_of[x] // BLOCK
        if self.lows_for[0] != x or self.lows_for[1] != floor:
            self.update(&task, x, x)
        self.lows_for = NOBODY, NOBODY
        cdef const double* row = self.pool.row(x)
        cdef double least = least_in(layout.lows, layout.block_count)
        if least < INFINITY:
            shortlist.best, shortlist.limit = least, self.ties.widen(least)
        cdef vec limit = splat(shortlist.limit), above = splat(floor + 1), slots
        cdef vec last = splat(INFINITY)  # if only the lowest slot is wanted, the lowest so far
        for b in range(layout.block_count):
            if layout.lows[b] > shortlist.limit:
                continue
            k = b * BLOCK
            while k < min((b + 1) * BLOCK, layout.width):
                slots = load(layout.slot_at + k)
                found = (lanes_upto(load(row + k), limit) & lanes_upto(above, slots)
                         & lanes_upto(slots, last))
                while found:
                    c = k + lowest_bit(found)
                    found &= found - 1
                    self.ties.offer(shortlist, <idx>layout.slot_at[c], row[c])
                    if first_only:
                        last = vmin(last, splat(layout.slot_at[c]))
                k += LANES
                if first_only and self.in_slot_order and shortlist.count:
                    break
            if first_only and self.in_slot_order and shortlist.count:
                break
        if task.first_block:
            self.evict(x)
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
                    self.ties.offer(shortlist, <idx>layout.slot_at[unions[k].column],
                                    unions[k].row[column])
        if not self.forest.holds(first.index, first.index):
            return shortlist.best < first.key  # the other points are no nearer than it was
        self.ties.offer(shortlist, first.index, first.key)
        return True

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        return self.shortlist_row(x, floor, shortlist, False)

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        cdef Shortlist* shortlist = self.shortlists
        restart(shortlist)
        if not self.first_above or self.pool.holds(x) or not self.search_unions(x, shortlist):
            restart(shortlist)
            self.shortlist_row(x, floor, shortlist, True)
        if predecessor != NOBODY:
            self.ties.offer(shortlist, predecessor, self.pool.row(x)[self.column_of[predecessor]])
        found[0] = self.ties.choose(x, shortlist, predecessor)
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef Layout* layout = &self.sweep.layout
        cdef Pass task
        self.narrow_if_due()
        # The heap asks next for the union's nearest above, the other drivers for its nearest.
        task.height, task.first_block, task.floor = height, 0, y if layout.bound_at else NOBODY
        self.lows_for = y, task.floor
        task.low_mass, task.high_mass = self.forest.mass(x), self.forest.mass(y)
        layout.slot_at[self.column_of[x]] = -1
        self.update(&task, x, y)
        self.strike(x)
        self.strike(y)
        self.pool.release(x)
        self.forest.join(x, y, height)
        self.enrol(y)
        self.since[y], layout.mass_at[self.column_of[y]] = self.forest.count, self.forest.mass(y)
        return 0

    cdef double distance(self, idx x, idx y) noexcept nogil:
        if self.forest.node(x) > self.forest.node(y):
            x, y = y, x
        if self.forest.is_point(y):
            return self.sweep.source.pair(self.point_of[x], self.point_of[y])
        return self.pool.row(y)[self.column_of[x]]

    cdef int first_neighbours(self, Item* nearest) except -1:
        cdef Distances source = self.sweep.source
        cdef idx x
        cdef NearestAbove above
        cdef Lists lists
        if self.forest.count:  # after a hand-over
            return Index.first_neighbours(self, nearest)
        self.job.stage(0.4 if source.depth else 0.1)
        if self.in_slot_order:
            above = NearestAbove.__new__(NearestAbove)
            above.nearest = nearest
            above.each_pair(source)
        else:
            lists = nearest_few(source, SHIFTED, Executor())
            for x in range(self.forest.n):
                nearest[x].key = lists.keys[self.point_of[x] * SHIFTED]
        self.job.stage(1)
        if not self.ties.canonical:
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
            k = b * BLOCK if self.sweep.layout.undercuts[b] else end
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


cdef Rows new_rows(Distances source, Forest forest, TieBreaker ties, Method method,
                   const slot_t* point_of):
    cdef Rows rows = Rows.__new__(Rows)
    rows.attach(forest, ties, method, 1)
    rows.lows_for = NOBODY, NOBODY
    rows.set_up(source, point_of)
    return rows
