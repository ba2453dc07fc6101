# The interface between the drivers and the ways of finding near clusters.

from core.methods cimport Method
from core.sorting cimport Item


cdef struct Pairs:  # each slot with its nearest
    Slots slots
    const Item* nearest  # by slot

cdef struct Batch:  # of searches
    Slots slots
    Item* nearest  # by slot
    bint last_resort
    bint above  # whether a search wants only the least distance to the slots above


cdef inline int require_steady(bint as_expected) except -1 nogil:
    """Given distances are read in place and some twice, so a driver cannot trust them to agree."""
    if not as_expected:
        with gil:
            raise InputChanged
    return 0


cdef class Index:
    cdef Job job
    cdef Forest forest
    cdef TieBreaker ties
    cdef Method method
    cdef Shortlist* shortlists  # by thread, a few cache lines apart
    cdef double horizon  # a search without a predecessor may ignore whatever is farther

    cdef int attach(self, Forest forest, TieBreaker ties, Method method, int threads) except -1:
        cdef int thread
        self.job, self.forest, self.ties, self.method = forest.job, forest, ties, method
        self.horizon = DBL_MAX
        self.shortlists = <Shortlist*>self.job.take(4 * threads, sizeof(Shortlist))
        for thread in range(threads):
            self.shortlist(thread).items = <Item*>self.job.take(forest.n, sizeof(Item))
        return 0

    @cython.final
    cdef inline Shortlist* shortlist(self, int thread) noexcept nogil:
        return self.shortlists + 4 * thread

    @cython.final
    cdef inline void begin_search(self, Shortlist* shortlist, idx predecessor) noexcept nogil:
        restart(shortlist)
        if predecessor == NOBODY:
            shortlist.limit = self.horizon

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int thread) except -1 nogil:
        """Offer every live cluster above slot `floor` that might be tied for nearest to x."""
        abstract()

    cdef int nearest(self, idx x, idx floor, idx predecessor, Item* found) except -1 nogil:
        """The tie-breaker's choice among the slots above `floor`, as (distance, slot)."""
        self.begin_search(self.shortlists, predecessor)
        self.search(x, floor, self.shortlists, 0)
        found[0] = self.ties.choose(x, self.shortlists, predecessor)
        return self.job.tick(500)

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        """Join slots x < y, in the forest too."""
        abstract()

    # For the rounds, on all threads. `nearest` goes by slot.

    cdef int nearest_of_all(self, Slots slots, Item* nearest) except -1 nogil:
        """NOBODY for a slot whose nearest is beyond the horizon."""
        abstract()

    cdef int merge_all(self, Pairs pairs) except -1 nogil:
        """No slot is in two of them."""
        abstract()

    # For the heap and the closest-pair drivers.

    cdef double distance(self, idx x, idx y) noexcept nogil:
        """The distance between two live slots."""
        abstract()

    cdef int first_neighbours(self, Item* nearest) except -1:
        """For each live slot, its nearest above; for canonical ties just the least distance."""
        with nogil:
            return self.find_above(0, self.forest.n, nearest)

    @cython.final
    cdef int find_above(self, idx start, idx stop, Item* nearest) except -1 nogil:
        cdef idx x
        for x in range(start, min(stop, self.forest.n - 1)):
            if self.forest.is_live(x) and self.ties.canonical:
                restart(self.shortlists)
                self.search(x, x, self.shortlists, 0)
                nearest[x].key = self.shortlists.best
                self.job.tick(500)
            elif self.forest.is_live(x):
                self.nearest(x, x, NOBODY, nearest + x)
        return 0

    cdef void watch(self, idx z, double bound) noexcept nogil:
        """Have closer() report z whenever a union comes within this bound of it."""
        abstract()

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        """After a merge into y: the watched slots below it that it may undercut, ascending.

        An index with exact distances reports only those that it does, and watches them at that.
        """
        abstract()
