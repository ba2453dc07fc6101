# Centroid and median linkage at many features, where SciPy's heap decides ties. The heap must hear
# of every bound that a union undercuts, so each union is screened against all live clusters.
#
# A slot's list covers the clusters above it that were alive when it last searched. Their keys hold
# until they merge, so a search drops those that have, and adds the unions made since.

cdef enum:
    LISTED_ABOVE = 16


@cython.final
cdef class WatchedProducts(SummarySpace):
    cdef ListScreen screen
    cdef Slabs slabs
    cdef Lists lists
    cdef slot_t* listed_at  # by slot: the number of merges that its list knows of
    cdef Item* crowd
    cdef idx multiplied  # the latest union, while the slabs still hold its products

    cdef int build(self) except -1:
        cdef idx n = self.forest.n
        self.screen.make_lists(LISTED_ABOVE)
        self.lists, self.listed_at = self.screen.lists, self.job.slots(n)
        self.slabs, self.multiplied = Slabs(self.screen), NOBODY
        self.crowd = <Item*>self.job.take(n, sizeof(Item))
        self.job.stage(0.3)
        with nogil:
            self.screen.relist(self.slabs.slots, n, self.slabs.slots, n)
            self.slabs.close_gaps()
        self.job.stage(1)
        return 0

    cdef inline double reach(self, Shortlist* shortlist) noexcept nogil:
        return self.summaries.key_upto(shortlist.limit)

    cdef void update(self, idx x) noexcept nogil:
        cdef idx k, slot, kept = 0, n = self.forest.n, since = n + self.listed_at[x]
        cdef double* keys = self.lists.keys + x * LISTED_ABOVE
        cdef slot_t* slots = self.lists.slots + x * LISTED_ABOVE
        for k in range(LISTED_ABOVE):
            slot = slots[k]
            if slot > x and self.forest.size[slot] and self.forest.node[slot] < since:
                keys[kept], slots[kept], kept = keys[k], slot, kept + 1
        for k in range(kept, LISTED_ABOVE):
            keys[k], slots[k] = self.lists.bounds[x], NOBODY
        for k in range(since, n + self.forest.count):
            slot = self.forest.merges[k - n].high
            if (slot > x) & (self.forest.size[slot] > 0) & (self.forest.node[slot] == k):
                self.lists.insert(x, slot, self.screen.lower_bound(x, slot))
        self.job.halted(0, (n + self.forest.count - since) * self.screen.padded // 8)

    cdef bint consult(self, idx x, Shortlist* shortlist) noexcept nogil:
        """Search the list of x; returns whether nothing beyond it can matter."""
        cdef idx k, slot
        restart(shortlist)
        for k in range(x * LISTED_ABOVE, (x + 1) * LISTED_ABOVE):
            slot = self.lists.slots[k]
            if slot == NOBODY or self.lists.keys[k] > self.reach(shortlist):
                break
            self.referee.offer(shortlist, slot, self.distance(x, slot))
        return self.reach(shortlist) < self.lists.bounds[x]

    cdef int search(self, idx x, idx _floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef idx k, slot, twin = self.next_twin(x), since = self.listed_at[x]
        if twin != NOBODY:
            self.referee.offer(shortlist, twin, 0)
            return 0
        cdef idx first = self.slabs.column_of[x] + 1
        cdef bint repairable = (self.forest.node[x] < self.forest.n + since
                                and 4 * (self.forest.count - since) < self.slabs.count - first)
        if repairable:
            self.update(x)
        self.listed_at[x] = self.forest.count
        if repairable and self.consult(x, shortlist):
            return 0
        if x != self.multiplied:
            self.multiplied = NOBODY
            self.slabs.multiply(x, first)
        self.slabs.list_above(self.lists)
        if self.consult(x, shortlist):
            return 0
        cdef float limit = self.screen.limit_for(self.reach(shortlist))
        restart(shortlist)  # more are tied than the list can hold
        for k in range(self.slabs.list_within(first, self.slabs.count, &limit, self.crowd)):
            slot = self.crowd[k].index
            self.referee.offer(shortlist, slot, self.distance(x, slot))
            self.job.tick(self.screen.padded)
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        self.join(x, y, height)
        self.screen.locate(y)
        self.slabs.norms[self.slabs.column_of[x]] = NAN
        self.slabs.write(y)
        if self.forest.live() * 8 < self.slabs.count * 7:
            self.slabs.close_gaps()
        return 0

    cdef void watch(self, idx z, double bound) noexcept nogil:
        # Nothing undercuts 0, so equal points need not find one another.
        self.slabs.limits[self.slabs.column_of[z]] = self.screen.limit_for(
            self.summaries.key_upto(self.referee.widen(bound))) if bound else -INFINITY

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        self.multiplied = y
        self.slabs.multiply(y, 0)
        cdef idx k, count = self.slabs.list_within(0, self.slabs.column_of[y], NULL, found)
        for k in range(count):
            found[k].key = self.distance(found[k].index, y)
            self.job.tick(self.screen.padded)
        return count
