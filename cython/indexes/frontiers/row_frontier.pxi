# Single linkage from any source of distances, read or computed in blocks.

from core.sorting cimport Item
from core.threads cimport Task, Work
from core.tuning cimport BATCH, BLOCK, LISTED_NEIGHBOURS


@cython.final
cdef class RowFrontier(Frontier):
    """RowFrontier(source)."""
    cdef Distances source
    cdef ActiveSet outside
    cdef Item* offers  # BLOCK for each block of the active set
    cdef slot_t* offer_counts

    def __init__(self, Distances source):
        self.job, self.source, self.n = source.job, source, source.n

    cdef int begin(self) except -1:
        cdef idx point, n = self.n
        self.job.stage(0.7)
        self.lists = nearest_few(self.source, LISTED_NEIGHBOURS, Executor())
        self.job.stage(1)
        self.offer_both_ways()
        self.outside = new_active_set(self.source)
        for point in range(n):
            self.outside.add(point // BLOCK, point)
            self.job.tick(self.source.depth)
        self.offers = <Item*>self.job.take(n + 1, sizeof(Item))
        self.offer_counts = self.job.slots(self.outside.block_count)
        return 0

    cdef double self_distance(self, idx point) noexcept nogil:
        return self.source.pair(point, point)

    cdef void leave(self, idx point) noexcept nogil:
        self.outside.remove(point)

    cdef int relax(self, double limit) except -1 nogil:
        cdef idx b, k, blocks = self.outside.block_count
        # They ascend, so given columns share cache lines.
        cdef Slots rows = self.take_due(limit, BATCH if self.source.depth else 1, self.n)
        self.job.each(Task(<Work>RowFrontier.relax_block, <void*>self, &rows), blocks,
                      <idx>(self.source.cost * rows.count * self.outside.count / blocks))
        for b in range(self.outside.block_count):
            for k in range(b * BLOCK, b * BLOCK + self.offer_counts[b]):
                self.offer(self.offers[k].index, self.offers[k].key)
        return 0

    cdef void relax_block(self, const Slots* rows, idx b, int thread) noexcept nogil:
        cdef double out[BATCH * BLOCK]
        cdef double nearest[BLOCK]
        cdef const Columns* columns = &self.outside.blocks[b]
        cdef Item* offers = self.offers + b * BLOCK
        cdef idx r, k, count, start = 0, fetched = 0, offered = 0
        while start < rows.count and columns.count:
            count = min(<idx>BATCH, rows.count - start)
            while fetched < min(start + 2 * BATCH, rows.count):
                self.source.prefetch(rows.ids[fetched], columns)
                fetched += 1
            self.source.block(rows.ids + start, count, columns, out, BLOCK, thread)
            for r in range(count):
                for k in range(columns.count):
                    nearest[k] = min(nearest[k], out[r * BLOCK + k]) if start + r else out[k]
            start += count
        for k in range(columns.count):
            offers[offered] = Item(nearest[k], columns.ids[k])
            offered += nearest[k] < self.to_tree[columns.ids[k]]
        self.offer_counts[b] = offered
