# For single linkage: the distances from the growing tree to the points outside it.
#
# Its points are unique: each stands for a class of equal ones. A point that joins the tree offers
# only the few neighbours on its list; its bound says how long the rest of its distances can wait.


cdef class Frontier:
    cdef Job job
    cdef idx n
    cdef const slot_t* order  # if not NULL, point k is point order[k] of the source
    cdef Lists lists
    cdef double* to_tree  # by point: the distance to the tree so far; -infinity once inside
    cdef Head* heads  # by point
    cdef idx recorded
    cdef PrimQueue queue  # `to_tree` again, for the points that the driver has not taken
    cdef MinTree waiting  # by point inside: a bound on its distances that are not yet offered
    # Optional. If a pair is offered whichever of the two lists it, then it can also wait until
    # the height reaches the bound of its outside end.
    cdef MinTree exposed  # by point outside: its bound
    cdef idx* listers_start  # by point: where in `listers` the entries that name it begin
    cdef idx* listers
    cdef slot_t* due  # room for every point

    @cython.final
    cdef inline void offer(self, idx point, double distance) noexcept nogil:
        if distance < self.to_tree[point]:
            self.to_tree[point], self.heads[point].since = distance, self.recorded
            self.queue.lower(point, distance)

    @cython.final
    cdef inline void prefetch(self, idx point) noexcept nogil:
        prefetch(self.lists.keys + point * self.lists.length)
        prefetch(self.lists.keys + (point + 1) * self.lists.length - 1)
        prefetch(self.lists.slots + point * self.lists.length)
        prefetch(self.lists.bounds + point)

    @cython.final
    cdef inline void offer_list(self, idx point) noexcept nogil:
        cdef idx k, other
        for k in range(point * self.lists.length, (point + 1) * self.lists.length):
            other = self.lists.slots[k]
            if other != NOBODY and self.lists.keys[k] < self.to_tree[other]:
                self.prefetch(other)
                self.offer(other, self.listed_distance(point, other, self.lists.keys[k]))
        if self.listers:
            for k in range(self.listers_start[point], self.listers_start[point + 1]):
                other = self.listers[k] // self.lists.length
                if self.lists.keys[self.listers[k]] < self.to_tree[other]:
                    self.offer(other, self.listed_distance(point, other,
                                                           self.lists.keys[self.listers[k]]))

    @cython.final
    cdef int offer_both_ways(self) except -1:
        cdef idx k, entries = self.n * self.lists.length
        cdef idx* start = <idx*>self.job.take(self.n + 3, sizeof(idx))
        self.listers = <idx*>self.job.take(entries, sizeof(idx))
        self.exposed = new_min_tree(self.job, self.n)
        memset(start, 0, (self.n + 3) * sizeof(idx))
        with nogil:  # a counting sort, in which NOBODY comes first
            for k in range(entries):
                start[self.lists.slots[k] + 3] += 1
            for k in range(self.n + 2):
                start[k + 1] += start[k]
            for k in range(entries):
                self.listers[start[self.lists.slots[k] + 2]] = k
                start[self.lists.slots[k] + 2] += 1
                self.job.tick(5)
            for k in range(self.n):
                self.exposed.lower(k, self.lists.bounds[k])
        self.listers_start = start + 1
        return 0

    @cython.final
    cdef inline bint is_due(self, double limit) noexcept nogil:
        """Whether a distance up to `limit` may not have been offered."""
        return self.waiting.least <= limit and (self.exposed is None or self.exposed.least <= limit)

    cdef int begin(self) except -1:
        """Fill the lists."""
        abstract()

    cdef double self_distance(self, idx point) noexcept nogil:
        return 0

    cdef double listed_distance(self, idx a, idx b, double key) noexcept nogil:
        """The distance of a listed pair, whose key is a lower bound on it."""
        return key

    cdef void leave(self, idx point) noexcept nogil:
        """The last of the point's class has joined the tree."""
        abstract()

    cdef int relax(self, double limit) except -1 nogil:
        """Make progress towards offering every distance up to `limit`."""
        abstract()

    @cython.final
    cdef Slots take_due(self, double limit, idx fewest, idx most) noexcept nogil:
        """The points whose bounds have been reached, and the next ones up to `fewest`."""
        cdef idx count = 0
        while count < most and (self.waiting.least <= limit
                                or (count < fewest and self.waiting.least < INFINITY)):
            self.due[count] = self.waiting.take_first(max(self.waiting.least, limit))
            count += 1
            self.job.halted(0, 50)
        return Slots(self.due, count)
