# Single linkage at many features: float32 products rule pairs out, and the rest are measured.


@cython.final
cdef class ReachScreen(Screen):
    """Lowers each target's reach to its distance from the nearest query."""
    cdef Distances source
    cdef double noise  # how far SciPy's distance may lie below the summaries'
    cdef double* reach  # by slot
    cdef float* limits
    cdef const slot_t* queries
    cdef const slot_t* targets
    cdef idx query_count, target_count, shards

    cdef inline void set_reach(self, idx target, double distance) noexcept nogil:
        self.reach[target] = distance
        self.limits[target] = self.limit_for(self.summaries.key_upto(distance + self.noise))

    cdef void hit(self, idx query, idx target, double bound, int thread) noexcept nogil:
        if bound <= self.summaries.key_upto(self.reach[target] + self.noise):
            self.set_reach(target, min(self.reach[target], self.source.pair(
                self.scratch[thread].queries[query], target)))
            self.job.halted(thread, self.padded)

    cdef int lower(self, const slot_t* queries, idx count, const slot_t* targets,
                   idx target_count) except -1 nogil:
        self.queries, self.query_count, self.target_limits = queries, count, self.limits
        self.targets, self.target_count = targets, target_count
        self.shards = min(self.job.workers, 1 + target_count // BLOCK)
        return self.job.each(<Work>ReachScreen.lower_shard, <void*>self, self.shards,
                             count * target_count * self.padded // (8 * FLANES * self.shards))

    cdef void lower_shard(self, idx shard, int thread) noexcept nogil:
        cdef idx first = 0, start = self.target_count * shard // self.shards
        while first < self.query_count:
            self.pack(self.queries + first, min(self.most_queries, self.query_count - first),
                      thread)
            self.sweep(self.targets + start, self.target_count * (shard + 1) // self.shards - start,
                       thread)
            first += self.most_queries


@cython.final
cdef class ProductFrontier(Frontier):
    """ProductFrontier(source, origin, largest, noise): see Screen.attach() and ReachScreen."""
    cdef Distances source
    cdef readonly ListScreen screen
    cdef ReachScreen reach_screen
    cdef SlotSet outside
    cdef slot_t* queries
    cdef object origin

    def __init__(self, Computed source, origin, double largest, double noise, Remote remote=None):
        cdef idx n = source.n
        self.job, self.source, self.sites, self.origin = source.job, source, n, origin
        self.screen, self.reach_screen = ListScreen(), ReachScreen()
        self.screen.attach(Summaries(source, new_forest(self.job, n), SINGLE),
                           <double*>address_of(origin), largest)
        self.screen.make_lists(LISTED_NEIGHBOURS)
        self.screen.remote = remote
        self.reach_screen.share_with(self.screen)
        self.reach_screen.source, self.reach_screen.noise = source, noise
        self.reach_screen.reach = self.job.doubles(n, INFINITY)
        self.reach_screen.limits = <float*>self.job.take(n, sizeof(float))
        self.outside, self.queries = SlotSet(self.job, n), self.job.slots(n)
        self.batch = max(<idx>WIDE * FLANES, n // 256)

    cdef inline double least_distance(self, double key) noexcept nogil:
        return (self.screen.summaries.distance_of(max(key, 0)) * (1 - 1e-11)
                - self.reach_screen.noise)

    cdef int begin(self) except -1:
        cdef idx k, n = self.sites
        self.lists = self.screen.lists
        for k in range(n):
            self.outside.add(k)
        self.job.stage(0.7)
        with nogil:
            self.screen.relist(self.outside.slots, n, self.outside.slots, n)
            for k in range(n * self.lists.length):
                self.lists.keys[k] = self.least_distance(self.lists.keys[k])
            for k in range(n):
                self.lists.bounds[k] = self.least_distance(self.lists.bounds[k])
        self.job.stage(1)
        return self.offer_both_ways()

    cdef double self_distance(self, idx site) noexcept nogil:
        return self.source.pair(site, site)

    cdef double listed_distance(self, idx a, idx b, double _key) noexcept nogil:
        return self.source.pair(a, b)

    cdef void leave(self, idx site) noexcept nogil:
        self.outside.discard(site)

    cdef int relax(self, idx count) except -1 nogil:
        cdef idx k
        for k in range(count):
            self.queries[k] = self.due[k].index
        if self.screen.remote is not None and self.screen.remote.takes(count, self.outside.count):
            return self.screen.remote.relax(self, self.queries, count, self.outside.count)
        for k in range(self.outside.count):
            self.reach_screen.set_reach(self.outside.slots[k], self.reach[self.outside.slots[k]])
        self.reach_screen.lower(self.queries, count, self.outside.slots, self.outside.count)
        for k in range(self.outside.count):
            self.offer(self.outside.slots[k], self.reach_screen.reach[self.outside.slots[k]])
        return 0
