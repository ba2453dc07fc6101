# Which distance rows exist, and how far each is up to date.
#
# Each union keeps a contiguous row of its distances to all clusters alive at its birth. A single
# point gets a row from the source only when it is needed. No column is ever written.

from core.tuning cimport BLOCK, COLD_AFTER, UNSHRUNK_DOUBLES
from distances.sums cimport PANEL
from indexes.rows.unions cimport Union, drop_union


cdef class RowStore(Index):
    cdef RowPass sweep
    cdef RowPool pool
    cdef ActiveSet singles  # the points still alone, in the blocks of their columns
    cdef SlotSet holders  # those of them that hold a row
    cdef const slot_t* point_of  # by slot: the source's number; the columns are in that order
    cdef slot_t* column_of  # by slot
    cdef slot_t* since  # by slot: how many merges its row has seen
    cdef idx next_victim
    cdef bint in_slot_order

    @cython.final
    cdef int set_up(self, Distances source, const slot_t* point_of) except -1:
        """`point_of` gives the source's point for each slot, or is NULL if they are the same."""
        cdef Job job = source.job
        cdef idx k, n = source.n, block_count = ceil_div(n, BLOCK)
        if n * source.depth > UNSHRUNK_DOUBLES:
            source.shrink_panels()
        self.pool, self.singles = new_row_pool(job, n, pool_doubles(n)), new_active_set(source)
        self.holders, self.in_slot_order = SlotSet(job, n), point_of == NULL
        self.point_of = point_of if point_of else job.slots(n, 0, 1)
        self.column_of, self.since = job.slots(n), job.slots(n)

        self.sweep = RowPass.__new__(RowPass)
        self.sweep.source = source
        cdef Layout* layout = &self.sweep.layout
        layout.method, layout.singles = self.method, self.singles.blocks
        layout.single_columns, layout.undercuts = job.slots(n), job.slots(block_count)
        layout.lows = job.doubles(block_count, 0)
        layout.slot_at, layout.mass_at = job.doubles(n + PANEL, 0), job.doubles(n + PANEL, 0)
        layout.blocks = <ColumnBlock*>job.take(block_count, sizeof(ColumnBlock))
        cdef Union* unions = <Union*>job.take(n, sizeof(Union))
        for k in range(block_count):
            layout.blocks[k].unions = unions + k * BLOCK
        for k in range(n):
            layout.slot_at[self.point_of[k]] = k
        return self.lay_out(n)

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
            self.column_of[slot], layout.mass_at[c] = c, self.forest.mass(slot)
            if self.forest.is_point(slot):
                layout.single_columns[self.singles.add(c // BLOCK, self.point_of[slot])] = c
                self.job.tick(self.sweep.source.depth)
        for c in range(width, round_up(width, PANEL)):
            layout.slot_at[c], layout.mass_at[c] = -1, 1
        for k in range(self.forest.count):
            if self.forest.holds(self.forest.merges[k].high, self.forest.n + k):
                self.enrol(self.forest.merges[k].high)
        return 0

    @cython.final
    cdef inline void enrol(self, idx slot) noexcept nogil:
        cdef idx column = self.column_of[slot]
        cdef ColumnBlock* block = &self.sweep.layout.blocks[column // BLOCK]
        block.unions[block.union_count] = Union(
            self.pool.row(slot), self.forest.node(slot) - self.forest.n, column)
        block.union_count += 1

    @cython.final
    cdef inline void strike(self, idx slot) noexcept nogil:
        cdef idx column = self.column_of[slot], b = column // BLOCK
        cdef ColumnBlock* block = &self.sweep.layout.blocks[b]
        cdef slot_t* columns = self.sweep.layout.single_columns
        cdef idx k
        if self.forest.is_point(slot):
            k = self.singles.remove(self.point_of[slot])
            columns[k] = columns[b * BLOCK + self.singles.blocks[b].count]
            self.holders.discard(slot)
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

    @cython.final
    cdef inline void evict(self, idx slot) noexcept nogil:
        self.holders.discard(slot)
        self.pool.release(slot)

    @cython.final
    cdef int update(self, Pass* task, idx x, idx y) except -1 nogil:
        """Run a pass for the row of y, which takes in that of x if they differ."""
        cdef idx k, slot
        while self.holders.count > spare_rows(self.forest.n) - 2:
            self.next_victim = (self.next_victim + 1) % self.holders.count
            slot = self.holders.slots[self.next_victim]
            if slot != x and slot != y:
                self.evict(slot)
        task.fresh_count, task.stale_count = 0, 1 + (x != y)
        for k in range(task.stale_count):
            slot = y if k else x
            if not self.pool.holds(slot):
                self.pool.acquire(slot)
                self.holders.add(slot)
                self.since[slot], task.fresh[task.fresh_count] = 0, self.point_of[slot]
                task.fresh_rows[task.fresh_count] = self.pool.row(slot)
                task.fresh_count += 1
            task.stale[k] = StaleRow(
                self.pool.row(slot), self.column_of[slot], self.since[slot],
                self.forest.count > self.since[slot] + COLD_AFTER and not self.holders.has(slot))
            self.since[slot] = self.forest.count
        return self.sweep.run(task)
