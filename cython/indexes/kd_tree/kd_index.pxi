# Few features: a k-d tree over the clusters' means gives lower bounds, and the few candidates
# that pass are measured exactly.
# A search takes about O(log n) while 2^d is well below n, and O(n d) at worst.

from core.methods cimport WARD
from core.sorting cimport Item, sort_here
from core.threads cimport SpanTask, SpanWork, Task, Work
from core.tuning cimport (CROWD, ORDINARY_SEARCH, SEARCHES_PER_ITEM, SHARE_TO_ORDER,
                          SHARE_TO_REFIT)


cdef class KdIndex(CentroidIndex):
    cdef KdTree tree
    cdef double* centres
    cdef double* bounds  # by slot: for closer(); or minus the slot, for offer_lowest()
    cdef slot_t* in_order  # of the tree: some of its slots
    cdef unsigned char* wanted  # by place; all false between batches
    cdef double rounding
    cdef idx crowd  # of ties, beyond which a search offers only the lowest slots

    cdef int build(self) except -1:
        cdef idx slot, n = self.forest.n
        self.centres = <double*>self.job.take(n * self.centroids.features, sizeof(double))
        self.tree = KdTree.__new__(KdTree)
        self.tree.centres, self.tree.by_share = self.centres, self.method == WARD
        self.tree.scale, self.rounding = 0.5 / self.centroids.share, 4 * DBL_EPSILON
        if self.duplicates is not None:
            self.tree.bounds = self.bounds = self.job.doubles(n, -1)
        self.crowd = n  # which no search reaches
        if self.ties.canonical and self.ties.atol:  # which can tie any number of neighbours
            self.crowd, self.bounds = CROWD, self.job.doubles(n, 0)
            self.tree.bounds = self.bounds
            for slot in range(n):
                self.bounds[slot] = -slot
        if self.bounds or self.method == WARD or self.centroids.has_spread:
            self.tree.traits = self.centroids.traits
        self.tree.allocate(self.job, n, self.centroids.features)
        self.in_order = <slot_t*>self.job.take(n, sizeof(slot_t))
        self.wanted = <unsigned char*>self.job.slots(ceil_div(n, sizeof(slot_t)))
        with nogil:
            self.job.each_span(SpanTask(<SpanWork>KdIndex.locate_some, <void*>self, NULL), n,
                               5 * self.centroids.features)
            self.rebuild(n)
        return 0

    @cython.final
    cdef idx locate_some(self, void* _, Span span) noexcept nogil:
        cdef idx slot
        for slot in range(span.start, span.stop):
            self.locate(slot)
            self.tree.items[slot].index = slot
        return span.stop

    @cython.final
    cdef inline void locate(self, idx slot) noexcept nogil:
        cdef const double* point = self.centroids.point(slot)
        cdef const double* offset = self.centroids.offset(slot)
        cdef idx f, features = self.centroids.features
        for f in range(features):
            self.centres[slot * features + f] = point[f] * self.centroids.scale_of(slot) + offset[f]

    @cython.final
    cdef int rebuild(self, idx listed) except -1 nogil:
        cdef Item* items = self.tree.items
        cdef idx k, count = self.list_live(listed)
        for k in range(count):
            items[k].index = self.in_order[k]
        self.tree.build(count)
        if self.hidden is not None:
            for k in range(count):
                if self.hidden.hides(items[k].index):
                    self.tree.remove(k)
        return 0

    @cython.final
    cdef idx list_live(self, idx listed) except -1 nogil:
        """Of so many of the tree's items, into `in_order`."""
        return self.job.sift(SpanTask(<SpanWork>KdIndex.keep_live, <void*>self, NULL), listed, 10,
                             self.in_order)

    @cython.final
    cdef idx keep_live(self, void* _, Span span) noexcept nogil:
        cdef idx k, end = span.start
        for k in range(span.start, span.stop):
            self.in_order[end] = self.tree.items[k].index
            end += self.forest.is_live(self.tree.items[k].index)
        return end

    @cython.final
    cdef inline int prepare(self) except -1 nogil:
        # Means drift out of their cells, and leaves empty.
        if self.forest.live() * 2 <= self.tree.count and self.tree.count > BRANCHES:
            self.rebuild(self.tree.count)
        return self.tree.refit()

    @cython.final
    cdef void gather(self, idx x, idx floor, Shortlist* shortlist, int thread) noexcept nogil:
        cdef Walk walk
        cdef Item entry
        cdef idx cost = -ORDINARY_SEARCH
        cdef double limit = self.centroids.key_upto(shortlist.limit)
        self.tree.start(&walk, x, self.rounding)
        walk.floor = floor
        while self.tree.next_leaf(&walk, limit):
            entry = take_nearest(&walk, limit)
            while entry.index != NOBODY:
                if entry.index != x:
                    self.ties.offer(shortlist, entry.index, self.distance(x, entry.index))
                    limit = self.centroids.key_upto(
                        shortlist.best if shortlist.count > self.crowd else shortlist.limit)
                    cost += self.centroids.cost_of_key()
                entry = take_nearest(&walk, limit)
        self.account(&walk, cost, thread)
        if shortlist.count > self.crowd:
            self.offer_lowest(x, shortlist, thread)

    @cython.final
    cdef void offer_lowest(self, idx x, Shortlist* shortlist, int thread) noexcept nogil:
        """The least distance is known: find the lowest slot that is tied with it."""
        cdef Walk walk
        cdef double distance, limit = self.centroids.key_upto(shortlist.limit)
        cdef idx slot
        self.tree.start(&walk, x, self.rounding)
        walk.ceiling = self.ties.choose(x, shortlist, NOBODY).index
        while self.tree.next_leaf(&walk, limit):
            while walk.lanes:
                slot = <idx>-walk.minus_slots[lowest_bit(walk.lanes)]
                walk.lanes &= walk.lanes - 1
                distance = self.distance(x, slot) if x != slot < walk.ceiling else INFINITY
                if distance <= shortlist.limit:
                    self.ties.offer(shortlist, slot, distance)
                    walk.ceiling = slot
        self.account(&walk, -ORDINARY_SEARCH, thread)

    @cython.final
    cdef inline void account(self, const Walk* walk, idx cost, int thread) noexcept nogil:
        cost += walk.tested * (10 + 4 * self.tree.features)
        if cost > 0:
            self.effort.spend(cost, thread)

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef idx duplicate = self.next_duplicate(x) if self.duplicates is not None else NOBODY
        if duplicate != NOBODY:
            self.ties.offer(shortlist, duplicate, 0)
        else:
            self.prepare()
            self.gather(x, floor, shortlist, 0)
        return 0

    cdef int nearest_of_all(self, Slots slots, Item* nearest) except -1 nogil:
        return self.answer_all(Batch(slots, nearest, False, False))

    cdef int first_neighbours(self, Item* nearest) except -1:
        if not self.ties.canonical:  # a replay runs on the calling thread
            return Index.first_neighbours(self, nearest)
        with nogil:
            return self.answer_all(Batch(Slots(self.in_order, self.list_live(self.tree.count)),
                                         nearest, False, True))

    @cython.final
    cdef int answer_all(self, Batch batch) except -1 nogil:
        cdef Slots slots = batch.slots
        self.prepare()
        if slots.count * SHARE_TO_ORDER > self.tree.count and not batch.above:
            self.job.each_span(SpanTask(<SpanWork>KdIndex.want, <void*>self, &slots), slots.count,
                               5)
            batch.slots.ids = self.in_order
            self.job.sift(SpanTask(<SpanWork>KdIndex.keep_wanted, <void*>self, NULL),
                          self.tree.count, 3, self.in_order)
        return self.job.each(Task(<Work>KdIndex.answer_some, <void*>self, &batch),
                             ceil_div(slots.count, SEARCHES_PER_ITEM),
                             200 * min(slots.count, <idx>SEARCHES_PER_ITEM))

    @cython.final
    cdef idx want(self, const Slots* slots, Span span) noexcept nogil:
        cdef idx k
        for k in range(span.start, span.stop):
            self.wanted[self.tree.place[slots.ids[k]]] = True
        return span.stop

    @cython.final
    cdef idx keep_wanted(self, void* _, Span span) noexcept nogil:
        cdef idx k, end = span.start
        for k in range(span.start, span.stop):
            if self.wanted[k]:
                self.in_order[end] = <slot_t>-self.tree.entry(0, k)[MINUS_SLOT]
                self.wanted[k], end = False, end + 1
        return end

    @cython.final
    cdef void answer_some(self, const Batch* batch, idx item, int thread) noexcept nogil:
        cdef Shortlist* shortlist = self.shortlist(thread)
        cdef const slot_t* slots = batch.slots.ids
        cdef idx k, count = batch.slots.count
        for k in range(item * SEARCHES_PER_ITEM, min((item + 1) * SEARCHES_PER_ITEM, count)):
            if k + 16 < count:  # the candidates are mostly the searchers next door
                self.centroids.prefetch(slots[k + 16])
                prefetch(self.centres + slots[k + 16] * self.centroids.features)
                prefetch(self.tree.place + slots[k + 16])
                prefetch(batch.nearest + slots[k + 16])
                prefetch(self.centroids.offset(slots[k + 8]))
            if self.job.halted(thread, 0):
                return
            self.begin_search(shortlist, NOBODY)
            self.gather(slots[k], slots[k] if batch.above else NOBODY, shortlist, thread)
            batch.nearest[slots[k]] = self.ties.choose(slots[k], shortlist, NOBODY)
            if batch.above:
                batch.nearest[slots[k]].key = shortlist.best

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef idx side, duplicate
        for side in range(2):
            duplicate = self.reveal_for(y if side else x)
            if duplicate != NOBODY:
                self.tree.put(self.tree.place[duplicate], duplicate)
        self.touch(x, y)
        self.join(x, y, height)
        self.move(&self.forest.merges[self.forest.count - 1])
        return 0

    cdef int merge_all(self, Pairs pairs) except -1 nogil:
        cdef Slots slots = pairs.slots
        cdef const Merge* merges = self.forest.merges + self.forest.count
        cdef idx k
        if slots.count * SHARE_TO_REFIT > self.tree.count:
            self.tree.all_dirty = True
        else:
            for k in range(slots.count):
                self.touch(slots.ids[k], pairs.nearest[slots.ids[k]].index)
        self.centroids.join_all(&pairs)
        return self.job.each_span(SpanTask(<SpanWork>KdIndex.move_some, <void*>self, merges),
                                  slots.count, 20 * self.tree.rows(0))

    @cython.final
    cdef inline void touch(self, idx x, idx y) noexcept nogil:
        self.tree.touch(self.tree.place[x])
        self.tree.touch(self.tree.place[y])

    @cython.final
    cdef inline void move(self, const Merge* merge) noexcept nogil:
        """The union takes the place of its larger part, to whose cell its mean is nearer."""
        cdef idx kept = self.tree.place[merge.high], vacated = self.tree.place[merge.low]
        if self.forest.node_mass(merge.left) > self.forest.node_mass(merge.right):
            kept, vacated = vacated, kept
        self.tree.blank(0, vacated)
        self.locate(merge.high)
        self.tree.write(kept, merge.high)

    @cython.final
    cdef idx move_some(self, const Merge* merges, Span span) noexcept nogil:
        cdef idx k
        for k in range(span.start, span.stop):
            self.move(merges + k)
        return span.stop

    cdef void watch(self, idx z, double bound) noexcept nogil:
        # Nothing undercuts 0, so equal points need not find one another.
        self.bounds[z] = self.centroids.key_upto(self.ties.widen(bound)) if bound else -1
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
        self.account(&walk, count * self.centroids.cost_of_key() - ORDINARY_SEARCH, 0)
        sort_here(found, count)
        for z in range(count):
            found[z].key = self.distance(found[z].index, y)
        return count
