# A bounded memory of distances between nodes; a new pair overwrites its hash's old one.

from core.sorting cimport scramble

cdef struct Remembered:
    slot_t a, b
    double distance


@cython.final
cdef class PairCache:
    cdef Remembered* table
    cdef uint64_t mask

    def __init__(self, Job job, idx entries):
        self.mask = 63
        while <idx>self.mask < entries:
            self.mask = 2 * self.mask + 1
        self.table = <Remembered*>job.slots((self.mask + 1) * sizeof(Remembered) // 4, -1)

    cdef inline Remembered* entry(self, idx a, idx b) noexcept nogil:
        return self.table + (scramble((<uint64_t>max(a, b) << 32) | min(a, b)) & self.mask)

    cdef inline bint recall(self, idx a, idx b, double* distance) noexcept nogil:
        cdef Remembered* entry = self.entry(a, b)
        if entry.a != max(a, b) or entry.b != min(a, b):
            return False
        distance[0] = entry.distance
        return True

    cdef inline void remember(self, idx a, idx b, double distance) noexcept nogil:
        self.entry(a, b)[0] = Remembered(max(a, b), min(a, b), distance)
