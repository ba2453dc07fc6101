# For each point or cluster, a short sorted list of its nearest candidates.

cdef enum:
    SHIFTED = 8  # lists of a multiple of this length are kept sorted without branches
    BAND = 32  # points that bound one another's lists; more than NearestFew ever lists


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
        # insert_by_shifting() reads, and discards, the entry before a list.
        self.keys = <double*>job.take(n * length + SHIFTED, sizeof(double)) + SHIFTED
        self.slots = <slot_t*>job.take(n * length + SHIFTED, sizeof(slot_t)) + SHIFTED
        self.bounds = job.doubles(n + PANEL, INFINITY)
        for owner in range(n if cleared else 0):
            self.clear(owner, INFINITY)

    cdef inline void insert(self, idx owner, idx slot, double key) noexcept nogil:
        cdef double* keys = self.keys + owner * self.length
        cdef slot_t* slots = self.slots + owner * self.length
        if not key < self.bounds[owner]:
            return
        if self.length % SHIFTED:
            insert_sorted(keys, slots, self.length, slot, key)
            self.bounds[owner] = keys[self.length - 1]
        else:
            self.bounds[owner] = max(key, keys[self.length - 2])
            insert_by_shifting(keys, slots, self.length, slot, key)

    cdef inline void clear(self, idx owner, double bound) noexcept nogil:
        cdef idx k
        for k in range(owner * self.length, (owner + 1) * self.length):
            self.keys[k], self.slots[k] = bound, NOBODY
        self.bounds[owner] = bound


cdef inline void insert_sorted(double* keys, slot_t* slots, idx length, idx slot,
                               double key) noexcept nogil:
    """Drop the last entry for one with a smaller key."""
    cdef idx k = length - 1
    while k and key < keys[k - 1]:
        keys[k], slots[k] = keys[k - 1], slots[k - 1]
        k -= 1
    keys[k], slots[k] = key, slot


cdef inline void insert_by_shifting(double* keys, slot_t* slots, idx length, slot_t slot,
                                    double key) noexcept nogil:
    """The same, in vectors, from the end of the list to its start."""
    cdef double new_keys[SHIFTED]
    cdef int j, k, start = length, place = 0
    for k in range(length // SHIFTED):
        place += popcount(which_upto(keys + k * SHIFTED, SHIFTED, key))
    while start:
        start -= SHIFTED
        for j in range(SHIFTED // LANES):
            k = start + j * LANES
            store(new_keys + j * LANES, vmin(load(keys + k), vmax(
                -keep_lanes(~<unsigned>(k == 0), -load(keys + k - 1)), splat(key))))
        memcpy(keys + start, new_keys, sizeof(new_keys))
        shift_slots(slots + start, place - start, slot)


cdef inline (idx, idx) opponents(idx blocks, idx turn, idx match) noexcept nogil:
    """A round robin of an odd number of blocks, in as many turns of blocks // 2 matches.

    A block plays at most once a turn, so no two threads write to one list.
    """
    cdef idx a = (turn + match + 1) % blocks, b = (turn + blocks - match - 1) % blocks
    return min(a, b), max(a, b)


cdef inline idx block_count(Job job, idx n, idx largest) noexcept nogil:
    """A number of blocks for opponents() that gives every thread as many matches."""
    if job.workers == 1:
        return ceil_div(n, largest) | 1
    return round_up(ceil_div(n, largest), 2 * job.workers) + 1


@cython.final
cdef class NearestFew(Sweep):
    """Fills the lists of all points from one pass over their distances."""
    cdef Lists lists
    cdef idx blocks, block_size, turn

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
            for_row &= ~0ULL >> 64 - some
            for_columns &= ~0ULL >> 64 - some
            while for_columns:
                j, for_columns = start + lowest_bit(for_columns), for_columns & for_columns - 1
                self.lists.insert(first + j, row, distances[j])
            while for_row:
                j, for_row = start + lowest_bit(for_row), for_row & for_row - 1
                self.lists.insert(row, first + j, distances[j])
            start += 64

    cdef void prime(self, idx band, int thread) noexcept nogil:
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

    cdef void play(self, idx match, int thread) noexcept nogil:
        cdef idx a, b, size = self.block_size, n = self.source.n
        # The first turn is every block against itself: that gives sorted data tight bounds early.
        if self.turn < 0:
            a = b = match
        else:
            a, b = opponents(self.blocks, self.turn, match)
        self.cover(self.columns.ids, a * size, min(n, (a + 1) * size),
                   b * size, min(n, (b + 1) * size), True, thread)

    cdef Lists fill_lists(self, Distances source, idx length):
        cdef Job job = source.job
        cdef idx turn, n = source.n
        self.source, self.columns = source, source.columns_of(NULL, n)
        self.lists = Lists(job, n, length)
        self.blocks = block_count(job, n, 512 if source.depth else n)
        self.block_size = round_up(ceil_div(n, self.blocks), PANEL)
        cdef idx cost = <idx>(source.cost * self.block_size * self.block_size)
        with nogil:
            job.each(<Work>NearestFew.prime, <void*>self, n // BAND,
                     <idx>(source.cost * BAND * BAND))
            for turn in range(-1, self.blocks):
                self.turn = turn
                job.each(<Work>NearestFew.play, <void*>self,
                         self.blocks if turn < 0 else self.blocks // 2, cost)
                job.reach((turn + 1.0) / self.blocks)
        return self.lists


cdef Lists nearest_few(Distances source, idx length):
    cdef NearestFew sweep = NearestFew.__new__(NearestFew)
    return sweep.fill_lists(source, length)
