# The float32 filter for one query at a time, against every live cluster.

from core.sorting cimport Item
from core.threads cimport Task, Work

cdef enum:
    GROUP_VECTORS = 4
    GROUP = GROUP_VECTORS * FLANES

cdef struct Share:
    idx first, parts


@cython.final
cdef class PackedCentroids:
    """A filter's live means in the order of their slots, side by side, for one query at a time."""
    cdef Filter filter
    cdef slot_t* slots  # by column
    cdef slot_t* column_of
    cdef float* means  # feature by feature, a GROUP of columns at a time
    cdef float* norms  # by column; NaN once dead
    cdef float* limits  # by column: within which it is watched
    cdef float* products  # by column, with the query
    cdef idx count, query
    cdef bint backwards  # every other time, to begin with what the cache still holds

    def __init__(self, Filter filter):
        cdef Job job = filter.job
        cdef idx n = filter.centroids.forest.n, room = round_up(n, GROUP)
        self.filter, self.count = filter, n
        self.slots, self.column_of = job.slots(n, 0, 1), job.slots(n)
        self.means = <float*>job.doubles(room * filter.padded // 2, 0)
        self.norms = <float*>job.doubles(room // 2, 0)
        self.limits = <float*>job.doubles(room // 2, 0)
        self.products = <float*>job.doubles(room // 2, 0)

    cdef void write(self, idx slot) noexcept nogil:
        cdef idx f, column = self.column_of[slot], padded = self.filter.padded
        cdef float* lane = self.means + (column & -GROUP) * padded + (column & (GROUP - 1))
        cdef const float* mean = self.filter.means + slot * padded
        for f in range(padded):
            lane[f * GROUP] = mean[f]
        self.norms[column] = self.filter.norms[slot]

    cdef int close_gaps(self) except -1 nogil:
        cdef idx column, slot, count = 0
        for column in range(self.count):
            slot = self.slots[column]
            if self.filter.centroids.forest.is_live(slot):
                self.slots[count], self.column_of[slot] = slot, count
                self.limits[count], count = self.limits[column], count + 1
                self.write(slot)
                self.filter.job.tick(self.filter.padded)
        self.count = count
        for column in range(count, round_up(count, GROUP)):
            self.norms[column] = NAN
        return 0

    cdef int multiply(self, idx query, idx first) except -1 nogil:
        """Fill `products`, from column `first` on."""
        cdef idx cost = (self.count - first) * self.filter.padded // 32
        cdef Share share = Share(first, self.filter.job.threads_for(cost))
        self.query, self.backwards = query, not self.backwards
        self.filter.job.split(Task(<Work>PackedCentroids.multiply_part, <void*>self, &share),
                              share.parts)
        return self.filter.job.tick(cost)

    cdef void multiply_part(self, const Share* share, idx part, int _thread) noexcept nogil:
        """Each thread always has the same groups, which so stay in its cache."""
        cdef idx f, k, turn, group, padded = self.filter.padded, low = share.first // GROUP
        cdef const float* query = self.filter.means + self.query * padded
        cdef const float* means
        cdef fvec sums[GROUP_VECTORS]
        low += (part + share.parts - low % share.parts) % share.parts
        cdef idx turns = ceil_div(ceil_div(self.count, GROUP) - low, share.parts)
        for turn in range(turns):
            group = low + share.parts * (turns - 1 - turn if self.backwards else turn)
            means = self.means + group * GROUP * padded
            for k in range(GROUP_VECTORS):
                sums[k] = fsplat(0)
            for f in range(self.filter.centroids.features):
                for k in range(GROUP_VECTORS):
                    sums[k] = multiply_add(fsplat(query[f]), fload(means + f * GROUP + k * FLANES),
                                           sums[k])
            for k in range(GROUP_VECTORS):
                fstore(self.products + group * GROUP + k * FLANES, sums[k])

    cdef inline unsigned within(self, idx column, fvec limits, float* bounds) noexcept nogil:
        """Which of a vector of columns may be within these limits of the query."""
        cdef fvec top = multiply_add(fsplat(-2), fload(self.products + column),
                                     fsplat(self.filter.norms[self.query])
                                     + fload(self.norms + column))
        fstore(bounds, top)
        return flanes_upto(top, limits)

    cdef idx list_within(self, idx first, idx stop, const float* limit, Item* found) noexcept nogil:
        """The slots of these columns that may be within the limit, or their own if it is NULL."""
        cdef float bounds[FLANES]
        cdef idx k, column, count = 0
        cdef unsigned lanes
        for k in range(first // FLANES, ceil_div(stop, FLANES)):
            lanes = self.within(k * FLANES, fsplat(limit[0]) if limit else fload(
                self.limits + k * FLANES), bounds)
            while lanes:
                column, lanes = k * FLANES + lowest_bit(lanes), lanes & (lanes - 1)
                if first <= column < stop:
                    found[count].index, count = self.slots[column], count + 1
        return count

    cdef void list_above(self, Lists lists) noexcept nogil:
        """Make the query's list."""
        cdef float bounds[FLANES]
        cdef float limit = INFINITY
        cdef idx k, lane, first = self.column_of[self.query] + 1
        cdef unsigned lanes
        lists.clear(self.query, INFINITY)
        for k in range(first // FLANES, ceil_div(self.count, FLANES)):
            lanes = self.within(k * FLANES, fsplat(limit), bounds)
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                if k * FLANES + lane >= first:
                    lists.insert(self.query, self.slots[k * FLANES + lane],
                                 self.filter.unit * bounds[lane])
                    limit = self.filter.limit_for(lists.bounds[self.query])
