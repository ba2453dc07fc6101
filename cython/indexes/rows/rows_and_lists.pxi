# The general index in linear memory: SciPy's own numbers, for any distance between points.
#
# A cluster has either a row or a list. Most searches are settled by the list, with a few distances
# measured on demand. A cluster whose list cannot decide gets a row, in one batch with others that
# will soon need theirs. A row that has to go leaves a new list behind.

from core.sorting cimport Item
from core.tuning cimport BATCH_POINTS, SIZES_TO_KEEP_ROW, UNUSED_PER_USED
from distances.sums cimport PANEL

cdef struct Gathering:  # the clusters that get their rows together
    slot_t slots[BATCH_POINTS]
    idx count, most
    idx room  # for more points


cdef class RowsAndLists(RowCache):
    cdef LastingLists near
    cdef SlotSet unlisted  # clusters that the lists don't speak of, and that so must hold a row
    cdef double slack  # the share by which roundings can take a distance below its bound
    # A row is worth its cluster's size, plus the worth of the last row that had gone by its latest
    # use (GreedyDual: Young 1994, Algorithmica 11:525).
    cdef MinTree worth
    cdef double last_worth
    cdef idx latest  # the slot whose row was used last

    cdef slot_t* foreseen  # by slot: whether its row was made ahead, and is not used yet
    cdef idx foresight  # the points in a batch: fewer while such rows go unused

    cdef int build(self, Distances source, TieBreaker ties, LastingLists near, idx budget,
                   Executor executor) except -1:
        """The rows take `budget` doubles."""
        self.attach(near.forest, ties, near.method, 2)
        self.set_up(source, budget, executor)
        self.near, self.unlisted = near, SlotSet(self.job, source.n)
        self.worth, self.foreseen = new_min_tree(self.job, source.n), self.job.slots(source.n)
        self.foresight = BATCH_POINTS
        self.slack = 8 * (source.n + 1000) * DBL_EPSILON  # a few for each level of a tree
        return 0

    @cython.final
    cdef inline void judge_foresight(self, idx x, idx change) noexcept nogil:
        self.foresight = min(max(self.foresight + change * self.foreseen[x], <idx>PANEL),
                             <idx>BATCH_POINTS)
        self.foreseen[x] = False

    @cython.final
    cdef inline void touch(self, idx x) noexcept nogil:
        self.worth.assign(x, self.last_worth + self.size(x))
        self.judge_foresight(x, UNUSED_PER_USED)

    cdef double distance(self, idx x, idx y) noexcept nogil:
        cdef double known
        cdef idx folds
        if self.pool.holds(x):
            x, y = y, x
        if self.pool.holds(y):
            return self.row(y)[self.column_of[x]]
        if self.near.recall(y, self.forest.node(x), &known):
            return known
        if self.forest.is_point(x) and self.forest.is_point(y):
            return self.source.pair(x, y)
        return self.recurrence.between(self.forest.node(x), self.forest.node(y), &folds)

    @cython.final
    cdef inline bint may_tie(self, double bound, const Shortlist* shortlist) noexcept nogil:
        # Widened again, since a merge within the tolerance can take Ward's distance below a bound.
        return bound - fabs(bound) * self.slack <= self.ties.widen(shortlist.limit)

    @cython.final
    cdef bint consult(self, idx x, idx floor, Shortlist* shortlist) noexcept nogil:
        """Search the list of x, and return whether that settles it."""
        cdef double* keys = self.near.keys(x)
        cdef slot_t* tags = self.near.tags(x)
        cdef double bound = self.near.lists.bounds[x]
        cdef idx k, slot, least, count = self.near.refresh(x)
        for k in range(self.unlisted.count):
            slot = self.unlisted.slots[k]
            if slot > floor:
                self.ties.offer(shortlist, slot, self.row(slot)[self.column_of[x]])
        for k in range(count):
            if tags[k] >= 0 and keys[k] <= shortlist.limit and self.forest.slot_of(tags[k]) > floor:
                self.ties.offer(shortlist, self.forest.slot_of(tags[k]), keys[k])
        while not self.job.halted(0, 10 * count + <idx>(4 * self.source.cost)):
            least = NOBODY
            for k in range(count):
                if tags[k] < 0 and keys[k] < (bound if least == NOBODY else keys[least]) and (
                        self.forest.slot_of(as_bound(tags[k])) > floor):
                    least = k
            if least == NOBODY or not self.may_tie(keys[least], shortlist):
                break
            slot = self.forest.slot_of(as_bound(tags[least]))
            keys[least], tags[least] = self.distance(x, slot), as_bound(tags[least])
            self.ties.offer(shortlist, slot, keys[least])
        return not self.may_tie(bound, shortlist)

    @cython.final
    cdef void list_least(self, idx x, const double* row, bint to_foresee) noexcept nogil:
        """Write the least entries of a row into the list of x, which holds a row of its own.

        `to_foresee` lists only clusters without a row, and tied ones in the order of their turns.
        """
        cdef idx slot, column = self.first_upto(row, 0, DBL_MAX)
        cdef double tied = self.ties.widen(self.least(row, 0)) if to_foresee else -INFINITY
        self.near.lists.clear(x, INFINITY)
        while column != NOBODY and self.near.lists.bounds[x] > tied:
            slot = self.slot_at[column]
            if not (self.pool.holds(slot) if to_foresee else self.unlisted.has(slot)):
                self.near.lists.insert(x, self.forest.node(slot), max(row[column], tied))
            column = self.first_upto(row, column + 1,
                                     nextafter(self.near.lists.bounds[x], -INFINITY))
        self.job.halted(0, self.width)

    cdef void evict(self, idx x) noexcept nogil:
        self.list_least(x, self.row(x), False)
        self.drop_row(x)
        self.worth.assign(x, INFINITY)
        self.judge_foresight(x, -1)

    @cython.final
    cdef inline bint keeps_row(self, idx x, idx other) noexcept nogil:
        """Whether x holds a row, and should make that of the other so as to merge them."""
        return self.pool.holds(x) and self.size(x) >= SIZES_TO_KEEP_ROW * self.size(other)

    cdef const double* likely_next(self) noexcept nogil:
        """By column: the lower, the sooner the driver is likely to come to it."""
        return self.row(self.latest)

    cdef bint will_need_row(self, idx x) noexcept nogil:
        """Since its list is spent, or since it is about to join a large cluster."""
        cdef Shortlist* shortlist = self.shortlist(1)
        self.begin_search(shortlist, NOBODY)
        if not self.consult(x, NOBODY, shortlist):
            return True
        cdef idx partner = self.ties.choose(x, shortlist, NOBODY).index
        return partner != NOBODY and self.keeps_row(partner, x)

    @cython.final
    cdef inline bint gather(self, Gathering* batch, idx x) noexcept nogil:
        """Returns whether the batch has room for more."""
        batch.room = max(batch.room, round_up(self.size(x), PANEL) * (batch.count == 0))
        batch.slots[batch.count] = x
        batch.count, batch.room = batch.count + 1, batch.room - self.size(x)
        return batch.room > 0 and batch.count < self.pool.most_rows() // 2

    @cython.final
    cdef int give_rows(self, Gathering* batch) except -1 nogil:
        """And start the next batch."""
        cdef idx k
        while self.pool.room() < batch.count:
            self.last_worth = self.worth.least
            self.evict(self.worth.first_upto(self.last_worth))
        if batch.count:
            self.make_rows(Slots(&batch.slots[0], batch.count))
        for k in range(batch.count):
            self.worth.assign(batch.slots[k], self.last_worth + self.size(batch.slots[k]))
        batch.count, batch.room = 0, BATCH_POINTS
        return 0

    @cython.final
    cdef int provide(self, idx x) except -1 nogil:
        """Give x a row; and all the others, each pair once, if they fit."""
        cdef Gathering batch
        cdef idx k, slot
        batch.count, batch.room = 0, self.foresight & -PANEL
        if self.pool.most_rows() >= self.forest.live():
            for slot in range(self.forest.n):
                if self.forest.is_live(slot) and not self.pool.holds(slot) and (
                        not self.gather(&batch, slot)):
                    self.give_rows(&batch)
        elif self.gather(&batch, x) and self.pool.holds(self.latest):
            self.list_least(self.latest, self.likely_next(), True)
            for k in range(self.near.refresh(self.latest)):
                slot = self.forest.slot_of(self.near.tags(self.latest)[k])
                if slot != x and self.size(slot) <= batch.room and self.will_need_row(slot):
                    self.foreseen[slot] = True
                    if not self.gather(&batch, slot):
                        break
        return self.give_rows(&batch)

    @cython.final
    cdef double* row_to_search(self, idx x) except NULL nogil:
        if not self.pool.holds(x):
            self.provide(x)
        self.touch(x)
        self.latest = x
        self.job.tick(self.width)
        return self.row(x)

    @cython.final
    cdef inline idx column(self, idx slot) noexcept nogil:
        return NOBODY if slot == NOBODY else self.column_of[slot]

    @cython.final
    cdef inline idx in_slots(self, Item* items, idx count) noexcept nogil:
        cdef idx k
        for k in range(count):
            items[k].index = self.slot_at[items[k].index]
        return count

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef const double* row
        if self.pool.holds(x) or not self.consult(x, floor, shortlist):
            row = self.row_to_search(x)
            restart(shortlist)
            self.offer_row(row, self.column(floor) + 1, shortlist)
            self.in_slots(shortlist.items, shortlist.count)
        return 0

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        self.begin_search(self.shortlists, predecessor)
        if not self.pool.holds(x) and self.consult(x, floor, self.shortlists):
            found[0] = self.ties.choose(x, self.shortlists, predecessor)
        else:
            found[0] = self.choose_in(self.row_to_search(x), self.column(floor) + 1,
                                      self.column(predecessor))
            self.in_slots(found, found.index != NOBODY)
        return self.job.tick(500)

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef idx holder = x if self.pool.holds(x) else y, other = x + y - holder
        if self.pool.holds(holder) and not self.pool.holds(other):
            if self.keeps_row(holder, other):
                self.provide_beside(other, holder)
            else:
                self.evict(holder)
        if not self.pool.holds(y):
            self.near.unite(x, y, height)
        return self.join_held(x, y, height)

    @cython.final
    cdef int provide_beside(self, idx x, idx holder) except -1 nogil:
        """Give x a row, and not at the cost of the holder's."""
        self.latest = holder
        self.worth.assign(holder, INFINITY)
        return self.provide(x)

    @cython.final
    cdef int join_held(self, idx x, idx y, double height) except -1 nogil:
        self.join(x, y, height)
        self.worth.assign(x, INFINITY)
        self.judge_foresight(x, UNUSED_PER_USED)
        if self.pool.holds(y):
            self.touch(y)
            self.latest = y
        return 0

    cdef int first_neighbours(self, Item* nearest) except -1:
        cdef Gathering batch
        cdef idx x, done = 0
        batch.count, batch.room = 0, BATCH_POINTS
        with nogil:
            for x in range(self.forest.n - 1):
                restart(self.shortlists)
                if not self.forest.is_live(x) or self.pool.holds(x) or (
                        self.consult(x, x, self.shortlists)):
                    continue
                if not self.gather(&batch, x):
                    self.give_rows(&batch)
                    self.find_above(done, x + 1, nearest)
                    done = x + 1
            self.give_rows(&batch)
            return self.find_above(done, self.forest.n, nearest)
