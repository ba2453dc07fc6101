# One pass over given distances, for each point's least few and a hash that finds its duplicates.

from core.sorting cimport scramble
from core.threads cimport Task, Work
from core.tuning cimport EAGER_ROWS, FAR_POINTS, STREAMED, STRIP
from distances.sums cimport PANEL

cdef enum:
    # Two mutual neighbours share their least distance, and float32 makes chance ties in the next.
    LEAST = 4


cdef inline uint64_t folded(double distance) noexcept nogil:
    """The bits, one to one, mixed downwards: those of a round number end in many zeros."""
    cdef uint64_t bits
    distance += 0.0  # -0 becomes 0
    memcpy(&bits, &distance, sizeof(bits))
    return bits ^ (bits >> 32) ^ (bits >> 48)


cdef inline void keep_least(double* least, double distance) noexcept nogil:
    cdef int k
    for k in range(LEAST - 1, 0, -1):
        least[k] = min(least[k], max(least[k - 1], distance))
    least[0] = min(least[0], distance)


cdef inline void keep_least_in_lanes(double* least, idx stride, vec distances) noexcept nogil:
    cdef int k
    cdef vec kept
    for k in range(LEAST):
        kept = load(least + k * stride)
        store(least + k * stride, vmin(kept, distances))
        distances = vmax(kept, distances)


@cython.final
cdef class Sketch:
    """A row's hash is the sum of its entries times a random weight for each column.

    The least distance stands in for the diagonal. So points that are nearest to each other, and
    equally far from every other point, have one hash.
    """
    cdef double* least  # LEAST for each point, ascending; infinite if there are too few
    cdef uint64_t* hashes
    cdef uint64_t* weights
    cdef Distances source
    cdef slot_t* ids
    # What each thread has seen of each column, in lines `stride` long: LEAST lines, and one.
    cdef double* column_least
    cdef uint64_t* column_hashes
    cdef idx stride

    cdef void strip(self, void* _, idx strip, int thread) noexcept nogil:
        cdef idx row, k, n = self.source.n, top = strip * STRIP, bottom = min(n, top + STRIP)
        cdef double* seen = self.column_least + thread * LEAST * self.stride
        for row in range(top, bottom):
            self.read_row(row, seen, self.column_hashes + thread * self.stride, thread)
        for k in range(LEAST):
            for row in range(top, bottom):  # these rows have taken them over
                seen[k * self.stride + row] = INFINITY
        if thread == 0:
            self.source.job.advance(1 - (1 - <double>top / n) ** 2)

    cdef inline Columns run_from(self, idx first) noexcept nogil:
        cdef idx end = min(self.source.n, (first & -LANES) + STREAMED)
        return Columns(self.ids + first, NULL, end - first, first, end - 1, -1, True)

    cdef inline void prefetch(self, idx row, idx first) noexcept nogil:
        if first == self.source.n:
            row, first = row + 1, row + 2
        cdef Columns following = self.run_from(first)
        if following.count > 0:
            self.source.prefetch(row, &following)

    cdef inline void read_row(self, idx row, double* seen, uint64_t* hashes,
                              int thread) noexcept nogil:
        cdef double run[STREAMED + PANEL]
        cdef double least[LEAST]
        cdef idx k, vector, start, count, last
        cdef idx n = self.source.n, first = row + 1, stride = self.stride
        cdef const uint64_t* weights = self.weights
        cdef uint64_t bits, total = 0, weight = weights[row]
        cdef unsigned nearer, everyone = (1 << LANES) - 1
        cdef Columns some
        cdef vec distances
        for k in range(LEAST):
            least[k] = seen[k * stride + row]
        while first < n:
            start = first & -LANES
            count = min(n - start, <idx>STREAMED)
            last = (count - 1) & -LANES
            some = self.run_from(first)
            self.source.block(self.ids + row, 1, &some, run + first - start, 0, thread)
            if n > FAR_POINTS:
                self.prefetch(row, start + count)
            store(run, keep_lanes(everyone << (first - start), load(run)))
            store(run + last, keep_lanes(everyone >> (last + LANES - count), load(run + last)))
            for k in range(last + LANES):
                bits = folded(run[k]) & -<uint64_t>(run[k] != INFINITY)
                total += bits * weights[start + k]
                hashes[start + k] += bits * weight
            for vector in range(ceil_div(count, LANES)):
                k = vector * LANES
                distances = load(run + k)
                if row < EAGER_ROWS or lanes_upto(
                        load(seen + (LEAST - 1) * stride + start + k), distances) != everyone:
                    keep_least_in_lanes(seen + start + k, stride, distances)
                nearer = lanes_upto(splat(least[LEAST - 1]), distances) ^ everyone
                while nearer:
                    keep_least(least, run[k + lowest_bit(nearer)])
                    nearer &= nearer - 1
            first = start + count
        for k in range(LEAST):
            self.least[row * LEAST + k] = least[k]
        self.hashes[row] = total

    cdef void gather(self, idx threads) noexcept nogil:
        cdef idx point, k
        for point in range(self.source.n):
            for k in range(threads * LEAST):
                keep_least(self.least + point * LEAST, self.column_least[k * self.stride + point])
            for k in range(threads):
                self.hashes[point] += self.column_hashes[k * self.stride + point]
            self.hashes[point] += folded(self.least[point * LEAST]) * self.weights[point]


cdef Sketch sketch_of(Distances source):
    """The source must be one that packs no columns."""
    cdef Job job = source.job
    cdef idx k, n = source.n, stride = round_up(n, LANES), threads = job.workers
    cdef Sketch sketch = Sketch.__new__(Sketch)
    sketch.source, sketch.stride, sketch.ids = source, stride, job.slots(n, 0, 1)
    sketch.least = <double*>job.take(n * LEAST, sizeof(double))
    sketch.column_least = job.doubles(threads * LEAST * stride, INFINITY)
    sketch.hashes = <uint64_t*>job.take((2 + threads) * stride, sizeof(uint64_t))
    sketch.weights, sketch.column_hashes = sketch.hashes + stride, sketch.hashes + 2 * stride
    memset(sketch.column_hashes, 0, threads * stride * sizeof(uint64_t))
    for k in range(stride):
        sketch.weights[k] = scramble(scramble(k + 1)) | 1
    job.stage(0.1)
    job.run(Task(<Work>Sketch.strip, <void*>sketch, NULL), ceil_div(n, STRIP),
            min(n, <idx>STRIP) * n // 4)
    sketch.gather(threads)
    job.stage(1)
    return sketch


def sketch_points(Distances source):
    """Each point's least distance, and the hash of its row."""
    cdef idx n = source.n, mark = source.job.mark()
    cdef Sketch sketch = sketch_of(source)
    least, hashes = copy_out(sketch.least, n * LEAST, "f8"), copy_out(sketch.hashes, n, "u8")
    source.job.release(mark)
    return least[::LEAST], hashes
