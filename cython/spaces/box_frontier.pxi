# Single linkage at few features: neighbours from k-d trees.
#
# A site whose bound is reached normally lists its nearest outside points anew. When that has
# cost about as much as a search from every outside point, those search the inside instead, which
# raises the bounds of all sites at once.

cdef enum:
    BOX_NEIGHBOURS = 10  # clusters run together at about 4.5 neighbours a point, or fewer
    SEARCHES_PER_RENEWAL = 25  # a renewal is serial and cold, so it costs this many of the others


@cython.final
cdef class BoxFrontier(Frontier):
    """BoxFrontier(job, points, rooted): distinct points, under euclidean or else sqeuclidean.

    Its sites are the points in the tree's order: site k is points[order[k]].
    """
    cdef BoxTree outside, inside
    cdef bint rooted
    cdef readonly object order
    # The sites that have left, in order; the trees catch up with them only when searched.
    cdef slot_t* gone
    cdef idx gone_count, removed, inserted, renewals
    cdef double* pulled
    cdef double* corners  # by thread
    # The searches in hand.
    cdef idx due_count
    cdef double limit

    def __init__(self, Job job, points, bint rooted):
        cdef idx k, n = points.shape[0], features = points.shape[1]
        self.job, self.sites, self.rooted, self.order = job, n, rooted, new_array(n, "i4")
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
        self.lists = Lists(self.job, self.sites, BOX_NEIGHBOURS, False)
        self.corners = self.job.doubles(self.job.workers * (2 * self.outside.features + 16), 0)
        self.job.stage(0.3)
        with nogil:
            self.job.each(<Work>BoxFrontier.list_leaves, <void*>self,
                          ceil_div(self.sites, BLOCK), 100 * BLOCK)
        self.job.stage(1)
        return 0

    cdef inline double distance_of(self, double squared) noexcept nogil:
        return sqrt(squared) if self.rooted else squared

    cdef void leave(self, idx site) noexcept nogil:
        self.gone[self.gone_count] = site
        self.gone_count += 1

    cdef int relax_due(self, double limit) except -1 nogil:
        cdef idx k, site
        if 0 < limit < DBL_MAX and self.renewals * SEARCHES_PER_RENEWAL > (
                self.sites - self.gone_count + self.sites // 32):
            return self.pull(limit)
        self.due_count = self.take_due(limit, 1, 1 + self.sites // 64)
        self.limit, self.renewals = limit, self.renewals + self.due_count
        for k in range(self.removed, self.gone_count):
            self.outside.remove(self.gone[k])
        self.removed = self.gone_count
        self.outside.refit()
        self.job.each(<Work>BoxFrontier.renew_some, <void*>self,
                      ceil_div(self.due_count, SEARCHES_PER_ITEM),
                      500 * min(self.due_count, <idx>SEARCHES_PER_ITEM))
        for k in range(self.due_count):
            site = self.due[k].index
            self.offer_list(site)
            self.waiting.lower(site, self.lists.bounds[site])
        return 0

    cdef double listed_distance(self, idx a, idx b, double _key) noexcept nogil:
        cdef const double* centres = self.outside.centres
        cdef idx f, features = self.outside.features
        cdef double gap, total = 0
        for f in range(features):
            gap = centres[a * features + f] - centres[b * features + f]
            total += gap * gap
        return self.distance_of(total)

    # The first lists: a leaf's points search together, one in each lane.

    cdef void list_leaves(self, idx item, int thread) noexcept nogil:
        cdef idx k, first = item * BLOCK
        for k in range(ceil_div(min(<idx>BLOCK, self.sites - first), LANES_AT_ONCE)):
            self.list_together(first + k * LANES_AT_ONCE, thread)

    cdef inline void list_together(self, idx first, int thread) noexcept nogil:
        cdef idx f, k, v, lane, features = self.outside.features
        cdef idx count = min(<idx>LANES_AT_ONCE, self.sites - first)
        cdef const double* own = self.outside.entry(0, first) + BRANCHES
        cdef const double* other
        cdef double* corners = self.corners + thread * (2 * features + 16)
        # Each lane's nearest, itself included, in order. A key carries its site in its last bits.
        cdef vec nearest[(BOX_NEIGHBOURS + 1) * LANES_AT_ONCE]
        cdef vec keys[LANES_AT_ONCE]
        cdef double found[(BOX_NEIGHBOURS + 1) * LANES_AT_ONCE]
        cdef vec gap, worst
        cdef vec* bounds = nearest + BOX_NEIGHBOURS * VECTORS_AT_ONCE
        cdef double limit = DBL_MAX
        cdef unsigned improves
        cdef Walk walk
        self.outside.start(&walk, first, 0)
        walk.lower, walk.upper = corners, corners + features
        walk.group, walk.group_limits = own, bounds
        for f in range(features):
            corners[f], corners[features + f] = INFINITY, -INFINITY
            for k in range(count):
                corners[f] = min(corners[f], own[f * BRANCHES + k])
                corners[features + f] = max(corners[features + f], own[f * BRANCHES + k])
        for k in range((BOX_NEIGHBOURS + 1) * VECTORS_AT_ONCE):  # an empty lane wants nothing
            nearest[k] = where_less(splat(0), load(own + k % VECTORS_AT_ONCE * LANES) * splat(0)
                                    + splat(1), splat(DBL_MAX), splat(0))
        while self.outside.next_leaf(&walk, limit):
            while walk.lanes:
                lane = lowest_bit(walk.lanes)
                walk.lanes &= walk.lanes - 1
                other, improves = walk.minus_slots + BRANCHES + lane, 0
                for v in range(VECTORS_AT_ONCE):
                    keys[v] = splat(0)
                for f in range(features):
                    for v in range(VECTORS_AT_ONCE):
                        gap = load(own + f * BRANCHES + v * LANES) - splat(other[f * BRANCHES])
                        keys[v] = keys[v] + gap * gap
                for v in range(VECTORS_AT_ONCE):
                    improves |= lanes_upto(keys[v], bounds[v])
                for v in range(VECTORS_AT_ONCE if improves else 0):
                    keys[v] = tagged(keys[v], walk.leaf * BRANCHES + lane)
                    for k in range(BOX_NEIGHBOURS + 1):
                        gap = nearest[k * VECTORS_AT_ONCE + v]
                        nearest[k * VECTORS_AT_ONCE + v] = vmin(keys[v], gap)
                        keys[v] = vmax(gap, keys[v])
            worst = bounds[0]
            for v in range(1, VECTORS_AT_ONCE):
                worst = vmax(worst, bounds[v])
            limit = -least_lane(-worst)
        for k in range((BOX_NEIGHBOURS + 1) * VECTORS_AT_ONCE):
            store(found + k * LANES, nearest[k])
        for lane in range(count):
            self.write_list(first + lane, found + lane)

    cdef inline void write_list(self, idx site, const double* found) noexcept nogil:
        cdef idx k, other, place = site * BOX_NEIGHBOURS
        cdef double key = 0
        for k in range(BOX_NEIGHBOURS + 1):
            key, other = found[k * LANES_AT_ONCE], (<int64_t*>found)[k * LANES_AT_ONCE] & TAG_MASK
            if key == DBL_MAX:
                key, other = INFINITY, NOBODY
            key = self.distance_of(first_lane(tagged(splat(key), 0)))
            if other != site and place < (site + 1) * BOX_NEIGHBOURS:
                self.lists.keys[place], self.lists.slots[place] = key, other
                place += 1
        self.lists.bounds[site] = self.lists.keys[place - 1]

    # From the inside out.

    cdef void renew_some(self, idx item, int _thread) noexcept nogil:
        cdef idx k
        for k in range(item * SEARCHES_PER_ITEM,
                       min((item + 1) * SEARCHES_PER_ITEM, self.due_count)):
            self.renew(self.due[k].index)

    cdef inline void renew(self, idx site) noexcept nogil:
        """List the nearest outside points, but for those within the limit that have had offers."""
        cdef Walk walk
        cdef double keys[BOX_NEIGHBOURS]
        cdef slot_t* slots = self.lists.slots + site * BOX_NEIGHBOURS
        cdef double* bound = &keys[BOX_NEIGHBOURS - 1]
        cdef Item entry
        cdef idx k
        for k in range(BOX_NEIGHBOURS):
            keys[k], slots[k] = DBL_MAX, NOBODY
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
            self.lists.keys[site * BOX_NEIGHBOURS + k] = self.distance_of(keys[k])
        self.lists.bounds[site] = self.distance_of(bound[0]) if bound[0] < DBL_MAX else INFINITY

    # From the outside in.

    cdef int pull(self, double limit) except -1 nogil:
        cdef idx k
        if self.inside is None:
            with gil:
                self.inside = self.outside.emptied()
        for k in range(self.inserted, self.gone_count):
            self.inside.put(self.gone[k], self.gone[k])
        self.inside.refit()
        self.inserted, self.renewals, self.limit = self.gone_count, 0, 2 * limit
        self.job.each(<Work>BoxFrontier.pull_some, <void*>self, ceil_div(self.sites, 8 * BLOCK),
                      100 * BLOCK)
        for k in range(self.sites):
            self.offer(k, self.pulled[k])
            if self.reach[k] == -INFINITY:
                self.waiting.levels[0][k] = max(self.waiting.key(k), self.limit)
        self.waiting.rebuild(self.sites)
        return 0

    cdef void pull_some(self, idx item, int _thread) noexcept nogil:
        cdef Walk walk
        cdef idx site
        cdef double limit, nearest
        for site in range(item * 8 * BLOCK, min((item + 1) * 8 * BLOCK, self.sites)):
            limit, nearest = min(self.reach[site], self.limit), INFINITY
            if limit > 0:
                limit = limit * limit * (1 + 4 * DBL_EPSILON) if self.rooted else limit
                self.inside.start(&walk, site, 0)
                while self.inside.next_leaf(&walk, min(limit, nearest, DBL_MAX)):
                    nearest = min(nearest, take_nearest(&walk, INFINITY).key)
            self.pulled[site] = self.distance_of(nearest)
