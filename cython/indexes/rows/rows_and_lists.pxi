# The general index in linear memory: SciPy's own numbers, for any distance between points and any
# reducible method.
#
# A cluster has either a row or a list. Most searches are settled by the list, with a few distances
# measured on demand. A cluster whose list cannot decide gets a row, in one batch with others that
# will soon need theirs. A row that has to go leaves a new list behind.

from core.sorting cimport Item
from core.tuning cimport BATCH_POINTS, SIZES_TO_KEEP_ROW
from distances.sums cimport PANEL

cdef struct Gathering:  # the clusters that get their rows together
    slot_t slots[BATCH_POINTS]
    idx count, most
    idx room  # for more points


@cython.final
cdef class RowsAndLists(RowCache):
    """A search of a list ignores the floor, which only makes the driver's bounds lower."""
    cdef LastingLists near
    cdef double slack  # the share by which roundings can take a distance below its bound
    # A row is worth its cluster's size, plus the worth of the last row that had gone by its latest
    # use (GreedyDual: Young 1994, Algorithmica 11:525).
    cdef MinTree worth
    cdef double last_worth
    cdef idx latest  # the slot whose row was used last

    cdef inline void touch(self, idx x) noexcept nogil:
        self.worth.assign(x, self.last_worth + self.size(x))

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

    cdef inline bint may_tie(self, double bound, const Shortlist* shortlist) noexcept nogil:
        # Widened again, since a merge within the tolerance can take Ward's distance below a bound.
        return bound - fabs(bound) * self.slack <= self.ties.widen(shortlist.limit)

    cdef bint consult(self, idx x, Shortlist* shortlist) noexcept nogil:
        """Search the list of x, and return whether that settles it."""
        cdef double* keys = self.near.keys(x)
        cdef slot_t* tags = self.near.tags(x)
        cdef double bound = self.near.lists.bounds[x]
        cdef idx k, slot, least, count = self.near.refresh(x)
        for k in range(count):
            if tags[k] >= 0 and keys[k] <= shortlist.limit:
                self.ties.offer(shortlist, self.forest.slot_of(tags[k]), keys[k])
        while not self.job.halted(0, 10 * count + <idx>(4 * self.source.cost)):
            least = NOBODY
            for k in range(count):
                if tags[k] < 0 and keys[k] < (bound if least == NOBODY else keys[least]):
                    least = k
            if least == NOBODY or not self.may_tie(keys[least], shortlist):
                break
            slot = self.forest.slot_of(as_bound(tags[least]))
            keys[least], tags[least] = self.distance(x, slot), as_bound(tags[least])
            self.ties.offer(shortlist, slot, keys[least])
        return not self.may_tie(bound, shortlist)

    cdef void list_row(self, idx x, bint holders_too) noexcept nogil:
        """Make the list of x from its row."""
        cdef const double* row = self.row(x)
        cdef idx slot, column = self.first_upto(row, 0, DBL_MAX)
        self.near.lists.clear(x, INFINITY)
        while column != NOBODY:
            slot = self.slot_at[column]
            if holders_too or not self.pool.holds(slot):
                self.near.lists.insert(x, self.forest.node(slot), row[column])
            column = self.first_upto(row, column + 1,
                                     nextafter(self.near.lists.bounds[x], -INFINITY))
        self.job.halted(0, self.width)

    cdef void evict(self, idx x) noexcept nogil:
        self.list_row(x, True)
        self.drop_row(x)
        self.worth.assign(x, INFINITY)

    cdef inline bint keeps_row(self, idx x, idx other) noexcept nogil:
        """Whether x holds a row, and should make that of the other so as to merge them."""
        return self.pool.holds(x) and self.size(x) >= SIZES_TO_KEEP_ROW * self.size(other)

    cdef bint will_need_row(self, idx x) noexcept nogil:
        """Since its list is spent, or since it is about to join a large cluster."""
        cdef Shortlist* shortlist = self.shortlist(1)
        self.begin_search(shortlist, NOBODY)
        if not self.consult(x, shortlist):
            return True
        cdef idx partner = self.ties.choose(x, shortlist, NOBODY).index
        return partner != NOBODY and self.keeps_row(partner, x)

    cdef inline bint gather(self, Gathering* batch, idx x) noexcept nogil:
        """Returns whether the batch has room for more."""
        if batch.count == 0:
            batch.room = max(<idx>BATCH_POINTS, round_up(self.size(x), PANEL))
        batch.slots[batch.count] = x
        batch.count, batch.room = batch.count + 1, batch.room - self.size(x)
        return batch.room > 0 and batch.count < batch.most

    cdef int give_rows(self, Gathering* batch) except -1 nogil:
        cdef idx k
        while self.pool.room() < batch.count:
            self.last_worth = self.worth.least
            self.evict(self.worth.first_upto(self.last_worth))
        self.make_rows(Slots(&batch.slots[0], batch.count))
        for k in range(batch.count):
            self.touch(batch.slots[k])
        batch.count = 0
        return 0

    cdef int provide(self, idx x) except -1 nogil:
        """Give x a row; and all the others, each pair once, if they fit."""
        cdef Gathering batch
        cdef idx k, slot
        batch.count, batch.most = 0, self.pool.most_rows() // 2
        if self.pool.most_rows() >= self.forest.live():
            for slot in range(self.forest.n):
                if self.forest.is_live(slot) and not self.pool.holds(slot) and (
                        not self.gather(&batch, slot)):
                    self.give_rows(&batch)
        elif self.gather(&batch, x) and self.pool.holds(self.latest):
            self.list_row(self.latest, False)
            for k in range(self.near.refresh(self.latest)):
                slot = self.forest.slot_of(self.near.tags(self.latest)[k])
                if slot != x and self.size(slot) <= batch.room and self.will_need_row(slot) and (
                        not self.gather(&batch, slot)):
                    break
        return self.give_rows(&batch) if batch.count else 0

    cdef double* row_to_search(self, idx x) except NULL nogil:
        if not self.pool.holds(x):
            self.provide(x)
        self.touch(x)
        self.latest = x
        self.job.tick(self.width)
        return self.row(x)

    cdef inline idx column(self, idx slot) noexcept nogil:
        return NOBODY if slot == NOBODY else self.column_of[slot]

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        cdef idx k
        if self.pool.holds(x) or not self.consult(x, shortlist):
            restart(shortlist)
            self.offer_row(self.row_to_search(x), self.column(floor) + 1, shortlist)
            for k in range(shortlist.count):
                shortlist.items[k].index = self.slot_at[shortlist.items[k].index]
        return 0

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        self.begin_search(self.shortlists, predecessor)
        if not self.pool.holds(x) and self.consult(x, self.shortlists):
            found[0] = self.ties.choose(x, self.shortlists, predecessor)
        else:
            found[0] = self.choose_in(self.row_to_search(x), self.column(floor) + 1,
                                      self.column(predecessor))
            if found.index != NOBODY:
                found.index = self.slot_at[found.index]
        return self.job.tick(500)

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        cdef idx holder = x if self.pool.holds(x) else y, other = x + y - holder
        if self.pool.holds(holder) and not self.pool.holds(other):
            if self.keeps_row(holder, other):
                self.latest = holder
                self.worth.assign(holder, INFINITY)
                self.provide(other)
            else:
                self.evict(holder)
        if not self.pool.holds(y):
            self.near.unite(x, y, height)
        self.join(x, y, height)
        self.worth.assign(x, INFINITY)
        if self.pool.holds(y):
            self.touch(y)
            self.latest = y
        return 0

    cdef int first_neighbours(self, Item* nearest) except -1:
        cdef idx x
        for x in range(self.forest.n):
            nearest[x].key = self.near.keys(x)[0]
        return 0


cdef RowsAndLists new_rows_and_lists(Distances source, TieBreaker ties, LastingLists near,
                                     idx budget, Executor executor):
    """The rows take `budget` doubles."""
    cdef RowsAndLists index = RowsAndLists.__new__(RowsAndLists)
    index.attach(near.forest, ties, near.method, 2)
    index.set_up(source, budget, executor)
    index.near, index.worth = near, new_min_tree(source.job, source.n)
    index.slack = 8 * (source.n + 1000) * DBL_EPSILON  # a few for each level of a tree
    return index
