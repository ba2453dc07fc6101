# A shrinking set of points, kept as dense blocks of columns.

from core.tuning cimport BLOCK


@cython.final
cdef class ActiveSet:
    cdef Distances source
    cdef Columns* blocks
    cdef slot_t* place  # by point: BLOCK * its block + its column there
    cdef idx count, block_count

    cdef void clear(self, idx block_count) noexcept nogil:
        cdef idx b
        self.count, self.block_count = 0, block_count
        for b in range(block_count):
            self.blocks[b].count = 0

    cdef inline idx add(self, idx b, idx point) noexcept nogil:
        """Put a point, higher than all before it, in block b. Returns its place."""
        cdef Columns* block = &self.blocks[b]
        self.source.place(block, block.count, point)
        self.place[point] = b * BLOCK + block.count
        block.lowest, block.highest = block.ids[0], point
        block.count += 1
        self.count += 1
        return self.place[point]

    cdef inline idx remove(self, idx point) noexcept nogil:
        """Returns the point's place, which the last column of its block takes."""
        cdef idx place = self.place[point]
        cdef Columns* block = &self.blocks[place // BLOCK]
        block.count -= 1
        self.count -= 1
        cdef idx last = block.ids[block.count]
        self.source.place(block, place % BLOCK, last)
        self.place[last] = place
        return place


cdef ActiveSet new_active_set(Distances source):
    """An empty active with room for all the points."""
    cdef ActiveSet active = ActiveSet.__new__(ActiveSet)
    cdef Columns room = source.new_columns(source.n)
    cdef idx b, block_count = ceil_div(source.n, BLOCK)
    active.source = source
    active.place = <slot_t*>source.job.take(source.n, sizeof(slot_t))
    active.blocks = <Columns*>source.job.take(block_count, sizeof(Columns))
    for b in range(block_count):
        active.blocks[b] = source.part(&room, b * BLOCK, 0)
    active.clear(block_count)
    return active
