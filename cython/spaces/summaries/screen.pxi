# Many features: lower bounds on the keys between summaries, from float32 products.
#
# With centred and scaled means a and b, a key's numerator is norm(a) + norm(b) - 2 a.b. A float32
# sum of d products, in any order and fused or not, is off by at most d u |a| |b| with u = 2^-24,
# and rounding the means and the final steps adds less than 16 u (|a|^2 + |b|^2). Each norm is
# lowered by more than (d + 16) u of itself, so every result is a lower bound on every machine.

cdef enum:
    CHUNK = 16  # floats in a cache line; rows are padded to it
    SCREEN_ROWS = 6  # targets in a tile
    WIDE = 2 + LANES // 8 * 2  # vectors of queries in a tile: 24 of 32 registers, or 12 of 16
    QUERY_BYTES = 3 << 17  # of queries at a time, which stay in L2
    MOST_QUERIES = 256
    FEW_QUERIES = FLANES // 5  # these would leave most lanes of a tile empty
    FEW_ROWS = 4  # targets at a time for those

cdef struct Scratch:  # one thread's packed queries
    const slot_t* queries
    idx count
    float* panels  # WIDE * FLANES queries at a time, feature by feature
    float norms[MOST_QUERIES]
    float shares[MOST_QUERIES]
    float limits[MOST_QUERIES]


cdef class Screen:
    """Calls hit() for each pair whose bound is within the query's limit or the target's."""
    cdef Job job
    cdef Summaries summaries
    cdef const double* origin
    cdef double scale, unit  # of the coordinates; of the keys
    cdef idx padded, most_queries
    cdef float* means
    cdef float* norms
    cdef float* shares
    cdef const float* target_limits  # by slot, or NULL
    cdef Scratch* scratch  # by thread

    cdef int attach(self, Summaries summaries, const double* origin, double largest) except -1:
        """`origin` lies amid the means, and no coordinate is farther from it than `largest`."""
        cdef Job job = summaries.forest.job
        cdef idx n = summaries.forest.n
        cdef int thread, exponent = 0
        frexp(largest, &exponent)
        self.job, self.summaries, self.origin = job, summaries, origin
        self.scale = ldexp(1, 40 - exponent)
        self.unit, self.padded = 1 / (self.scale * self.scale), round_up(summaries.features, CHUNK)
        self.most_queries = max(WIDE * FLANES, min(
            <idx>MOST_QUERIES, QUERY_BYTES // (4 * self.padded) & -(WIDE * FLANES)))
        self.means = <float*>job.take(n * self.padded, sizeof(float))
        self.norms = <float*>job.take(n, sizeof(float))
        self.shares = <float*>job.take(n, sizeof(float))
        self.scratch = <Scratch*>job.take(job.workers, sizeof(Scratch))
        for thread in range(job.workers):
            self.scratch[thread].panels = <float*>job.doubles(
                self.most_queries * self.padded // 2, 0)
        job.run(<Work>Screen.locate_some, <void*>self, ceil_div(n, BLOCK), BLOCK * self.padded)
        return 0

    cdef void share_with(self, Screen other) noexcept:
        """Use the means of another screen."""
        self.job, self.summaries, self.scratch = other.job, other.summaries, other.scratch
        self.scale, self.unit = other.scale, other.unit
        self.padded, self.most_queries = other.padded, other.most_queries
        self.means, self.norms, self.shares = other.means, other.norms, other.shares

    @cython.final
    cdef inline void expect(self, idx slot) noexcept nogil:
        cdef idx line
        for line in range(self.padded // CHUNK):
            prefetch(self.means + slot * self.padded + line * CHUNK)

    @cython.final
    cdef void locate_some(self, idx block, int _thread) noexcept nogil:
        cdef idx slot
        for slot in range(block * BLOCK, min((block + 1) * BLOCK, self.summaries.forest.n)):
            self.locate(slot)

    @cython.final
    cdef void locate(self, idx slot) noexcept nogil:
        cdef const double* point = self.summaries.point(slot)
        cdef const double* offset = self.summaries.offset(slot)
        cdef const double* origin = self.origin
        cdef float* mean = self.means + slot * self.padded
        cdef double own_scale = self.summaries.scale_of(slot), scale = self.scale
        cdef idx f, features = self.summaries.features
        for f in range(features):
            mean[f] = <float>(((point[f] * own_scale - origin[f]) + offset[f]) * scale)
        for f in range(features, self.padded):
            mean[f] = 0
        # The norm is a float32 sum too, so its own error is taken off as well.
        cdef double norm = self.product(slot, slot) + self.summaries.spread_of(slot) / self.unit
        cdef double lowering = (features + features // FLANES + 32) * 0.5 * FLT_EPSILON
        self.norms[slot] = <float>(norm * (1 - lowering) - 4 * features * FLT_MIN)
        self.shares[slot] = <float>self.summaries.share_of(slot)

    @cython.final
    cdef inline float product(self, idx a, idx b) noexcept nogil:
        cdef const float* u = self.means + a * self.padded
        cdef const float* v = self.means + b * self.padded
        cdef fvec sums[2 * CHUNK]
        cdef idx k, f = 0
        for k in range(2 * CHUNK // FLANES):
            sums[k] = fsplat(0)
        while f + 2 * CHUNK <= self.padded:
            for k in range(2 * CHUNK // FLANES):
                sums[k] = multiply_add(fload(u + f), fload(v + f), sums[k])
                f += FLANES
        for k in range(CHUNK // FLANES if f < self.padded else 0):
            sums[k] = multiply_add(fload(u + f), fload(v + f), sums[k])
            f += FLANES
        for k in range(1, 2 * CHUNK // FLANES):
            sums[0] = sums[0] + sums[k]
        return lane_sum(sums[0])

    @cython.final
    cdef inline double lower_bound(self, idx a, idx b) noexcept nogil:
        return self.unit * ((self.norms[a] + self.norms[b] - 2 * self.product(a, b))
                            / (self.shares[a] + self.shares[b]))

    @cython.final
    cdef inline float limit_for(self, double key) noexcept nogil:
        """A limit that lets through every bound below this key."""
        key *= self.scale * self.scale
        return INFINITY if key > 1e37 else <float>(key + fabs(key) * 4 * FLT_EPSILON) + FLT_MIN

    @cython.final
    cdef void pack(self, const slot_t* queries, idx count, int thread) noexcept nogil:
        """At most `most_queries`. The caller sets their limits."""
        cdef Scratch* scratch = &self.scratch[thread]
        cdef idx k, f, width = WIDE * FLANES
        cdef const float* mean
        cdef float* lane
        scratch.queries, scratch.count = queries, count
        for k in range(count):
            mean = self.means + queries[k] * self.padded
            lane = scratch.panels + (k & -width) * self.padded + (k & width - 1)
            for f in range(self.padded if count > FEW_QUERIES else 0):
                lane[f * width] = mean[f]
            scratch.norms[k], scratch.shares[k] = self.norms[queries[k]], self.shares[queries[k]]
            scratch.limits[k] = -INFINITY
        for k in range(count, round_up(count, width)):
            scratch.norms[k], scratch.shares[k], scratch.limits[k] = NAN, 1, 0

    @cython.final
    cdef inline float target_limit(self, idx target) noexcept nogil:
        return self.target_limits[target] if self.target_limits else -INFINITY

    cdef void hit(self, idx query, idx target, double bound, int thread) noexcept nogil:
        """`query` is a place among the thread's packed queries, `target` a slot."""

    @cython.final
    cdef void sweep(self, const slot_t* targets, idx count, int thread) noexcept nogil:
        """The thread's packed queries against these targets."""
        cdef const Scratch* scratch = &self.scratch[thread]
        cdef const float* rows[2 * SCREEN_ROWS]  # this tile's, and the next one's to prefetch
        cdef idx r, first, start = 0
        if scratch.count <= FEW_QUERIES:
            self.sweep_few(targets, count, thread)
            return
        while start < count and not self.job.halted(thread, self.padded * scratch.count // 16):
            for r in range(2 * SCREEN_ROWS):
                rows[r] = self.means + targets[min(start + r, count - 1)] * self.padded
            first = 0
            while first < scratch.count:
                if scratch.count - first > (WIDE - 1) * FLANES:
                    self.tile(WIDE, rows, targets + start, count - start, first, thread)
                    first += WIDE * FLANES
                else:
                    self.tile(1, rows, targets + start, count - start, first, thread)
                    first += FLANES
            start += SCREEN_ROWS

    @cython.final
    cdef void sweep_few(self, const slot_t* targets, idx count, int thread) noexcept nogil:
        """With vectors along the features."""
        cdef const Scratch* scratch = &self.scratch[thread]
        cdef const float* rows[FEW_ROWS]
        cdef const float* mean
        cdef fvec sums[FEW_ROWS]
        cdef float products[FEW_ROWS]  # doubled
        cdef idx r, f, query, first, padded = self.padded
        cdef const slot_t* some
        cdef slot_t last[FEW_ROWS]
        cdef float top, shares, limit
        for first in range(ceil_div(count, FEW_ROWS)):
            some = targets + first * FEW_ROWS
            if (first + 1) * FEW_ROWS > count:
                for r in range(FEW_ROWS):
                    last[r] = targets[min(first * FEW_ROWS + r, count - 1)]
                some = last
            for r in range(FEW_ROWS):
                rows[r] = self.means + some[r] * padded
            for r in range(FEW_ROWS if (first + 3) * FEW_ROWS <= count else 0):
                self.expect(some[2 * FEW_ROWS + r])
            for query in range(scratch.count):
                mean = self.means + scratch.queries[query] * padded
                for r in range(FEW_ROWS):
                    sums[r] = fsplat(0)
                for f in range(<size_t>padded // FLANES):
                    for r in range(FEW_ROWS):
                        sums[r] = multiply_add(fload(mean + f * FLANES),
                                               fload(rows[r] + f * FLANES), sums[r])
                for r in range(FEW_ROWS):
                    products[r] = lane_sum(sums[r] + sums[r])
                for r in range(FEW_ROWS):
                    top = self.norms[some[r]] + scratch.norms[query] - products[r]
                    shares = self.shares[some[r]] + scratch.shares[query]
                    limit = max(scratch.limits[query], self.target_limit(some[r]))
                    if top <= limit * shares and first * FEW_ROWS + r < count:
                        self.hit(query, some[r], self.unit * (top / shares), thread)
        self.job.halted(thread, count * self.padded // 8)

    @cython.final
    cdef inline void tile(self, int vectors, const float** rows, const slot_t* targets, idx count,
                          idx first, int thread) noexcept nogil:
        cdef const Scratch* scratch = &self.scratch[thread]
        cdef const float* panel = scratch.panels + (first & -(WIDE * FLANES)) * self.padded + (
            first & WIDE * FLANES - 1)
        cdef fvec sums[SCREEN_ROWS * WIDE]
        cdef float products[SCREEN_ROWS * WIDE * FLANES]
        cdef float tops[FLANES]
        cdef fvec top, norm, share, limit
        cdef idx r, k, f, query, line = 0, features = self.summaries.features
        cdef unsigned found
        for k in range(SCREEN_ROWS * vectors):
            sums[k] = fsplat(0)
        while line < features:
            for r in range(SCREEN_ROWS):
                prefetch(rows[SCREEN_ROWS + r] + line)
            for f in range(line, min(line + CHUNK, features)):
                for r in range(SCREEN_ROWS):
                    for k in range(vectors):
                        sums[r * vectors + k] = multiply_add(
                            fsplat(rows[r][f]), fload(panel + (f * WIDE + k) * FLANES),
                            sums[r * vectors + k])
            line += CHUNK
        for k in range(SCREEN_ROWS * vectors):
            fstore(products + k * FLANES, sums[k])
        for r in range(min(count, <idx>SCREEN_ROWS)):
            norm, share = fsplat(self.norms[targets[r]]), fsplat(self.shares[targets[r]])
            limit = fsplat(self.target_limit(targets[r]))
            for k in range(vectors):
                query = first + k * FLANES
                top = multiply_add(fsplat(-2), fload(products + (r * vectors + k) * FLANES),
                                   norm + fload(scratch.norms + query))
                found = flanes_upto(top, fvmax(limit, fload(scratch.limits + query))
                                    * (share + fload(scratch.shares + query)))
                if found:
                    fstore(tops, top / (share + fload(scratch.shares + query)))
                while found:
                    f = lowest_bit(found)
                    found &= found - 1
                    self.hit(query + f, targets[r], self.unit * tops[f], thread)
