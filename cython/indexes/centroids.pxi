# Clusters as a mean, a mass and a variance, from which these distances follow in O(d):
#
#     key(A, B) = (|mean A - mean B|^2 + spread A + spread B) / (share A + share B)
#
#                                   share         spread     distance
#     ward                          1 / (2 mass)  0          root of the key
#     centroid, median              1 / 2         0          root of the key
#     average, weighted: sqeuclid.  1 / 2         variance   the key
#     the same, cosine (unit rows)  1             variance   the key
#
# For Euclidean average (no spread) and complete (with it), the root is only a lower bound.
# A mean is its slot's point plus an offset, so that differences of means lose no accuracy far
# from the origin.

from core.methods cimport COMPLETE, MEDIAN, Method, SINGLE, WARD, WEIGHTED
from core.threads cimport SpanTask, SpanWork

cdef enum:
    INTERLEAVED = 8  # partial sums over features: the same order at every vector width


@cython.final
cdef class Centroids:
    cdef Forest forest
    cdef const double* points
    cdef double* scale  # by point: 1 / its norm under cosine; otherwise NULL
    cdef double* offsets  # a pool of rows; row 0 is zeros, for every single point
    cdef slot_t* offset_of
    cdef double* traits  # by slot: the share under ward, otherwise the spread
    cdef double share
    cdef idx features
    cdef int64_t offset_count  # a union of two points takes a new row, which its heirs keep
    cdef Method method
    cdef bint rooted, has_spread

    def __init__(self, Computed source, Forest forest, Method method):
        cdef Job job = source.job
        cdef idx k, n = source.n
        self.forest, self.method = forest, method
        self.points, self.features = source.points, source.features
        self.rooted = source.formula == EUCLIDEAN
        self.has_spread = method == COMPLETE if self.rooted else method != SINGLE
        self.share = 1 if source.formula == COSINE else 0.5
        if source.formula == COSINE:
            self.scale = job.doubles(n, 1)
            for k in range(n):
                self.scale[k] /= source.extra[k]
        self.traits = job.doubles(n, self.share * (method == WARD))
        if method == WARD and forest.masses:
            for k in range(n):
                self.traits[k] = self.share / forest.mass(k)
        self.offsets = <double*>job.take((1 if method == SINGLE else n // 2 + 2) * self.features,
                                         sizeof(double))
        memset(self.offsets, 0, self.features * sizeof(double))
        self.offset_of, self.offset_count = job.slots(n), 1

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

    cdef inline idx cost_of_key(self) noexcept nogil:
        return 20 + self.features // 2

    cdef inline double distance_of(self, double key) noexcept nogil:
        return sqrt(key) if self.rooted else key

    cdef inline double key_upto(self, double distance) noexcept nogil:
        """A key above that of every pair within this distance, whatever the rounding."""
        return min((distance * distance if self.rooted else distance) * (1 + 1e-11), DBL_MAX)

    cdef inline void prefetch(self, idx slot) noexcept nogil:
        prefetch(self.point(slot))
        prefetch(self.traits + slot)
        prefetch(self.offset_of + slot)

    cdef void join(self, idx x, idx y, double height) noexcept nogil:
        """Merge slots x < y, in the forest too."""
        self.combine(x, y, &self.offset_count)
        self.forest.join(x, y, height)

    cdef int join_all(self, const Pairs* pairs) except -1 nogil:
        self.forest.job.each_span(SpanTask(<SpanWork>Centroids.join_some, <void*>self, pairs),
                                  pairs.slots.count, 2 * self.cost_of_key())
        self.forest.count += pairs.slots.count
        return 0

    cdef idx join_some(self, const Pairs* pairs, Span span) noexcept nogil:
        cdef idx k, x, y
        cdef int64_t row = 0
        for k in range(span.start, span.stop):
            x = pairs.slots.ids[k]
            y = pairs.nearest[x].index
            row += (self.offset_of[x] | self.offset_of[y]) == 0
            self.prefetch(y)
        row = atomic_add(&self.offset_count, row)
        for k in range(span.start, span.stop):
            x = pairs.slots.ids[k]
            y = pairs.nearest[x].index
            self.combine(min(x, y), max(x, y), &row)
            self.forest.record(self.forest.count + k, min(x, y), max(x, y), pairs.nearest[x].key)
        return span.stop

    cdef void combine(self, idx x, idx y, int64_t* next_row) noexcept nogil:
        cdef double nx = self.forest.mass(x), ny = self.forest.mass(y)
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
        self.offset_of[y] = max(self.offset_of[x], self.offset_of[y])
        if not self.offset_of[y]:
            self.offset_of[y], next_row[0] = next_row[0], next_row[0] + 1
        cdef double* offset = self.offset(y)
        for f in range(self.features):
            offset[f] = oy[f] + wx * ((px[f] * sx - py[f] * sy) + (ox[f] - oy[f]))

    cdef double union_bound(self, idx x, idx y, double to_x, double to_y) noexcept nogil:
        """Before x and y merge: the least key to their union, given the least keys to each."""
        cdef double nx = self.forest.mass(x), ny = self.forest.mass(y), c = self.key(x, y)
        cdef double ni = self.forest.lightest
        if self.method in (WEIGHTED, MEDIAN):
            nx = ny = 1
        to_x, to_y = to_x * (1 - 1e-9), to_y * (1 - 1e-9)
        if self.method == WARD:  # monotone in the third cluster's mass, so least at an extreme
            return min(((nx + ni) * to_x + (ny + ni) * to_y - ni * c) / (nx + ny + ni),
                       to_x + to_y - c)
        if self.has_spread:
            c = 0
        return (nx * to_x + ny * to_y - nx * ny * c / (nx + ny)) / (nx + ny)


cdef class CentroidIndex(Index):
    """What the searches over centroids share."""
    cdef Centroids centroids
    cdef Effort effort
    cdef HiddenDuplicates hidden  # None if nothing is hidden
    cdef Duplicates duplicates  # only under the heap: an equal point is nearest, without a search

    cdef int build(self) except -1:
        """Index the clusters that are alive."""
        abstract()

    @cython.final
    cdef inline bint is_visible(self, idx slot) noexcept nogil:
        return self.forest.is_live(slot) and (self.hidden is None or not self.hidden.hides(slot))

    @cython.final
    cdef inline idx reveal_for(self, idx slot) noexcept nogil:
        if self.hidden is None or not self.forest.is_point(slot):
            return NOBODY
        return self.hidden.replace(slot)

    @cython.final
    cdef idx next_duplicate(self, idx x) noexcept nogil:
        """The next live slot whose point equals that of x. They all merge before anything else."""
        cdef idx duplicate = self.duplicates.next[x]
        return duplicate if duplicate == NOBODY else self.forest.find(duplicate)

    cdef void join(self, idx x, idx y, double height) noexcept nogil:
        """Merge without touching the index."""
        self.centroids.join(x, y, height)

    cdef double distance(self, idx x, idx y) noexcept nogil:
        return self.centroids.distance_of(self.centroids.key(x, y))
