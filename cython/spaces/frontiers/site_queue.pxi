# The sites that Prim's algorithm may take next, by their distance to the tree.

cdef struct Head:
    slot_t slot  # the site's first slot outside the tree
    slot_t since  # how many merges were recorded when its reach was last lowered


@cython.final
cdef class SiteQueue:
    """Most sites wait in their own order, where neighbours share cache lines. Those that are
    tied, or that come ahead of tied ones, wait in the order of their slots."""
    cdef const Head* heads
    cdef MinTree by_site, by_slot
    cdef slot_t* site_of  # by slot
    cdef double tied_upto  # the largest key in `by_slot` since it was last empty

    def __init__(self, Job job, idx sites, idx slots):
        self.by_site, self.by_slot = new_min_tree(job, sites), new_min_tree(job, slots)
        self.site_of, self.tied_upto = <slot_t*>job.take(slots, sizeof(slot_t)), -INFINITY

    cdef inline double least(self) noexcept nogil:
        return min(self.by_site.least, self.by_slot.least)

    cdef inline void lower(self, idx site, double key) noexcept nogil:
        if key <= self.tied_upto:
            self.by_slot.lower(self.heads[site].slot, key)
            self.site_of[self.heads[site].slot] = site
        else:
            self.by_site.lower(site, key)

    cdef inline idx take(self, double limit) noexcept nogil:
        """Remove the site with the lowest slot among those within the limit."""
        cdef idx site
        cdef double key
        while self.by_site.least <= limit:
            key = self.by_site.least
            site = self.by_site.take_first(key)
            if self.least() > limit:
                return site
            self.tied_upto = max(self.tied_upto, key)
            self.lower(site, key)
        site = self.site_of[self.by_slot.take_first(limit)]
        if self.by_site.key(site) < INFINITY:
            self.by_site.assign(site, INFINITY)
        if self.by_slot.least == INFINITY:
            self.tied_upto = -INFINITY
        return site
