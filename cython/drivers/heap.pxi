# Centroid and median linkage under SciPy's ties: Müllner's generic algorithm (2011,
# arXiv:1109.2378, section 3.1). Each slot holds a candidate above it and a lower bound on its
# distance to any slot above. The layout of the binary heap of bounds decides ties, so every sift
# here is one that SciPy makes.

from core.sorting cimport Item

cdef struct Candidate:
    slot_t slot
    slot_t nodes[2]  # the pair whose distance the bound is; the first is NOBODY once it is exact
    slot_t place  # in the heap


cdef inline void put_at(Item* items, Candidate* candidates, idx place, Item item) noexcept nogil:
    items[place], candidates[item.index].place = item, place


@cython.final
cdef class Heap:
    """A `sloppy` index knows distances only to within the tie-breaker's tolerance. That argument is
    always a constant, so that the other indexes pay nothing for it."""
    cdef Index index
    cdef TieBreaker ties
    cdef Item* items  # (bound, slot)
    cdef Candidate* candidates
    cdef idx size

    cdef double sharpened(self, Item item) noexcept nogil:
        cdef slot_t* nodes = self.candidates[item.index].nodes
        if nodes[0] != NOBODY:
            item.key, nodes[0] = self.ties.exact(nodes[0], nodes[1], item.key), NOBODY
        return item.key

    cdef inline bint less(self, Item* a, Item* b, bint sloppy) noexcept nogil:
        if sloppy and self.ties.tied(a.key, b.key):
            a.key = self.sharpened(a[0])
            b.key = self.sharpened(b[0])
        return a.key < b.key

    cdef inline idx sift_up(self, idx place, Item* item, bint sloppy) noexcept nogil:
        """Move the gap at `place` up to where the item belongs, and return that place."""
        cdef Item* items = self.items
        cdef Candidate* candidates = self.candidates
        while place and self.less(item, &items[(place - 1) >> 1], sloppy):
            put_at(items, candidates, place, items[(place - 1) >> 1])
            place = (place - 1) >> 1
        return place

    cdef inline void sift_down(self, idx place, Item item, bint sloppy) noexcept nogil:
        """Move the gap at `place` down, and put the item there."""
        cdef Item* items = self.items
        cdef Candidate* candidates = self.candidates
        cdef idx child = 2 * place + 1, size = self.size
        while child < size:
            if child + 1 < size:
                child += self.less(&items[child + 1], &items[child], sloppy)
            if not self.less(&items[child], &item, sloppy):
                break
            put_at(items, candidates, place, items[child])
            place, child = child, 2 * child + 1
        put_at(items, candidates, place, item)

    cdef inline idx aim(self, idx x, idx target, bint sloppy) noexcept nogil:
        """Set the candidate of x, and return the place of x."""
        cdef Candidate* candidate = &self.candidates[x]
        candidate.slot, candidate.nodes[1] = target, self.index.forest.node(target)
        if sloppy:
            candidate.nodes[0] = self.index.forest.node(x)
        return candidate.place

    cdef inline int compare(self, idx x, idx y, double* distance, bint sloppy) noexcept nogil:
        """The sign of d(x, y) minus the bound of x; sharpens `distance` if need be."""
        cdef Item* bound = &self.items[self.candidates[x].place]
        if sloppy and self.ties.tied(distance[0], bound.key):
            bound.key = self.sharpened(bound[0])
            distance[0] = self.ties.exact(self.index.forest.node(x), self.index.forest.node(y),
                                          distance[0])
        return (distance[0] > bound.key) - (distance[0] < bound.key)

    cdef inline int recompute(self, idx x, bint sloppy) except -1 nogil:
        cdef Item found
        self.index.nearest(x, x, NOBODY, &found)
        require_steady(found.key < INFINITY)
        self.index.watch(x, found.key)
        cdef Item item = Item(found.key, x)
        cdef idx place = self.sift_up(self.aim(x, found.index, sloppy), &item, sloppy)
        self.sift_down(place, item, sloppy)
        return 0

    cdef inline int draw_closer(self, idx y, Item* found, bint sloppy) except -1 nogil:
        """Make the new union the candidate of each slot below whose bound it undercuts."""
        cdef idx k, z, place
        cdef Item item
        for k in range(self.index.closer(y, found)):
            item, z = found[k], found[k].index
            if sloppy:
                if self.compare(z, y, &item.key, True) >= 0:
                    continue
                self.index.watch(z, item.key)
            place = self.sift_up(self.aim(z, y, sloppy), &item, sloppy)
            put_at(self.items, self.candidates, place, item)
        return 0

    cdef inline int run(self, Item* found, bint sloppy) except -1 nogil:
        cdef idx x, y, n = self.index.forest.n
        cdef double height
        for x in range(n - 1):
            put_at(self.items, self.candidates, x, Item(found[x].key, x))
            self.aim(x, found[x].index, sloppy)
            self.index.watch(x, found[x].key)
            self.index.job.tick(50)
        for x in range(self.size // 2 - 1, -1, -1):
            self.sift_down(x, self.items[x], sloppy)
            self.index.job.tick(20)
        while not self.index.forest.is_done():
            x, height = self.items[0].index, self.items[0].key
            y = self.index.forest.find(self.candidates[x].slot)
            if self.candidates[x].nodes[1] != self.index.forest.node(y):
                height = self.index.distance(x, y)
                if self.compare(x, y, &height, sloppy):
                    self.recompute(x, sloppy)
                    continue
            require_steady(height < INFINITY)
            self.size -= 1
            self.sift_down(0, self.items[self.size], sloppy)
            self.index.job.tick(0)  # a replay that was cut short has decided nothing
            self.index.merge(x, y, height)
            self.draw_closer(y, found, sloppy)
            if y < n - 1:
                self.recompute(y, sloppy)
            self.index.forest.tick(100)
        return 0


cdef int run_heap(Index index) except -1:
    cdef Heap heap = Heap.__new__(Heap)
    cdef idx x, n = index.forest.n
    cdef Item* found = <Item*>index.job.take(n + 1, sizeof(Item))
    heap.index, heap.ties, heap.size = index, index.ties, n - 1
    heap.items = <Item*>index.job.take(n, sizeof(Item))
    heap.candidates = <Candidate*>index.job.take(n, sizeof(Candidate))
    for x in range(n):
        found[x] = Item(INFINITY, NOBODY)
    index.forest.order = AS_MADE
    index.first_neighbours(found)
    with nogil:
        if index.ties.rtol:
            return heap.run(found, True)
        return heap.run(found, False)
