# Rows and lists for centroid and median, where a union can be nearer than both of its parts.
#
# So every union is born with a row. If it comes within the bounds of few lists, those admit it. If
# not, it is a hub, and searches read its row for as long as it holds one.

from core.sorting cimport Item
from core.tuning cimport MOST_ADMISSIONS
from indexes.rows.unions cimport row_stride


@cython.final
cdef class InvertingRows(RowsAndLists):
    cdef double* watched  # by column, for closer()
    cdef double* closest  # by column: the least distance seen, which foretells its turn to merge

    cdef int build(self, Distances source, TieBreaker ties, LastingLists near, idx budget,
                   Executor executor) except -1:
        cdef idx x
        RowsAndLists.build(self, source, ties, near, budget, executor)
        self.watched = self.job.doubles(row_stride(source.n), -INFINITY)
        self.closest = self.job.doubles(row_stride(source.n), INFINITY)
        for x in range(source.n):
            self.closest[x] = near.keys(x)[0]
        return 0

    cdef const double* likely_next(self) noexcept nogil:
        return self.closest

    cdef bint will_need_row(self, idx x) noexcept nogil:
        """Unless the neighbour that put it among the next has merged away since."""
        cdef Shortlist* shortlist = self.shortlist(1)
        restart(shortlist)
        if not self.consult(x, NOBODY, shortlist):
            return True
        self.closest[self.column_of[x]] = shortlist.best
        return shortlist.best <= self.near.lists.bounds[self.latest]

    cdef void announce(self, idx y, idx most) noexcept nogil:
        """Enter an unlisted union in the lists, unless more than so many would take it."""
        cdef const double* row = self.row(y)
        cdef Item* takers = self.shortlist(1).items
        cdef idx c, slot, count = 0
        for c in range(self.width):
            slot = self.slot_at[c]
            if row[c] < self.near.lists.bounds[slot] and self.dead_mask[c] < 0 and (
                    not self.pool.holds(slot)):
                takers[count], count = Item(row[c], slot), count + 1
                if count > most:
                    return
        for c in range(count):
            self.near.admit(takers[c].index, self.forest.node(y), takers[c].key)
        self.unlisted.discard(y)
        self.job.halted(0, self.width + 100 * count)

    cdef void evict(self, idx x) noexcept nogil:
        if self.unlisted.has(x):
            self.announce(x, self.width)
        self.closest[self.column_of[x]] = self.least(self.row(x), 0)
        RowsAndLists.evict(self, x)

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef idx k, holder = x if self.pool.holds(x) else y
        self.row_to_search(holder)
        if not self.pool.holds(x + y - holder):
            self.provide_beside(x + y - holder, holder)
        self.unlisted.discard(x)
        self.unlisted.discard(y)
        self.join_held(x, y, height)
        self.unlisted.add(y)
        self.announce(y, MOST_ADMISSIONS)
        cdef const double* row = self.row(y)
        cdef double* closest = self.closest
        for k in range(ceil_div(self.width, LANES)):
            store(closest + k * LANES, vmin(load(row + k * LANES), load(closest + k * LANES)))
        return 0

    cdef int narrow(self) except -1 nogil:
        cdef idx c, kept = 0
        for c in range(self.width):
            self.watched[kept], self.closest[kept] = self.watched[c], self.closest[c]
            kept += self.dead_mask[c] < 0
        return RowsAndLists.narrow(self)

    cdef void watch(self, idx z, double bound) noexcept nogil:
        self.watched[self.column_of[z]] = bound

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        return self.in_slots(found,
                             self.undercut(self.row(y), self.watched, self.column_of[y], found))
