# Fills candidate lists from the float32 filter, on all threads.

from core.methods cimport SINGLE
from core.threads cimport Task, Work
from core.tuning cimport (BATCHES_PER_THREAD, COST_OF_A_SHARD, FEWEST_BLOCKS, LONG_LIST,
                          MOST_QUERIES, TARGETS_PER_MATCH)

cdef enum:
    LOCKS = 1024


@cython.final
cdef class ListFilter(Filter):
    cdef Lists lists  # by slot
    cdef Lists found  # by thread and packed query, until they are merged into `lists`
    cdef float* limits  # by slot, during a symmetric pass
    cdef double ceiling  # of the keys that are worth listing
    cdef int64_t locks[LOCKS]  # each for the lists of the slots that end in its number
    cdef Executor executor

    cdef int make_lists(self, idx length) except -1:
        self.lists = Lists(self.job, self.centroids.forest.n, length)
        self.found = Lists(self.job, self.job.workers * MOST_QUERIES, length)
        self.limits = <float*>self.job.take(self.centroids.forest.n, sizeof(float))
        return 0

    cdef void hit(self, idx query, idx target, double bound, int thread) noexcept nogil:
        cdef Scratch* scratch = &self.scratch[thread]
        cdef idx owner = thread * MOST_QUERIES + query, slot = scratch.queries[query]
        cdef double front = scratch.fronts[query]
        if slot == target:
            return
        if scratch.target_limits:
            front = max(front, self.lists.keys[target * self.lists.length])
        if self.is_blurred(slot, target, bound, front):
            bound = self.centroids.key(slot, target)
            scratch.fronts[query] = min(scratch.fronts[query], bound)
            self.job.halted(thread, self.centroids.cost_of_key())
        if bound < self.found.bounds[owner]:
            self.found.insert(owner, target, bound)
            scratch.limits[query] = self.limit_for(self.found.bounds[owner])
        if scratch.target_limits and bound < self.lists.bounds[target]:
            self.lists.insert(target, slot, bound)
            self.limits[target] = self.limit_for(self.lists.bounds[target])

    cdef inline void lock(self, idx slot, bint shared) noexcept nogil:
        while shared and not atomic_swap_if(&self.locks[slot % LOCKS], False, True):
            yield_core()

    cdef inline void unlock(self, idx slot, bint shared) noexcept nogil:
        if shared:
            atomic_swap(&self.locks[slot % LOCKS], False)

    cdef void compare(self, Slots queries, Slots targets, const float* target_limits, bint shared,
                      int thread) noexcept nogil:
        """Add the targets to the queries' lists, which may be `shared` with other threads; and
        with `target_limits`, the queries to the targets' lists."""
        cdef idx k, j, query, owner = thread * MOST_QUERIES, length = self.lists.length
        cdef Slots some
        while queries.count:
            some = slice_of(queries, 0, self.most_queries)
            self.pack(some, target_limits, thread)
            for k in range(some.count):
                query = some.ids[k]
                self.lock(query, shared)
                self.found.clear(owner + k, self.lists.bounds[query])
                self.scratch[thread].fronts[k] = self.lists.keys[query * length]
                self.unlock(query, shared)
                self.scratch[thread].limits[k] = self.limit_for(self.found.bounds[owner + k])
            self.sweep(targets, thread)
            for k in range(some.count):
                query = some.ids[k]
                self.lock(query, shared)
                for j in range((owner + k) * length, (owner + k + 1) * length):
                    if self.found.slots[j] != NOBODY:
                        self.lists.insert(query, self.found.slots[j], self.found.keys[j])
                self.limits[query] = self.limit_for(self.lists.bounds[query])
                self.unlock(query, shared)
            queries = slice_of(queries, some.count, queries.count)

    cdef int relist(self, Slots queries, Slots targets) except -1 nogil:
        """List the nearest of these targets for each query. `queries` may be `targets` itself."""
        cdef idx k
        cdef bint symmetric = queries.ids == targets.ids and queries.count == targets.count
        for k in range(queries.count):
            self.lists.clear(queries.ids[k], self.ceiling)
        if self.executor.takes(queries.count, targets.count):
            return self.executor.relist(self.centroids.forest, self.lists, queries, symmetric)
        if not symmetric:
            return self.compare_with(queries, targets, False)
        return round_robin(self.job, Game(<Play>ListFilter.play, <void*>self, &queries),
                           queries.count, max(<idx>MOST_QUERIES, min(
                               queries.count // FEWEST_BLOCKS, <idx>TARGETS_PER_MATCH)),
                           self.cost_a_pair())

    cdef int list_points(self, Distances source) except -1:
        """List the nearest of every point, with lower bounds on their distances."""
        cdef Slots everyone = Slots(self.job.slots(source.n, 0, 1), source.n)
        cdef idx k
        with nogil:
            self.relist(everyone, everyone)
            for k in range(source.n * self.lists.length):
                self.lists.keys[k] = self.least_distance(self.lists.keys[k]) - source.error
            for k in range(source.n):
                self.lists.bounds[k] = self.least_distance(self.lists.bounds[k]) - source.error
        return 0

    cdef inline double least_distance(self, double key) noexcept nogil:
        return self.centroids.distance_of(max(key, 0)) * (1 - 1e-11)

    cdef inline double cost_a_pair(self) noexcept nogil:
        return (self.padded + 16.0) / (8 * FLANES)

    cdef int compare_with(self, Slots queries, Slots targets, bint both_ways) except -1 nogil:
        """Few queries are not split, since a narrow tile is slow: the targets are. So they are if
        the search goes `both_ways`, to give each target's list one writer."""
        cdef idx batches = 1 if both_ways else ceil_div(queries.count, self.most_queries)
        cdef idx cost = <idx>(max(queries.count, <idx>FLANES) * targets.count * self.cost_a_pair())
        cdef bint few = batches < BATCHES_PER_THREAD * self.job.workers
        cdef Search search = Search(
            queries, targets, round_up(ceil_div(queries.count, max(batches, 1)), WIDE * FLANES),
            self.job.threads_for(cost // COST_OF_A_SHARD) if few else 1, NULL)
        if both_ways:
            search.target_limits = self.limits
        return self.job.each(Task(<Work>ListFilter.compare_shard, <void*>self, &search),
                             batches * search.shards, cost // max(batches * search.shards, 1))

    cdef void compare_shard(self, const Search* search, idx item, int thread) noexcept nogil:
        cdef idx first = item // search.shards * search.batch
        self.compare(slice_of(search.queries, first, first + search.batch),
                     shard_of(search, item % search.shards), search.target_limits,
                     search.shards > 1, thread)

    cdef void play(self, const Slots* slots, Span a, Span b, int thread) noexcept nogil:
        self.compare(slice_of(slots[0], a.start, a.stop), slice_of(slots[0], b.start, b.stop),
                     <float*>NULL if a.start == b.start else self.limits, False, thread)


cdef ListFilter new_list_filter(Centroids centroids, frame, Executor executor):
    cdef ListFilter filter = ListFilter.__new__(ListFilter)
    filter.attach(centroids, frame)
    filter.executor, filter.ceiling = executor, INFINITY
    return filter


cdef ListFilter new_point_filter(Computed source, frame, Executor executor, idx length):
    cdef ListFilter filter = new_list_filter(
        Centroids(source, new_forest(source.job, source.n), SINGLE), frame, executor)
    filter.make_lists(length)
    return filter


cdef class FilteredIndex(CentroidIndex):
    cdef ListFilter filter
    cdef Lists lists  # the filter's
    cdef slot_t* listed_at  # by slot: the number of merges that its list knows of

    @cython.final
    cdef inline void account(self, Shortlist* shortlist, int thread) noexcept nogil:
        """Ties that no list can hold mean two scans on every machine, so only they are counted."""
        if shortlist.count > LONG_LIST and tie_count(shortlist) > LONG_LIST:
            self.effort.spend(self.forest.live() * (16 + self.filter.padded // 2)
                              + shortlist.count * self.centroids.cost_of_key(), thread)
