# Rounds of reciprocal nearest neighbours, for reducible methods (Bruynooghe 1977; Sumengen et al.
# 2021, arXiv:2105.11653). A round's searches are independent, and so are its merges.
#
# Only a union, or a cluster whose neighbour has merged, must search again. Ordinarily all such
# stale clusters do. But merges must earn that, or a hub would wake its followers in every round,
# and a long row of single merges would read all clusters each time. Short of credit, the rounds
# wake those that others point at, and otherwise follow the pointers as the chain does.

from core.sorting cimport Item
from core.threads cimport SpanTask, SpanWork
from core.tuning cimport (CREDIT_TO_READ, MERGES_AFTER_READING, READ_PER_SEARCH, SEARCHES_PER_MERGE,
                          SHARE_THAT_PAYS)

cdef struct LastSearch:
    slot_t merges, round


@cython.final
cdef class Rounds:
    cdef Index index
    cdef Forest forest
    cdef Item* nearest  # by slot; NOBODY once it is known to be beyond the horizon
    cdef LastSearch* turns
    cdef slot_t* active  # those that may still merge, and some that no longer can
    cdef slot_t* searching
    cdef slot_t* woken  # for the next round
    cdef slot_t* found  # the result of a sift
    cdef slot_t* path  # of pointers that were followed
    cdef slot_t* depth_of  # by slot: its place on the path, if it is there
    cdef idx round, active_count, search_count, woken_count, depth
    cdef idx credit  # in searches
    cdef idx next_reading  # the count of merges from which all clusters may be checked again
    cdef idx next_sleeper

    def __init__(self, Index index):
        cdef Job job = index.job
        cdef idx n = index.forest.n
        self.index, self.forest = index, index.forest
        self.nearest = <Item*>job.take(n, sizeof(Item))
        self.turns = <LastSearch*>job.take(n, sizeof(LastSearch))
        self.searching = <slot_t*>job.take(4 * n, sizeof(slot_t))
        self.woken, self.found = self.searching + n, self.searching + 2 * n
        self.path, self.depth_of = self.searching + 3 * n, job.slots(n)
        self.active, self.active_count = job.slots(n, 0, 1), n
        self.search_count = self.drop_inactive()
        memcpy(self.searching, self.active, self.search_count * sizeof(slot_t))

    cdef inline bint is_active(self, idx x) noexcept nogil:
        return self.forest.is_live(x) and (self.round == 0 or self.nearest[x].index != NOBODY)

    cdef inline bint has_merged(self, idx slot, idx x) noexcept nogil:
        """Since x searched."""
        return (not self.forest.is_live(slot)) | (
            self.forest.node(slot) >= self.forest.n + self.turns[x].merges)

    cdef inline bint is_stale(self, idx x) noexcept nogil:
        """Of an active slot."""
        return self.has_merged(x, x) | self.has_merged(self.nearest[x].index, x)

    # On all threads.

    cdef idx keep_active(self, void* _, Span span) noexcept nogil:
        cdef idx k, end = span.start
        for k in range(span.start, span.stop):
            self.active[end] = self.active[k]
            end += self.is_active(self.active[k])
        return end

    cdef idx drop_inactive(self) except -1 nogil:
        self.active_count = self.index.job.sift(
            SpanTask(<SpanWork>Rounds.keep_active, <void*>self, NULL), self.active_count, 3,
            self.active)
        return self.active_count

    cdef idx keep_stale(self, void* _, Span span) noexcept nogil:
        cdef idx k, end = span.start
        for k in range(span.start, span.stop):
            self.found[end] = self.active[k]
            end += self.is_stale(self.active[k])
        return end

    cdef idx take_turns(self, void* _, Span span) noexcept nogil:
        cdef idx k
        for k in range(span.start, span.stop):
            self.turns[self.searching[k]] = LastSearch(self.forest.count, self.round)
        return span.stop

    cdef idx keep_reciprocal(self, void* _, Span span) noexcept nogil:
        """One of each pair."""
        cdef idx k, x, y, end = span.start
        for k in range(span.start, span.stop):
            x = self.found[end] = self.searching[k]
            y = self.nearest[x].index
            if y != NOBODY and self.nearest[y].index == x:
                end += x < y if self.turns[y].round == self.round else not self.is_stale(y)
        return end

    # A round.

    cdef int play(self) except -1 nogil:
        self.round += 1
        self.index.job.each_span(SpanTask(<SpanWork>Rounds.take_turns, <void*>self, NULL),
                                 self.search_count, 2)
        self.index.nearest_of_all(Slots(self.searching, self.search_count), self.nearest)
        return self.merge(Slots(self.found, self.index.job.sift(
            SpanTask(<SpanWork>Rounds.keep_reciprocal, <void*>self, NULL), self.search_count, 10,
            self.found)))

    cdef int merge(self, Slots pairs) except -1 nogil:
        self.index.merge_all(Pairs(pairs, self.nearest))
        self.credit += SEARCHES_PER_MERGE * pairs.count
        return self.forest.tick(100)

    cdef idx choose_searchers(self) except -1 nogil:
        """Returns how many there are: none if nothing more can merge."""
        cdef idx k, x, stale = 0, reading = 1 + self.active_count // READ_PER_SEARCH
        if self.forest.is_done():
            return 0
        if self.credit >= CREDIT_TO_READ * reading and self.forest.count >= self.next_reading:
            self.credit -= reading
            stale = self.index.job.sift(SpanTask(<SpanWork>Rounds.keep_stale, <void*>self, NULL),
                                        self.drop_inactive(), 10, self.found)
            if stale * SHARE_THAT_PAYS < self.active_count:
                self.next_reading = self.forest.count + MERGES_AFTER_READING * reading
        if 0 < stale <= self.credit:
            self.searching, self.found = self.found, self.searching
            self.search_count, self.credit = stale, self.credit - stale
            return stale
        self.woken_count = 0
        for k in range(self.search_count):
            x = self.forest.look_up(self.searching[k])
            if self.has_merged(x, x):
                self.wake(x)
            elif self.is_active(x) and not self.is_stale(x):
                self.wake(self.nearest[x].index)
            self.index.job.tick(10)
        for k in range(min(stale, self.credit)):
            self.wake(self.found[(self.next_sleeper + k) % stale])
        if stale:
            self.next_sleeper, self.credit = self.next_sleeper + self.credit, 0
        if self.woken_count == 0:
            self.follow_pointers()
        self.searching, self.woken = self.woken, self.searching
        self.search_count = 0 if self.forest.is_done() else self.woken_count
        return self.search_count

    cdef inline void wake(self, idx x) noexcept nogil:
        if self.turns[x].round <= self.round and self.is_active(x) and self.is_stale(x):
            self.woken[self.woken_count], self.turns[x].round = x, self.round + 1
            self.woken_count += 1

    cdef int follow_pointers(self) except -1 nogil:
        """They lead to a stale cluster; or a ladder of near-ties leads them in a circle, on which
        any pair may merge. The path is kept, but only its part from `linked` on is still sure."""
        cdef idx x, y, linked = self.depth
        while self.woken_count == 0 and self.active_count:
            self.index.job.tick(10)
            if self.depth == 0:
                self.path[0] = x = self.active[self.active_count - 1]
                self.depth, self.depth_of[x] = self.is_active(x), 0
                self.active_count -= not self.depth
                continue
            x, linked = self.path[self.depth - 1], min(linked, self.depth - 1)
            y = self.nearest[x].index
            if not self.is_active(x):
                self.depth -= 1
            elif self.is_stale(x):
                self.wake(x)
            elif not self.is_active(y):  # so they are tied with the horizon
                self.nearest[x].index = NOBODY
            elif self.depth_of[y] >= self.depth or self.path[self.depth_of[y]] != y:
                self.path[self.depth], self.depth_of[y] = y, self.depth
                self.depth += 1
            elif self.depth_of[y] < linked:
                self.depth = self.depth_of[y] + 1
            else:
                self.merge(Slots(self.path + self.depth - 1, 1))
                self.wake(max(x, y))
        return 0


cdef int run_rounds(Index index) except -1:
    """Makes every merge up to the index's horizon, and perhaps some more."""
    cdef Rounds rounds = Rounds(index)
    index.forest.order = UNSORTED
    with nogil:
        rounds.play()
        index.ties.preview(index.forest)
        while rounds.choose_searchers():
            rounds.play()
    return 0
