# Equal points.


@cython.final
cdef class Duplicates:
    """Duplicates(job, order, starts): the classes of equal points, as in a Ranking."""
    cdef slot_t* first  # by point: the first of its class
    cdef slot_t* next  # by point: the next of its class, or -1

    def __init__(self, Job job, const slot_t[::1] order, const unsigned char[::1] starts):
        cdef idx k, n = order.shape[0]
        self.first, self.next = job.slots(n, 0, 1), job.slots(n, -1)
        for k in range(1, n):
            if not starts[k]:
                self.first[order[k]] = self.first[order[k - 1]]
                self.next[order[k - 1]] = order[k]

    cdef inline bint has_duplicate(self, idx point) noexcept nogil:
        return self.first[point] != point or self.next[point] >= 0


@cython.final
cdef class HiddenDuplicates:
    """Keeps k equal points from costing k^2 in the chain under SciPy's ties.

    Equal single points have equal distances to everything, so only the first can be chosen, or the
    second by the first. The others stay hidden from the search until those have merged.
    """
    cdef Duplicates duplicates
    cdef slot_t* visible  # two for each class, at its first point; NOBODY where none is left
    cdef slot_t* next_hidden  # at the class's first point
    # A linked list for each class, with a member of each union that its points have joined. There
    # is one such union, unless other points are tied with them, as parallel rows are under cosine.
    cdef slot_t* first_stray
    cdef slot_t* next_stray

    def __init__(self, Job job, Duplicates duplicates, idx n):
        cdef idx k, second
        self.duplicates, self.visible, self.next_hidden = duplicates, job.slots(2 * n), job.slots(n)
        self.first_stray, self.next_stray = job.slots(n, NOBODY), job.slots(n)
        for k in range(n):
            second = duplicates.next[k]
            self.visible[2 * k], self.visible[2 * k + 1] = k, second
            self.next_hidden[k] = duplicates.next[second] if second != NOBODY else NOBODY

    cdef inline bint hides(self, idx point) noexcept nogil:
        cdef idx first_hidden = self.next_hidden[self.duplicates.first[point]]
        return first_hidden != NOBODY and point >= first_hidden

    cdef inline void follow(self, Forest forest, idx point) noexcept nogil:
        """A single point has merged."""
        cdef slot_t* first = &self.first_stray[self.duplicates.first[point]]
        if first[0] == NOBODY or forest.find(first[0]) != forest.find(point):
            self.next_stray[point], first[0] = first[0], point

    cdef inline idx replace(self, idx point) noexcept nogil:
        """A visible single point is merging; returns the duplicate that this reveals, or NOBODY."""
        cdef idx first = self.duplicates.first[point], revealed = self.next_hidden[first]
        self.visible[2 * first + (self.visible[2 * first] != point)] = revealed
        if revealed != NOBODY:
            self.next_hidden[first] = self.duplicates.next[revealed]
        return revealed
