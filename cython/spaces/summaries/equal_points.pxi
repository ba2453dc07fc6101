# The first merges, those of equal points, without any distances.
#
# Under SciPy's ties, which of them merge first depends on the heap's layout. Entries that are not 0
# always sink below those that are, whatever their values, so calling them all 1 gives that order.


@cython.final
cdef class EqualPoints(Space):
    cdef Twins twins
    cdef Summaries summaries

    cdef int search(self, idx x, idx _floor, Shortlist* shortlist, int _thread) except -1 nogil:
        if self.twins.next[x] != NOBODY:
            self.referee.offer(shortlist, self.forest.find(self.twins.next[x]), 0)
        elif x < self.forest.n - 1:
            self.referee.offer(shortlist, self.forest.n - 1, 1)
        return 0

    cdef double distance(self, idx x, idx y) noexcept nogil:
        return self.twins.first[x] != self.twins.first[y]

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        self.summaries.join(x, y, height)
        return 0


cdef int merge_in_heap_order(SummarySpace space, Twins twins) except -1:
    cdef EqualPoints equal = EqualPoints()
    equal.attach(space.forest, Referee(False), space.method, 1)
    equal.twins, equal.summaries = twins, space.summaries
    return run_heap(equal, 1)


cdef int merge_in_rank_order(SummarySpace space, Twins twins) except -1:
    cdef idx slot
    with nogil:
        for slot in range(space.forest.n):
            if twins.next[slot] != NOBODY:
                space.join(slot, twins.next[slot], 0)
            space.job.tick(20)
    return 0
