# The points that Prim's algorithm may take next, by their distance to the tree.

cdef struct Head:
    slot_t slot  # of the point's class: the first outside the tree
    slot_t since  # how many merges were recorded when its to_tree was last lowered


@cython.final
cdef class PrimQueue:
    """Most points wait in their own order, where neighbours share cache lines. Those that are
    tied, or that come ahead of tied ones, wait in the order of their slots."""
    cdef const Head* heads
    cdef MinTree by_point, by_slot
    cdef slot_t* point_of  # by slot
    cdef double tied_upto  # the largest key in `by_slot` since it was last empty

    def __init__(self, Job job, idx points, idx slots):
        self.by_point, self.by_slot = new_min_tree(job, points), new_min_tree(job, slots)
        self.point_of, self.tied_upto = <slot_t*>job.take(slots, sizeof(slot_t)), -INFINITY

    cdef inline double least(self) noexcept nogil:
        return min(self.by_point.least, self.by_slot.least)

    cdef inline void lower(self, idx point, double key) noexcept nogil:
        if key <= self.tied_upto:
            self.by_slot.lower(self.heads[point].slot, key)
            self.point_of[self.heads[point].slot] = point
        else:
            self.by_point.lower(point, key)

    cdef inline idx take(self, double limit) noexcept nogil:
        """Remove the point with the lowest slot among those within the limit."""
        cdef idx point
        cdef double key
        while self.by_point.least <= limit:
            key = self.by_point.least
            point = self.by_point.take_first(key)
            if self.least() > limit:
                return point
            self.tied_upto = max(self.tied_upto, key)
            self.lower(point, key)
        point = self.point_of[self.by_slot.take_first(limit)]
        if self.by_point.key(point) < INFINITY:
            self.by_point.assign(point, INFINITY)
        if self.by_slot.least == INFINITY:
            self.tied_upto = -INFINITY
        return point
