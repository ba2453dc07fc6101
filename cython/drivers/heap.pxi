# Centroid and median linkage under SciPy's ties: Müllner's generic algorithm (2011,
# arXiv:1109.2378, section 3.1). Each slot holds a candidate above it and a lower bound on its
# distance to any slot above. The layout of the binary heap of bounds decides ties, so every sift
# here is one that SciPy makes.

cdef struct Candidate:
    slot_t slot
    slot_t nodes[2]  # the pair whose distance the bound is
    slot_t place  # in the heap
    bint exact


@cython.final
cdef class Heap:
    cdef Space space
    cdef Referee referee
    cdef Item* items  # (bound, slot)
    cdef Candidate* candidates
    cdef idx size

    cdef inline void sharpen(self, Item* item) noexcept nogil:
        cdef Candidate* candidate = &self.candidates[item.index]
        if not candidate.exact:
            item.key = self.referee.exact(candidate.nodes[0], candidate.nodes[1], item.key)
            candidate.exact = True

    cdef inline bint less(self, Item* a, Item* b) noexcept nogil:
        if self.referee.rtol and self.referee.tied(a.key, b.key):
            self.sharpen(a)
            self.sharpen(b)
        return a.key < b.key

    cdef inline void put(self, idx place, Item item) noexcept nogil:
        self.items[place] = item
        self.candidates[item.index].place = place

    cdef inline idx sift_up(self, idx place) noexcept nogil:
        cdef Item item = self.items[place]
        while place and self.less(&item, &self.items[(place - 1) >> 1]):
            self.put(place, self.items[(place - 1) >> 1])
            place = (place - 1) >> 1
        self.put(place, item)
        return place

    cdef void sift_down(self, idx place) noexcept nogil:
        cdef Item item = self.items[place]
        cdef idx child = 2 * place + 1
        while child < self.size:
            if child + 1 < self.size:
                child += self.less(&self.items[child + 1], &self.items[child])
            if not self.less(&self.items[child], &item):
                break
            self.put(place, self.items[child])
            place, child = child, 2 * child + 1
        self.put(place, item)

    cdef inline void aim(self, idx x, Item target) noexcept nogil:
        """Set the candidate and the bound of x, without sifting."""
        cdef Candidate* candidate = &self.candidates[x]
        candidate.slot, candidate.exact = target.index, False
        candidate.nodes[0] = self.space.forest.node[x]
        candidate.nodes[1] = self.space.forest.node[target.index]
        self.items[candidate.place].key = target.key
        self.space.watch(x, target.key)

    cdef inline int compare(self, idx x, idx y, double* distance) noexcept nogil:
        """The sign of d(x, y) minus the bound of x; sharpens `distance` if need be."""
        cdef Item* bound = &self.items[self.candidates[x].place]
        if self.referee.rtol and self.referee.tied(distance[0], bound.key):
            self.sharpen(bound)
            distance[0] = self.referee.exact(self.space.forest.node[x], self.space.forest.node[y],
                                             distance[0])
        return (distance[0] > bound.key) - (distance[0] < bound.key)

    cdef int recompute(self, idx x) except -1 nogil:
        cdef Item found
        self.space.nearest(x, x, NOBODY, &found)
        self.aim(x, found)
        self.sift_down(self.sift_up(self.candidates[x].place))
        return 0

    cdef void announce(self) noexcept nogil:
        cdef idx k
        self.space.upcoming_count = 2 * min(self.size, LOOKAHEAD // 2)
        for k in range(self.space.upcoming_count // 2):
            self.space.upcoming[2 * k] = self.items[k].index
            self.space.upcoming[2 * k + 1] = self.candidates[self.items[k].index].slot


cdef int run_heap(Space space, double ceiling=INFINITY) except -1:
    """Merge until one cluster is left, or the next height would reach the ceiling."""
    cdef Forest forest = space.forest
    cdef Heap heap = Heap.__new__(Heap)
    cdef idx k, x, y, z, n = forest.n
    cdef Item* found = <Item*>space.job.take(n + 1, sizeof(Item))
    cdef double height
    heap.space, heap.referee, heap.size = space, space.referee, n - 1
    heap.items = <Item*>space.job.take(n, sizeof(Item))
    heap.candidates = <Candidate*>space.job.take(n, sizeof(Candidate))
    for x in range(n):
        found[x] = Item(INFINITY, NOBODY)
    space.first_neighbours(found)
    with nogil:
        for x in range(n - 1):
            heap.put(x, Item(0, x))
            heap.aim(x, found[x])
            space.job.tick(50)
        for k in range(heap.size // 2 - 1, -1, -1):
            heap.sift_down(k)
            space.job.tick(20)
        while forest.live() > 1 and heap.items[0].key < ceiling:
            if space.looks_ahead:
                heap.announce()
            x, height = heap.items[0].index, heap.items[0].key
            y = forest.find(heap.candidates[x].slot)
            if heap.candidates[x].nodes[1] != forest.node[y]:
                height = space.distance(x, y)
                if heap.compare(x, y, &height):
                    heap.recompute(x)
                    continue
            heap.size -= 1
            heap.items[0] = heap.items[heap.size]
            heap.sift_down(0)
            space.merge(x, y, height)
            for k in range(space.closer(y, found)):
                z = found[k].index
                if heap.compare(z, y, &found[k].key) < 0:
                    heap.aim(z, Item(found[k].key, y))
                    heap.sift_up(heap.candidates[z].place)
            if y < n - 1:
                heap.recompute(y)
            forest.tick(100)
    return 0
