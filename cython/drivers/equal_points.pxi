# The first merges, those of equal points, without any distances.
#
# Under SciPy's ties, which of them merge first depends on the heap's layout. Entries that are not 0
# always sink below those that are, whatever their values, so calling them all 1 gives that order.

from core.sorting cimport Item


@cython.final
cdef class EqualPoints(Index):
    cdef Duplicates duplicates
    cdef Centroids centroids

    cdef int search(self, idx x, idx _floor, Shortlist* shortlist, int _thread) except -1 nogil:
        if self.duplicates.next[x] != NOBODY:
            self.ties.offer(shortlist, self.forest.find(self.duplicates.next[x]), 0)
        elif x < self.forest.n - 1:
            self.ties.offer(shortlist, self.forest.n - 1, 1)
        return 0

    cdef double distance(self, idx x, idx y) noexcept nogil:
        return self.duplicates.first[x] != self.duplicates.first[y]

    cdef void watch(self, idx z, double bound) noexcept nogil:
        pass

    cdef idx closer(self, idx y, Item* found) except -1 nogil:
        return 0

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        self.centroids.join(x, y, height)
        return 0


cdef int merge_in_heap_order(CentroidIndex index, Duplicates duplicates) except -1:
    cdef EqualPoints equal = EqualPoints()
    cdef Forest forest = index.forest
    cdef idx slot, wanted = forest.wanted
    equal.attach(forest, EXACT_TIES, index.method, 1)
    equal.duplicates, equal.centroids = duplicates, index.centroids
    forest.wanted = 0
    for slot in range(forest.n):
        forest.wanted += duplicates.next[slot] != NOBODY
    run_heap(equal)
    forest.wanted = wanted
    return 0


cdef int merge_in_rank_order(CentroidIndex index, Duplicates duplicates) except -1:
    cdef idx slot
    with nogil:
        for slot in range(index.forest.n):
            if duplicates.next[slot] != NOBODY:
                index.join(slot, duplicates.next[slot], 0)
            index.job.tick(20)
    return 0
