# Many features: lower bounds on the keys between centroids, from float32 products.
#
# With centred and scaled means a and b, a key's numerator is norm(a) + norm(b) - 2 a.b. A float32
# sum of d products, in any order and fused or not, is off by at most d u |a| |b| with u = 2^-24,
# and rounding the means and the final steps adds less than 16 u (|a|^2 + |b|^2). Each norm is
# lowered by more than (d + 16) u of itself, so every result is a lower bound on every machine.
#
# Where the processor multiplies bytes, the tiles do that instead, and only the pairs that pass get
# their float32 product. A thread goes without bytes for a while if too many pass.

from core.threads cimport Task, Work
from core.tuning cimport (BLOCK, FEATURES_FOR_BYTES, MOST_DEBT, MOST_QUERIES, PAIRS_PER_SURVIVOR,
                          POINTS_FOR_BYTES, QUERY_BYTES, REST_PER_DEBT)
from indexes.filter.bytes cimport InBytes, MOST_BYTES, round_to_bytes

cdef enum:
    CHUNK = 16  # floats in a cache line; rows are padded to it
    FILTER_ROWS = 6  # targets in a tile
    WIDE = 2 + LANES // 8 * 2  # vectors of queries in a tile: 24 of 32 registers, or 12 of 16
    FEW_QUERIES = FLANES // 5  # these would leave most lanes of a tile empty
    FEW_ROWS = 4  # targets at a time for those

cdef struct Scratch:  # one thread's packed queries
    const slot_t* queries
    idx count
    const float* target_limits  # by slot, or NULL
    float* panels  # WIDE * FLANES queries at a time, feature by feature
    bint in_bytes  # whether those hold four features in the place of a float
    idx debt  # what bytes have lately cost beyond their savings, in pairs
    idx rest  # pairs until they are tried again
    float norms[MOST_QUERIES]
    float steps[MOST_QUERIES]
    float shares[MOST_QUERIES]
    float limits[MOST_QUERIES]
    double fronts[MOST_QUERIES]  # the least key so far

cdef struct Search:  # of targets in `shards`, for queries in batches of `batch`
    Slots queries, targets
    idx batch, shards
    const float* target_limits


cdef inline float target_limit(const Scratch* scratch, idx target) noexcept nogil:
    return scratch.target_limits[target] if scratch.target_limits else -INFINITY


cdef inline Slots shard_of(const Search* search, idx shard) noexcept nogil:
    return slice_of(search.targets, search.targets.count * shard // search.shards,
                    search.targets.count * (shard + 1) // search.shards)


cdef class Filter:
    """Calls hit() for each pair whose bound is within the query's limit or the target's."""
    cdef Job job
    cdef Centroids centroids
    cdef object frame  # which keeps `origin` alive
    cdef const double* origin
    cdef double scale, unit  # of the coordinates; of the keys
    cdef idx padded, most_queries
    cdef float* means
    cdef float* norms
    cdef float* shares
    cdef signed char* bytes  # the means again, or NULL
    cdef InBytes* in_bytes
    cdef Scratch* scratch  # by thread

    cdef int attach(self, Centroids centroids, frame) except -1:
        """frame.origin lies amid the means, and no coordinate is farther from it than
        frame.largest."""
        cdef Job job = centroids.forest.job
        cdef idx n = centroids.forest.n
        cdef int thread, exponent = 0
        frexp(frame.largest, &exponent)
        self.job, self.centroids, self.frame = job, centroids, frame
        self.origin = <double*>address_of(frame.origin)
        self.scale = ldexp(1, 40 - exponent)
        self.unit, self.padded = 1 / (self.scale * self.scale), round_up(centroids.features, CHUNK)
        self.most_queries = max(WIDE * FLANES, min(
            <idx>MOST_QUERIES, (QUERY_BYTES // (4 * self.padded)) & -(WIDE * FLANES)))
        self.means = <float*>job.take(n * self.padded, sizeof(float))
        self.norms = <float*>job.take(n, sizeof(float))
        self.shares = <float*>job.take(n, sizeof(float))
        if self.padded <= MOST_BYTES and (frame.in_bytes or (
                FAST_BYTES and n >= POINTS_FOR_BYTES and self.padded >= FEATURES_FOR_BYTES)):
            self.bytes = <signed char*>job.take(n, self.padded)
            self.in_bytes = <InBytes*>job.take(n, sizeof(InBytes))
        self.scratch = <Scratch*>job.doubles(job.workers * sizeof(Scratch) // sizeof(double), 0)
        for thread in range(job.workers):
            self.scratch[thread].panels = <float*>job.doubles(
                self.most_queries * self.padded // 2, 0)
        job.run(Task(<Work>Filter.locate_some, <void*>self, NULL), ceil_div(n, BLOCK),
                BLOCK * self.padded)
        return 0

    cdef void share_with(self, Filter other) noexcept:
        """Use the means of another filter."""
        self.job, self.centroids, self.scratch = other.job, other.centroids, other.scratch
        self.scale, self.unit = other.scale, other.unit
        self.padded, self.most_queries = other.padded, other.most_queries
        self.means, self.norms, self.shares = other.means, other.norms, other.shares
        self.bytes, self.in_bytes = other.bytes, other.in_bytes

    @cython.final
    cdef inline void prefetch(self, idx slot) noexcept nogil:
        cdef idx line
        for line in range(self.padded // CHUNK):
            prefetch(self.means + slot * self.padded + line * CHUNK)

    @cython.final
    cdef void locate_some(self, void* _, idx block, int _thread) noexcept nogil:
        cdef idx slot
        for slot in range(block * BLOCK, min((block + 1) * BLOCK, self.centroids.forest.n)):
            self.locate(slot)

    @cython.final
    cdef void locate(self, idx slot) noexcept nogil:
        cdef const double* point = self.centroids.point(slot)
        cdef const double* offset = self.centroids.offset(slot)
        cdef const double* origin = self.origin
        cdef float* mean = self.means + slot * self.padded
        cdef double own_scale = self.centroids.scale_of(slot), scale = self.scale
        cdef idx f, features = self.centroids.features
        for f in range(features):
            mean[f] = <float>(((point[f] * own_scale - origin[f]) + offset[f]) * scale)
        for f in range(features, self.padded):
            mean[f] = 0
        # The norm is a float32 sum too, so its own error is taken off as well.
        cdef double norm = self.product(slot, slot) + self.centroids.spread_of(slot) / self.unit
        cdef double lowering = (features + features // FLANES + 32) * 0.5 * FLT_EPSILON
        self.norms[slot] = <float>(norm * (1 - lowering) - 4 * features * FLT_MIN)
        self.shares[slot] = <float>self.centroids.share_of(slot)
        if self.bytes:
            self.in_bytes[slot] = round_to_bytes(mean, self.padded, self.norms[slot],
                                                 self.bytes + slot * self.padded)

    @cython.final
    cdef inline const float* words(self, idx slot, bint in_bytes) noexcept nogil:
        if in_bytes:
            return <float*>(self.bytes + slot * self.padded)
        return self.means + slot * self.padded

    @cython.final
    cdef inline idx word_count(self, bint in_bytes) noexcept nogil:
        return ceil_div(self.centroids.features, 4) if in_bytes else self.centroids.features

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
        if f < self.padded:
            for k in range(CHUNK // FLANES):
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
    cdef inline bint is_blurred(self, idx a, idx b, double bound, double front) noexcept nogil:
        """Whether float32 cannot tell this pair's key from `front`, or from a lower one."""
        return (bound - front) * (self.shares[a] + self.shares[b]) <= (
            2 * FLT_EPSILON * (self.padded + 32) * self.unit * (self.norms[a] + self.norms[b]))

    @cython.final
    cdef inline float limit_for(self, double key) noexcept nogil:
        """A limit that lets through every bound below this key."""
        key *= self.scale * self.scale
        return INFINITY if key > 1e37 else <float>(key + fabs(key) * 4 * FLT_EPSILON) + FLT_MIN

    @cython.final
    cdef void pack(self, Slots some, const float* target_limits, int thread) noexcept nogil:
        """At most `most_queries`. The caller sets their limits."""
        cdef Scratch* scratch = &self.scratch[thread]
        cdef idx k, count = some.count
        scratch.queries, scratch.count, scratch.target_limits = some.ids, count, target_limits
        for k in range(count):
            scratch.shares[k], scratch.limits[k] = self.shares[some.ids[k]], -INFINITY
        for k in range(count, round_up(count, WIDE * FLANES)):
            scratch.norms[k], scratch.shares[k], scratch.limits[k] = NAN, 1, 0
        self.fill_panels(scratch)

    @cython.final
    cdef void fill_panels(self, Scratch* scratch) noexcept nogil:
        cdef bint in_bytes = self.bytes != NULL and scratch.count > FEW_QUERIES and (
            scratch.rest <= 0)
        cdef idx k, f, slot, count = self.word_count(in_bytes), width = WIDE * FLANES
        cdef unsigned offsets = 0x01010101U * BYTE_OFFSET * in_bytes
        cdef const unsigned* words
        cdef unsigned* lane
        scratch.in_bytes = in_bytes
        for k in range(scratch.count):
            slot = scratch.queries[k]
            words = <unsigned*>self.words(slot, in_bytes)
            lane = <unsigned*>scratch.panels + (k & -width) * count + (k & (width - 1))
            if scratch.count > FEW_QUERIES:
                for f in range(count):
                    lane[f * width] = words[f] ^ offsets
            scratch.norms[k] = self.in_bytes[slot].norm if in_bytes else self.norms[slot]
            scratch.steps[k] = self.in_bytes[slot].step if in_bytes else 1

    cdef void hit(self, idx query, idx target, double bound, int thread) noexcept nogil:
        """`query` is a place among the thread's packed queries, `target` a slot."""
        abstract()

    @cython.final
    cdef void sweep(self, Slots some, int thread) noexcept nogil:
        """The thread's packed queries against these targets."""
        cdef Scratch* scratch = &self.scratch[thread]
        cdef idx pairs = FILTER_ROWS * scratch.count
        if scratch.count <= FEW_QUERIES:
            self.sweep_few(some.ids, some.count, thread)
            return
        while some.count and not self.job.halted(thread, self.padded * scratch.count // 16):
            if scratch.in_bytes:
                self.tiles(True, some, thread)
                scratch.debt = max(scratch.debt - pairs, 0)
                if scratch.debt > MOST_DEBT:
                    scratch.debt, scratch.rest = 0, REST_PER_DEBT * scratch.debt
                    self.fill_panels(scratch)
            else:
                self.tiles(False, some, thread)
                scratch.rest -= pairs
            some = slice_of(some, FILTER_ROWS, some.count)

    @cython.final
    cdef inline void tiles(self, bint in_bytes, Slots targets, int thread) noexcept nogil:
        """All queries against the first few targets."""
        cdef const float* rows[2 * FILTER_ROWS]  # this tile's, and the next one's to prefetch
        cdef idx r, first = 0, count = self.scratch[thread].count
        for r in range(2 * FILTER_ROWS):
            rows[r] = self.words(targets.ids[min(r, targets.count - 1)], in_bytes)
        while first < count:
            if count - first > (WIDE - 1) * FLANES:
                self.tile(WIDE, in_bytes, rows, targets, first, thread)
                first += WIDE * FLANES
            else:
                self.tile(1, in_bytes, rows, targets, first, thread)
                first += FLANES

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
            if (first + 3) * FEW_ROWS <= count:
                for r in range(FEW_ROWS):
                    self.prefetch(some[2 * FEW_ROWS + r])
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
                    limit = max(scratch.limits[query], target_limit(scratch, some[r]))
                    if top <= limit * shares and first * FEW_ROWS + r < count:
                        self.hit(query, some[r], self.unit * (top / shares), thread)
        self.job.halted(thread, count * self.padded // 8)

    @cython.final
    cdef inline void tile(self, int vectors, bint in_bytes, const float** rows, Slots targets,
                          idx first, int thread) noexcept nogil:
        cdef const Scratch* scratch = &self.scratch[thread]
        cdef idx r, k, f, query, target, line = 0, words = self.word_count(in_bytes)
        cdef const float* panel = scratch.panels + (first & -(WIDE * FLANES)) * words + (
            first & (WIDE * FLANES - 1))
        cdef fvec sums[FILTER_ROWS * WIDE]
        cdef float products[FILTER_ROWS * WIDE * FLANES]
        cdef float tops[FLANES]
        cdef fvec lanes, top, norm, share, limit, factor
        cdef unsigned found
        for k in range(FILTER_ROWS * vectors):
            sums[k] = fsplat(0)
        while line < words:
            for r in range(FILTER_ROWS):
                prefetch(rows[FILTER_ROWS + r] + line)
            for f in range(line, min(line + CHUNK, words)):
                for r in range(FILTER_ROWS):
                    for k in range(vectors):
                        lanes = fload(panel + (f * WIDE + k) * FLANES)
                        sums[r * vectors + k] = (
                            add_byte_products(sums[r * vectors + k], rows[r] + f, lanes) if in_bytes
                            else multiply_add(fsplat(rows[r][f]), lanes, sums[r * vectors + k]))
            line += CHUNK
        for k in range(FILTER_ROWS * vectors):
            fstore(products + k * FLANES, sums[k])
        for r in range(min(targets.count, <idx>FILTER_ROWS)):
            target = targets.ids[r]
            norm = fsplat(self.in_bytes[target].norm if in_bytes else self.norms[target])
            factor = fsplat(-2 * self.in_bytes[target].step if in_bytes else -2)
            share, limit = fsplat(self.shares[target]), fsplat(target_limit(scratch, target))
            for k in range(vectors):
                query, lanes = first + k * FLANES, fload(products + (r * vectors + k) * FLANES)
                if in_bytes:
                    lanes = as_floats(lanes, self.in_bytes[target].surplus) * fload(
                        scratch.steps + query)
                top = multiply_add(factor, lanes, norm + fload(scratch.norms + query))
                found = flanes_upto(top, fvmax(limit, fload(scratch.limits + query))
                                    * (share + fload(scratch.shares + query)))
                if found and not in_bytes:
                    fstore(tops, top / (share + fload(scratch.shares + query)))
                while found:
                    f = lowest_bit(found)
                    found &= found - 1
                    if in_bytes:
                        self.look_closer(query + f, target, thread)
                    else:
                        self.hit(query + f, target, self.unit * tops[f], thread)

    @cython.final
    cdef void look_closer(self, idx query, idx target, int thread) noexcept nogil:
        cdef Scratch* scratch = &self.scratch[thread]
        cdef double bound = self.lower_bound(scratch.queries[query], target)
        scratch.debt += PAIRS_PER_SURVIVOR
        if bound <= self.unit * max(scratch.limits[query], target_limit(scratch, target)):
            self.hit(query, target, bound, thread)
