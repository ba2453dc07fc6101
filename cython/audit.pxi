# Replays somebody's merges in a space, and checks each against the clusters alive at its turn.
#
# A pair's distance is fixed from the birth of its younger cluster until either of the two merges.
# So where heights never fall, it is enough to search from the two clusters of each row: every
# pair is then compared with the tallest merge of its life. That proves a tree valid, but notices
# a fault late and takes an inversion for one. A thorough replay also keeps a lower bound for each
# slot, as drivers/closest.pxi does, and stops at the very row that passes over a closer pair.

cdef struct Fault:
    idx row
    double distance  # between the two clusters of that row
    idx a, b  # the nodes of a closer pair, or NOBODY if the stated height is what is wrong
    double closer


@cython.final
cdef class Auditor:
    cdef Space space
    cdef Forest forest
    cdef Referee referee
    cdef const slot_t* children
    cdef slot_t* slot_of  # by node
    cdef slot_t* origin  # by slot: the point that all its members equal, or NOBODY
    cdef MinTree bounds  # None unless thorough
    cdef Fault fault

    cdef int start_bounds(self) except -1:
        cdef idx x, n = self.forest.n
        cdef Item* first = <Item*>self.forest.job.take(n, sizeof(Item))
        self.bounds = new_min_tree(self.forest.job, n)
        for x in range(n):
            first[x] = Item(INFINITY, NOBODY)
        self.space.first_neighbours(first)
        for x in range(n):
            self.bounds.lower(x, first[x].key)
        return 0

    cdef Shortlist* search(self, idx x, idx floor) except NULL nogil:
        restart(self.space.shortlists)
        self.space.search(x, floor, self.space.shortlists, 0)
        self.forest.job.tick(500)
        return self.space.shortlists

    cdef bint is_undercut(self, idx x, const Shortlist* near, double height) noexcept nogil:
        """Whether slot x has a neighbour clearly below `height`; if so, the fault names it."""
        cdef idx k = 0
        if height <= near.limit:
            return False
        while near.items[k].key != near.best:
            k += 1
        self.fault.a, self.fault.b = self.forest.node[x], self.forest.node[near.items[k].index]
        self.fault.closer = near.best
        return True

    cdef bint any_undercut(self, double height) except -1 nogil:
        cdef idx x
        cdef Shortlist* near
        while self.referee.widen(self.bounds.least) < height:
            x = self.bounds.first_upto(self.bounds.least)
            near = self.search(x, x if self.forest.size[x] == 1 else NOBODY)
            self.bounds.assign(x, near.best)
            if self.is_undercut(x, near, height):
                return True
        return False

    cdef bint has_rival(self, const Shortlist* near, idx partner, idx origin) noexcept nogil:
        """Whether a third cluster is tied, other than more copies of the point `origin`."""
        cdef idx k
        for k in range(near.count):
            if near.items[k].key <= near.limit and near.items[k].index != partner and (
                    origin == NOBODY or self.origin[near.items[k].index] != origin):
                return True
        return False

    cdef void announce(self, idx row) noexcept nogil:
        """Tell the space which single points merge next."""
        cdef idx k, count = 0, n = self.forest.n
        for k in range(2 * row, 2 * min(row + 4 * LOOKAHEAD, n - 1)):
            if self.children[k] < n and count < LOOKAHEAD:
                self.space.upcoming[count] = self.children[k]
                count += 1
        self.space.upcoming_count = count

    cdef bint replay(self, const double* heights, double drift,
                     unsigned char* ambiguous) except -1 nogil:
        """Whether every row passes."""
        cdef idx row, side, origin, largest = 1
        cdef idx pair[2]
        cdef double distance, tallest = -INFINITY, atol = self.referee.atol
        cdef Shortlist* near
        for row in range(self.forest.n - 1):
            pair[0] = self.slot_of[self.children[2 * row]]
            pair[1] = self.slot_of[self.children[2 * row + 1]]
            pair[0], pair[1] = min(pair[0], pair[1]), max(pair[0], pair[1])
            largest = max(largest, self.forest.size[pair[0]] + self.forest.size[pair[1]])
            self.referee.atol = atol + drift * sqrt(largest)
            if self.space.looks_ahead:
                self.announce(row)

            distance = self.space.distance(pair[0], pair[1])
            if distance != distance:  # a merge within `drift` left the root of a square of -0
                distance = 0
            self.fault = Fault(row, distance, NOBODY, NOBODY, 0)
            if self.bounds is not None and self.any_undercut(distance):
                return False
            if not self.referee.tied(distance, heights[row]):
                return False
            tallest = max(tallest, distance) if self.bounds is None else distance
            origin = self.origin[pair[0]]
            if origin != self.origin[pair[1]]:
                origin = NOBODY
            ambiguous[row] = False
            for side in range(2):
                near = self.search(pair[side], NOBODY)
                if self.is_undercut(pair[side], near, tallest):
                    return False
                ambiguous[row] |= self.has_rival(near, pair[1 - side], origin)

            self.space.merge(pair[0], pair[1], distance)
            self.slot_of[self.forest.n + row], self.origin[pair[1]] = pair[1], origin
            if self.bounds is not None:
                self.bounds.assign(pair[0], INFINITY)
                self.bounds.assign(pair[1], self.search(pair[1], NOBODY).best)
            self.forest.tick(100)
        return True


def widened(Referee referee, double factor, double rtol, double atol):
    """A referee with this `rtol`, `factor` times the other tolerances, and `atol` on top."""
    return Referee(True, rtol, factor * referee.atol + atol, factor * referee.square_tol)


def first_fault(Distances source, str method, const slot_t[:, ::1] children,
                const double[::1] heights, const slot_t[::1] origins, Referee referee,
                double drift, unsigned char[::1] ambiguous):
    """The first Fault as a dict, or None. Fills in `ambiguous` for the rows before it.

    `children` must describe a tree, and equal points have one number in `origins`. The referee's
    `atol` is widened by `drift` times the root of the largest cluster's size.
    """
    cdef Job job = source.job
    cdef Method rule = METHODS[method]
    cdef idx mark, n = source.n
    cdef Auditor auditor
    cdef bint passed
    for thorough in [False, True] if is_reducible(rule) else [True]:
        mark = job.mark()
        auditor = Auditor.__new__(Auditor)
        auditor.forest, auditor.children = new_forest(job, n), &children[0, 0]
        auditor.referee = widened(referee, 1, referee.rtol, 0)  # a copy, for replay() to adjust
        auditor.space = new_rows(source, auditor.forest, auditor.referee, rule, NULL)
        auditor.slot_of, auditor.origin = job.slots(2 * n, 0, 1), job.slots(n)
        memcpy(auditor.origin, &origins[0], n * sizeof(slot_t))
        if thorough:
            auditor.start_bounds()
        with nogil:
            passed = auditor.replay(&heights[0], drift, &ambiguous[0])
        job.release(mark)
        if passed:
            return None
    return auditor.fault
