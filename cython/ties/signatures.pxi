# What a point's distances say about it whatever the order of the points. Each lane of a vector
# holds the row of one point, so rows are counted and sorted with nothing but minima and maxima.

from core.sorting cimport scramble
from core.threads cimport Task, Work
from core.tuning cimport FEWEST_SIGNED, ROWS_TOGETHER, RUNS, SIGNED_SHARE, STRIP
from distances.sums cimport PANEL

cdef enum:
    TURNED = 256  # entries of each row that are transposed at a time, in 16 KB of L1

cdef enum Signature:
    # The RUNS least distinct distances, each followed by the number of larger ones, and zeros if
    # those run out. They compare as the start of the sorted rows does.
    FIRST_RUNS
    SORTED_ROW  # the sorted distances to each group of columns in turn
    SORTED_HASH  # equal where the sorted rows are exactly equal, and found without sorting
    # Two keys that order the sorted row as far as its first difference from a pivot does: that
    # entry's distance from the end, negative if it is the smaller, and its value. Zeros if none.
    DEPARTURE


cdef inline void exchange(double* low, double* high) noexcept nogil:
    cdef vec a = load(low), b = load(high)
    store(low, vmin(a, b))
    store(high, vmax(a, b))


cdef void sort_lanes(Job job, double* vectors, idx count, int thread) noexcept nogil:
    """Sort each lane with Batcher's (1968) bitonic network, as if padded with infinities."""
    cdef idx first, k, gap, half = 1
    while half < count and not job.halted(thread, 4 * count):
        first = half
        while first < count:
            for k in range(min(half, count - first)):
                exchange(vectors + (first - 1 - k) * LANES, vectors + (first + k) * LANES)
            first += 2 * half
        gap = half // 2
        while gap:
            first = gap
            while first < count:
                for k in range(first, min(first + gap, count)):
                    exchange(vectors + (k - gap) * LANES, vectors + k * LANES)
                first += 2 * gap
            gap //= 2
        half *= 2


cdef inline void scan_beyond(vec distances, vec limit, vec* least, vec* count) noexcept nogil:
    least[0] = where_less(limit, distances, vmin(distances, least[0]), least[0])
    count[0] = where_less(limit, distances, count[0] + splat(1), count[0])


cdef void count_runs(const double* vectors, idx count, double* out) noexcept nogil:
    """FIRST_RUNS, as 2 * RUNS vectors."""
    cdef vec least[4]
    cdef vec beyond[4]
    cdef vec value, limit = splat(-INFINITY), far = splat(INFINITY), zero = splat(0)
    cdef idx run, j, k
    memset(out, 0, 2 * RUNS * sizeof(vec))
    for run in range(RUNS + 1):
        for j in range(4):
            least[j], beyond[j] = far, zero
        for k in range(count // 4):
            for j in range(4):
                scan_beyond(load(vectors + (4 * k + j) * LANES), limit, &least[j], &beyond[j])
        for k in range(count & -4, count):
            scan_beyond(load(vectors + k * LANES), limit, &least[0], &beyond[0])
        value = vmin(vmin(least[0], least[1]), vmin(least[2], least[3]))
        if run:
            store(out + (2 * run - 1) * LANES, beyond[0] + beyond[1] + (beyond[2] + beyond[3]))
        if run == RUNS or lanes_upto(far, value) == (1 << LANES) - 1:
            break
        store(out + 2 * run * LANES, where_less(value, far, value, zero))
        limit = value + splat(RELATIVE_TOLERANCE) * vabs(value)


cdef struct Signing:
    Signature kind
    Columns points  # ascending
    double* out


@cython.final
cdef class Signer:
    """Writes a signature for each chosen point, from distances that have been checked before."""
    cdef Distances source
    cdef Columns columns  # ascending
    cdef slot_t* everyone
    cdef slot_t* position  # by column: its place in a row, where the groups follow one another
    cdef slot_t* group_ends
    cdef idx groups
    cdef double* rows  # `together` for each thread
    cdef idx together
    cdef const double* pivot

    cdef int sign(self, Signature kind, slot_t* points, idx count, void* out) except -1 nogil:
        cdef Signing signing = Signing(kind, ascending(points, count), <double*>out)
        return self.source.job.each(Task(<Work>Signer.strip, <void*>self, &signing),
                                    ceil_div(count, self.together),
                                    min(count, self.together) * self.columns.count)

    cdef void strip(self, const Signing* signing, idx strip, int thread) noexcept nogil:
        cdef idx k, vector, top = strip * self.together, width = self.columns.count
        cdef idx height = min(self.together, signing.points.count - top)
        cdef double* rows = self.rows + thread * self.together * self.source.n
        cdef Columns points = ascending(signing.points.ids + top, height)
        cdef idx left = self.read_left(&points, rows)
        for vector in range(ceil_div(height, LANES)):
            k = vector * LANES
            self.read_right(points.ids + k, min(<idx>LANES, height - k), left, rows + k * width)
            if not self.source.job.halted(thread, RUNS * width):
                self.write(signing, rows + k * width, top + k, min(<idx>LANES, height - k), thread)

    cdef inline idx read_left(self, const Columns* points, double* rows) noexcept nogil:
        """Left of the diagonal, the entries lie side by side in the other points' rows."""
        cdef double line[ROWS_TOGETHER + PANEL]
        cdef idx k, vector, left = 0, width = self.columns.count
        if points.count < PANEL:
            return 0
        memset(line, 0, sizeof(line))
        cdef Columns wanted = points[0]
        if points.highest - points.lowest < 4 * points.count:  # fewer requests, for the same lines
            wanted = ascending(self.everyone + points.lowest, points.highest - points.lowest + 1)
        while left < width and self.columns.ids[left] < points.lowest:
            if left + 8 < width and self.columns.ids[left + 8] < points.lowest:
                self.source.prefetch(self.columns.ids[left + 8], &wanted)
            self.source.fill(self.columns.ids + left, 1, points, line, 0, 0)
            for vector in range(ceil_div(points.count, LANES)):
                k = vector * LANES
                store(rows + k * width + self.position[left] * LANES, load(line + k))
            left += 1
        return left

    cdef inline void read_right(self, const slot_t* points, idx count, idx left,
                                double* vectors) noexcept nogil:
        cdef double tile[LANES * (TURNED + PANEL)]
        cdef double turned[LANES * LANES]
        cdef idx k, vector, lane
        cdef Columns some, following
        while left < self.columns.count:
            some = ascending(self.columns.ids + left, min(<idx>TURNED, self.columns.count - left))
            self.source.fill(points, count, &some, tile, TURNED + PANEL, 0)
            if left + 2 * TURNED <= self.columns.count:
                following = ascending(self.columns.ids + left + TURNED, TURNED)
                if following.consecutive:
                    for lane in range(count):
                        self.source.prefetch(points[lane], &following)
            for lane in range(count, LANES):
                memcpy(tile + lane * (TURNED + PANEL), tile, some.count * sizeof(double))
            for vector in range(ceil_div(some.count, LANES)):
                k = vector * LANES
                transpose(tile + k, TURNED + PANEL, turned, LANES)
                for lane in range(min(<idx>LANES, some.count - k)):
                    store(vectors + self.position[left + k + lane] * LANES,
                          load(turned + lane * LANES))
            left += TURNED

    cdef void write(self, const Signing* signing, double* vectors, idx first, idx count,
                    int thread) noexcept nogil:
        cdef double runs[2 * RUNS * LANES]
        cdef idx k, lane, start = 0, width = self.columns.count
        if signing.kind == SORTED_HASH:
            self.hash_groups(vectors, <uint64_t*>signing.out + first, count)
            return
        if signing.kind == FIRST_RUNS:
            count_runs(vectors, width, runs)
            vectors, width = runs, 2 * RUNS
        else:
            for k in range(self.groups):
                sort_lanes(self.source.job, vectors + start * LANES, self.group_ends[k] - start,
                           thread)
                start = self.group_ends[k]
        for lane in range(count):
            if signing.kind == DEPARTURE:
                self.depart(vectors + lane, signing.out + 2 * (first + lane))
            else:
                for k in range(width):
                    signing.out[(first + lane) * width + k] = vectors[k * LANES + lane]

    cdef inline void hash_groups(self, const double* vectors, uint64_t* out,
                                 idx count) noexcept nogil:
        cdef uint64_t totals[8 * LANES]  # enough for the compiler to see a loop worth vectors
        cdef idx group, k, size, start = 0
        cdef uint64_t salt
        memset(totals, 0, sizeof(totals))
        for group in range(self.groups):
            salt = scramble(group + 1)
            while start < self.group_ends[group]:
                size = min(8, self.group_ends[group] - start)
                for k in range(size * LANES):
                    totals[k] += scramble(folded(vectors[start * LANES + k]) + salt)
                start += size
        for k in range(LANES, 8 * LANES):
            totals[k % LANES] += totals[k]
        memcpy(out, totals, count * sizeof(uint64_t))

    cdef inline void depart(self, const double* lane, double* out) noexcept nogil:
        cdef idx k, width = self.columns.count
        out[0] = out[1] = 0
        for k in range(width):
            if fabs(lane[k * LANES] - self.pivot[k]) > RELATIVE_TOLERANCE * fabs(self.pivot[k]):
                out[0] = k - width if lane[k * LANES] < self.pivot[k] else width - k
                out[1] = lane[k * LANES]
                return


cdef inline Columns ascending(slot_t* ids, idx count) noexcept nogil:
    return Columns(ids, NULL, count, ids[0], ids[count - 1], -1,
                   ids[count - 1] - ids[0] == count - 1)


cdef Signer new_signer(Distances source, idx most_points):
    """At first the columns are all the points, in one group."""
    cdef Job job = source.job
    cdef idx n = source.n
    cdef Signer signer = Signer.__new__(Signer)
    signer.source, signer.columns = source, ascending(job.slots(n, 0, 1), n)
    signer.position, signer.group_ends, signer.groups = job.slots(n, 0, 1), job.slots(n, n), 1
    signer.everyone = job.slots(n, 0, 1)
    cdef idx rows = max(n // SIGNED_SHARE, FEWEST_SIGNED // n if n > STRIP else 1)
    cdef idx fitting = ceil_div(rows, job.workers)
    signer.together = round_up(min(<idx>ROWS_TOGETHER, fitting, most_points), LANES)
    signer.rows = <double*>job.take(job.workers * signer.together * n, sizeof(double))
    return signer
