# What another process holds for a Remote: the same indexes over the same points, which follow the
# caller by repeating its changes.
#
# Only catch_up() changes what a later call returns, so a search can be repeated. Slots are
# contiguous int32 arrays. Calls must take turns.

from core.threads cimport Task, Work
from core.tuning cimport (BATCH_POINTS, COLUMNS_PER_ITEM, COST_PER_CLOCK_READ, LISTED_CANDIDATES,
                          LISTED_NEIGHBOURS)

cdef struct Measuring:
    Slots targets  # nodes
    double* rows[BATCH_POINTS]


cdef entries_of(Lists lists, Slots owners, bint by_place):
    """The owners' lists as links. `by_place` says that the lists go by place among the owners."""
    cdef idx k, j, first, listed = 0
    found = new_array(owners.count * lists.length, LINK)
    cdef Link* links = <Link*>address_of(found)
    with nogil:
        for k in range(owners.count):
            first = (k if by_place else owners.ids[k]) * lists.length
            for j in range(first, first + lists.length):
                if lists.slots[j] != NOBODY:
                    links[listed] = Link(lists.keys[j], owners.ids[k],
                                         owners.ids[lists.slots[j]] if by_place else lists.slots[j])
                    listed += 1
    return found[:listed]


@cython.final
cdef class FilterWorker:
    """FilterWorker(source, method, frame, listed=0), for the dot-product filter."""
    cdef Computed source
    cdef ListFilter filter
    cdef NearestFilter nearest_filter  # for single linkage only
    cdef double* to_tree  # likewise

    def __init__(self, Computed source, str method, frame, idx listed=0):
        self.source = source
        self.filter = new_list_filter(
            Centroids(source, forest_of(source, source.n), METHODS[method]), frame, Executor())
        self.filter.make_lists(
            listed or (LISTED_NEIGHBOURS if method == "single" else LISTED_CANDIDATES))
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
        return entries_of(self.filter.lists, queries, False)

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
        return entries_of(self.filter.lists, both, False)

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


@cython.final
cdef class RowWorker:
    """RowWorker(source, method, frame, listed), for rows and lists. Without a frame, the first
    lists are exact."""
    cdef Distances source
    cdef Recurrence recurrence
    cdef FilterWorker filter
    cdef idx listed

    def __init__(self, Distances source, str method, frame, idx listed):
        self.source, self.listed = source, listed
        self.recurrence = Recurrence(forest_of(source, source.n), source, METHODS[method],
                                     source.job.workers)
        if frame is not None:
            self.filter = FilterWorker(source, "single", frame, listed)

    def catch_up(self, changes):
        cdef const Link* links = <Link*>address_of(changes)
        cdef idx k
        for k in range(len(changes)):
            self.recurrence.forest.join(links[k].owner, links[k].other, links[k].key)

    def list_within(self, slots):
        if self.filter is not None:
            return self.filter.list_within(slots)
        return self.list_across(slots, np.full(len(slots), INFINITY), 0)

    def list_across(self, slots, const double[::1] bounds, idx split):
        if self.filter is not None:
            return self.filter.list_across(slots, bounds, split)
        cdef Slots both = Slots(slots_of(slots), len(slots))
        cdef idx k, mark = self.source.job.mark()
        cdef NearestFew sweep = new_nearest_few(self.source, both, self.listed)
        sweep.split = split
        with nogil:
            for k in range(both.count):
                sweep.lists.clear(k, bounds[k])
            sweep.fill()
        found = entries_of(sweep.lists, both, True)
        self.source.job.release(mark)
        return found

    cdef nodes_in(self, const slot_t[::1] slots):
        return np.array([self.recurrence.forest.node(slot) for slot in slots], "i4")

    def measure(self, queries, targets):
        """The distance from each of a batch of clusters, by its place there, to each target."""
        matrix = new_array((len(queries), len(targets)))
        found = new_array(matrix.shape, LINK)
        laid_out, nodes = self.nodes_in(queries), self.nodes_in(targets)
        cdef Measuring task
        cdef idx k, items = ceil_div(len(targets), COLUMNS_PER_ITEM)
        task.targets = Slots(slots_of(nodes), len(nodes))
        for k in range(len(queries)):
            task.rows[k] = <double*>address_of(matrix[k])
        self.recurrence.lay_out(Slots(slots_of(laid_out), len(laid_out)))
        self.source.job.run(Task(<Work>RowWorker.measure_some, <void*>self, &task), items,
                            COST_PER_CLOCK_READ)
        found["key"], found["owner"], found["other"] = matrix, np.c_[:len(queries)], targets
        return found.ravel()

    cdef void measure_some(self, Measuring* task, idx item, int thread) noexcept nogil:
        cdef slot_t places[COLUMNS_PER_ITEM]
        cdef idx k, first = item * COLUMNS_PER_ITEM
        for k in range(COLUMNS_PER_ITEM):
            places[k] = first + k
        self.recurrence.measure(slice_of(task.targets, first, first + COLUMNS_PER_ITEM), places,
                                task.rows, thread)
