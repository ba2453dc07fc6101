# An executor whose searches run in other processes.
#
# Remote is the caller's end. WorkerState is the other: the same filters over the same points,
# which follow the caller by repeating its changes.

from core.tuning cimport COST_PER_CLOCK_READ, LISTED_CANDIDATES, LISTED_NEIGHBOURS

# All that travels: a merge (height, low, high), a point's distance to the tree, or a list's entry.
cdef struct Link:
    double key
    slot_t owner, other

cdef object LINK = dtype([("key", "f8"), ("owner", "i4"), ("other", "i4")])


@cython.final
cdef class Remote(Executor):
    """Remote(searches, fewest_pairs): hands over the batches of at least so many pairs.

    `searches` has list_all(), relist() and relax(), which yield (share done, links).
    """
    cdef object searches
    cdef double fewest_pairs
    cdef idx merges_told
    cdef object distances_told

    def __init__(self, searches, double fewest_pairs):
        self.searches, self.fewest_pairs, self.distances_told = searches, fewest_pairs, INFINITY

    cdef bint takes(self, idx queries, idx targets) noexcept nogil:
        return targets > 0 and <double>queries * targets >= self.fewest_pairs

    cdef int relist(self, Forest forest, Lists lists, Slots queries,
                    bint all_live) except -1 with gil:
        cdef idx k
        changes = new_array(forest.count - self.merges_told, LINK)
        cdef Link* links = <Link*>address_of(changes)
        cdef const Merge* merges = forest.merges + self.merges_told
        for k in range(len(changes)):
            links[k] = Link(merges[k].height, merges[k].low, merges[k].high)
        self.merges_told = forest.count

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


@cython.final
cdef class WorkerState:
    """WorkerState(source, method, frame): the caller's clusters, as of its latest changes.

    Only catch_up() changes what a later call returns, so a search can be repeated. Slots are
    contiguous int32 arrays. Calls must take turns.
    """
    cdef Computed source
    cdef ListFilter filter
    cdef NearestFilter nearest_filter  # for single linkage only
    cdef double* to_tree  # likewise

    def __init__(self, Computed source, str method, frame):
        self.source = source
        self.filter = new_list_filter(
            Centroids(source, new_forest(source.job, source.n), METHODS[method]), frame, Executor())
        self.filter.make_lists(LISTED_NEIGHBOURS if method == "single" else LISTED_CANDIDATES)
        if method == "single":
            self.nearest_filter = NearestFilter(source, self.filter)
            self.to_tree = source.job.doubles(source.n, INFINITY)

    def catch_up(self, changes):
        """With the caller's next merges, or under single linkage its distances to the tree."""
        cdef const Link* links = <Link*>address_of(changes)
        cdef idx k, count = len(changes)
        with nogil:
            for k in range(count):
                if self.to_tree:
                    self.to_tree[links[k].owner] = links[k].key
                else:
                    self.filter.centroids.join(links[k].owner, links[k].other, links[k].key)
                    self.filter.locate(links[k].other)

    def list_within(self, slots):
        """The lists of these clusters among themselves."""
        return self.lists_among(slots, slots)

    def relist(self, slots):
        """The lists of these clusters among all the live ones."""
        return self.lists_among(slots, self.remaining())

    cdef remaining(self):
        """The live clusters, or under single linkage the points outside the tree."""
        slots = new_array(self.source.n, "i4")
        cdef slot_t* ids = <slot_t*>address_of(slots)
        cdef idx slot, count = 0
        for slot in range(self.source.n):
            ids[count] = slot
            count += (self.to_tree[slot] > -INFINITY if self.to_tree else
                      self.filter.centroids.forest.is_live(slot))
        return slots[:count]

    cdef lists_among(self, slots, among):
        cdef Slots queries = Slots(slots_of(slots), len(slots))
        cdef Slots targets = Slots(slots_of(among), len(among))
        with nogil:
            self.filter.relist(queries, targets)
        return self.entries(queries)

    def list_across(self, slots, const double[::1] bounds, idx split):
        """What slots[:split] and slots[split:] add to each other's lists, below these bounds."""
        cdef Slots both = Slots(slots_of(slots), len(slots))
        cdef idx k
        with nogil:
            for k in range(both.count):
                self.filter.lists.clear(both.ids[k], bounds[k])
                self.filter.limits[both.ids[k]] = self.filter.limit_for(bounds[k])
            self.filter.compare_with(slice_of(both, 0, split), slice_of(both, split, both.count),
                                     True)
        return self.entries(both)

    cdef entries(self, Slots owners):
        cdef Lists lists = self.filter.lists
        cdef idx k, j, listed = 0
        found = new_array(owners.count * lists.length, LINK)
        cdef Link* links = <Link*>address_of(found)
        with nogil:
            for k in range(owners.count):
                for j in range(owners.ids[k] * lists.length, (owners.ids[k] + 1) * lists.length):
                    links[listed] = Link(lists.keys[j], owners.ids[k], lists.slots[j])
                    listed += lists.slots[j] != NOBODY
        return found[:listed]

    def relax(self, points, idx part, idx parts):
        """The distances to the tree that these points lower, in one of so many parts."""
        outside = np.array_split(self.remaining(), parts)[part]
        cdef Slots queries = Slots(slots_of(points), len(points))
        cdef Slots targets = Slots(slots_of(outside), len(outside))
        cdef const double* nearest = self.nearest_filter.nearest
        cdef idx k, lowered = 0
        found = new_array(targets.count, LINK)
        cdef Link* links = <Link*>address_of(found)
        with nogil:
            self.nearest_filter.lower(queries, targets, self.to_tree)
            for k in range(targets.count):
                links[lowered] = Link(nearest[targets.ids[k]], targets.ids[k], NOBODY)
                lowered += nearest[targets.ids[k]] < self.to_tree[targets.ids[k]]
        return found[:lowered]
