# Centroid and median linkage at many features, where SciPy's heap decides ties. The heap must hear
# of every bound that a union undercuts, so each union is filtered against all live clusters.
#
# A slot's list covers the clusters above it that were alive when it last searched. Their keys hold
# until they merge, so a search drops those that have, and adds the unions made since.

from core.sorting cimport Item
from core.tuning cimport LISTED_ABOVE


@cython.final
cdef class WatchingIndex(FilteredIndex):
    cdef PackedCentroids packed
    cdef Item* tied
    cdef idx multiplied  # the latest union, while `packed` still holds its products

    cdef int build(self) except -1:
        cdef idx n = self.forest.n
        self.filter.make_lists(LISTED_ABOVE)
        self.lists, self.listed_at = self.filter.lists, self.job.slots(n)
        self.packed, self.multiplied = PackedCentroids(self.filter), NOBODY
        self.tied = <Item*>self.job.take(n, sizeof(Item))
        self.job.stage(0.3)
        with nogil:
            self.filter.relist(Slots(self.packed.slots, n), Slots(self.packed.slots, n))
            self.packed.close_gaps()
        self.job.stage(1)
        return 0

    cdef inline double key_limit(self, Shortlist* shortlist) noexcept nogil:
        return self.centroids.key_upto(shortlist.limit)

    cdef void update(self, idx x) noexcept nogil:
        cdef idx k, slot, kept = 0, n = self.forest.n, since = n + self.listed_at[x]
        cdef double* keys = self.lists.keys + x * LISTED_ABOVE
        cdef slot_t* slots = self.lists.slots + x * LISTED_ABOVE
        for k in range(LISTED_ABOVE):
            slot = slots[k]
            if slot > x and self.forest.is_live(slot) and self.forest.node(slot) < since:
                keys[kept], slots[kept], kept = keys[k], slot, kept + 1
        for k in range(kept, LISTED_ABOVE):
            keys[k], slots[k] = self.lists.bounds[x], NOBODY
        for k in range(since, n + self.forest.count):
            slot = self.forest.merges[k - n].high
            if (slot > x) & self.forest.holds(slot, k):
                self.lists.insert(x, slot, self.filter.lower_bound(x, slot))
        self.job.halted(0, (n + self.forest.count - since) * self.filter.padded // 8)

    cdef bint consult(self, idx x, Shortlist* shortlist) noexcept nogil:
        """Search the list of x; returns whether nothing beyond it can matter."""
        cdef idx k, slot
        restart(shortlist)
        for k in range(x * LISTED_ABOVE, (x + 1) * LISTED_ABOVE):
            slot = self.lists.slots[k]
            if slot == NOBODY or self.lists.keys[k] > self.key_limit(shortlist):
                break
            self.ties.offer(shortlist, slot, self.distance(x, slot))
        return self.key_limit(shortlist) < self.lists.bounds[x]

    cdef int search(self, idx x, idx _floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef idx k, slot, duplicate = self.next_duplicate(x), since = self.listed_at[x]
        if duplicate != NOBODY:
            self.ties.offer(shortlist, duplicate, 0)
            return 0
        cdef idx first = self.packed.column_of[x] + 1
        cdef bint repairable = (self.forest.node(x) < self.forest.n + since
                                and 4 * (self.forest.count - since) < self.packed.count - first)
        if repairable:
            self.update(x)
        self.listed_at[x] = self.forest.count
        if repairable and self.consult(x, shortlist):
            return 0
        if x != self.multiplied:
            self.multiplied = NOBODY
            self.packed.multiply(x, first)
        self.packed.list_above(self.lists)
        if self.consult(x, shortlist):
            return 0
        cdef float limit = self.filter.limit_for(self.key_limit(shortlist))
        restart(shortlist)  # more are tied than the list can hold
        for k in range(self.packed.list_within(first, self.packed.count, &limit, self.tied)):
            slot = self.tied[k].index
            self.ties.offer(shortlist, slot, self.distance(x, slot))
            self.job.tick(self.filter.padded)
        self.account(shortlist, 0)
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        self.join(x, y, height)
        self.filter.locate(y)
        self.packed.norms[self.packed.column_of[x]] = NAN
        self.packed.write(y)
        if self.forest.live() * 8 < self.packed.count * 7:
            self.packed.close_gaps()
        return 0

    cdef void watch(self, idx z, double bound) noexcept nogil:
        # Nothing undercuts 0, so equal points need not find one another.
        self.packed.limits[self.packed.column_of[z]] = self.filter.limit_for(
            self.centroids.key_upto(self.ties.widen(bound))) if bound else -INFINITY

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        self.multiplied = y
        self.packed.multiply(y, 0)
        cdef idx k, count = self.packed.list_within(0, self.packed.column_of[y], NULL, found)
        for k in range(count):
            found[k].key = self.distance(found[k].index, y)
            self.job.tick(self.filter.padded)
        return count
