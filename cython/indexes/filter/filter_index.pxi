# Many features: each cluster keeps a list of candidates from the filter, and a bound on
# everything else. Lists survive merges, so most searches read one list and measure a pair or two.
#
# Under a reducible method, a bound also holds for unions of unlisted clusters. Under centroid and
# median it does not: there the lists cover only the clusters that were alive at the start, and
# the few unions are scanned.
#
# The first lists take O(n^2 d), and each renewal O(n d), in float32 or bytes.

from core.methods cimport is_reducible
from core.sorting cimport Item
from core.threads cimport SpanTask, SpanWork, Task, Work
from core.tuning cimport (CONSULTS_PER_ITEM, COST_PER_ENTRY, LISTED_CANDIDATES, LONG_LIST,
                          NEARLY_SPENT, PRODUCTS_PER_NANOSECOND)

cdef enum:
    MOST_CANDIDATES = 3 * LONG_LIST  # of two lists; with more, a list is given up
    SEEN_WORDS = 8
    UNANSWERED = -2  # in place of a neighbour

cdef struct Candidates:  # for a new list, each once
    idx count
    uint64_t seen[SEEN_WORDS]  # by the last bits of a slot: whether it may be here already
    slot_t slots[MOST_CANDIDATES]
    double keys[MOST_CANDIDATES + LANES]  # NaN where a key is out of date


@cython.final
cdef class FilterIndex(FilteredIndex):
    cdef SlotSet covered  # the clusters that lists speak of
    cdef SlotSet unions  # the others
    cdef SlotSet spent  # probably in need of a new list
    cdef slot_t* near_union  # by slot: whether a union has found it, so that it must look back
    cdef slot_t* renewed
    cdef double far  # no key beyond it can matter
    cdef int64_t overflows  # searches that had more tied neighbours than a list holds

    cdef int build(self) except -1:
        cdef idx slot, n = self.forest.n
        self.covered, self.unions = SlotSet(self.job, n), SlotSet(self.job, n)
        self.spent = SlotSet(self.job, n)
        self.listed_at, self.near_union = self.job.slots(n), self.job.slots(n)
        self.renewed = self.job.slots(n + WIDE * FLANES)
        self.far = self.centroids.key_upto(self.ties.widen(self.ties.widen(self.horizon)))
        self.filter.ceiling = nextafter(1.001 * self.far, INFINITY)  # a union's bound is lowered
        for slot in range(n):
            if self.is_visible(slot):
                self.covered.add(slot)
        return self.list_all(LISTED_CANDIDATES, 0.5)

    cdef int list_all(self, idx length, double share) except -1 with gil:
        cdef idx k
        self.filter.make_lists(length)
        self.lists, self.overflows = self.filter.lists, 0
        self.job.stage(share)
        with nogil:
            self.filter.relist(self.covered.all(), self.covered.all())
            for k in range(self.covered.count):
                self.listed_at[self.covered.slots[k]] = self.forest.count
                self.spent.discard(self.covered.slots[k])
            for k in range(self.unions.count):
                self.lists.clear(self.unions.slots[k], -DBL_MAX)
        self.job.stage(1)
        return 0

    cdef int lengthen_lists(self) except -1 nogil:
        """If ties have overflowed them often enough to repay it; returns whether they have."""
        cdef idx padded = self.filter.padded, count = self.covered.count
        # Both in rough nanoseconds for each cluster: the scans so far, and making the lists.
        cdef idx scans = self.overflows * (2 + padded // CHUNK)
        if (scans < COST_PER_ENTRY * LONG_LIST + count * padded // PRODUCTS_PER_NANOSECOND
                or self.lists.length == LONG_LIST
                or self.filter.executor.takes(count, count)):  # whose lists stay short
            return False
        self.list_all(LONG_LIST, 0)
        return True

    # Keeping a list current.

    cdef inline void add_candidates(self, idx owner, idx x, Candidates* found) noexcept nogil:
        """Append what the owner's entries stand for now, with bounds on their keys to x."""
        cdef idx k, side, entry, slot, since = self.forest.n + self.listed_at[owner]
        cdef bint unchanged = owner == x and self.forest.node(x) < since
        for k in range(owner * self.lists.length, (owner + 1) * self.lists.length):
            entry = self.lists.slots[k]
            if entry == NOBODY:
                break
            slot = self.forest.look_up(entry)
            self.consider(x, slot, found, self.lists.keys[k] if (
                unchanged & (self.forest.node(slot) < since) & (slot == entry)) else NAN)
            if self.hidden is not None and self.hidden.duplicates.has_duplicate(entry):
                for side in range(2):
                    slot = self.hidden.visible[2 * self.hidden.duplicates.first[entry] + side]
                    if slot != NOBODY:
                        self.consider(x, slot, found, NAN)
                # Its hidden duplicates may have come out and merged since.
                slot = self.hidden.first_stray[self.hidden.duplicates.first[entry]]
                while slot != NOBODY and found.count < MOST_CANDIDATES:
                    self.consider(x, self.forest.look_up(slot), found, NAN)
                    slot = self.hidden.next_stray[slot]

    cdef inline void consider(self, idx x, idx slot, Candidates* found, double key) noexcept nogil:
        cdef uint64_t* word = &found.seen[(slot >> 6) & (SEEN_WORDS - 1)]
        cdef uint64_t bit = 1ULL << (slot & 63)
        cdef idx k
        if word[0] & bit:
            for k in range(found.count):
                if found.slots[k] == slot:
                    return
        if slot == x or found.count == MOST_CANDIDATES or not self.covered.has(slot):
            return
        if key != key:
            self.filter.prefetch(slot)
        found.slots[found.count], found.keys[found.count] = slot, key
        found.count += 1
        word[0] |= bit

    cdef void rewrite(self, idx x, idx part) noexcept nogil:
        """Bring the list of x up to date, with that of a part that has just joined it, if any."""
        cdef Candidates found
        cdef short taken[MOST_CANDIDATES]  # by rank, among equal keys
        cdef idx j, k, rank
        found.count = 0
        memset(found.seen, 0, sizeof(found.seen))
        self.add_candidates(x, x, &found)
        if part != NOBODY:
            self.add_candidates(part, x, &found)
        memset(taken, 0, found.count * sizeof(short))
        store(found.keys + found.count, splat(INFINITY))
        for k in range(found.count):
            if found.keys[k] != found.keys[k]:
                found.keys[k] = self.filter.lower_bound(x, found.slots[k])
                if self.filter.is_blurred(x, found.slots[k], found.keys[k], 0):
                    found.keys[k] = self.centroids.key(x, found.slots[k])
        self.lists.clear(x, self.lists.bounds[x] if found.count < MOST_CANDIDATES else -DBL_MAX)
        for k in range(found.count):  # sorted by counting, in which no step waits for another
            rank = 0
            for j in range(ceil_div(found.count, LANES)):
                rank += LANES - popcount(lanes_upto(splat(found.keys[k]),
                                                    load(found.keys + j * LANES)))
            j, taken[rank] = rank + taken[rank], taken[rank] + 1
            if j < self.lists.length and found.keys[k] < self.lists.bounds[x]:
                self.lists.keys[x * self.lists.length + j] = found.keys[k]
                self.lists.slots[x * self.lists.length + j] = found.slots[k]
        self.lists.bounds[x] = self.lists.keys[(x + 1) * self.lists.length - 1]
        self.listed_at[x] = self.forest.count

    cdef inline void update(self, idx x) noexcept nogil:
        cdef idx k, entry, since = self.forest.n + self.listed_at[x]
        cdef bint stale = self.forest.node(x) >= since
        if self.listed_at[x] == self.forest.count:
            return
        for k in range(x * self.lists.length, (x + 1) * self.lists.length):
            entry = self.lists.slots[k]
            if entry == NOBODY or stale:
                break
            stale = self.forest.node(entry) >= since or not self.covered.has(entry) or (
                self.hidden is not None and self.hidden.duplicates.has_duplicate(entry))
        if stale:
            self.rewrite(x, NOBODY)
        self.listed_at[x] = self.forest.count

    cdef inline bint is_spent(self, idx x) noexcept nogil:
        return (self.lists.slots[x * self.lists.length + NEARLY_SPENT] == NOBODY
                and self.lists.bounds[x] <= self.far)

    # Searching.

    cdef inline double key_limit(self, Shortlist* shortlist) noexcept nogil:
        # Widened again, since merges within the tolerance can lower a bound by as much.
        return self.centroids.key_upto(self.ties.widen(shortlist.limit))

    cdef bint consult(self, idx x, Shortlist* shortlist) noexcept nogil:
        """Search the list of x; returns whether nothing beyond it can matter."""
        cdef idx k, slot
        self.update(x)
        for k in range(x * self.lists.length, (x + 1) * self.lists.length):
            slot = self.lists.slots[k]
            if slot == NOBODY or self.lists.keys[k] > self.key_limit(shortlist):
                break
            self.ties.offer(shortlist, slot, self.distance(x, slot))
        if self.key_limit(shortlist) < self.lists.bounds[x]:
            return True
        if 2 * tie_count(shortlist) > self.lists.length:
            atomic_add(&self.overflows, 1)
        return False

    cdef void scan(self, idx x, SlotSet among, bint relist, Shortlist* shortlist,
                   int thread) noexcept nogil:
        """Measure everything that float32 cannot rule out: for many ties, or very close points."""
        cdef idx k, slot
        cdef double key, wanted = INFINITY if relist else self.key_limit(shortlist)
        if relist:
            self.lists.clear(x, INFINITY)
        for k in range(among.count):
            slot = among.slots[k]
            if k + 2 < among.count:
                self.filter.prefetch(among.slots[k + 2])
            if slot != x and self.filter.lower_bound(x, slot) <= wanted:
                key = self.centroids.key(x, slot)
                self.ties.offer(shortlist, slot, self.centroids.distance_of(key))
                wanted = self.key_limit(shortlist)
                if relist:
                    self.lists.insert(x, slot, key)
                    wanted = max(wanted, self.lists.bounds[x])
        self.job.halted(thread, among.count * self.filter.padded // 8)

    cdef int renew(self, idx count) except -1 nogil:
        """New lists for the first slots of `renewed`, and for spent ones while that is free."""
        cdef idx k, room = round_up(count, FLANES)
        for k in range(count):
            self.spent.discard(self.renewed[k])
            self.lists.clear(self.renewed[k], INFINITY)
        if count + self.spent.count < 3 * FEW_QUERIES:
            room = min(room, max(count, <idx>FEW_QUERIES))
        while count < room and self.spent.count:
            self.renewed[count] = self.spent.slots[self.spent.count - 1]
            self.spent.discard(self.renewed[count])
            count += 1
        for k in range(count):
            self.listed_at[self.renewed[k]] = self.forest.count
        return self.filter.relist(Slots(self.renewed, count), self.covered.all())

    cdef int search(self, idx x, idx _floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef idx k
        self.lengthen_lists()
        if not self.consult(x, shortlist):
            self.renewed[0] = x
            self.renew(1)
            restart(shortlist)
            if not self.consult(x, shortlist):
                restart(shortlist)
                self.scan(x, self.covered, True, shortlist, 0)
        if self.unions.has(x) or self.near_union[x]:
            self.scan(x, self.unions, False, shortlist, 0)
        if self.unions.has(x):
            for k in range(tie_count(shortlist)):
                self.near_union[shortlist.items[k].index] = True
        self.account(shortlist, 0)
        return self.job.tick(2000)

    cdef int nearest_of_all(self, Slots slots, Item* nearest) except -1 nogil:
        cdef idx k, stale = 0
        cdef Batch batch = Batch(slots, nearest, False, False)
        for k in range(slots.count):
            nearest[slots.ids[k]].index = UNANSWERED
        self.answer_all(&batch)
        if self.lengthen_lists():
            self.answer_all(&batch)
        for k in range(slots.count):
            self.renewed[stale] = slots.ids[k]
            stale += nearest[slots.ids[k]].index == UNANSWERED
        if stale:
            self.renew(stale)
            batch.last_resort = True
            self.answer_all(&batch)
        return 0

    cdef int answer_all(self, const Batch* batch) except -1 nogil:
        return self.job.each(Task(<Work>FilterIndex.answer_some, <void*>self, batch),
                             ceil_div(batch.slots.count, CONSULTS_PER_ITEM),
                             500 * CONSULTS_PER_ITEM)

    cdef void answer_some(self, const Batch* batch, idx item, int thread) noexcept nogil:
        cdef Shortlist* shortlist = self.shortlist(thread)
        cdef idx k, x
        for k in range(item * CONSULTS_PER_ITEM,
                       min((item + 1) * CONSULTS_PER_ITEM, batch.slots.count)):
            x = batch.slots.ids[k]
            if batch.nearest[x].index != UNANSWERED or self.job.halted(thread, 0):
                continue
            self.begin_search(shortlist, NOBODY)
            if not self.consult(x, shortlist):
                if not batch.last_resort:
                    continue
                self.begin_search(shortlist, NOBODY)
                self.scan(x, self.covered, True, shortlist, thread)
            self.account(shortlist, thread)
            batch.nearest[x] = self.ties.choose(x, shortlist, NOBODY)

    # Merging.

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef idx side, duplicate
        cdef const Merge* merge = &self.forest.merges[self.forest.count]
        for side in range(2):
            duplicate = self.reveal_for(y if side else x)
            if duplicate != NOBODY:
                self.inherit(duplicate, y if side else x)
        self.bound_union(x, y)
        self.join(x, y, height)
        if self.hidden is not None and merge.left < self.forest.n:
            self.hidden.follow(self.forest, x)
        if self.hidden is not None and merge.right < self.forest.n:
            self.hidden.follow(self.forest, y)
        return self.list_unions(merge, 1)

    cdef int merge_all(self, Pairs pairs) except -1 nogil:
        cdef idx count = pairs.slots.count
        self.job.each_span(SpanTask(<SpanWork>FilterIndex.bound_unions, <void*>self, &pairs),
                           count, self.centroids.cost_of_key())
        self.centroids.join_all(&pairs)
        return self.list_unions(self.forest.merges + self.forest.count - count, count)

    cdef inline void bound_union(self, idx x, idx y) noexcept nogil:
        self.lists.bounds[y] = self.centroids.union_bound(x, y, self.lists.bounds[x],
                                                          self.lists.bounds[y])

    cdef idx bound_unions(self, const Pairs* pairs, Span span) noexcept nogil:
        cdef idx k, x
        for k in range(span.start, span.stop):
            x = pairs.slots.ids[k]
            self.bound_union(min(x, pairs.nearest[x].index), max(x, pairs.nearest[x].index))
        return span.stop

    cdef int list_unions(self, const Merge* merges, idx count) except -1 nogil:
        cdef idx k
        for k in range(count):
            self.covered.discard(merges[k].low)
            self.unions.discard(merges[k].low)
            self.spent.discard(merges[k].low)
            self.spent.discard(merges[k].high)
            if not is_reducible(self.method):
                self.covered.discard(merges[k].high)
                self.unions.add(merges[k].high)
        self.job.each_span(SpanTask(<SpanWork>FilterIndex.locate_unions, <void*>self, merges),
                           count, self.filter.padded)
        self.job.each_span(SpanTask(<SpanWork>FilterIndex.unite_lists, <void*>self, merges), count,
                           1000 + 5 * self.filter.padded)
        for k in range(count):
            if self.is_spent(merges[k].high):
                self.spent.add(merges[k].high)
        return 0

    cdef idx locate_unions(self, const Merge* merges, Span span) noexcept nogil:
        cdef idx k
        for k in range(span.start, span.stop):
            self.filter.locate(merges[k].high)
        return span.stop

    cdef idx unite_lists(self, const Merge* merges, Span span) noexcept nogil:
        cdef idx k
        for k in range(span.start, span.stop):
            self.rewrite(merges[k].high, merges[k].low)
        return span.stop

    cdef void inherit(self, idx duplicate, idx point) noexcept nogil:
        """A revealed point has the list of its equal, and that one too."""
        cdef idx k
        self.covered.add(duplicate)
        self.lists.clear(duplicate, self.lists.bounds[point])
        self.lists.insert(duplicate, point, -DBL_MAX)
        for k in range(point * self.lists.length, (point + 1) * self.lists.length):
            if self.lists.slots[k] != NOBODY:
                self.lists.insert(duplicate, self.lists.slots[k], self.lists.keys[k])
        self.listed_at[duplicate] = self.listed_at[point]
