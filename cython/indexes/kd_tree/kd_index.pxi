# Few features: a k-d tree over the clusters' means gives lower bounds, and the few candidates
# that pass are measured exactly.
# A search takes about O(log n) while 2^d is well below n, and O(n d) at worst.

from core.methods cimport WARD
from core.sorting cimport Item, sort_here
from core.threads cimport Task, Work
from core.tuning cimport CROWD, ORDINARY_SEARCH, SEARCHES_PER_ITEM, SHARE_TO_ORDER


cdef class KdIndex(CentroidIndex):
    cdef KdTree tree
    cdef double* centres
    cdef double* bounds  # by slot: for closer(); or minus the slot, for offer_lowest()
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
        with nogil:
            for slot in range(n):
                self.locate(slot)
                self.tree.items[slot].index = slot
                self.job.tick(10)
            self.rebuild(n)
        return 0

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
        cdef idx k, count = 0
        for k in range(listed):
            items[count] = items[k]
            count += self.forest.is_live(items[k].index)
        self.tree.build(count)
        if self.hidden is not None:
            for k in range(count):
                if self.hidden.hides(items[k].index):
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

    cdef int nearest_of_all(self, slot_t* slots, idx count, Item* found) except -1 nogil:
        cdef idx k, ordered = 0
        cdef char* wanted = <char*>found
        self.prepare()
        if count * SHARE_TO_ORDER > self.tree.count:
            memset(wanted, 0, self.tree.count)
            for k in range(count):
                wanted[self.tree.place[slots[k]]] = True
            for k in range(self.tree.count):
                if wanted[k]:
                    slots[ordered] = <slot_t>-self.tree.entry(0, k)[MINUS_SLOT]
                    ordered += 1
        cdef Batch batch = Batch(Slots(slots, count), found, False)
        return self.job.each(Task(<Work>KdIndex.answer_some, <void*>self, &batch),
                             ceil_div(count, SEARCHES_PER_ITEM), 200 * SEARCHES_PER_ITEM)

    @cython.final
    cdef void answer_some(self, const Batch* batch, idx item, int thread) noexcept nogil:
        cdef Shortlist* shortlist = self.shortlist(thread)
        cdef const slot_t* slots = batch.slots.ids
        cdef idx k, count = batch.slots.count
        for k in range(item * SEARCHES_PER_ITEM, min((item + 1) * SEARCHES_PER_ITEM, count)):
            if k + 16 < count:  # the candidates are mostly the searchers next door
                self.prefetch(slots[k + 16])
                prefetch(self.centroids.offset(slots[k + 8]))
            if self.job.halted(thread, 0):
                return
            restart(shortlist)
            self.gather(slots[k], NOBODY, shortlist, thread)
            batch.answers[k] = self.ties.choose(slots[k], shortlist, NOBODY)

    cdef void prefetch(self, idx slot) noexcept nogil:
        prefetch(self.centres + slot * self.centroids.features)
        prefetch(self.centroids.point(slot))
        prefetch(self.centroids.traits + slot)
        prefetch(self.centroids.offset_of + slot)
        prefetch(self.tree.place + slot)

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        # The union's mean is nearer to the larger part's cell.
        cdef idx larger = x if self.forest.mass(x) > self.forest.mass(y) else y
        cdef idx place = self.tree.place[larger], side, duplicate
        for side in range(2):
            duplicate = self.reveal_for(y if side else x)
            if duplicate != NOBODY:
                self.tree.put(self.tree.place[duplicate], duplicate)
        self.tree.remove(self.tree.place[x + y - larger])
        self.join(x, y, height)
        self.locate(y)
        self.tree.put(place, y)
        return 0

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
