# The merges made so far. Point k is node k, and merge k makes node n + k.

cdef struct Merge:
    double height
    slot_t low, high  # the slots that met; the union keeps `high`
    slot_t left, right  # the nodes that they held
    slot_t size


@cython.final
cdef class Forest:
    cdef Job job
    cdef idx n, count
    cdef Merge* merges
    cdef slot_t* node  # by slot
    cdef slot_t* size  # by slot; 0 once the slot is dead
    cdef slot_t* heir  # by slot: itself while alive, then a slot that its points moved to

    cdef inline idx live(self) noexcept nogil:
        return self.n - self.count

    cdef inline idx node_size(self, idx node) noexcept nogil:
        return 1 if node < self.n else self.merges[node - self.n].size

    cdef inline void join(self, idx x, idx y, double height) noexcept nogil:
        """Record the merge of live slots x < y."""
        self.size[y] += self.size[x]
        self.merges[self.count] = Merge(height, x, y, self.node[x], self.node[y], self.size[y])
        self.size[x] = 0
        self.heir[x] = y
        self.node[y] = self.n + self.count
        self.count += 1

    cdef inline idx find(self, idx slot) noexcept nogil:
        """The live slot that holds this slot's points. Not for use beside other threads."""
        while self.heir[slot] != slot:
            self.heir[slot] = self.heir[self.heir[slot]]
            slot = self.heir[slot]
        return slot

    cdef inline idx look_up(self, idx slot) noexcept nogil:
        """Like find(), but writes nothing."""
        while self.heir[slot] != slot:
            slot = self.heir[slot]
        return slot

    cdef inline int tick(self, idx cost) except -1 nogil:
        self.job.reach(<double>self.count / self.n)
        return self.job.tick(cost)


cdef Forest new_forest(Job job, idx n):
    cdef Forest forest = Forest.__new__(Forest)
    cdef idx slot
    forest.job, forest.n = job, n
    forest.merges = <Merge*>job.take(n - 1, sizeof(Merge))
    forest.node = <slot_t*>job.take(3 * n, sizeof(slot_t))
    forest.size, forest.heir = forest.node + n, forest.node + 2 * n
    for slot in range(n):
        forest.node[slot], forest.heir[slot], forest.size[slot] = slot, slot, 1
    return forest
