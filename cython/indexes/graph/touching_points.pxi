# The distances of clusters that touch, from all their points, under any metric.
#
# An edge keeps its distance by the method's update. Where only one part of a union touches a third
# cluster, the other part is measured against it. Clusters that touch go on touching, so no pair of
# points is measured twice.

from core.methods cimport updated_one
from core.threads cimport Task, Work
from core.tuning cimport BATCH, BATCH_POINTS


@cython.final
cdef class TouchingPoints(GraphIndex):
    cdef Distances source
    cdef Recurrence recurrence
    cdef double* unknown  # by star: its distance from the part that it does not touch
    cdef slot_t* nodes  # the clusters to measure, and their stars
    cdef slot_t* places
    cdef double height

    cdef int build(self, Distances source, Edges graph) except -1:
        self.source, self.unknown = source, self.job.doubles(source.n, 0)
        self.nodes, self.places = self.job.slots(source.n), self.job.slots(source.n)
        self.recurrence = Recurrence(self.forest, source, self.method, self.job.workers)
        graph.measure(source)
        return GraphIndex.build(self, source, graph)

    cdef double key(self, const Edge* edge, const Star* _a, const Star* _b) noexcept nogil:
        return edge.value

    cdef int begin_merge(self, idx large, idx small, double height) except -1 nogil:
        cdef const slot_t* of_large = self.stars[large].edges
        cdef idx k, third, count = 0
        cdef Edge* edge
        self.height, self.visits = height, self.visits + 1
        for k in range(self.stars[small].count):
            third = other_end(self.edges + self.stars[small].edges[k], small)
            self.stars[third].seen_at = self.visits
            self.places[count] = third
            count += third != large and not self.was_reached_from(third, large)
        self.measure(large, count)
        count = 0
        for k in range(self.stars[large].count):
            third = self.places[count] = other_end(self.edges + of_large[k], large)
            count += third != small and self.stars[third].seen_at != self.visits
        self.measure(small, count)
        for k in range(count):
            third = self.places[k]
            edge = self.edges + self.stars[third].via
            edge.value = self.updated(edge.value, self.unknown[third], large, small, third)
        return 0

    cdef void combine(self, Edge* kept, const Edge* of_large, const Edge* of_small, idx large,
                      idx small, idx third) noexcept nogil:
        kept.value = self.updated(of_large.value if of_large else self.unknown[third],
                                  of_small.value, large, small, third)

    cdef inline double updated(self, double a, double b, idx large, idx small,
                               idx third) noexcept nogil:
        return updated_one(self.method, a, b, self.height, self.forest.mass(self.stars[large].slot),
                           self.forest.mass(self.stars[small].slot),
                           self.forest.mass(self.stars[third].slot))

    cdef int measure(self, idx own, idx count) except -1 nogil:
        """From one star to the first `count` of `places`. The smaller side is laid out."""
        cdef double* out[BATCH_POINTS]
        cdef slot_t first = 0, node = self.stars[own].node
        cdef Slots targets = Slots(self.nodes, count)
        cdef idx k, points = 0, size = self.forest.node_size(node)
        for k in range(count):
            self.nodes[k] = self.stars[self.places[k]].node
            points += self.forest.node_size(self.nodes[k])
        if 0 < points < size and count <= BATCH_POINTS:
            for k in range(count):
                out[k] = self.unknown + self.places[k]
            if self.recurrence.lay_out(targets):
                self.recurrence.measure(Slots(&node, 1), &first, out, 0)
        elif count and self.recurrence.lay_out(Slots(&node, 1)):
            self.job.attempt(Task(<Work>TouchingPoints.measure_some, <void*>self, &targets),
                             ceil_div(count, BATCH),
                             <idx>(self.source.cost * size * points * BATCH / count))
        return self.job.tick(20 * count)

    cdef void measure_some(self, const Slots* targets, idx item, int thread) noexcept nogil:
        self.recurrence.measure(slice_of(targets[0], item * BATCH, (item + 1) * BATCH),
                                self.places + item * BATCH, &self.unknown, thread)
