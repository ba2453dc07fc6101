# Repeats somebody's merges in an index, and checks each against the clusters alive at its turn.
#
# A pair's distance is fixed from the birth of its younger cluster until either of the two merges.
# So where heights never fall, it is enough to search from the two clusters of each row: every
# pair is then compared with the tallest merge of its life. That proves a tree valid, but notices
# a fault late and takes an inversion for one. A thorough check also keeps a lower bound for each
# slot, as drivers/closest.pxi does, and stops at the very row that passes over a closer pair.

from core.methods cimport is_reducible
from core.sorting cimport Item

cdef struct Fault:
    idx row
    double distance  # between the two clusters of that row; inf if it only joins roots
    idx a, b  # the nodes of a closer pair, or NOBODY if the stated height is what is wrong
    double closer


@cython.final
cdef class Auditor:
    cdef Index index
    cdef Forest forest
    cdef TieBreaker ties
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
        self.index.first_neighbours(first)
        for x in range(n):
            self.bounds.lower(x, first[x].key)
        return 0

    cdef Shortlist* search(self, idx x, idx floor, double limit=DBL_MAX) except NULL nogil:
        restart(self.index.shortlists)
        self.index.shortlists.limit = min(limit, DBL_MAX)
        self.index.search(x, floor, self.index.shortlists, 0)
        self.forest.job.tick(500)
        return self.index.shortlists

    cdef bint is_undercut(self, idx x, const Shortlist* near, double height) noexcept nogil:
        """Whether slot x has a neighbour clearly below `height`; if so, the fault names it."""
        cdef idx k = 0
        if not near.count or height <= near.limit:
            return False
        while near.items[k].key != near.best:
            k += 1
        self.fault.a, self.fault.b = self.forest.node(x), self.forest.node(near.items[k].index)
        self.fault.closer = near.best
        return True

    cdef bint any_undercut(self, double height) except -1 nogil:
        cdef idx x
        cdef Shortlist* near
        while self.ties.widen(self.bounds.least) < height:
            x = self.bounds.first_upto(self.bounds.least)
            near = self.search(x, x if self.forest.is_point(x) else NOBODY)
            self.bounds.assign(x, near.best)
            if self.is_undercut(x, near, height):
                return True
        return False

    cdef bint has_rival(self, const Shortlist* near, idx partner, idx origin) noexcept nogil:
        """Whether a third cluster is tied, other than more duplicates of the point `origin`."""
        cdef idx k
        for k in range(near.count):
            if near.items[k].key <= near.limit and near.items[k].index != partner and (
                    origin == NOBODY or self.origin[near.items[k].index] != origin):
                return True
        return False

    cdef bint roots_are_apart(self, double limit) except -1 nogil:
        """Whether no two clusters that are left lie clearly within the limit."""
        cdef idx x
        self.fault = Fault(self.forest.count, INFINITY, NOBODY, NOBODY, 0)
        for x in range(self.forest.n):
            if self.forest.is_live(x) and self.is_undercut(x, self.search(x, NOBODY, limit), limit):
                return False
        return True

    cdef bint check(self, const double* heights, idx rows, double drift,
                    unsigned char* ambiguous) except -1 nogil:
        """Whether so many rows pass."""
        cdef idx row, side, origin
        cdef idx pair[2]
        cdef double distance, largest = 1, tallest = -INFINITY, atol = self.ties.atol
        cdef Shortlist* near
        for row in range(rows):
            pair[0] = self.slot_of[self.children[2 * row]]
            pair[1] = self.slot_of[self.children[2 * row + 1]]
            pair[0], pair[1] = min(pair[0], pair[1]), max(pair[0], pair[1])
            largest = max(largest, self.forest.mass(pair[0]) + self.forest.mass(pair[1]))
            self.ties.atol = atol + drift * sqrt(largest)

            distance = self.index.distance(pair[0], pair[1])
            self.fault = Fault(row, distance, NOBODY, NOBODY, 0)
            if self.bounds is not None and self.any_undercut(distance):
                return False
            if not self.ties.tied(distance, heights[row]):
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

            self.index.merge(pair[0], pair[1], distance)
            self.slot_of[self.forest.n + row], self.origin[pair[1]] = pair[1], origin
            if self.bounds is not None:
                self.bounds.assign(pair[0], INFINITY)
                self.bounds.assign(pair[1], self.search(pair[1], NOBODY).best)
            self.forest.tick(100)
        return True


def first_fault(plan, Distances source, Edges edges, frame, const slot_t[:, ::1] children,
                heights, double limit, const slot_t[::1] origins, tolerance,
                unsigned char[::1] ambiguous):
    """The first Fault as a dict, or None. Fills in `ambiguous` for the rows before it.

    `children` must describe a tree, and equal points have one number in `origins`. The rows after
    those with `heights` join roots, which must be no nearer than the limit. `edges` may be None.
    """
    cdef Job job = source.job
    cdef idx mark, n = source.n, rows = len(heights)
    cdef Auditor auditor
    cdef const double* stated = <double*>address_of(heights)
    cdef bint passed
    cdef double drift = tolerance.drift
    for thorough in [False, True] if is_reducible(METHODS[plan.method]) and not edges else [True]:
        mark = job.mark()
        auditor = Auditor.__new__(Auditor)
        auditor.forest, auditor.children = forest_of(source, n), &children[0, 0]
        auditor.ties = canonical_ties(source)
        auditor.ties.rtol = tolerance.relative
        auditor.ties.atol = tolerance.noise_factor * source.noise + tolerance.absolute
        auditor.ties.square_tol *= tolerance.noise_factor
        auditor.ties.rounding *= tolerance.noise_factor
        auditor.ties.coarsest *= tolerance.noise_factor
        if edges is None:
            auditor.index = new_general_index(plan, source, auditor.forest, auditor.ties, NULL,
                                              frame, Executor())
        else:
            auditor.index = new_graph_index(plan, source, edges, auditor.forest, auditor.ties)
        auditor.slot_of, auditor.origin = job.slots(2 * n, 0, 1), job.slots(n)
        memcpy(auditor.origin, &origins[0], n * sizeof(slot_t))
        if thorough:
            auditor.start_bounds()
        with nogil:
            passed = auditor.check(stated, rows, drift, &ambiguous[0]) and (
                auditor.roots_are_apart(limit))
        job.release(mark)
        if passed:
            return None
    return auditor.fault
