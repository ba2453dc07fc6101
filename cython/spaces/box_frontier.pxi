# Single linkage at few features: neighbours from a k-d tree of the points still outside.

cdef enum:
    BOX_NEIGHBOURS = 6
    RELAXED_AT_ONCE = 1024  # enough searches to share among threads


@cython.final
cdef class BoxFrontier(Frontier):
    """BoxFrontier(job, points, rooted): distinct points, under euclidean or else sqeuclidean.

    Its sites are the points in the tree's order: site k is points[order[k]].
    """
    cdef BoxTree tree
    cdef bint rooted
    cdef readonly object order
    cdef const Item* due
    cdef idx due_count
    cdef double limit

    def __init__(self, Job job, points, bint rooted):
        cdef idx k, n = points.shape[0], features = points.shape[1]
        self.job, self.sites, self.rooted, self.order = job, n, rooted, new_array(n, "i4")
        self.batch = min(<idx>RELAXED_AT_ONCE, 1 + n // 256) if job.workers > 1 else 1
        cdef slot_t* order = <slot_t*>address_of(self.order)
        cdef const double* given = <double*>address_of(points)
        cdef double* centres = <double*>job.take(n * features, sizeof(double))
        self.tree = BoxTree.__new__(BoxTree)
        self.tree.centres = given
        self.tree.allocate(job, n, features)
        with nogil:
            for k in range(n):
                self.tree.items[k].index = k
            self.tree.build(n)
            for k in range(n):
                order[k] = self.tree.items[k].index
                memcpy(centres + k * features, given + order[k] * features, features * 8)
                self.tree.place[k], self.tree.entry(0, k)[MINUS_SLOT] = k, -k
                job.tick(5)
        self.tree.centres = centres

    cdef int begin(self) except -1:
        self.lists = Lists(self.job, self.sites, BOX_NEIGHBOURS)
        self.due_count, self.limit = self.sites, -1
        with nogil:
            self.list_all()
        return 0

    cdef int list_all(self) except -1 nogil:
        return self.job.each(<Work>BoxFrontier.list_some, <void*>self,
                             ceil_div(self.due_count, SEARCHES_PER_ITEM), 300 * SEARCHES_PER_ITEM)

    cdef void list_some(self, idx item, int _thread) noexcept nogil:
        cdef idx k
        for k in range(item * SEARCHES_PER_ITEM,
                       min((item + 1) * SEARCHES_PER_ITEM, self.due_count)):
            self.list_neighbours(self.due[k].index if self.due else k)

    cdef inline double distance_of(self, double squared) noexcept nogil:
        return sqrt(squared) if self.rooted else squared

    cdef inline void list_neighbours(self, idx site) noexcept nogil:
        """The nearest outside points, but for those within the limit that were offered already."""
        cdef Walk walk
        cdef double keys[BOX_NEIGHBOURS]
        cdef slot_t* slots = self.lists.slots + site * BOX_NEIGHBOURS
        cdef idx k, other
        cdef double key
        for k in range(BOX_NEIGHBOURS):
            keys[k], slots[k] = INFINITY, NOBODY
        self.tree.start(&walk, site, 0)  # with no slack, a leaf's keys are SciPy's sums
        while self.tree.next_leaf(&walk, min(keys[BOX_NEIGHBOURS - 1], DBL_MAX)):
            while walk.lanes:
                k = lowest_bit(walk.lanes)
                walk.lanes &= walk.lanes - 1
                key, other = walk.keys[k], <idx>-walk.minus_slots[k]
                if key < keys[BOX_NEIGHBOURS - 1] and other != site and not (
                        self.due and self.reach[other] <= self.distance_of(key) <= self.limit):
                    insert_sorted(keys, slots, BOX_NEIGHBOURS, other, key)
        for k in range(BOX_NEIGHBOURS):
            self.lists.keys[site * BOX_NEIGHBOURS + k] = self.distance_of(keys[k])
        self.lists.bounds[site] = self.lists.keys[(site + 1) * BOX_NEIGHBOURS - 1]

    cdef void leave(self, idx site) noexcept nogil:
        self.tree.remove(site)

    cdef int relax(self, Item* batch, idx count, double limit) except -1 nogil:
        cdef idx k
        self.tree.refit()
        self.due, self.due_count, self.limit = batch, count, limit
        self.list_all()
        for k in range(count):
            self.offer_list(batch[k].index)
            batch[k].key = self.lists.bounds[batch[k].index]
        return 0
