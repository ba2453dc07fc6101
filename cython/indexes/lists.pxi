# For each point or cluster, a short sorted list of its nearest candidates.

from core.threads cimport Task, Work
from core.tuning cimport BAND, POINTS_PER_MATCH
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


@cython.final
cdef class NearestFew(Sweep):
    """Fills the lists of all points from one pass over their distances."""
    cdef Lists lists

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        # Hits are gathered into a word first: a branch on each would often be mispredicted.
        cdef const double* bounds = self.lists.bounds + first
        cdef idx j, k, some, start = 0
        cdef uint64_t for_row, for_columns, everyone = (1 << LANES) - 1
        cdef vec own, run
        while start < count:
            own, some = splat(self.lists.bounds[row]), min(64, count - start)
            for_row = for_columns = k = 0
            while k < some:
                run = load(distances + start + k)
                for_row |= (lanes_upto(own, run) ^ everyone) << k
                for_columns |= (lanes_upto(load(bounds + start + k), run) ^ everyone) << k
                k += LANES
            for_row &= ~0ULL >> (64 - some)
            for_columns &= ~0ULL >> (64 - some)
            while for_columns:
                j, for_columns = start + lowest_bit(for_columns), for_columns & (for_columns - 1)
                self.lists.insert(first + j, row, distances[j])
            while for_row:
                j, for_row = start + lowest_bit(for_row), for_row & (for_row - 1)
                self.lists.insert(row, first + j, distances[j])
            start += 64

    cdef void prime(self, void* _, idx band, int thread) noexcept nogil:
        """Bound each list by the farthest of the points next to its own. In sorted data, a column
        would otherwise meet ever nearer points, and list every one."""
        cdef double out[BAND * BAND]
        cdef Columns some = self.source.part(&self.columns, band * BAND, (band + 1) * BAND)
        cdef idx r, k
        cdef vec farthest
        self.source.block(some.ids, BAND, &some, out, BAND, thread)
        for r in range(BAND):
            farthest = load(out + r * BAND)
            for k in range(1, BAND // LANES):
                farthest = vmax(load(out + r * BAND + k * LANES), farthest)
            self.lists.clear(some.ids[r], -least_lane(-farthest))

    cdef void play(self, void* _, Span a, Span b, int thread) noexcept nogil:
        self.cover(self.columns.ids, a.start, a.stop, b.start, b.stop, True, thread)


cdef Lists nearest_few(Distances source, idx length):
    cdef NearestFew sweep = NearestFew.__new__(NearestFew)
    cdef idx n = source.n
    sweep.source, sweep.columns = source, source.columns_of(NULL, n)
    sweep.lists = Lists(source.job, n, length)
    with nogil:
        source.job.each(Task(<Work>NearestFew.prime, <void*>sweep, NULL), n // BAND,
                        <idx>(source.cost * BAND * BAND))
        round_robin(source.job, Game(<Play>NearestFew.play, <void*>sweep, NULL), n,
                    POINTS_PER_MATCH if source.depth else n, source.cost)
    return sweep.lists
