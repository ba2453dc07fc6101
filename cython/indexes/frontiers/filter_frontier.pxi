# Single linkage at many features: float32 products rule pairs out, and the rest are measured.

from core.threads cimport Task, Work
from core.tuning cimport BLOCK, LISTED_NEIGHBOURS, RENEWAL_BATCHES


@cython.final
cdef class NearestFilter(Filter):
    """Lowers each target's distance to that from the nearest query."""
    cdef Distances source
    cdef double* nearest  # by slot
    cdef float* limits

    def __init__(self, Distances source, Filter other):
        self.share_with(other)
        self.source, self.nearest = source, self.job.doubles(source.n, INFINITY)
        self.limits = <float*>self.job.take(source.n, sizeof(float))

    cdef inline void set_nearest(self, idx target, double distance) noexcept nogil:
        self.nearest[target] = distance
        self.limits[target] = self.limit_for(self.centroids.key_upto(distance + self.source.error))

    cdef void hit(self, idx query, idx target, double bound, int thread) noexcept nogil:
        if bound <= self.centroids.key_upto(self.nearest[target] + self.source.error):
            self.set_nearest(target, min(self.nearest[target], self.source.pair(
                self.scratch[thread].queries[query], target)))
            self.job.halted(thread, self.padded)

    cdef int lower(self, Slots queries, Slots targets, const double* known) except -1 nogil:
        """Start from the distances that are `known`, by slot."""
        cdef idx k, shards = min(self.job.workers, 1 + targets.count // BLOCK)
        cdef Search search = Search(queries, targets, self.most_queries, shards, self.limits)
        for k in range(targets.count):
            self.set_nearest(targets.ids[k], known[targets.ids[k]])
        return self.job.each(Task(<Work>NearestFilter.lower_shard, <void*>self, &search), shards,
                             queries.count * targets.count * self.padded // (8 * FLANES * shards))

    cdef void lower_shard(self, const Search* search, idx shard, int thread) noexcept nogil:
        cdef idx first = 0
        while first < search.queries.count:
            self.pack(slice_of(search.queries, first, first + search.batch), self.limits, thread)
            self.sweep(shard_of(search, shard), thread)
            first += search.batch


@cython.final
cdef class FilterFrontier(Frontier):
    cdef Distances source
    cdef ListFilter filter
    cdef NearestFilter nearest_filter
    cdef SlotSet outside

    def __init__(self, Computed source, frame, Executor executor):
        self.job, self.source, self.n = source.job, source, source.n
        self.filter = new_point_filter(source, frame, executor, LISTED_NEIGHBOURS)
        self.nearest_filter = NearestFilter(source, self.filter)
        self.outside = SlotSet(self.job, self.n)

    cdef int begin(self) except -1:
        cdef idx k, n = self.n
        self.lists = self.filter.lists
        for k in range(n):
            self.outside.add(k)
        self.job.stage(0.7)
        self.filter.list_points(self.source)
        self.job.stage(1)
        return self.offer_both_ways()

    cdef double self_distance(self, idx point) noexcept nogil:
        return self.source.pair(point, point)

    cdef double listed_distance(self, idx a, idx b, double _key) noexcept nogil:
        return self.source.pair(a, b)

    cdef void leave(self, idx point) noexcept nogil:
        self.outside.discard(point)

    cdef int relax(self, double limit) except -1 nogil:
        cdef idx k, fewest = max(<idx>WIDE * FLANES, self.n // RENEWAL_BATCHES)
        cdef Slots queries = self.take_due(limit, fewest, self.n), outside = self.outside.all()
        cdef double* nearest = self.nearest_filter.nearest
        if self.filter.executor.takes(queries.count, outside.count):
            self.filter.executor.relax(self.job, queries, self.n, outside.count, self.to_tree,
                                       nearest)
        else:
            self.nearest_filter.lower(queries, outside, self.to_tree)
        for k in range(outside.count):
            self.offer(outside.ids[k], nearest[outside.ids[k]])
        return 0
