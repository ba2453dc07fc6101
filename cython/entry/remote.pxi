# An executor whose searches run in other processes: the caller's end. worker.pxi is the other.

from core.tuning cimport COST_PER_CLOCK_READ

# All that travels: a merge (height, low, high), a point's distance to the tree, or a list's entry.
cdef struct Link:
    double key
    slot_t owner, other

cdef object LINK = dtype([("key", "f8"), ("owner", "i4"), ("other", "i4")])


cdef idx points_in(Forest forest, Slots slots) noexcept:
    cdef idx k, points = 0
    for k in range(slots.count):
        points += forest.node_size(forest.node(slots.ids[k]))
    return points


@cython.final
cdef class Remote(Executor):
    """Remote(searches, fewest_pairs): hands over the batches of at least so many pairs.

    `searches` has list_all(), relist(), relax() and measure(), which yield (share done, links).
    """
    cdef object searches
    cdef double fewest_pairs
    cdef idx merges_told
    cdef object distances_told

    def __init__(self, searches, double fewest_pairs):
        self.searches, self.fewest_pairs, self.distances_told = searches, fewest_pairs, INFINITY

    cdef bint takes(self, idx queries, idx targets) noexcept nogil:
        return targets > 0 and <double>queries * targets >= self.fewest_pairs

    cdef news_of(self, Forest forest):
        """The merges since the last time."""
        cdef idx k
        changes = new_array(forest.count - self.merges_told, LINK)
        cdef Link* links = <Link*>address_of(changes)
        cdef const Merge* merges = forest.merges + self.merges_told
        for k in range(len(changes)):
            links[k] = Link(merges[k].height, merges[k].low, merges[k].high)
        self.merges_told = forest.count
        return changes

    cdef int measure(self, Forest forest, Slots queries, Slots targets, double** rows,
                     const slot_t* column_of) except -1 with gil:
        cdef const Link* links
        cdef idx k
        for _, found in self.searches.measure(
                self.news_of(forest), copy_out(queries.ids, queries.count, "i4"),
                copy_out(targets.ids, targets.count, "i4"),
                float(points_in(forest, queries)) * points_in(forest, targets)):
            links = <Link*>address_of(found)
            for k in range(len(found)):
                rows[links[k].owner][column_of[links[k].other]] = links[k].key
            forest.job.tick(2 * COST_PER_CLOCK_READ)
        return 0

    cdef int relist(self, Forest forest, Lists lists, Slots queries,
                    bint all_live) except -1 with gil:
        cdef const Link* links
        cdef idx k
        changes = self.news_of(forest)
        slots = copy_out(queries.ids, queries.count, "i4")
        bounds = copy_out(lists.bounds, forest.n, "f8")
        cdef double* current = <double*>address_of(bounds)
        for share, found in (self.searches.list_all(changes, slots, bounds) if all_live else
                             self.searches.relist(changes, slots, forest.live())):
            links = <Link*>address_of(found)
            for k in range(len(found)):
                lists.insert(links[k].owner, links[k].other, links[k].key)
                current[links[k].owner] = lists.bounds[links[k].owner]
            if all_live:
                forest.job.advance(share)
            forest.job.tick(2 * COST_PER_CLOCK_READ)
        return 0

    cdef int relax(self, Job job, Slots queries, idx n, idx outside, const double* to_tree,
                   double* lowered) except -1 with gil:
        cdef const Link* links
        cdef idx k
        distances = copy_out(to_tree, n, "f8")
        changed, self.distances_told = np.flatnonzero(distances != self.distances_told), distances
        changes = np.zeros(len(changed), LINK)
        changes["key"], changes["owner"] = distances[changed], changed
        for _, found in self.searches.relax(changes, copy_out(queries.ids, queries.count, "i4"),
                                            outside):
            links = <Link*>address_of(found)
            for k in range(len(found)):
                lowered[links[k].owner] = links[k].key
            job.tick(2 * COST_PER_CLOCK_READ)
        return 0
