# A set of slots that can be listed, and changed in constant time.


@cython.final
cdef class SlotSet:
    cdef slot_t* slots
    cdef slot_t* place
    cdef idx count

    def __init__(self, Job job, idx n):
        self.slots, self.place = job.slots(n), job.slots(n, NOBODY)

    cdef inline Slots all(self) noexcept nogil:
        return Slots(self.slots, self.count)

    cdef inline bint has(self, idx slot) noexcept nogil:
        return self.place[slot] != NOBODY

    cdef inline void add(self, idx slot) noexcept nogil:
        if not self.has(slot):
            self.slots[self.count], self.place[slot] = slot, self.count
            self.count += 1

    cdef inline void discard(self, idx slot) noexcept nogil:
        if self.has(slot):
            self.count -= 1
            self.slots[self.place[slot]] = self.slots[self.count]
            self.place[self.slots[self.count]] = self.place[slot]
            self.place[slot] = NOBODY
