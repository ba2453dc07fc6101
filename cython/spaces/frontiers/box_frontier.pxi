# Single linkage at few features: neighbours from k-d trees.
#
# A site whose bound is reached normally lists its nearest outside points anew. Where that would
# cost more, for all that are about to fall due, than a search from every outside point, those
# search the inside instead, which raises the bounds of all sites at once.

cdef enum:
    SEARCHES_PER_RENEWAL = 5  # a renewal is cold and partly serial, so it costs this many others
    RENEWAL_BATCHES = 256  # after each such share of the sites, a pull is considered


@cython.final
cdef class BoxFrontier(Frontier):
    """BoxFrontier(job, points, rooted): distinct points, under euclidean or else sqeuclidean.

    Its sites are the points in the tree's order: site k is points[order[k]].
    """
    cdef BoxTree outside, inside
    cdef bint rooted
    cdef double ahead  # searches end at this multiple of the height: about twice the volume
    cdef readonly object order
    # The sites that have left, in order; the trees catch up with them only when searched.
    cdef slot_t* gone
    cdef idx gone_count, removed, inserted, renewals
    cdef double* pulled
    # The searches in hand.
    cdef Lists renewed  # by place in `due`
    cdef idx due_count
    cdef double limit

    def __init__(self, Job job, points, bint rooted):
        cdef idx k, n = points.shape[0], features = points.shape[1]
        self.job, self.sites, self.rooted, self.order = job, n, rooted, new_array(n, "i4")
        self.ahead = 1 + (0.8 if rooted else 1.8) / features
        self.gone = <slot_t*>job.take(n, sizeof(slot_t))
        cdef slot_t* order = <slot_t*>address_of(self.order)
        cdef const double* given = <double*>address_of(points)
        cdef double* centres = <double*>job.take(n * features, sizeof(double))
        cdef BoxTree tree = BoxTree.__new__(BoxTree)
        self.outside, tree.centres = tree, given
        tree.allocate(job, n, features)
        with nogil:
            for k in range(n):
                tree.items[k].index = k
            tree.build(n)
            for k in range(n):
                order[k] = tree.items[k].index
                tree.place[k], tree.entry(0, k)[MINUS_SLOT] = k, -k
                tree.read_centre(k, centres + k * features)
                job.tick(5)
        tree.centres, self.pulled = centres, <double*>tree.items

    cdef int begin(self) except -1:
        self.renewed = Lists(self.job, 1 + self.sites // RENEWAL_BATCHES, BOX_NEIGHBOURS, False)
        self.job.stage(0.3)
        self.lists = BoxLister().fill_lists(self.outside, self.rooted)
        self.job.stage(1)
        return 0

    cdef inline double distance_of(self, double squared) noexcept nogil:
        return sqrt(squared) if self.rooted else squared

    cdef void leave(self, idx site) noexcept nogil:
        self.gone[self.gone_count] = site
        self.gone_count += 1

    cdef idx waiting_upto(self, double limit) noexcept nogil:
        cdef idx k, count = 0
        for k in range(ceil_div(self.sites, BRANCHES)):
            count += popcount(which_upto(self.waiting.levels[0] + k * BRANCHES, BRANCHES, limit))
        return count

    cdef int relax_due(self, double limit) except -1 nogil:
        cdef idx k, entry
        if 0 < limit < DBL_MAX and self.renewals * RENEWAL_BATCHES > self.sites:
            self.renewals = 0
            if self.waiting_upto(self.ahead * limit) * SEARCHES_PER_RENEWAL > (
                    self.sites - self.gone_count + self.sites // 32):
                return self.pull(limit)
        self.due_count = self.take_due(limit, 1, 1 + self.sites // RENEWAL_BATCHES)
        self.limit, self.renewals = limit, self.renewals + self.due_count
        for k in range(self.removed, self.gone_count):
            self.outside.remove(self.gone[k])
            self.job.tick(20)
        self.removed = self.gone_count
        self.outside.refit()
        self.job.each(<Work>BoxFrontier.renew_some, <void*>self,
                      ceil_div(self.due_count, SEARCHES_PER_ITEM),
                      500 * min(self.due_count, <idx>SEARCHES_PER_ITEM))
        for k in range(self.due_count):
            for entry in range(k * BOX_NEIGHBOURS, (k + 1) * BOX_NEIGHBOURS):
                if self.renewed.slots[entry] != NOBODY:
                    self.offer(self.renewed.slots[entry], self.renewed.keys[entry])
            self.waiting.lower(self.due[k].index, self.renewed.bounds[k])
            self.job.tick(100)
        return 0

    # From the inside out.

    cdef void renew_some(self, idx item, int _thread) noexcept nogil:
        cdef idx k
        for k in range(item * SEARCHES_PER_ITEM,
                       min((item + 1) * SEARCHES_PER_ITEM, self.due_count)):
            self.renew(self.due[k].index, k)

    cdef inline void renew(self, idx site, idx place) noexcept nogil:
        """List the nearest outside points, but for those within the limit that have had offers."""
        cdef Walk walk
        cdef double keys[BOX_NEIGHBOURS]
        cdef slot_t* slots = self.renewed.slots + place * BOX_NEIGHBOURS
        cdef double* bound = &keys[BOX_NEIGHBOURS - 1]
        cdef Item entry
        cdef idx k
        cdef double radius = self.ahead * self.limit
        radius = radius * radius if self.rooted else radius
        for k in range(BOX_NEIGHBOURS):
            keys[k], slots[k] = radius if 1e-300 < radius < DBL_MAX else DBL_MAX, NOBODY
        self.outside.start(&walk, site, 0)  # with no slack, a leaf's keys are SciPy's sums
        while self.outside.next_leaf(&walk, bound[0]):
            while walk.lanes:
                k = lowest_bit(walk.lanes)
                walk.lanes &= walk.lanes - 1
                entry = Item(walk.keys[k], <idx>-walk.minus_slots[k])
                if entry.key < bound[0] and entry.index != site and not (
                        self.reach[entry.index] <= self.distance_of(entry.key) <= self.limit):
                    insert_sorted(keys, slots, BOX_NEIGHBOURS, entry.index, entry.key)
        for k in range(BOX_NEIGHBOURS):
            self.renewed.keys[place * BOX_NEIGHBOURS + k] = self.distance_of(keys[k])
        self.renewed.bounds[place] = self.distance_of(bound[0]) if bound[0] < DBL_MAX else INFINITY

    # From the outside in.

    cdef int pull(self, double limit) except -1 nogil:
        cdef idx k
        if self.inside is None:
            with gil:
                self.inside = self.outside.emptied()
        for k in range(self.inserted, self.gone_count):
            self.inside.put(self.gone[k], self.gone[k])
            self.job.tick(20)
        self.inside.refit()
        self.inserted, self.limit = self.gone_count, self.ahead * limit
        self.job.each(<Work>BoxFrontier.pull_some, <void*>self, ceil_div(self.sites, 8 * BLOCK),
                      100 * BLOCK)
        for k in range(self.sites):
            self.offer(k, self.pulled[k])
        self.job.tick(self.sites)
        self.waiting.rebuild(self.sites)
        return 0

    cdef void pull_some(self, idx item, int _thread) noexcept nogil:
        cdef Walk walk
        cdef idx k, site
        cdef double limit, nearest
        for site in range(item * 8 * BLOCK, min((item + 1) * 8 * BLOCK, self.sites)):
            self.pulled[site] = nearest = INFINITY
            limit = min(self.reach[site], self.limit)
            if limit == -INFINITY:
                self.waiting.levels[0][site] = max(self.waiting.key(site), self.limit)
            elif limit <= self.lists.bounds[site]:  # its own list has all that can matter
                for k in range(site * self.lists.length, (site + 1) * self.lists.length):
                    if self.reach[self.lists.slots[k]] == -INFINITY:
                        self.pulled[site] = min(self.pulled[site], self.lists.keys[k])
            else:
                limit = limit * limit * (1 + 4 * DBL_EPSILON) if self.rooted else limit
                self.inside.start(&walk, site, 0)
                while self.inside.next_leaf(&walk, min(limit, nearest, DBL_MAX)):
                    nearest = min(nearest, take_nearest(&walk, INFINITY).key)
                self.pulled[site] = self.distance_of(nearest)
