# The float32 screen for one query at a time, against every live cluster.

cdef enum:
    SLAB_VECTORS = 4
    SLAB = SLAB_VECTORS * FLANES


@cython.final
cdef class Slabs:
    """A screen's live means in the order of their slots, side by side, for one query at a time."""
    cdef Screen screen
    cdef slot_t* slots  # by column
    cdef slot_t* column_of
    cdef float* means  # feature by feature, a SLAB of columns at a time
    cdef float* norms  # by column; NaN once dead
    cdef float* limits  # by column: within which it is watched
    cdef float* products  # by column, with the query
    cdef idx count, query, first, parts
    cdef bint backwards  # every other time, to begin with what the cache still holds

    def __init__(self, Screen screen):
        cdef Job job = screen.job
        cdef idx n = screen.summaries.forest.n, room = round_up(n, SLAB)
        self.screen, self.count = screen, n
        self.slots, self.column_of = job.slots(n, 0, 1), job.slots(n)
        self.means = <float*>job.doubles(room * screen.padded // 2, 0)
        self.norms = <float*>job.doubles(room // 2, 0)
        self.limits = <float*>job.doubles(room // 2, 0)
        self.products = <float*>job.doubles(room // 2, 0)

    cdef void write(self, idx slot) noexcept nogil:
        cdef idx f, column = self.column_of[slot], padded = self.screen.padded
        cdef float* lane = self.means + (column & -SLAB) * padded + (column & SLAB - 1)
        cdef const float* mean = self.screen.means + slot * padded
        for f in range(padded):
            lane[f * SLAB] = mean[f]
        self.norms[column] = self.screen.norms[slot]

    cdef int close_gaps(self) except -1 nogil:
        cdef idx column, slot, count = 0
        for column in range(self.count):
            slot = self.slots[column]
            if self.screen.summaries.forest.size[slot]:
                self.slots[count], self.column_of[slot] = slot, count
                self.limits[count], count = self.limits[column], count + 1
                self.write(slot)
                self.screen.job.tick(self.screen.padded)
        self.count = count
        for column in range(count, round_up(count, SLAB)):
            self.norms[column] = NAN
        return 0

    cdef int multiply(self, idx query, idx first) except -1 nogil:
        """Fill `products`, from column `first` on."""
        cdef idx cost = (self.count - first) * self.screen.padded // 32
        self.query, self.first, self.backwards = query, first, not self.backwards
        self.parts = self.screen.job.workers if self.screen.job.shares(cost) else 1
        self.screen.job.split(<Work>Slabs.multiply_part, <void*>self, self.parts)
        return self.screen.job.tick(cost)

    cdef void multiply_part(self, idx part, int _thread) noexcept nogil:
        """Each thread always has the same slabs, which so stay in its cache."""
        cdef idx f, k, turn, slab, padded = self.screen.padded, low = self.first // SLAB
        cdef const float* query = self.screen.means + self.query * padded
        cdef const float* means
        cdef fvec sums[SLAB_VECTORS]
        low += (part + self.parts - low % self.parts) % self.parts
        cdef idx turns = ceil_div(ceil_div(self.count, SLAB) - low, self.parts)
        for turn in range(turns):
            slab = low + self.parts * (turns - 1 - turn if self.backwards else turn)
            means = self.means + slab * SLAB * padded
            for k in range(SLAB_VECTORS):
                sums[k] = fsplat(0)
            for f in range(self.screen.summaries.features):
                for k in range(SLAB_VECTORS):
                    sums[k] = multiply_add(fsplat(query[f]), fload(means + f * SLAB + k * FLANES),
                                           sums[k])
            for k in range(SLAB_VECTORS):
                fstore(self.products + slab * SLAB + k * FLANES, sums[k])

    cdef inline unsigned within(self, idx column, fvec limits, float* bounds) noexcept nogil:
        """Which of a vector of columns may be within these limits of the query."""
        cdef fvec top = multiply_add(fsplat(-2), fload(self.products + column),
                                     fsplat(self.screen.norms[self.query])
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
                column, lanes = k * FLANES + lowest_bit(lanes), lanes & lanes - 1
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
                lane, lanes = lowest_bit(lanes), lanes & lanes - 1
                if k * FLANES + lane >= first:
                    lists.insert(self.query, self.slots[k * FLANES + lane],
                                 self.screen.unit * bounds[lane])
                    limit = self.screen.limit_for(lists.bounds[self.query])
