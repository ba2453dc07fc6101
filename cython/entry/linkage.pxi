# Constructs the index, driver and tie-breaker that a plan names, and runs them.

from core.methods cimport (AVERAGE, CENTROID, COMPLETE, MEDIAN, Method, SINGLE, WARD, WEIGHTED,
                           is_reducible)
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


def run_plan(plan, Distances source, points=None, labels=None, Duplicates duplicates=None,
             frame=None, Executor executor=None, bint as_found=False, limit=None):
    """Z by an agglo._linkage.plan.Plan, whose slot k is leaf labels[k]. With a `limit`, it may end
    anywhere above that height.

    Slot k is point points[k] of the source. But under the driver "prim", the source's point k
    stands for slot points[k] and its duplicates. None means k.
    """
    cdef Job job = source.job
    cdef Forest forest = new_forest(job, plan.n)
    cdef Method method = METHODS[plan.method]
    cdef TieBreaker ties = EXACT_TIES
    forest.wanted, executor = plan.merges, executor or Executor()
    if plan.tie_breaker == "ranks":
        ties = canonical_ties(source)
    elif plan.tie_breaker == "replay":
        ties = Replay(forest, source, duplicates, method, plan.replay_budget)
    cdef idx mark = job.mark()
    if plan.driver == "plain prim":
        run_plain_prim(source, forest, ties, slots_of(points))
    elif plan.driver == "prim":
        run_prim(new_frontier(plan.index, source, frame, executor), forest, ties, slots_of(points),
                 duplicates)
    else:
        if plan.by_centroids:
            index = new_centroid_index(plan, source, forest, ties, duplicates, frame, executor)
        else:
            index = new_general_index(plan, source, forest, ties, slots_of(points), frame, executor)
        drive(plan.driver, index, horizon_for(plan, ties, limit))
        job.release(mark)
    return linkage_matrix(forest, ties, slots_of(labels), as_found)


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


cdef Index new_centroid_index(plan, Computed source, Forest forest, TieBreaker ties,
                              Duplicates duplicates, frame, Executor executor):
    cdef Method method = METHODS[plan.method]
    cdef CentroidIndex index
    if plan.index == "filter":
        index = WatchingIndex() if plan.driver == "heap" else FilterIndex()
    else:
        index = Members() if plan.index == "members" else KdIndex()
    index.attach(forest, ties, method, source.job.workers if plan.driver == "rounds" else 1)
    index.centroids = Centroids(source, forest, method)
    if plan.index == "members":
        (<Members>index).list_members(source)

    if plan.duplicates == "hidden":
        index.hidden = HiddenDuplicates(source.job, duplicates, source.n)
    elif plan.duplicates == "linked":
        index.duplicates = duplicates
    elif ties.canonical:
        merge_in_rank_order(index, duplicates)
    else:
        merge_in_heap_order(index, duplicates)

    if plan.index == "filter":
        (<FilteredIndex>index).filter = new_list_filter(index.centroids, frame, executor)
    index.build()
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
