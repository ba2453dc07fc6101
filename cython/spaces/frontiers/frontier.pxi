# For single linkage: the distances from the growing tree to the points outside it.
#
# A site stands for a class of equal points. A point that joins the tree offers only the few
# neighbours on its list; its bound says how long the rest of its distances can wait.

cdef enum:
    LISTED_NEIGHBOURS = 16  # more cost insertions; fewer leave more points to relax in full


cdef class Frontier:
    cdef Job job
    cdef idx sites
    cdef Lists lists
    cdef idx batch  # how many sites to relax together, at least
    cdef double* reach  # by site: the distance to the tree so far; -infinity once inside
    cdef Head* heads  # by site
    cdef idx recorded
    cdef SiteQueue queue  # `reach` again, for the sites that the driver has not taken
    cdef MinTree waiting  # by site inside: a bound on its distances that are not yet offered
    # Optional. If a pair is offered whichever of the two lists it, then it can also wait until
    # the height reaches the bound of its outside end.
    cdef MinTree exposed  # by site outside: its bound
    cdef idx* listers_start  # by site: where in `listers` the entries that name it begin
    cdef idx* listers
    cdef Item* due  # room for every site

    @cython.final
    cdef inline void offer(self, idx site, double distance) noexcept nogil:
        if distance < self.reach[site]:
            self.reach[site], self.heads[site].since = distance, self.recorded
            self.queue.lower(site, distance)

    @cython.final
    cdef inline void expect(self, idx site) noexcept nogil:
        prefetch(self.lists.keys + site * self.lists.length)
        prefetch(self.lists.keys + (site + 1) * self.lists.length - 1)
        prefetch(self.lists.slots + site * self.lists.length)
        prefetch(self.lists.bounds + site)

    @cython.final
    cdef inline void offer_list(self, idx site) noexcept nogil:
        cdef idx k, other
        for k in range(site * self.lists.length, (site + 1) * self.lists.length):
            other = self.lists.slots[k]
            if other != NOBODY and self.lists.keys[k] < self.reach[other]:
                self.expect(other)
                self.offer(other, self.listed_distance(site, other, self.lists.keys[k]))
        if self.listers:
            for k in range(self.listers_start[site], self.listers_start[site + 1]):
                other = self.listers[k] // self.lists.length
                if self.lists.keys[self.listers[k]] < self.reach[other]:
                    self.offer(other, self.listed_distance(site, other,
                                                           self.lists.keys[self.listers[k]]))

    @cython.final
    cdef int offer_both_ways(self) except -1:
        cdef idx k, entries = self.sites * self.lists.length
        cdef idx* start = <idx*>self.job.take(self.sites + 3, sizeof(idx))
        self.listers = <idx*>self.job.take(entries, sizeof(idx))
        self.exposed = new_min_tree(self.job, self.sites)
        memset(start, 0, (self.sites + 3) * sizeof(idx))
        with nogil:  # a counting sort, in which NOBODY comes first
            for k in range(entries):
                start[self.lists.slots[k] + 3] += 1
            for k in range(self.sites + 2):
                start[k + 1] += start[k]
            for k in range(entries):
                self.listers[start[self.lists.slots[k] + 2]] = k
                start[self.lists.slots[k] + 2] += 1
                self.job.tick(5)
            for k in range(self.sites):
                self.exposed.lower(k, self.lists.bounds[k])
        self.listers_start = start + 1
        return 0

    @cython.final
    cdef inline bint is_due(self, double limit) noexcept nogil:
        """Whether a distance up to `limit` may not have been offered."""
        return self.waiting.least <= limit and (self.exposed is None or self.exposed.least <= limit)

    cdef int begin(self) except -1:
        """Fill the lists."""

    cdef double self_distance(self, idx site) noexcept nogil:
        return 0

    cdef double listed_distance(self, idx a, idx b, double key) noexcept nogil:
        """The distance of a listed pair, whose key is a lower bound on it."""
        return key

    cdef void leave(self, idx site) noexcept nogil:
        """The site's last point has joined the tree."""

    cdef int relax(self, idx count) except -1 nogil:
        """Offer all distances from the first sites of `due`."""

    cdef int relax_due(self, double limit) except -1 nogil:
        """Make progress towards offering every distance up to `limit`."""
        return self.relax(self.take_due(limit, self.batch, self.sites))

    @cython.final
    cdef idx take_due(self, double limit, idx fewest, idx most) noexcept nogil:
        """Move the sites whose bounds have been reached to `due`, and the next ones to `fewest`."""
        cdef idx site, count = 0
        while count < most and (self.waiting.least <= limit
                                or count < fewest and self.waiting.least < INFINITY):
            site = self.waiting.take_first(max(self.waiting.least, limit))
            self.due[count], count = Item(0, site), count + 1
            self.job.halted(0, 50)
        return count
