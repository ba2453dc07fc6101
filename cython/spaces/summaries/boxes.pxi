# Few features: a k-d tree over the clusters' means gives lower bounds, and the few candidates
# that pass are measured exactly.

cdef enum:
    SEARCHES_PER_ITEM = 128


cdef class Boxes(SummarySpace):
    cdef BoxTree tree
    cdef double* centres
    cdef double* bounds  # by slot, for closer()
    cdef double rounding
    # The batch in hand.
    cdef const slot_t* batch
    cdef Item* answers
    cdef idx batch_size

    cdef int build(self) except -1:
        cdef idx slot, n = self.forest.n
        self.centres = <double*>self.job.take(n * self.summaries.features, sizeof(double))
        self.tree = BoxTree.__new__(BoxTree)
        self.tree.centres, self.tree.by_share = self.centres, self.method == WARD
        self.tree.scale, self.rounding = 0.5 / self.summaries.share, 4 * DBL_EPSILON
        if self.twins is not None:
            self.tree.bounds = self.bounds = self.job.doubles(n, -1)
        if self.bounds or self.method == WARD or self.summaries.has_spread:
            self.tree.traits = self.summaries.traits
        self.tree.allocate(self.job, n, self.summaries.features)
        with nogil:
            for slot in range(n):
                self.locate(slot)
                self.tree.items[slot].index = slot
                self.job.tick(10)
            self.rebuild(n)
        return 0

    @cython.final
    cdef inline void locate(self, idx slot) noexcept nogil:
        cdef const double* point = self.summaries.point(slot)
        cdef const double* offset = self.summaries.offset(slot)
        cdef idx f, features = self.summaries.features
        for f in range(features):
            self.centres[slot * features + f] = point[f] * self.summaries.scale_of(slot) + offset[f]

    @cython.final
    cdef int rebuild(self, idx listed) except -1 nogil:
        cdef Item* items = self.tree.items
        cdef idx k, count = 0
        for k in range(listed):
            items[count] = items[k]
            count += self.forest.size[items[k].index] > 0
        self.tree.build(count)
        for k in range(count if self.repeats is not None else 0):
            if self.repeats.hides(items[k].index):
                self.tree.remove(k)
        return 0

    @cython.final
    cdef inline int prepare(self) except -1 nogil:
        # Means drift out of their cells, and leaves empty.
        if self.forest.live() * 2 <= self.tree.count and self.tree.count > BRANCHES:
            self.rebuild(self.tree.count)
        self.tree.refit()
        return 0

    @cython.final
    cdef void gather(self, idx x, idx floor, Shortlist* shortlist) noexcept nogil:
        cdef Walk walk
        cdef Item entry
        cdef double limit = DBL_MAX
        self.tree.start(&walk, x, self.rounding)
        walk.floor = floor
        while self.tree.next_leaf(&walk, limit):
            entry = take_nearest(&walk, limit)
            while entry.index != NOBODY:
                if entry.index != x:
                    self.referee.offer(shortlist, entry.index, self.distance(x, entry.index))
                    limit = self.summaries.key_upto(shortlist.limit)
                entry = take_nearest(&walk, limit)

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef idx twin = self.next_twin(x) if self.twins is not None else NOBODY
        if twin != NOBODY:
            self.referee.offer(shortlist, twin, 0)
        else:
            self.prepare()
            self.gather(x, floor, shortlist)
        return 0

    cdef int nearest_of_all(self, slot_t* slots, idx count, Item* found) except -1 nogil:
        cdef idx k, ordered = 0
        cdef char* wanted = <char*>found
        self.prepare()
        if count * 16 > self.tree.count:  # in the tree's order, searches share their cache lines
            memset(wanted, 0, self.tree.count)
            for k in range(count):
                wanted[self.tree.place[slots[k]]] = True
            for k in range(self.tree.count):
                if wanted[k]:
                    slots[ordered] = <slot_t>-self.tree.entry(0, k)[MINUS_SLOT]
                    ordered += 1
        self.batch, self.batch_size, self.answers = slots, count, found
        return self.job.each(<Work>Boxes.answer_some, <void*>self,
                             ceil_div(count, SEARCHES_PER_ITEM), 200 * SEARCHES_PER_ITEM)

    @cython.final
    cdef void answer_some(self, idx item, int thread) noexcept nogil:
        cdef Shortlist* shortlist = self.shortlist(thread)
        cdef idx k
        for k in range(item * SEARCHES_PER_ITEM,
                       min((item + 1) * SEARCHES_PER_ITEM, self.batch_size)):
            if k + 16 < self.batch_size:  # the candidates are mostly the searchers next door
                self.expect(self.batch[k + 16])
                prefetch(self.summaries.offset(self.batch[k + 8]))
            restart(shortlist)
            self.gather(self.batch[k], NOBODY, shortlist)
            self.answers[k] = self.referee.choose(self.batch[k], shortlist, NOBODY)

    cdef void expect(self, idx slot) noexcept nogil:
        prefetch(self.centres + slot * self.summaries.features)
        prefetch(self.summaries.point(slot))
        prefetch(self.summaries.traits + slot)
        prefetch(self.summaries.offset_of + slot)
        prefetch(self.tree.place + slot)

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        # The union's mean is nearer to the larger part's cell.
        cdef idx larger = x if self.forest.size[x] > self.forest.size[y] else y
        cdef idx place = self.tree.place[larger], side, twin
        for side in range(2):
            twin = self.reveal_for(y if side else x)
            if twin != NOBODY:
                self.tree.put(self.tree.place[twin], twin)
        self.tree.remove(self.tree.place[x + y - larger])
        self.join(x, y, height)
        self.locate(y)
        self.tree.put(place, y)
        return 0

    cdef void watch(self, idx z, double bound) noexcept nogil:
        # Nothing undercuts 0, so equal points need not find one another.
        self.bounds[z] = self.summaries.key_upto(self.referee.widen(bound)) if bound else -1
        self.tree.put(self.tree.place[z], z)

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        cdef Walk walk
        cdef idx z, count = 0
        self.prepare()
        self.tree.start(&walk, y, self.rounding)
        walk.watching = True
        while self.tree.next_leaf(&walk, DBL_MAX):
            while walk.lanes:
                z = <idx>-walk.minus_slots[lowest_bit(walk.lanes)]
                walk.lanes &= walk.lanes - 1
                if z < y:
                    found[count] = Item(0, z)
                    count += 1
        sort_here(found, count)
        for z in range(count):
            found[z].key = self.distance(found[z].index, y)
        return count
