# Single linkage from any source of distances, read or computed in blocks.


@cython.final
cdef class DenseFrontier(Frontier):
    """DenseFrontier(source)."""
    cdef Distances source
    cdef Roster outside
    cdef slot_t* rows
    cdef idx row_count
    cdef Item* offers  # BLOCK for each block of the roster
    cdef slot_t* offer_counts

    def __init__(self, Distances source):
        self.job, self.source, self.sites = source.job, source, source.n

    cdef int begin(self) except -1:
        cdef idx site, n = self.sites
        self.job.stage(0.7)
        self.lists = nearest_few(self.source, LISTED_NEIGHBOURS)
        self.job.stage(1)
        self.offer_both_ways()
        self.outside, self.batch = new_roster(self.source), BATCH if self.source.depth else 1
        for site in range(n):
            self.outside.add(site // BLOCK, site)
            self.job.tick(self.source.depth)
        self.rows = <slot_t*>self.job.take(n, sizeof(slot_t))
        self.offers = <Item*>self.job.take(n + 1, sizeof(Item))
        self.offer_counts = self.job.slots(self.outside.block_count)
        return 0

    cdef double self_distance(self, idx site) noexcept nogil:
        return self.source.pair(site, site)

    cdef void leave(self, idx site) noexcept nogil:
        self.outside.remove(site)

    cdef int relax(self, idx count) except -1 nogil:
        cdef idx b, k
        for k in range(count):  # they ascend, so given columns share cache lines
            self.rows[k] = self.due[k].index
        self.row_count = count
        self.job.each(<Work>DenseFrontier.relax_block, <void*>self, self.outside.block_count,
                      <idx>(self.source.cost * count * self.outside.count
                            / self.outside.block_count))
        for b in range(self.outside.block_count):
            for k in range(b * BLOCK, b * BLOCK + self.offer_counts[b]):
                self.offer(self.offers[k].index, self.offers[k].key)
        return 0

    cdef void relax_block(self, idx b, int thread) noexcept nogil:
        cdef double out[BATCH * BLOCK]
        cdef double least[BLOCK]
        cdef const Columns* columns = &self.outside.blocks[b]
        cdef const double* nearest = &out[0] if self.row_count == 1 else &least[0]
        cdef Item* offers = self.offers + b * BLOCK
        cdef idx r, k, count, start = 0, offered = 0
        while start < self.row_count and columns.count:
            count = min(<idx>BATCH, self.row_count - start)
            for r in range(start + (BATCH if start else 0),
                           min(start + 2 * BATCH, self.row_count) if self.sites > BLOCK else 0):
                self.source.expect(self.rows[r], columns)
            self.source.block(self.rows + start, count, columns, out, BLOCK, thread)
            for r in range(count if self.row_count > 1 else 0):
                for k in range(columns.count):
                    least[k] = min(least[k], out[r * BLOCK + k]) if start + r else out[k]
            start += count
        for k in range(columns.count):
            offers[offered] = Item(nearest[k], columns.ids[k])
            offered += nearest[k] < self.reach[columns.ids[k]]
        self.offer_counts[b] = offered
