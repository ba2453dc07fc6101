# Fills the lists of points from one pass over their distances.

from core.threads cimport Task, Work
from core.tuning cimport BAND, POINTS_PER_MATCH


@cython.final
cdef class NearestFew(Sweep):
    """The lists go by column."""
    cdef Lists lists
    cdef idx split  # if not 0: only the columns before this one meet those from it on

    cdef void consume(self, idx row, idx first, idx count, double* distances) noexcept nogil:
        # Hits are gathered into a word first: a branch on each would often be mispredicted.
        cdef const double* bounds = self.lists.bounds + first
        cdef idx j, k, some, start = 0
        cdef uint64_t for_row, for_columns, everyone = (1 << LANES) - 1
        cdef vec own, run
        while start < count:
            own, some = splat(self.lists.bounds[row]), min(64, count - start)
            for_row = for_columns = k = 0
            while k < some:
                run = load(distances + start + k)
                for_row |= (lanes_upto(own, run) ^ everyone) << k
                for_columns |= (lanes_upto(load(bounds + start + k), run) ^ everyone) << k
                k += LANES
            for_row &= ~0ULL >> (64 - some)
            for_columns &= ~0ULL >> (64 - some)
            while for_columns:
                j, for_columns = start + lowest_bit(for_columns), for_columns & (for_columns - 1)
                self.lists.insert(first + j, row, distances[j])
            while for_row:
                j, for_row = start + lowest_bit(for_row), for_row & (for_row - 1)
                self.lists.insert(row, first + j, distances[j])
            start += 64

    cdef void prime(self, void* _, idx band, int thread) noexcept nogil:
        """Bound each list by the farthest of the points next to its own. In sorted data, a column
        would otherwise meet ever nearer points, and list every one."""
        cdef double out[BAND * BAND]
        cdef Columns some = self.source.part(&self.columns, band * BAND, (band + 1) * BAND)
        cdef idx r, k
        cdef vec farthest
        self.source.block(some.ids, BAND, &some, out, BAND, thread)
        for r in range(BAND):
            farthest = load(out + r * BAND)
            for k in range(1, BAND // LANES):
                farthest = vmax(load(out + r * BAND + k * LANES), farthest)
            self.lists.clear(some.ids[r], -least_lane(-farthest))

    cdef void play(self, void* _, Span a, Span b, int thread) noexcept nogil:
        if self.split:
            a.stop, b.start = min(a.stop, self.split), max(b.start, self.split)
        if a.start < a.stop and b.start < b.stop:
            self.cover(self.columns.ids, a.start, a.stop, b.start, b.stop, True, thread)

    cdef int fill(self) except -1 nogil:
        cdef idx n = self.columns.count
        return round_robin(self.source.job, Game(<Play>NearestFew.play, <void*>self, NULL), n,
                           POINTS_PER_MATCH if self.source.depth else n, self.source.cost)


cdef NearestFew new_nearest_few(Distances source, Slots points, idx length):
    cdef NearestFew sweep = NearestFew.__new__(NearestFew)
    sweep.source, sweep.columns = source, source.columns_of(points.ids, points.count)
    sweep.lists = Lists(source.job, points.count, length)
    return sweep


cdef Lists nearest_few(Distances source, idx length, Executor executor):
    cdef Job job = source.job
    cdef NearestFew sweep = new_nearest_few(source, Slots(NULL, source.n), length)
    if executor.takes(source.n, source.n):
        executor.relist(new_forest(job, source.n), sweep.lists, Slots(sweep.columns.ids, source.n),
                        True)
        return sweep.lists
    with nogil:
        job.each(Task(<Work>NearestFew.prime, <void*>sweep, NULL), source.n // BAND,
                 <idx>(source.cost * BAND * BAND))
        sweep.fill()
    return sweep.lists
