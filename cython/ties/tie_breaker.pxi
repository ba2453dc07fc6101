# Who wins a near-tie. An index offers candidates to a shortlist, and the tie-breaker picks one.

from core.sorting cimport Item

# A change of unit or origin rounds each coordinate by 1.1e-16 of its size. That stays below this
# share of a distance while coordinates are at most about 100,000 times the distance.
cdef double RELATIVE_TOLERANCE = 1e-10
CANONICAL_TOLERANCE = RELATIVE_TOLERANCE  # for Python
# Farther out, the tolerance follows the rounding, if that is at most this share of a distance.
cdef double COARSEST_TOLERANCE = 1e-6
cdef double ROUNDINGS = 16  # of DBL_EPSILON; Ward's distance magnifies them by the root of a size

cdef struct Shortlist:
    Item* items  # (distance, slot); those above `limit` have been overtaken
    idx count
    double best, limit


cdef class TieBreaker:
    """The lowest slot wins a tie.

    Distances a <= b are tied if b <= widen(a). Canonical ties use this class with a tolerance.
    SciPy's ties use it without one, wherever distances are SciPy's own bit for bit; there the
    chain's predecessor comes before the lowest slot.
    """
    cdef bint canonical
    cdef double rtol, atol, square_tol
    cdef double rounding, coarsest  # a length, and the largest share of a distance that it may be
    cdef bint squared  # whether distances are the squares of lengths

    @cython.final
    cdef inline double widen(self, double distance) noexcept nogil:
        if self.square_tol:
            distance = sqrt(distance * distance + self.square_tol)
        cdef double slack = self.rtol * fabs(distance), rounding = self.rounding
        if rounding:
            rounding *= 2 * sqrt(fabs(distance)) if self.squared else 1
            if rounding <= self.coarsest * distance:
                slack = max(slack, rounding)
        return distance + (slack + self.atol)

    @cython.final
    cdef inline bint tied(self, double a, double b) noexcept nogil:
        return max(a, b) <= self.widen(min(a, b))

    @cython.final
    cdef inline void offer(self, Shortlist* shortlist, idx slot, double distance) noexcept nogil:
        if distance <= shortlist.limit:
            shortlist.items[shortlist.count] = Item(distance, slot)
            shortlist.count += 1
            if distance < shortlist.best:
                shortlist.best, shortlist.limit = distance, self.widen(distance)

    cdef Item choose(self, idx x, Shortlist* shortlist, idx predecessor) noexcept nogil:
        """The neighbour of slot x; its index is -1 if the shortlist is empty."""
        cdef Item item, chosen = Item(INFINITY, -1)
        cdef idx k
        for k in range(shortlist.count):
            item = shortlist.items[k]
            if item.key <= shortlist.limit:
                if item.index == predecessor and not self.canonical:
                    return item
                if chosen.index < 0 or item.index < chosen.index:
                    chosen = item
        return chosen

    cdef double exact(self, idx a, idx b, double estimate) noexcept nogil:
        """The deciding value of the distance between nodes a and b."""
        return estimate

    cdef int preview(self, Forest forest) except -1 nogil:
        """Look at the first merges, to fail early where settle() probably would."""
        return 0

    cdef int settle(self, Forest forest, Item* by_height) except -1 nogil:
        """Give the sorted (height, merge) items their final heights, and keep them sorted."""
        cdef idx k, end, first = 0, count = forest.count
        cdef double height, limit
        while self.canonical and first < count:
            # Measured from the lowest, so that a ladder of small steps does not collapse.
            height, end = by_height[first].key, first + 1
            limit = self.widen(height)
            while end < count and by_height[end].key <= limit:
                end += 1
            if by_height[end - 1].key != height:
                for k in range(first, end):
                    by_height[k].key = height
                sort_items(forest.job, by_height + first, end - first)
            first = end
        return 0


cdef TieBreaker EXACT_TIES = TieBreaker()


cdef TieBreaker canonical_ties(Distances source):
    cdef TieBreaker ties = TieBreaker.__new__(TieBreaker)
    ties.canonical, ties.rtol = True, RELATIVE_TOLERANCE
    ties.atol, ties.square_tol = source.noise, source.square_noise
    ties.rounding = ROUNDINGS * DBL_EPSILON * source.offset()
    ties.coarsest, ties.squared = COARSEST_TOLERANCE, source.squared
    return ties


cdef inline void restart(Shortlist* shortlist) noexcept nogil:
    shortlist.count, shortlist.best, shortlist.limit = 0, INFINITY, DBL_MAX


cdef inline idx tie_count(Shortlist* shortlist) noexcept nogil:
    """Drop the candidates that have been overtaken, and count the rest."""
    cdef idx k, count = 0
    for k in range(shortlist.count):
        if shortlist.items[k].key <= shortlist.limit:
            shortlist.items[count] = shortlist.items[k]
            count += 1
    shortlist.count = count
    return count
