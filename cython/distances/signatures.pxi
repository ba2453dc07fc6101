# What a point's distances say about it whatever the order of the points. agglo._distance_ranks
# ranks by these signatures, the cheapest first.

cdef enum:
    ROWS_TOGETHER = 64  # neighbouring rows share the cache lines of a condensed array's columns
    TURNED = 32  # columns transposed at a time, in 16 KB of L1


cdef inline uint64_t folded(double distance) noexcept nogil:
    """The bits, one to one, mixed downwards: those of a round number end in many zeros."""
    cdef uint64_t bits
    distance += 0.0  # -0 becomes 0
    memcpy(&bits, &distance, sizeof(bits))
    return bits ^ (bits >> 32) ^ (bits >> 48)


@cython.final
cdef class Sketch(NearestFew):
    """Also hashes each row, as the sum of its entries times a random weight for each column."""
    cdef uint64_t* hashes
    cdef uint64_t* weights

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        cdef const uint64_t* weights = self.weights + first
        cdef uint64_t* hashes = self.hashes + first
        cdef uint64_t bits, total = 0, weight = self.weights[row]
        cdef idx k
        for k in range(count):
            bits = folded(distances[k])
            total += bits * weights[k]
            hashes[k] += bits * weight
        self.hashes[row] += total
        NearestFew.consume(self, row, first, count, distances)


def sketch_points(Distances source, idx length):
    """From one pass: each point's `length` < n least distances, ascending, and a hash of its row.

    The least distance stands in for the diagonal. So points that are nearest to each other, and
    equally far from every other point, have one hash.
    """
    cdef Job job = source.job
    cdef idx k, n = source.n, mark = job.mark()
    cdef Sketch sketch = Sketch.__new__(Sketch)
    least, hashes = new_array((n, length)), new_array(n, "u8")
    sketch.hashes = <uint64_t*>address_of(hashes)
    sketch.weights = <uint64_t*>job.take(n, sizeof(uint64_t))
    for k in range(n):
        sketch.hashes[k], sketch.weights[k] = 0, scramble(scramble(k + 1)) | 1
    job.stage(0.1)
    sketch.fill_lists(source, length)
    job.stage(1)
    memcpy(address_of(least), sketch.lists.keys, n * length * sizeof(double))
    for k in range(n):
        sketch.hashes[k] += folded(sketch.lists.keys[k * length]) * sketch.weights[k]
    job.release(mark)
    return least, hashes


@cython.final
cdef class RunCounter:
    cdef Distances source
    cdef Columns points, everyone
    cdef double* rows  # `together` for each thread
    cdef double* out
    cdef idx runs, together, stride
    cdef double rtol

    cdef void strip(self, idx strip, int thread) noexcept nogil:
        cdef idx k, r, n = self.source.n, top = strip * self.together
        cdef idx height = min(self.together, self.points.count - top)
        cdef double* rows = self.rows + thread * self.together * self.stride
        cdef double tile[TURNED * ROWS_TOGETHER]
        cdef Columns points = self.source.part(&self.points, top, top + height)
        points.consecutive = points.ids[height - 1] - points.ids[0] == height - 1
        # Left of the diagonal, the entries lie side by side in the other points' rows.
        cdef idx left = 0
        while left + TURNED <= points.ids[0]:
            self.source.block(self.everyone.ids + left, TURNED, &points, tile, ROWS_TOGETHER,
                              thread)
            for r in range(height):
                for k in range(TURNED):
                    rows[r * self.stride + left + k] = tile[k * ROWS_TOGETHER + r]
            left += TURNED
        cdef Columns rest = self.source.part(&self.everyone, left, n)
        for r in range(height):
            self.source.block(points.ids + r, 1, &rest, rows + r * self.stride + left, 0, thread)
            for k in range(n, round_up(n, PANEL)):
                rows[r * self.stride + k] = INFINITY
            self.count_row(rows + r * self.stride, self.out + 2 * self.runs * (top + r))

    cdef void count_row(self, double* row, double* out) noexcept nogil:
        cdef idx run, k, n = self.source.n
        cdef double value = least_in(row, n)
        cdef double lanes[LANES]
        cdef vec a, b, limit, low, other, beyond
        cdef vec zero = splat(0), one = splat(1), far = splat(INFINITY)
        memset(out, 0, 2 * self.runs * sizeof(double))
        for run in range(self.runs):
            if value == INFINITY:
                break
            limit, low, other, beyond = splat(value + self.rtol * fabs(value)), far, far, zero
            k = 0
            while k < n:
                a, b = load(row + k), load(row + k + LANES)
                low = vmin(where_less(limit, a, a, far), low)
                other = vmin(where_less(limit, b, b, far), other)
                beyond = beyond + (where_less(limit, a, one, zero)
                                   + where_less(limit, b, one, zero))
                k += PANEL
            store(lanes, beyond)
            out[2 * run], out[2 * run + 1] = value, n - k
            for k in range(LANES):
                out[2 * run + 1] += lanes[k]
            value = least_lane(vmin(low, other))


def first_runs(Distances source, const slot_t[::1] points, idx runs, double rtol):
    """Keys for the ascending `points` that compare as the start of their sorted rows does.

    They are the `runs` least distinct distances, each followed by the number of larger ones, and
    zeros if those run out.
    """
    cdef Job job = source.job
    cdef idx mark = job.mark(), count = points.shape[0]
    cdef RunCounter counter = RunCounter.__new__(RunCounter)
    keys = new_array((count, 2 * runs))
    counter.source, counter.everyone = source, source.columns_of(NULL, source.n)
    counter.points, counter.runs, counter.rtol = source.columns_of(&points[0], count), runs, rtol
    counter.out, counter.stride = <double*>address_of(keys), round_up(source.n, 16) + 8
    # However many threads there are, their rows take about an eighth of the condensed size.
    cdef idx together = min(<idx>ROWS_TOGETHER, round_up(source.n // (16 * job.workers) + 1, 16))
    counter.together = together
    counter.rows = <double*>job.take(job.workers * together * counter.stride, sizeof(double))
    with nogil:
        job.each(<Work>RunCounter.strip, <void*>counter, ceil_div(count, together),
                 together * source.n)
    job.release(mark)
    return keys


def departures(const double[:, ::1] rows, const double[::1] pivot, double rtol):
    """Two keys for each row that order it as far as its first difference from `pivot` does: that
    entry's distance from the end, negative if it is the smaller, and its value. Zeros if none."""
    cdef idx r, k, width = pivot.shape[0]
    keys = new_array((rows.shape[0], 2))
    cdef double[:, ::1] out = keys
    with nogil:
        for r in range(rows.shape[0]):
            out[r, 0] = out[r, 1] = 0
            for k in range(width):
                if fabs(rows[r, k] - pivot[k]) > rtol * fabs(pivot[k]):
                    out[r, 0] = k - width if rows[r, k] < pivot[k] else width - k
                    out[r, 1] = rows[r, k]
                    break
    return keys
