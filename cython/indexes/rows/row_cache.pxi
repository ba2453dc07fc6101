# Rows of SciPy's distances for as many clusters as a budget allows.
#
# A row catches up by repeating, on its own entries, the merges made since it was last used. A new
# row reads what the other rows know, and takes the rest from the points, by the same updates. So
# the numbers are the same whichever rows are held.

from core.methods cimport Fold, Update, fold_row, update_row
from core.threads cimport Task, Work
from core.tuning cimport BATCH_POINTS, COLUMNS_PER_ITEM
from indexes.rows.unions cimport row_stride

cdef enum:
    UNFILLED = -1  # in place of a time

cdef struct NewRows:
    idx count
    idx born  # how many merges a row must have seen to know them all
    bint remote  # whether the executor measures what no row knows
    slot_t nodes[BATCH_POINTS]
    slot_t columns[BATCH_POINTS]
    double* rows[BATCH_POINTS]


cdef class RowCache(ScannedRows):
    cdef Distances source
    cdef Recurrence recurrence
    cdef Executor executor
    cdef RowPool pool
    cdef idx bare_points  # in the clusters without a row
    cdef Fold* folds  # by merge, in the columns of its time
    cdef slot_t* slot_at  # by column
    cdef slot_t* column_of  # by slot
    cdef slot_t* since  # by slot: how many merges its row has seen

    @cython.final
    cdef int set_up(self, Distances source, idx budget, Executor executor) except -1:
        cdef Job job = source.job
        cdef idx n = source.n
        self.make_columns()
        self.executor, self.bare_points = executor, n
        self.source, self.pool = source, new_row_pool(job, n, max(budget, 4 * row_stride(n)))
        self.folds = <Fold*>job.take(n, sizeof(Fold))
        self.slot_at, self.column_of = job.slots(n, 0, 1), job.slots(n, 0, 1)
        self.since = job.slots(n)
        self.recurrence = Recurrence(self.forest, source, self.method, job.workers)
        return 0

    @cython.final
    cdef inline double* row(self, idx x) noexcept nogil:
        """The row that slot x holds, up to date."""
        cdef double* row = self.pool.row(x)
        fold_row(self.method, row, self.folds + self.since[x], self.forest.count - self.since[x],
                 self.forest.mass(x))
        self.since[x] = self.forest.count
        return row

    @cython.final
    cdef inline idx size(self, idx slot) noexcept nogil:
        return self.forest.node_size(self.forest.node(slot))

    @cython.final
    cdef inline void drop_row(self, idx x) noexcept nogil:
        self.pool.release(x)
        self.bare_points += self.size(x)

    @cython.final
    cdef int make_rows(self, Slots slots) except -1 nogil:
        """The pool must have room for them."""
        cdef NewRows new
        cdef idx k, slot, points = 0, items = ceil_div(self.width, COLUMNS_PER_ITEM)
        new.born = 0
        for k in range(slots.count):
            slot = slots.ids[k]
            new.born = max(new.born, self.forest.node(slot) - self.forest.n + 1)
            self.pool.acquire(slot)
            new.nodes[k], new.columns[k] = self.forest.node(slot), self.column_of[slot]
            new.rows[k], self.since[slot] = self.pool.row(slot), UNFILLED
            points += self.size(slot)
        new.count, new.remote = slots.count, self.executor.takes(points, self.bare_points)
        if new.remote:
            self.executor.measure(self.forest, slots, self.bare_slots(), new.rows, self.column_of)
        else:
            self.recurrence.lay_out(Slots(&new.nodes[0], new.count))
        self.job.each(Task(<Work>RowCache.fill_columns, <void*>self, &new), items,
                      <idx>(self.source.cost * points * self.bare_points / items)
                      + 10 * COLUMNS_PER_ITEM)
        for k in range(slots.count):
            new.rows[k][new.columns[k]], self.since[slots.ids[k]] = INFINITY, self.forest.count
        self.bare_points -= points
        return 0

    @cython.final
    cdef inline bint has_distances(self, idx slot) noexcept nogil:
        return self.pool.holds(slot) and self.since[slot] != UNFILLED

    @cython.final
    cdef Slots bare_slots(self) noexcept nogil:
        cdef slot_t* slots = <slot_t*>self.shortlist(1).items
        cdef idx c, count = 0
        for c in range(self.width):
            slots[count] = self.slot_at[c]
            count += self.dead_mask[c] < 0 and not self.has_distances(slots[count])
        return Slots(slots, count)

    @cython.final
    cdef void fill_columns(self, NewRows* new, idx item, int thread) noexcept nogil:
        cdef slot_t targets[COLUMNS_PER_ITEM]
        cdef slot_t places[COLUMNS_PER_ITEM]
        cdef slot_t holders[COLUMNS_PER_ITEM]
        cdef const double* row
        cdef idx c, k, slot, count = 0, held = 0
        for c in range(item * COLUMNS_PER_ITEM, min((item + 1) * COLUMNS_PER_ITEM, self.width)):
            slot = self.slot_at[c]
            if self.dead_mask[c] > 0 or (new.count == 1 and c == new.columns[0]):
                continue
            if self.has_distances(slot):
                holders[held], held = slot, held + 1
            else:
                targets[count], places[count], count = self.forest.node(slot), c, count + 1
        if count and not new.remote:
            self.recurrence.measure(Slots(&targets[0], count), places, new.rows, thread)
        for c in range(-2, held):
            if c + 2 < held:
                self.prefetch_entries(holders[c + 2], new)
            if c >= 0:
                slot = holders[c]
                row = self.row(slot) if self.since[slot] < new.born else self.pool.row(slot)
                for k in range(new.count):
                    new.rows[k][self.column_of[slot]] = row[new.columns[k]]

    @cython.final
    cdef inline void prefetch_entries(self, idx holder, const NewRows* new) noexcept nogil:
        cdef const double* row = self.pool.row(holder)
        cdef idx k
        if self.since[holder] < new.born:
            for k in range(self.since[holder], min(self.since[holder] + 32, self.forest.count)):
                prefetch(row + self.folds[k].dying)
                prefetch(row + self.folds[k].kept)
        for k in range(new.count):
            prefetch(row + new.columns[k])

    @cython.final
    cdef int join(self, idx x, idx y, double height) except -1 nogil:
        """Both hold a row, or neither does."""
        cdef idx low = self.column_of[x], high = self.column_of[y], count = self.forest.count
        cdef double* row
        if self.pool.holds(y):
            row = self.row(y)
            update_row(self.method, Update(row, self.row(x), self.masses, NULL, height,
                                           self.masses[low], self.masses[high], 0, self.width))
            row[high], self.since[y] = INFINITY, count + 1
            self.pool.release(x)
            self.job.tick(self.width)
        self.folds[count] = Fold(low, high, height, self.masses[low], self.masses[high])
        self.dead_mask[low] = INFINITY
        self.forest.join(x, y, height)
        self.masses[high] = self.forest.mass(y)
        if self.pool.should_narrow(self.width, self.width - self.forest.live()):
            self.narrow()
        return 0

    @cython.final
    cdef void catch_up(self, void* _, idx row, int _thread) noexcept nogil:
        if self.pool.owner[row] != NOBODY:
            self.row(self.pool.owner[row])

    cdef int narrow(self) except -1 nogil:
        cdef slot_t* kept = <slot_t*>self.shortlists.items
        cdef idx c, width = 0
        self.job.each(Task(<Work>RowCache.catch_up, <void*>self, NULL), self.pool.rows, self.width)
        for c in range(self.width):
            if self.dead_mask[c] < 0:
                kept[width], self.slot_at[width] = c, self.slot_at[c]
                self.masses[width], self.column_of[self.slot_at[width]] = self.masses[c], width
                width += 1
        for c in range(self.width):
            self.dead_mask[c] = -INFINITY if c < width else INFINITY
        self.width = width
        return self.pool.narrow(kept, width)
