# A priority queue over slots that breaks ties by slot: a wide tournament tree of minima.

cdef enum:
    BRANCHES = 16  # two cache lines a node
    MOST_LEVELS = 9  # enough for 2^31 slots


cdef inline double least_of(const double* values, int count) noexcept nogil:
    cdef vec low = load(values)
    cdef int k
    for k in range(1, count // LANES):
        low = vmin(load(values + k * LANES), low)
    return least_lane(low)


cdef inline unsigned which_upto(const double* values, int count, double limit) noexcept nogil:
    cdef unsigned found = 0
    cdef int k
    for k in range(count // LANES):
        found |= lanes_upto(load(values + k * LANES), splat(limit)) << k * LANES
    return found


@cython.final
cdef class MinTree:
    cdef double* levels[MOST_LEVELS]  # levels[0] holds the keys; an absent slot has infinity
    cdef int top
    cdef double least

    cdef inline double key(self, idx slot) noexcept nogil:
        return self.levels[0][slot]

    cdef inline void lower(self, idx slot, double key) noexcept nogil:
        """Set a key that is no larger than it was."""
        cdef int level
        for level in range(self.top + 1):
            self.levels[level][slot] = min(self.levels[level][slot], key)
            slot = <size_t>slot // BRANCHES
        self.least = min(self.least, key)

    cdef inline void assign(self, idx slot, double key) noexcept nogil:
        cdef int level
        cdef double* siblings
        cdef double old
        for level in range(self.top + 1):
            siblings = self.levels[level] + (slot & -BRANCHES)
            old = self.levels[level][slot]
            if old == key:
                return
            self.levels[level][slot] = key
            key = least_of(siblings, BRANCHES)
            slot = <size_t>slot // BRANCHES
        self.least = key

    cdef void rebuild(self, idx n) noexcept nogil:
        """After writing to levels[0] directly."""
        cdef idx level, k
        for level in range(self.top):
            n = ceil_div(n, BRANCHES)
            for k in range(n):
                self.levels[level + 1][k] = least_of(self.levels[level] + k * BRANCHES, BRANCHES)
        self.least = least_of(self.levels[self.top], BRANCHES)

    cdef inline idx first_upto(self, double limit) noexcept nogil:
        """The lowest slot whose key is at most `limit`, which is at least self.least."""
        cdef idx slot = 0
        cdef int level
        for level in range(self.top, -1, -1):
            slot *= BRANCHES
            slot += lowest_bit(which_upto(self.levels[level] + slot, BRANCHES, limit))
        return slot

    cdef inline idx take_first(self, double limit) noexcept nogil:
        """first_upto(), and its removal. No level's minimum waits for the one below."""
        cdef double others[MOST_LEVELS]
        cdef const double* node
        cdef double least = INFINITY
        cdef idx k, level, lane, first = 0
        cdef vec low
        for level in range(self.top, -1, -1):
            node, low = self.levels[level] + first * BRANCHES, splat(INFINITY)
            lane = lowest_bit(which_upto(node, BRANCHES, limit))
            for k in range(BRANCHES // LANES):
                low = vmin(keep_lanes(~(1U << lane) >> k * LANES, load(node + k * LANES)), low)
            others[level], first = least_lane(low), first * BRANCHES + lane
        k = first
        for level in range(self.top + 1):
            self.levels[level][k] = least
            least, k = min(least, others[level]), <size_t>k // BRANCHES
        self.least = least
        return first


cdef MinTree new_min_tree(Job job, idx n):
    cdef MinTree tree = MinTree.__new__(MinTree)
    tree.top, tree.least = -1, INFINITY
    while n > 1 or tree.top < 0:
        tree.top += 1
        tree.levels[tree.top] = job.doubles(round_up(n, BRANCHES), INFINITY)
        n = ceil_div(n, BRANCHES)
    return tree
