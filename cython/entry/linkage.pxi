# Constructs the index, driver and tie-breaker that a plan names, and runs them.

from core.methods cimport (AVERAGE, CENTROID, COMPLETE, MEDIAN, Method, SINGLE, WARD, WEIGHTED,
                           is_reducible)
from core.sorting cimport Item
from core.tuning cimport RESERVED_PERCENT
from indexes.rows.unions cimport row_stride

cdef double SMALLEST_HEIGHT = 2.0 ** -470  # below this, a square may have underflowed
cdef dict METHODS = {
    "single": SINGLE, "complete": COMPLETE, "average": AVERAGE, "weighted": WEIGHTED,
    "ward": WARD, "centroid": CENTROID, "median": MEDIAN,
}


cdef inline const slot_t* slots_of(array) except? NULL:
    """The data of a contiguous int32 array, or NULL for None."""
    return NULL if array is None else <slot_t*>address_of(array)


def row_bytes(idx n, idx features, bint matrix):
    """The most memory that rows, or the matrix, take for n points; `features` is 0 if given."""
    cdef idx doubles = round_up(n, LANES) * row_stride(n) if matrix else pool_doubles(n)
    return 8 * (doubles + n * (2 * features + 32))


@cython.final
cdef class Clustering:
    """Clustering(source, n, points, labels, duplicates, as_found, limit): the work on one tree.

    Slot k is leaf labels[k], and point points[k] of the source. But under the driver "prim", the
    source's point k stands for slot points[k] and its duplicates. None means k.
    """
    cdef Job job
    cdef Distances source
    cdef Duplicates duplicates
    cdef object points, labels, limit
    cdef bint as_found
    cdef Forest forest
    cdef TieBreaker ties
    cdef Effort effort
    cdef Centroids centroids
    cdef HiddenDuplicates hidden
    cdef idx after_forest, before_index  # marks of the job's memory

    def __init__(self, Distances source, idx n, points, labels, Duplicates duplicates,
                 bint as_found, limit):
        self.job, self.source, self.duplicates = source.job, source, duplicates
        self.points, self.labels, self.as_found, self.limit = points, labels, as_found, limit
        self.forest = forest_of(source, n, slots_of(points))
        self.effort = Effort(self.forest)
        self.after_forest = self.job.mark()

    def follow(self, plan, frame=None, Executor executor=None):
        """Z by an agglo._linkage.plan.Plan; it may end anywhere above the limit. After PlanFailed,
        a call with the fallback goes on from the merges made so far."""
        cdef Forest forest = self.forest
        cdef const slot_t* points = slots_of(self.points)
        cdef Index index
        executor = executor or Executor()
        self.effort.spent, self.effort.budget = 0, plan.budget
        # The layout of SciPy's heap or chain decides ties, and comes of its whole history.
        cdef bint anew = isinstance(self.ties, NoTies) or (
            plan.driver == "heap" and not forest.is_done())
        cdef bint goes_on = plan.by_centroids and forest.count > 0 and not anew  # same centroids
        self.job.recover(self.before_index if goes_on else self.after_forest)
        if anew:
            forest.rewind()
        # Replays can pass the budget after the last merge, and progress must still have room.
        self.job.reserved = RESERVED_PERCENT / 100.0 * (plan.tie_breaker in ("replay", "none"))
        self.job.stage(1)
        if not goes_on:
            self.ties = self.new_ties(plan)
        if plan.driver == "plain prim":
            run_plain_prim(stored_distances(self.source) if plan.index == "matrix" else self.source,
                           forest, self.ties, points)
        elif plan.driver == "prim":
            run_prim(new_frontier(plan.index, self.source, frame, executor), forest, self.ties,
                     points, self.duplicates)
        elif not (goes_on and forest.is_done()):  # or only heights are left to replay
            horizon = horizon_for(plan, self.ties, self.limit)
            index = (self.new_centroid_index(plan, frame, executor, goes_on, horizon)
                     if plan.by_centroids else self.new_general_index(plan, frame, executor))
            if not forest.is_done():
                drive(plan.driver, index, horizon)
            self.job.release(self.before_index)
        return linkage_matrix(forest, self.ties, slots_of(self.labels), self.as_found)

    cdef TieBreaker new_ties(self, plan):
        if plan.tie_breaker == "replay":
            return Replay(self.forest, self.source, self.duplicates, METHODS[plan.method],
                          self.effort)
        if plan.tie_breaker == "none":
            return NoTies(self.source)
        return canonical_ties(self.source) if plan.tie_breaker == "ranks" else EXACT_TIES

    cdef Index new_general_index(self, plan, frame, Executor executor):
        cdef idx made = self.forest.count
        self.forest.rewind()
        self.before_index = self.job.mark()
        index = new_general_index(plan, self.source, self.forest, self.ties, slots_of(self.points),
                                  frame, executor)
        repeat_merges(index, made)
        return index

    cdef Index new_centroid_index(self, plan, frame, Executor executor, bint goes_on,
                                  double horizon):
        cdef Method method = METHODS[plan.method]
        cdef CentroidIndex index
        if not goes_on:
            self.centroids = Centroids(self.source, self.forest, method)
            if plan.duplicates == "hidden":
                self.hidden = HiddenDuplicates(self.job, self.duplicates, self.source.n)
            self.before_index = self.job.mark()
        if plan.index == "filter":
            index = WatchingIndex() if plan.driver == "heap" else FilterIndex()
        else:
            index = Members() if plan.index == "members" else KdIndex()
        index.attach(self.forest, self.ties, method,
                     1 if plan.driver in ("chain", "heap") else self.job.workers)
        index.centroids, index.hidden, index.effort = self.centroids, self.hidden, self.effort
        if plan.driver == "rounds":  # whose first lists already end there
            index.horizon = min(horizon, DBL_MAX)
        if plan.index == "members":
            (<Members>index).list_members(self.source)

        if plan.duplicates == "linked":
            index.duplicates = self.duplicates
        elif plan.duplicates == "merged" and not goes_on:
            if self.ties.canonical:
                merge_in_rank_order(index, self.duplicates)
            else:
                merge_in_heap_order(index, self.duplicates)

        if plan.index == "filter":
            (<FilteredIndex>index).filter = new_list_filter(self.centroids, frame, executor)
        index.build()
        return index


cdef int repeat_merges(Index index, idx count) except -1:
    """Make the merges that the forest has been rewound from, at SciPy's heights if those decide."""
    cdef Forest forest = index.forest
    cdef Merge merge
    cdef Item found
    with nogil:
        while forest.count < count:
            merge = forest.merges[forest.count]
            if not index.ties.canonical:  # the search earns a large cluster its row
                index.nearest(merge.low if forest.mass(merge.low) > forest.mass(merge.high) else
                              merge.high, NOBODY, NOBODY, &found)
                merge.height = index.distance(merge.low, merge.high)
            index.merge(merge.low, merge.high, merge.height)
            forest.tick(100)
    return 0


cdef double horizon_for(plan, TieBreaker ties, limit) except? -1:
    """The height up to which merges are needed: those that are lowered to the limit as ties, their
    rivals, and theirs. Under any limit, distances may be infinite."""
    if limit is None:
        return INFINITY
    if not plan.stops_early:
        return DBL_MAX
    return min(ties.widen(ties.widen(ties.widen(limit))), DBL_MAX)


cdef int drive(str driver, Index index, double horizon) except -1:
    if driver == "chain":
        return run_chain(index, horizon)
    if driver == "rounds":
        return run_rounds(index)
    if driver == "heap":
        return run_heap(index)
    return run_closest(index, {"closest pair": False, "speculative": True}[driver])


cdef Given stored_distances(Distances source):
    values = new_array(source.n * (source.n - 1) // 2)
    condense(source, values)
    return Given(source.job, values, source.n)


cdef Frontier new_frontier(str index, Distances source, frame, Executor executor):
    if index == "rows":
        return RowFrontier(source)
    return KdFrontier(source) if index == "k-d tree" else FilterFrontier(source, frame, executor)


cdef Index new_general_index(plan, Distances source, Forest forest, TieBreaker ties,
                             const slot_t* points, frame, Executor executor):
    cdef Method method = METHODS[plan.method]
    cdef ListFilter filter
    if plan.index == "matrix":
        return new_matrix(source, forest, ties, method, points)
    if plan.index == "rows":
        return new_rows(source, forest, ties, method, points)
    if plan.index == "lists":
        source.job.stage(0.4)
        lists = nearest_few(source, plan.listed, executor)
    else:
        source.job.stage(0.15)
        filter = new_point_filter(source, frame, executor, plan.listed)
        filter.list_points(source)
        lists = filter.lists
    source.job.stage(1)
    cdef RowsAndLists index = RowsAndLists() if is_reducible(method) else InvertingRows()
    index.build(source, ties, LastingLists(forest, method, lists, plan.index == "lists"),
                plan.row_budget // sizeof(double), executor)
    return index


cpdef bint may_have_underflowed(Z) except -1:
    """Whether a height is tiny, or all are 0, so that the distances should be scaled up."""
    cdef const double* rows = <double*>address_of(Z)
    cdef idx k
    cdef bint all_zero = len(Z) > 0
    for k in range(len(Z)):
        if 0 < fabs(rows[4 * k + 2]) < SMALLEST_HEIGHT:
            return True
        all_zero &= rows[4 * k + 2] == 0
    return all_zero
