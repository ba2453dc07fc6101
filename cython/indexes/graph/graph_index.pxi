# Clusters on a graph, where only those that share an edge may merge. A subclass says how far apart
# they are.
#
# Each cluster has a star: the list of its edges. A merge moves the smaller star's edges into the
# larger, and drops those that would be doubled. Unless the distances of the larger one's edges can
# fall, a hub then need not look at them all: it sets most aside as far, behind a floor. So a merge
# takes O(degree), or about the root of that.

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc

from core.sorting cimport Item, precedes, select_first
from core.tuning cimport HUB_DEGREE, NEAR_PER_ROOT

cdef struct Edge:
    double value, measure  # for the subclass
    slot_t a, b  # stars; a is NOBODY once the edge is dropped

cdef struct Star:
    slot_t* edges  # with dropped ones among them, and in a hub some twice
    double bulk  # for the subclass
    slot_t count, room  # room is 0 while the list lies in the block that all began in
    slot_t far  # this many of the first edges are not below the floor
    slot_t slot, node
    slot_t via  # the edge by which it was last reached, or NOBODY
    int64_t seen_at  # the latest visit that met it

cdef struct Floor:  # the least far edge and its other end, as they were
    Edge edge
    double bulk
    slot_t node
    slot_t listed  # how many edges the hub had then


cdef inline idx other_end(const Edge* edge, idx star) noexcept nogil:
    return edge.a ^ edge.b ^ star


@cython.no_gc_clear
cdef class GraphIndex(Index):
    cdef Edge* edges
    cdef Star* stars
    cdef slot_t* star_of  # by slot
    cdef Floor* floors  # by star; NULL if distances can fall as a cluster grows
    cdef double absent  # the distance of clusters that do not touch; no edge as long counts
    cdef object memory  # which outlives `stars` in __dealloc__, as the job's might not
    cdef idx star_count
    cdef int64_t visits
    cdef PairCache between_hubs  # their edges, which would take long to find in either list

    cdef int build(self, Distances source, Edges graph) except -1:
        cdef const slot_t* lows = <slot_t*>address_of(graph.lows)
        cdef const slot_t* highs = <slot_t*>address_of(graph.highs)
        cdef const double* values = <double*>address_of(graph.values)
        cdef slot_t* lists = <slot_t*>self.job.take(2 * graph.count, sizeof(slot_t))
        cdef idx k, n = graph.n
        cdef Star* star
        self.memory = np.zeros(n * sizeof(Star), "u1")
        self.stars, self.star_count = <Star*>address_of(self.memory), n
        self.edges = <Edge*>self.job.take(graph.count, sizeof(Edge))
        self.star_of, self.absent = self.job.slots(n, 0, 1), INFINITY
        self.between_hubs = PairCache(self.job, n // 4 + 64)
        with nogil:
            for k in range(graph.count):
                self.edges[k] = Edge(values[k], 0, lows[k], highs[k])
                self.stars[lows[k]].count += 1
                self.stars[highs[k]].count += 1
                self.job.tick(10)
            for k in range(n):
                star, lists = self.stars + k, lists + self.stars[k].count
                star[0] = Star(lists - star.count, 0, 0, 0, 0, k, k, NOBODY, 0)
            for k in range(2 * graph.count):
                star = self.stars + (highs if k % 2 else lows)[k // 2]
                star.edges[star.count] = k // 2
                star.count += 1
                self.job.tick(10)
        graph.lows = graph.highs = graph.values = None
        return 0

    def __dealloc__(self):
        cdef idx k
        for k in range(self.star_count):
            if self.stars[k].room:
                PyMem_RawFree(self.stars[k].edges)

    # The rule.

    cdef void prefetch(self, idx slot) noexcept nogil:
        """Start fetching what key() will read."""

    cdef double key(self, const Edge* edge, const Star* a, const Star* b) noexcept nogil:
        """A number in the order of the edges' distances."""
        abstract()

    cdef double distance_of(self, double key) noexcept nogil:
        return key

    cdef int begin_merge(self, idx large, idx small, double height) except -1 nogil:
        """Before any edge moves. Without floors, the large star has reached all its neighbours."""
        return 0

    cdef void combine(self, Edge* kept, const Edge* of_large, const Edge* of_small, idx large,
                      idx small, idx third) noexcept nogil:
        """Write the union's edge over one of its parts'. `of_large` may be NULL."""

    cdef void join(self, idx large, idx small, idx x, idx y, double height) noexcept nogil:
        """After the edges have moved: merge the stars' slots x < y in the forest."""
        self.forest.join(x, y, height)

    # Searching.

    @cython.final
    cdef inline void tidy(self, idx own, idx start) noexcept nogil:
        """Take the dropped edges out of a list from `start` on, and start fetching the others."""
        cdef Star* star = self.stars + own
        cdef const Edge* edge
        cdef idx k, count = start
        for k in range(start, star.count):
            prefetch(self.edges + star.edges[k])
        for k in range(start, star.count):
            edge, star.edges[count] = self.edges + star.edges[k], star.edges[k]
            prefetch(self.stars + (other_end(edge, own) if edge.a != NOBODY else own))
            count += edge.a != NOBODY
        self.job.halted(0, 20 * (star.count - start))
        star.count = count

    @cython.final
    cdef inline Item measured(self, idx own, idx id) noexcept nogil:
        """An edge's key, and the node at its other end. One that no longer counts is dropped."""
        cdef Edge* edge = self.edges + id
        if edge.a == NOBODY:
            return Item(INFINITY, NOBODY)
        cdef const Star* other = self.stars + other_end(edge, own)
        cdef double key = self.key(edge, self.stars + own, other)
        if self.floors and key >= self.absent:
            edge.a, key = NOBODY, INFINITY
        return Item(key, other.node)

    @cython.final
    cdef Item nearest_older(self, idx own) noexcept nogil:
        """The least (key, node) among the lower nodes that touch a star; NOBODY if none does."""
        cdef Star* star = self.stars + own
        cdef idx near = star.count - star.far
        cdef Floor* floor
        cdef Star other
        cdef Item found, least_far
        if star.far and star.count < 2 * self.floors[own].listed and (
                near * near <= 4 * NEAR_PER_ROOT * NEAR_PER_ROOT * <idx>star.far):
            floor = self.floors + own
            other.bulk = floor.bulk  # the keys that have floors read no more of a star
            least_far = Item(self.key(&floor.edge, star, &other), floor.node)
            found = self.scan_near(own, least_far)
            if found.index != NOBODY:
                return found
        star.far = 0
        if self.floors and star.count > HUB_DEGREE:
            return self.set_far_aside(own)
        return self.scan(own)

    @cython.final
    cdef inline Item scan(self, idx own) noexcept nogil:
        cdef const Star* star = self.stars + own
        cdef Item item, best = Item(INFINITY, NOBODY)
        cdef idx k
        self.tidy(own, 0)
        if not self.floors:
            for k in range(star.count):
                self.prefetch(self.stars[other_end(self.edges + star.edges[k], own)].slot)
        for k in range(star.count):
            if self.edges[star.edges[k]].a != NOBODY and (
                    self.stars[other_end(self.edges + star.edges[k], own)].node < star.node):
                item = self.measured(own, star.edges[k])
                best = item if precedes(item, best) else best
        return best

    @cython.final
    cdef inline Item scan_near(self, idx own, Item floor) noexcept nogil:
        """scan() of the edges below the floor. The others become far."""
        cdef Star* star = self.stars + own
        cdef Item item, best = Item(INFINITY, NOBODY)
        cdef idx k
        self.tidy(own, star.far)
        for k in range(star.far, star.count):
            item = self.measured(own, star.edges[k])
            if not precedes(item, floor):
                star.edges[k], star.edges[star.far] = star.edges[star.far], star.edges[k]
                star.far += 1
            elif item.index < star.node and precedes(item, best):
                best = item
        return best

    @cython.final
    cdef Item set_far_aside(self, idx own) noexcept nogil:
        """scan(), which leaves each edge listed once, and the far ones first."""
        cdef Star* star = self.stars + own
        cdef Star* other
        cdef Edge* edge
        cdef Item* items = self.shortlists.items  # (key, node and edge)
        cdef Item item, best = Item(INFINITY, NOBODY)
        cdef idx k, near, least, count = 0
        self.tidy(own, 0)
        self.visits += 1
        for k in range(star.count):
            item = self.measured(own, star.edges[k])
            if item.key == INFINITY:
                continue
            other = self.stars + other_end(self.edges + star.edges[k], own)
            if other.seen_at != self.visits:
                other.seen_at, other.via = self.visits, star.edges[k]
                items[count], count = Item(item.key, item.index << 32 | star.edges[k]), count + 1
                if other.node < star.node and precedes(item, best):
                    best = item
        near = least = min(count, <idx>(NEAR_PER_ROOT * sqrt(count)))
        select_first(items, count, near)
        star.count, star.far = count, count - near
        for k in range(count):
            star.edges[count - 1 - k] = <slot_t>items[k].index
            if k > near and precedes(items[k], items[least]):
                least = k
        if star.far:
            edge = self.edges + <slot_t>items[least].index
            other = self.stars + other_end(edge, own)
            self.floors[own] = Floor(edge[0], other.bulk, other.node, count)
        return best

    cdef int search(self, idx x, idx floor, Shortlist* shortlist, int _thread) except -1 nogil:
        """Not to be mixed with nearest_older()."""
        cdef idx k, slot, own = self.star_of[x]
        cdef const Star* star = self.stars + own
        self.tidy(own, 0)
        for k in range(star.count):
            slot = self.stars[other_end(self.edges + star.edges[k], own)].slot
            if slot > floor:
                self.ties.offer(shortlist, slot,
                                self.distance_of(self.measured(own, star.edges[k]).key))
        return 0

    @cython.final
    cdef inline bint was_reached_from(self, idx own, idx other) noexcept nogil:
        """Whether the edge `via` of one star leads to the other; a hub may recall one that does."""
        cdef Star* star = self.stars + own
        cdef double edge
        if star.count > HUB_DEGREE and self.between_hubs.recall(own, other, &edge) and (
                self.joins(<idx>edge, own, other)):
            star.via = <slot_t>edge
        return star.via != NOBODY and self.joins(star.via, own, other)

    @cython.final
    cdef inline bint joins(self, idx id, idx own, idx other) noexcept nogil:
        """Of an edge that the first star has had."""
        return self.edges[id].a != NOBODY and other_end(self.edges + id, own) == other

    @cython.final
    cdef inline idx edge_to(self, idx own, idx other) noexcept nogil:
        """From the list of `own`; NOBODY if there is none."""
        cdef const Star* star = self.stars + own
        cdef const Edge* edge
        cdef idx k
        for k in range(star.count):
            edge = self.edges + star.edges[k]
            if edge.a != NOBODY and other_end(edge, own) == other:
                return star.edges[k]
        return NOBODY

    cdef double distance(self, idx x, idx y) noexcept nogil:
        cdef idx a = self.star_of[x], b = self.star_of[y], edge = self.edge_to(a, b)
        if edge == NOBODY:
            return self.absent
        return self.distance_of(self.key(self.edges + edge, self.stars + a, self.stars + b))

    # Merging.

    @cython.final
    cdef inline int append(self, Star* star, idx edge) except -1 nogil:
        cdef idx room = min(star.count + star.count // 2 + <idx>8, 0x7FFFFFFF)
        cdef slot_t* moved
        if star.count >= star.room:
            moved = <slot_t*>PyMem_RawMalloc(room * sizeof(slot_t))
            if moved == NULL:
                with gil:
                    raise MemoryError
            memcpy(moved, star.edges, star.count * sizeof(slot_t))
            if star.room:
                PyMem_RawFree(star.edges)
            star.edges, star.room = moved, room
        star.edges[star.count] = edge
        star.count += 1
        return 0

    @cython.final
    cdef inline bint reach_neighbours(self, idx large, idx small) noexcept nogil:
        """Point the `via` of the large star's neighbours to it. Returns False if instead it is
        cheaper to look for it in the lists of the small one's."""
        cdef const Star* star = self.stars + large
        cdef idx k, third, lookups = 0
        if star.far:
            for k in range(self.stars[small].count):
                third = other_end(self.edges + self.stars[small].edges[k], small)
                if third != large and not self.was_reached_from(third, large):
                    lookups += self.stars[third].count
            if lookups < star.count:
                return False
        self.tidy(large, star.far)
        for k in range(star.count):
            if self.edges[star.edges[k]].a != NOBODY:
                self.stars[other_end(self.edges + star.edges[k], large)].via = star.edges[k]
        return True

    cdef int merge(self, idx x, idx y, double height) except -1 nogil:
        self.merge_stars(self.star_of[x], self.star_of[y], height)
        return 0

    @cython.final
    cdef idx merge_stars(self, idx large, idx small, double height) except -1 nogil:
        """In either order. Returns the one that the union keeps."""
        cdef idx k, third, twin
        cdef idx x = min(self.stars[large].slot, self.stars[small].slot)
        cdef idx y = max(self.stars[large].slot, self.stars[small].slot)
        cdef Edge* edge
        if self.stars[large].count < self.stars[small].count:
            large, small = small, large
        cdef Star* star = self.stars + large
        cdef Star* moving = self.stars + small
        prefetch(star.edges + star.far)
        prefetch(self.forest.clusters + star.slot)
        prefetch(self.forest.clusters + moving.slot)
        self.prefetch(star.slot)
        self.prefetch(moving.slot)
        self.tidy(small, 0)
        cdef bint all_reached = self.reach_neighbours(large, small)
        self.begin_merge(large, small, height)
        for k in range(moving.count):
            edge = self.edges + moving.edges[k]
            if edge.a == NOBODY or (edge.a != small and edge.b != small):
                continue  # it is listed twice
            third = other_end(edge, small)
            if third == large:
                edge.a = NOBODY
                continue
            twin = (self.stars[third].via if self.was_reached_from(third, large) else
                    NOBODY if all_reached else self.edge_to(third, large))
            self.stars[third].via = moving.edges[k] if twin == NOBODY else twin
            if star.far and self.stars[third].count > HUB_DEGREE:
                self.between_hubs.remember(third, large, self.stars[third].via)
            if twin == NOBODY:
                self.combine(edge, NULL, edge, large, small, third)
                edge.a, edge.b = large, third
                self.append(star, moving.edges[k])
                continue
            self.combine(self.edges + twin, self.edges + twin, edge, large, small, third)
            edge.a = NOBODY
            if star.far:  # it may be far no longer, at either end
                self.append(star, twin)
            if self.stars[third].far:
                self.append(self.stars + third, twin)
        self.join(large, small, x, y, height)
        star.slot, star.node, self.star_of[y] = y, self.forest.node(y), large
        if moving.room:
            PyMem_RawFree(moving.edges)
        moving.count = moving.room = 0
        return large
