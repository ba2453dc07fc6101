# Searches of a row that has a distance for every live cluster, with the columns in slot order.

from core.sorting cimport Item
from indexes.rows.unions cimport row_stride


cdef inline vec masked(const double* row, const double* dead_mask, idx k) noexcept nogil:
    return vmax(load(row + k), load(dead_mask + k))


cdef class ScannedRows(Index):
    """All here goes by column. A cluster's distance to itself is infinity."""
    cdef double* masses
    cdef double* dead_mask  # infinity if dead, else minus infinity
    cdef idx start, width  # the live columns lie from `start` up to `width`

    @cython.final
    cdef int make_columns(self) except -1:
        cdef idx k, n = self.forest.n, stride = row_stride(n)
        self.masses = <double*>self.job.take(2 * stride, sizeof(double))
        self.dead_mask = self.masses + stride
        for k in range(stride):
            self.masses[k] = self.forest.mass(k) if k < n else 1
            self.dead_mask[k] = -INFINITY if k < n else INFINITY
        self.width = n
        return 0

    @cython.final
    cdef inline double least(self, const double* row, idx above) noexcept nogil:
        """Over the live columns from `above` on."""
        cdef const double* dead_mask = self.dead_mask
        cdef idx k = above & -LANES, width = self.width
        cdef vec low = keep_lanes(~0U << (above - k), masked(row, dead_mask, k)), other = low
        k += LANES
        while k < width:  # a row is padded, so that the last load may pass `width`
            low = vmin(masked(row, dead_mask, k), low)
            other = vmin(masked(row, dead_mask, k + LANES), other)
            k += 2 * LANES
        return least_lane(vmin(low, other))

    @cython.final
    cdef inline idx first_upto(self, const double* row, idx above, double limit) noexcept nogil:
        """The lowest live column from `above` on that is within the limit, or NOBODY."""
        cdef idx k = above & -LANES
        cdef unsigned lanes = lanes_upto(masked(row, self.dead_mask, k), splat(limit)) & (
            ~0U << (above - k))
        while not lanes:
            k += LANES
            if k >= self.width:
                return NOBODY
            lanes = lanes_upto(masked(row, self.dead_mask, k), splat(limit))
        return k + lowest_bit(lanes)

    @cython.final
    cdef inline Item choose_in(self, const double* row, idx above, idx predecessor) noexcept nogil:
        """What the tie-breaker would choose, without listing all that are tied."""
        cdef idx column = predecessor
        cdef double limit = self.least(row, above)
        if self.ties.canonical:
            column = self.first_upto(row, above, min(self.ties.widen(limit), DBL_MAX))
        elif column == NOBODY or row[column] != limit:
            column = self.first_upto(row, above, min(limit, DBL_MAX))
        return Item(INFINITY if column == NOBODY else row[column], column)

    @cython.final
    cdef inline void offer_row(self, const double* row, idx above,
                               Shortlist* shortlist) noexcept nogil:
        cdef double limit = min(self.ties.widen(self.least(row, above)), DBL_MAX)
        cdef idx column = self.first_upto(row, above, limit)
        while column != NOBODY:
            self.ties.offer(shortlist, column, row[column])
            column = self.first_upto(row, column + 1, limit)

    @cython.final
    cdef inline idx undercut(self, const double* row, double* bounds, idx stop,
                             Item* found) noexcept nogil:
        """List the live columns before `stop` whose bounds the row undercuts, and lower those."""
        cdef const double* dead_mask = self.dead_mask
        cdef idx z, k = self.start & -LANES, count = 0
        cdef unsigned below
        while k < stop:
            below = lanes_upto(load(bounds + k), masked(row, dead_mask, k)) ^ ((1 << LANES) - 1)
            while below:
                z = k + lowest_bit(below)
                below &= below - 1
                if z < stop:
                    found[count], bounds[z], count = Item(row[z], z), row[z], count + 1
            k += LANES
        return count
