# For each point or cluster, a short sorted list of its nearest candidates.

from distances.sums cimport PANEL

cdef enum:
    SHIFTED = 8  # insert() needs a multiple of this length


@cython.final
cdef class Lists:
    """The last key of a list is its bound: whatever is not listed is at least that far."""
    cdef idx length
    cdef double* keys
    cdef slot_t* slots  # NOBODY in an unused place
    cdef double* bounds  # a copy of the last keys, contiguous for vector comparisons

    def __init__(self, Job job, idx n, idx length, bint cleared=True):
        cdef idx owner
        self.length = length
        # insert() reads, and discards, the entry before a list.
        self.keys = <double*>job.take(n * length + SHIFTED, sizeof(double)) + SHIFTED
        self.slots = <slot_t*>job.take(n * length + SHIFTED, sizeof(slot_t)) + SHIFTED
        self.bounds = job.doubles(n + PANEL, INFINITY)
        if cleared:
            for owner in range(n):
                self.clear(owner, INFINITY)

    cdef inline void insert(self, idx owner, idx slot, double key) noexcept nogil:
        """Without branches: in vectors, from the end of the list to its start."""
        cdef double* keys = self.keys + owner * self.length
        cdef double new_keys[SHIFTED]
        cdef int j, k, start = self.length, place = 0
        invariant(self.length % SHIFTED == 0)
        if not key < self.bounds[owner]:
            return
        self.bounds[owner] = max(key, keys[self.length - 2])
        for k in range(self.length // SHIFTED):
            place += popcount(which_upto(keys + k * SHIFTED, SHIFTED, key))
        while start:
            start -= SHIFTED
            for j in range(SHIFTED // LANES):
                k = start + j * LANES
                store(new_keys + j * LANES, vmin(load(keys + k), vmax(
                    -keep_lanes(~<unsigned>(k == 0), -load(keys + k - 1)), splat(key))))
            memcpy(keys + start, new_keys, sizeof(new_keys))
            shift_slots(self.slots + owner * self.length + start, place - start, slot)

    cdef inline void clear(self, idx owner, double bound) noexcept nogil:
        cdef idx k
        for k in range(owner * self.length, (owner + 1) * self.length):
            self.keys[k], self.slots[k] = bound, NOBODY
        self.bounds[owner] = bound
