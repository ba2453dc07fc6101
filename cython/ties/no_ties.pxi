# SciPy's tree where nothing is nearly tied. The order of the merges then decides nothing, so any
# driver may make them. The plan fails at the first tie.

from core.sorting cimport Item


@cython.final
cdef class NoTies(TieBreaker):
    cdef Distances source
    cdef Item* by_height

    def __init__(self, Distances source):
        self.source, self.rtol, self.atol = source, REPLAY_TOLERANCE, source.error
        self.by_height = <Item*>source.job.take(source.n, sizeof(Item))

    cdef Item choose(self, idx x, Shortlist* shortlist, idx predecessor) noexcept nogil:
        if tie_count(shortlist) > 1:
            self.source.job.give_up()
        return TieBreaker.choose(self, x, shortlist, predecessor)

    cdef int preview(self, Forest forest) except -1 nogil:
        cdef idx k
        for k in range(forest.count):
            self.by_height[k] = Item(forest.merges[k].height, k)
        sort_items(forest.job, self.by_height, forest.count)
        return self.settle(forest, self.by_height)

    cdef int settle(self, Forest forest, Item* by_height) except -1 nogil:
        cdef idx k
        for k in range(forest.count):
            if is_doubtful(self, self.source, by_height[k - 1].key if k else -INFINITY,
                           by_height + k, forest.count - k):
                forest.job.give_up()
        return forest.job.tick(forest.count)
