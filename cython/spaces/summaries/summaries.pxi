# Clusters as a mean, a size and a variance, from which these distances follow in O(d):
#
#     key(A, B) = (|mean A - mean B|^2 + spread A + spread B) / (share A + share B)
#
#                                   share         spread     distance
#     ward                          1 / (2 size)  0          root of the key
#     centroid, median              1 / 2         0          root of the key
#     average, weighted: sqeuclid.  1 / 2         variance   the key
#     the same, cosine (unit rows)  1             variance   the key
#
# For Euclidean average (no spread) and complete (with it), the root is only a lower bound.
# A mean is its slot's point plus an offset, so that differences of means lose no accuracy far
# from the origin.

cdef enum:
    INTERLEAVED = 8  # partial sums over features: the same order at every vector width


@cython.final
cdef class Summaries:
    cdef Forest forest
    cdef const double* points
    cdef double* scale  # by point: 1 / its norm under cosine; otherwise NULL
    cdef double* offsets  # a pool of rows; row 0 is zeros, for every single point
    cdef slot_t* offset_of
    cdef slot_t* free
    cdef double* traits  # by slot: the share under ward, otherwise the spread
    cdef double share
    cdef idx features, free_count, offset_count
    cdef Method method
    cdef bint rooted, has_spread

    def __init__(self, Computed source, Forest forest, Method method):
        cdef Job job = source.job
        cdef idx k, n = source.n
        self.forest, self.method = forest, method
        self.points, self.features = source.points, source.features
        self.rooted = source.metric == EUCLIDEAN
        self.has_spread = method == COMPLETE if self.rooted else method != SINGLE
        self.share = 1 if source.metric == COSINE else 0.5
        if source.metric == COSINE:
            self.scale = job.doubles(n, 1)
            for k in range(n):
                self.scale[k] /= source.extra[k]
        self.traits = job.doubles(n, self.share if method == WARD else 0)
        self.offsets = <double*>job.take((1 if method == SINGLE else n // 2 + 2) * self.features,
                                         sizeof(double))
        memset(self.offsets, 0, self.features * sizeof(double))
        self.offset_of, self.offset_count = job.slots(n), 1
        self.free = <slot_t*>job.take(n // 2 + 2, sizeof(slot_t))

    cdef inline double share_of(self, idx slot) noexcept nogil:
        return self.traits[slot] if self.method == WARD else self.share

    cdef inline double spread_of(self, idx slot) noexcept nogil:
        return self.traits[slot] if self.has_spread else 0

    cdef inline double scale_of(self, idx slot) noexcept nogil:
        return self.scale[slot] if self.scale else 1

    cdef inline const double* point(self, idx slot) noexcept nogil:
        return self.points + slot * self.features

    cdef inline double* offset(self, idx slot) noexcept nogil:
        return self.offsets + self.offset_of[slot] * self.features

    cdef inline double squared_gap(self, idx a, idx b) noexcept nogil:
        cdef const double* pa = self.point(a)
        cdef const double* pb = self.point(b)
        cdef const double* oa = self.offset(a)
        cdef const double* ob = self.offset(b)
        cdef double sa = self.scale_of(a), sb = self.scale_of(b), gap, total = 0
        cdef double lanes[INTERLEAVED]
        cdef vec sums[INTERLEAVED]
        cdef vec gaps
        cdef idx k, f = 0
        if self.features >= INTERLEAVED:
            for k in range(INTERLEAVED // LANES):
                sums[k] = splat(0)
            while f + INTERLEAVED <= self.features:
                for k in range(INTERLEAVED // LANES):
                    gaps = ((load(pa + f) * splat(sa) - load(pb + f) * splat(sb))
                            + (load(oa + f) - load(ob + f)))
                    sums[k] = sums[k] + gaps * gaps
                    f += LANES
            for k in range(INTERLEAVED // LANES):
                store(lanes + k * LANES, sums[k])
            for k in range(INTERLEAVED):
                total += lanes[k]
        while f < self.features:
            gap = (pa[f] * sa - pb[f] * sb) + (oa[f] - ob[f])
            total += gap * gap
            f += 1
        return total

    cdef inline double key(self, idx a, idx b) noexcept nogil:
        return ((self.squared_gap(a, b) + (self.spread_of(a) + self.spread_of(b)))
                / (self.share_of(a) + self.share_of(b)))

    cdef inline double distance_of(self, double key) noexcept nogil:
        return sqrt(key) if self.rooted else key

    cdef inline double key_upto(self, double distance) noexcept nogil:
        """A key above that of every pair within this distance, whatever the rounding."""
        return min((distance * distance if self.rooted else distance) * (1 + 1e-11), DBL_MAX)

    cdef void join(self, idx x, idx y, double height) noexcept nogil:
        """Merge slots x < y, in the forest too."""
        cdef double nx = self.forest.size[x], ny = self.forest.size[y]
        cdef double wx = 0.5 if self.method in (WEIGHTED, MEDIAN) else nx / (nx + ny)
        cdef double wy = 0.5 if self.method in (WEIGHTED, MEDIAN) else ny / (nx + ny)
        cdef double sx = self.scale_of(x), sy = self.scale_of(y)
        cdef const double* px = self.point(x)
        cdef const double* py = self.point(y)
        cdef const double* ox = self.offset(x)
        cdef const double* oy = self.offset(y)
        cdef idx f
        if self.has_spread:
            self.traits[y] = (wx * self.traits[x] + wy * self.traits[y]
                              + wx * wy * self.squared_gap(x, y))
        elif self.method == WARD:
            self.traits[y] = self.share / (nx + ny)
        if self.offset_of[x]:
            self.free[self.free_count] = self.offset_of[x]
            self.free_count += 1
        if not self.offset_of[y] and self.free_count:
            self.free_count -= 1
            self.offset_of[y] = self.free[self.free_count]
        elif not self.offset_of[y]:
            self.offset_of[y] = self.offset_count
            self.offset_count += 1
        cdef double* offset = self.offset(y)
        for f in range(self.features):
            offset[f] = oy[f] + wx * ((px[f] * sx - py[f] * sy) + (ox[f] - oy[f]))
        self.forest.join(x, y, height)

    cdef double union_bound(self, idx x, idx y, double to_x, double to_y) noexcept nogil:
        """Before x and y merge: the least key to their union, given the least keys to each."""
        cdef double nx = self.forest.size[x], ny = self.forest.size[y], c = self.key(x, y)
        if self.method in (WEIGHTED, MEDIAN):
            nx = ny = 1
        to_x, to_y = to_x * (1 - 1e-9), to_y * (1 - 1e-9)
        if self.method == WARD:  # monotone in the third cluster's size, so least at an extreme
            return min(((nx + 1) * to_x + (ny + 1) * to_y - c) / (nx + ny + 1), to_x + to_y - c)
        if self.has_spread:
            c = 0
        return (nx * to_x + ny * to_y - nx * ny * c / (nx + ny)) / (nx + ny)


@cython.final
cdef class Repeats:
    """Keeps k equal points from costing k^2 in the chain under SciPy's ties.

    Equal single points have equal distances to everything, so only the first can be chosen, or the
    second by the first. The others stay hidden from the search until those have merged.
    """
    cdef Twins twins
    cdef slot_t* visible  # two for each class, at its first point; NOBODY where none is left
    cdef slot_t* next_hidden  # at the class's first point
    # A linked list for each class, with a member of each union that its points have joined. There
    # is one such union, unless other points are tied with them, as parallel rows are under cosine.
    cdef slot_t* first_stray
    cdef slot_t* next_stray

    def __init__(self, Job job, Twins twins, idx n):
        cdef idx k
        self.twins, self.visible, self.next_hidden = twins, job.slots(2 * n), job.slots(n)
        self.first_stray, self.next_stray = job.slots(n, NOBODY), job.slots(n)
        for k in range(n):
            self.visible[2 * k], self.visible[2 * k + 1] = k, twins.next[k]
            self.next_hidden[k] = twins.next[twins.next[k]] if twins.next[k] != NOBODY else NOBODY

    cdef inline bint hides(self, idx point) noexcept nogil:
        cdef idx first_hidden = self.next_hidden[self.twins.first[point]]
        return first_hidden != NOBODY and point >= first_hidden

    cdef inline void follow(self, Forest forest, idx point) noexcept nogil:
        """A single point has merged."""
        cdef slot_t* first = &self.first_stray[self.twins.first[point]]
        if first[0] == NOBODY or forest.find(first[0]) != forest.find(point):
            self.next_stray[point], first[0] = first[0], point

    cdef inline idx replace(self, idx point) noexcept nogil:
        """A visible single point is merging; returns the twin that this reveals, or NOBODY."""
        cdef idx first = self.twins.first[point], revealed = self.next_hidden[first]
        self.visible[2 * first + (self.visible[2 * first] != point)] = revealed
        if revealed != NOBODY:
            self.next_hidden[first] = self.twins.next[revealed]
        return revealed


cdef class SummarySpace(Space):
    """What the searches over summaries share."""
    cdef Summaries summaries
    cdef Repeats repeats  # None if nothing is hidden
    cdef Twins twins  # only under the heap: a repeated point knows its nearest without a search

    cdef int build(self) except -1:
        """Index the clusters that are alive."""

    @cython.final
    cdef inline bint is_visible(self, idx slot) noexcept nogil:
        return self.forest.size[slot] and (self.repeats is None or not self.repeats.hides(slot))

    @cython.final
    cdef inline idx reveal_for(self, idx slot) noexcept nogil:
        if self.repeats is None or self.forest.size[slot] > 1:
            return NOBODY
        return self.repeats.replace(slot)

    @cython.final
    cdef idx next_twin(self, idx x) noexcept nogil:
        """The next live slot whose point equals that of x. They all merge before anything else."""
        cdef idx twin = self.twins.next[x]
        return twin if twin == NOBODY else self.forest.find(twin)

    cdef void join(self, idx x, idx y, double height) noexcept nogil:
        """Merge without touching the index."""
        self.summaries.join(x, y, height)

    cdef double distance(self, idx x, idx y) noexcept nogil:
        return self.summaries.distance_of(self.summaries.key(x, y))
