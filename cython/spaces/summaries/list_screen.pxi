# Fills candidate lists from the float32 screen, on all threads.

cdef enum:
    TARGETS_PER_ITEM = 2048  # in the symmetric pass; packing the queries again costs 1 / this


@cython.final
cdef class ListScreen(Screen):
    cdef Lists lists  # by slot
    cdef Lists found  # by thread and packed query, until they are merged into `lists`
    cdef float* limits  # by slot, during a symmetric pass
    cdef int64_t lock
    cdef Remote remote  # None if every search runs here
    # The search in hand.
    cdef const slot_t* queries
    cdef const slot_t* targets
    cdef idx query_count, target_count, batch, shards, blocks, turn

    cdef int make_lists(self, idx length) except -1:
        self.lists = Lists(self.job, self.summaries.forest.n, length)
        self.found = Lists(self.job, self.job.workers * MOST_QUERIES, length)
        self.limits = <float*>self.job.take(self.summaries.forest.n, sizeof(float))
        return 0

    cdef void hit(self, idx query, idx target, double bound, int thread) noexcept nogil:
        cdef Scratch* scratch = &self.scratch[thread]
        cdef idx owner = thread * MOST_QUERIES + query, slot = scratch.queries[query]
        if slot == target:
            return
        if bound < self.found.bounds[owner]:
            self.found.insert(owner, target, bound)
            scratch.limits[query] = self.limit_for(self.found.bounds[owner])
        if self.target_limits and bound < self.lists.bounds[target]:
            self.lists.insert(target, slot, bound)
            self.limits[target] = self.limit_for(self.lists.bounds[target])

    cdef void compare(self, const slot_t* queries, idx count, const slot_t* targets,
                      idx target_count, int thread) noexcept nogil:
        """Add these targets to the lists of these queries."""
        cdef idx k, j, some, owner, length = self.lists.length
        while count > 0:
            some = min(count, self.most_queries)
            self.pack(queries, some, thread)
            for k in range(some):
                self.found.clear(thread * MOST_QUERIES + k, INFINITY if self.shards > 1 else
                                 self.lists.bounds[queries[k]])
                self.scratch[thread].limits[k] = self.limit_for(
                    self.found.bounds[thread * MOST_QUERIES + k])
            self.sweep(targets, target_count, thread)
            while self.shards > 1 and not atomic_swap_if(&self.lock, 0, 1):
                yield_core()
            for k in range(some):
                owner = thread * MOST_QUERIES + k
                for j in range(owner * length, (owner + 1) * length):
                    if self.found.slots[j] != NOBODY:
                        self.lists.insert(queries[k], self.found.slots[j], self.found.keys[j])
                self.limits[queries[k]] = self.limit_for(self.lists.bounds[queries[k]])
            if self.shards > 1:
                atomic_set(&self.lock, 0)
            queries, count = queries + some, count - some

    cdef int relist(self, const slot_t* queries, idx count, const slot_t* targets,
                    idx target_count) except -1 nogil:
        """List the nearest of these targets for each query. `queries` may be `targets` itself."""
        cdef idx k
        cdef bint symmetric = queries == targets and count == target_count
        for k in range(count):
            self.lists.clear(queries[k], INFINITY)
        if self.remote is not None and self.remote.takes(count, target_count):
            self.remote.relist(self, queries, count, symmetric)
        elif symmetric:
            self.compare_all(queries, count)
        else:
            self.compare_with(queries, count, targets, target_count)
        return 0

    cdef inline double cost(self, idx queries, idx targets) noexcept nogil:
        return <double>max(queries, <idx>FLANES) * targets * (self.padded + 16) / (8 * FLANES)

    cdef int compare_with(self, const slot_t* queries, idx count, const slot_t* targets,
                          idx target_count) except -1 nogil:
        self.queries, self.query_count = queries, count
        self.targets, self.target_count, self.target_limits = targets, target_count, NULL
        # Few queries are not split, since a narrow tile is slow: the targets are.
        cdef idx batches = ceil_div(count, self.most_queries), workers = self.job.workers
        self.shards = workers if batches < 4 * workers and self.job.shares(
            <idx>self.cost(count, target_count) // 8) else 1
        self.batch = round_up(ceil_div(count, max(batches, 1)), WIDE * FLANES)
        return self.job.each(<Work>ListScreen.compare_shard, <void*>self, batches * self.shards,
                             <idx>self.cost(min(count, self.batch), target_count // self.shards))

    cdef void compare_shard(self, idx item, int thread) noexcept nogil:
        cdef idx first = item // self.shards * self.batch, shard = item % self.shards
        cdef idx start = self.target_count * shard // self.shards
        self.compare(self.queries + first, min(self.batch, self.query_count - first),
                     self.targets + start, self.target_count * (shard + 1) // self.shards - start,
                     thread)

    cdef int compare_all(self, const slot_t* slots, idx count) except -1 nogil:
        """Each pair once, for the lists of both."""
        cdef idx turn
        self.queries, self.query_count, self.shards = slots, count, 1
        # A block meets itself twice over, so blocks are small beside the whole.
        self.blocks = block_count(self.job, count, max(
            <idx>MOST_QUERIES, min(count // 24, <idx>TARGETS_PER_ITEM)))
        self.batch = round_up(ceil_div(count, self.blocks), FLANES)
        for turn in range(-1, self.blocks):
            self.turn, self.target_limits = turn, <float*>NULL
            if turn >= 0:
                self.target_limits = self.limits
            self.job.each(<Work>ListScreen.play, <void*>self,
                          self.blocks if turn < 0 else self.blocks // 2,
                          <idx>self.cost(self.batch, self.batch))
            self.job.reach((turn + 1.0) / self.blocks)
        return 0

    cdef void play(self, idx match, int thread) noexcept nogil:
        cdef idx a = match, b = match
        if self.turn >= 0:
            a, b = opponents(self.blocks, self.turn, match)
        a, b = min(a * self.batch, self.query_count), min(b * self.batch, self.query_count)
        self.compare(self.queries + a, min(self.batch, self.query_count - a),
                     self.queries + b, min(self.batch, self.query_count - b), thread)
