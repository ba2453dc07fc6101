# The merges made so far. Point k is node k, and merge k makes node n + k.
#
# A cluster's size counts its points, for Z. Its mass is what the methods' formulas weigh it by.

from core.threads cimport SpanTask, SpanWork

cdef struct Merge:
    double height, mass
    slot_t low, high  # the slots that met; the union keeps `high`
    slot_t left, right  # the nodes that they held

cdef struct Cluster:  # by slot
    double mass
    slot_t node
    slot_t heir  # itself while alive, then a slot that its points moved to

cdef enum MergeOrder:  # what a driver declares of its merges
    AS_MADE  # they are the rows of Z, inversions and all
    UNSORTED  # children come before their parents, and Z has them by height
    ALONG_A_PATH  # merge k joins the points at places k and k + 1 of `path`; sort them by height


@cython.final
cdef class Forest:
    cdef Job job
    cdef idx n, count
    cdef idx wanted  # a driver may stop once `count` has reached this
    cdef MergeOrder order
    cdef const slot_t* path
    cdef slot_t* chain  # the chain driver's, which so outlasts a change of index
    cdef idx chain_length
    cdef Merge* merges
    cdef slot_t* sizes  # by merge
    cdef Cluster* clusters
    cdef const double* masses  # of the points; NULL for ones
    cdef double lightest

    cdef inline idx live(self) noexcept nogil:
        return self.n - self.count

    cdef inline bint is_done(self) noexcept nogil:
        return self.count >= self.wanted

    cdef inline bint is_live(self, idx slot) noexcept nogil:
        return self.clusters[slot].heir == slot

    cdef inline bint is_point(self, idx slot) noexcept nogil:
        """Whether a live slot has not merged yet."""
        return self.clusters[slot].node < self.n

    cdef inline bint holds(self, idx slot, idx node) noexcept nogil:
        return self.is_live(slot) & (self.clusters[slot].node == node)

    cdef inline idx node(self, idx slot) noexcept nogil:
        return self.clusters[slot].node

    cdef inline double mass(self, idx slot) noexcept nogil:
        return self.clusters[slot].mass

    cdef inline idx slot_of(self, idx node) noexcept nogil:
        """The slot that holds the node, or once did."""
        return node if node < self.n else self.merges[node - self.n].high

    cdef inline idx node_size(self, idx node) noexcept nogil:
        return 1 if node < self.n else self.sizes[node - self.n]

    cdef inline double node_mass(self, idx node) noexcept nogil:
        if node >= self.n:
            return self.merges[node - self.n].mass
        return self.masses[node] if self.masses else 1

    cdef inline void join(self, idx x, idx y, double height) noexcept nogil:
        self.record(self.count, x, y, height)
        self.count += 1

    cdef inline void record(self, idx number, idx x, idx y, double height) noexcept nogil:
        """A merge of live slots x < y. Threads may record others, until `count` takes them in."""
        cdef Cluster low = self.clusters[x], high = self.clusters[y]
        invariant(x < y and self.is_live(x) and self.is_live(y))
        self.merges[number] = Merge(height, low.mass + high.mass, x, y, low.node, high.node)
        self.sizes[number] = self.node_size(low.node) + self.node_size(high.node)
        self.clusters[x].heir = y
        self.clusters[y] = Cluster(low.mass + high.mass, self.n + number, y)

    cdef inline idx find(self, idx slot) noexcept nogil:
        """The live slot that holds this slot's points. Not for use beside other threads."""
        while not self.is_live(slot):
            self.clusters[slot].heir = self.clusters[self.clusters[slot].heir].heir
            slot = self.clusters[slot].heir
        return slot

    cdef inline idx look_up(self, idx slot) noexcept nogil:
        """Like find(), but writes nothing."""
        while not self.is_live(slot):
            slot = self.clusters[slot].heir
        return slot

    cdef inline int tick(self, idx cost) except -1 nogil:
        self.job.advance(<double>self.count / self.n)
        return self.job.tick(cost)

    cdef int rewind(self) except -1 nogil:
        """Undo all merges. Their records stay until they are overwritten."""
        self.count = 0
        return self.job.each_span(SpanTask(<SpanWork>Forest.separate, <void*>self, NULL), self.n, 2)

    cdef idx separate(self, void* _, Span span) noexcept nogil:
        cdef idx slot
        for slot in range(span.start, span.stop):
            self.clusters[slot] = Cluster(self.node_mass(slot), slot, slot)
        return span.stop


cdef Forest new_forest(Job job, idx n, const double* masses=NULL):
    """No mass may be above 1."""
    cdef Forest forest = Forest.__new__(Forest)
    cdef idx k
    forest.masses, forest.lightest = masses, 1
    if masses:
        for k in range(n):
            forest.lightest = min(forest.lightest, masses[k])
    forest.job, forest.n, forest.wanted = job, n, n - 1
    forest.merges = <Merge*>job.take(n - 1, sizeof(Merge))
    forest.sizes = <slot_t*>job.take(n - 1, sizeof(slot_t))
    forest.clusters = <Cluster*>job.take(n, sizeof(Cluster))
    forest.chain = <slot_t*>job.take(2 * n, sizeof(slot_t))
    forest.rewind()
    return forest
