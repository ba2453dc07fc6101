# Centroid and median linkage under SciPy's ties: Müllner's generic algorithm (2011,
# arXiv:1109.2378, section 3.1). Each slot holds a candidate above it and a lower bound on its
# distance to any slot above. The layout of the binary heap of bounds decides ties, so every sift
# here is one that SciPy makes.

cdef struct Candidate:
    slot_t slot
    slot_t nodes[2]  # the pair whose distance the bound is; the first is NOBODY once it is exact
    slot_t place  # in the heap


cdef inline void put(Item* items, Candidate* candidates, idx place, Item item) noexcept nogil:
    items[place], candidates[item.index].place = item, place


@cython.final
cdef class Heap:
    """A `sloppy` space knows distances only to within the referee's tolerance. That argument is
    always a constant, so that the other spaces pay nothing for it."""
    cdef Space space
    cdef Referee referee
    cdef Item* items  # (bound, slot)
    cdef Candidate* candidates
    cdef idx size

    cdef double sharpened(self, Item item) noexcept nogil:
        cdef slot_t* nodes = self.candidates[item.index].nodes
        if nodes[0] != NOBODY:
            item.key, nodes[0] = self.referee.exact(nodes[0], nodes[1], item.key), NOBODY
        return item.key

    cdef inline bint less(self, Item* a, Item* b, bint sloppy) noexcept nogil:
        if sloppy and self.referee.tied(a.key, b.key):
            a.key = self.sharpened(a[0])
            b.key = self.sharpened(b[0])
        return a.key < b.key

    cdef inline idx sift_up(self, idx place, Item* item, bint sloppy) noexcept nogil:
        """Move the gap at `place` up to where the item belongs, and return that place."""
        cdef Item* items = self.items
        cdef Candidate* candidates = self.candidates
        while place and self.less(item, &items[(place - 1) >> 1], sloppy):
            put(items, candidates, place, items[(place - 1) >> 1])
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
            put(items, candidates, place, items[child])
            place, child = child, 2 * child + 1
        put(items, candidates, place, item)

    cdef inline idx aim(self, idx x, idx target, bint sloppy) noexcept nogil:
        """Set the candidate of x, and return the place of x."""
        cdef Candidate* candidate = &self.candidates[x]
        cdef const slot_t* node = self.space.forest.node
        candidate.slot, candidate.nodes[1] = target, node[target]
        if sloppy:
            candidate.nodes[0] = node[x]
        return candidate.place

    cdef inline int compare(self, idx x, idx y, double* distance, bint sloppy) noexcept nogil:
        """The sign of d(x, y) minus the bound of x; sharpens `distance` if need be."""
        cdef Item* bound = &self.items[self.candidates[x].place]
        if sloppy and self.referee.tied(distance[0], bound.key):
            bound.key = self.sharpened(bound[0])
            distance[0] = self.referee.exact(self.space.forest.node[x], self.space.forest.node[y],
                                             distance[0])
        return (distance[0] > bound.key) - (distance[0] < bound.key)

    cdef inline int recompute(self, idx x, bint sloppy) except -1 nogil:
        cdef Item found
        self.space.nearest(x, x, NOBODY, &found)
        require_steady(found.key < INFINITY)
        self.space.watch(x, found.key)
        cdef Item item = Item(found.key, x)
        cdef idx place = self.sift_up(self.aim(x, found.index, sloppy), &item, sloppy)
        self.sift_down(place, item, sloppy)
        return 0

    cdef inline int draw_closer(self, idx y, Item* found, bint sloppy) except -1 nogil:
        """Make the new union the candidate of each slot below whose bound it undercuts."""
        cdef idx k, z, place
        cdef Item item
        for k in range(self.space.closer(y, found)):
            item, z = found[k], found[k].index
            if sloppy:
                if self.compare(z, y, &item.key, True) >= 0:
                    continue
                self.space.watch(z, item.key)
            place = self.sift_up(self.aim(z, y, sloppy), &item, sloppy)
            put(self.items, self.candidates, place, item)
        return 0

    cdef inline int run(self, Item* found, double ceiling, bint sloppy) except -1 nogil:
        cdef idx x, y, n = self.space.forest.n
        cdef double height
        for x in range(n - 1):
            put(self.items, self.candidates, x, Item(found[x].key, x))
            self.aim(x, found[x].index, sloppy)
            self.space.watch(x, found[x].key)
            self.space.job.tick(50)
        for x in range(self.size // 2 - 1, -1, -1):
            self.sift_down(x, self.items[x], sloppy)
            self.space.job.tick(20)
        while self.size and not self.items[0].key >= ceiling:
            if self.space.looks_ahead:
                self.announce()
            x, height = self.items[0].index, self.items[0].key
            y = self.space.forest.find(self.candidates[x].slot)
            if self.candidates[x].nodes[1] != self.space.forest.node[y]:
                height = self.space.distance(x, y)
                if self.compare(x, y, &height, sloppy):
                    self.recompute(x, sloppy)
                    continue
            require_steady(height < INFINITY)
            self.size -= 1
            self.sift_down(0, self.items[self.size], sloppy)
            self.space.merge(x, y, height)
            self.draw_closer(y, found, sloppy)
            if y < n - 1:
                self.recompute(y, sloppy)
            self.space.forest.tick(100)
        return 0

    cdef void announce(self) noexcept nogil:
        cdef idx k
        self.space.upcoming_count = 2 * min(self.size, LOOKAHEAD // 2)
        for k in range(self.space.upcoming_count // 2):
            self.space.upcoming[2 * k] = self.items[k].index
            self.space.upcoming[2 * k + 1] = self.candidates[self.items[k].index].slot


cdef int run_heap(Space space, double ceiling=INFINITY) except -1:
    """Merge until one cluster is left, or the next height would reach the ceiling."""
    cdef Heap heap = Heap.__new__(Heap)
    cdef idx x, n = space.forest.n
    cdef Item* found = <Item*>space.job.take(n + 1, sizeof(Item))
    heap.space, heap.referee, heap.size = space, space.referee, n - 1
    heap.items = <Item*>space.job.take(n, sizeof(Item))
    heap.candidates = <Candidate*>space.job.take(n, sizeof(Candidate))
    for x in range(n):
        found[x] = Item(INFINITY, NOBODY)
    space.first_neighbours(found)
    with nogil:
        if space.referee.rtol:
            return heap.run(found, ceiling, True)
        return heap.run(found, ceiling, False)
