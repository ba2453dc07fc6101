# The edges of a graph: each pair once, in order, and perhaps with its distance.

from core.sorting cimport Item, sort_here


class EdgeConflict(ValueError):
    """The pair args[:2] has both of the distances args[2:]."""


@cython.final
cdef class Edges(Distances):
    """Edges(job, n, rows, columns, values, absent=NaN, rtol=0, atol=0), from int32 and float64.

    Loops are left out. Of a pair's values, which must agree within the tolerance, the least counts.
    A pair without an edge is `absent` apart; NaN means that such pairs are ignored.
    """
    cdef readonly object lows, highs, values  # an index takes them away, to free their memory
    cdef readonly idx count
    cdef double absent

    def __init__(self, Job job, idx n, rows, columns, values, double absent=NAN, double rtol=0,
                 double atol=0):
        cdef idx mark = job.mark()
        self.job, self.n, self.absent, self.count = job, n, absent, len(rows)
        self.lows, self.highs = new_array(self.count, "i4"), np.zeros(self.count, "i4")
        self.values = new_array(self.count)
        cdef const idx* ends = self.group(rows, columns, values)
        self.keep_distinct(ends, rtol, atol)
        for array in self.lows, self.highs, self.values:
            array.resize(self.count, refcheck=False)
        job.release(mark)

    cdef inline idx point(self, idx number) except -1 nogil:
        """The entries are read in place, so none is trusted."""
        if not 0 <= number < self.n:
            with gil:
                raise ValueError(f"The graph has the index {number}, beyond its shape.")
        return number

    cdef idx* group(self, const slot_t[::1] rows, const slot_t[::1] columns,
                    const double[::1] given) except NULL:
        """A counting sort by the lower end. Returns where each point's entries end."""
        cdef idx* ends = <idx*>self.job.take(self.n + 1, sizeof(idx))
        cdef slot_t* highs = <slot_t*>address_of(self.highs)
        cdef double* values = <double*>address_of(self.values)
        cdef bint has_values = given is not None
        cdef idx k, low, high
        memset(ends, 0, (self.n + 1) * sizeof(idx))
        with nogil:
            for k in range(self.count):
                ends[self.point(min(rows[k], columns[k])) + 1] += 1
                self.job.tick(3)
            for k in range(self.n):
                ends[k + 1] += ends[k]
            for k in range(self.count):
                low, high = self.point(rows[k]), self.point(columns[k])
                low, high = min(low, high), max(low, high)
                if ends[low] == self.count:
                    with gil:
                        raise InputChanged
                highs[ends[low]] = high
                values[ends[low]] = given[k] if has_values else 0
                ends[low] += 1
                self.job.tick(10)
        return ends

    cdef int keep_distinct(self, const idx* ends, double rtol, double atol) except -1:
        cdef slot_t* lows = <slot_t*>address_of(self.lows)
        cdef slot_t* highs = <slot_t*>address_of(self.highs)
        cdef double* values = <double*>address_of(self.values)
        cdef Item* items = <Item*>self.job.take(self.n, sizeof(Item))
        cdef double* latest = self.job.doubles(self.n, 0)  # by the higher end, like `seen_by`
        cdef slot_t* seen_by = self.job.slots(self.n, NOBODY)
        cdef idx k, low, high, found, start = 0
        cdef bint in_order
        self.count = 0
        with nogil:
            for low in range(self.n):
                found, in_order = 0, True
                for k in range(start, ends[low]):
                    high = highs[k]
                    if high != low and seen_by[high] != low:
                        in_order &= not found or items[found - 1].index < high
                        items[found], found = Item(0, high), found + 1
                        seen_by[high], latest[high] = low, values[k]
                    elif high != low and values[k] != latest[high]:
                        if fabs(values[k] - latest[high]) > atol + rtol * min(fabs(values[k]),
                                                                              fabs(latest[high])):
                            with gil:
                                raise EdgeConflict(low, high, latest[high], values[k])
                        latest[high] = min(latest[high], values[k])
                if not in_order:
                    sort_here(items, found)
                for k in range(found):
                    lows[self.count], highs[self.count] = low, items[k].index
                    values[self.count] = latest[items[k].index]
                    self.count += 1
                self.job.tick(20 * (1 + ends[low] - start))
                start = max(start, ends[low])
        return 0

    def measure(self, Distances source):
        """Give each edge the distance of its points."""
        cdef const slot_t* lows = <slot_t*>address_of(self.lows)
        cdef const slot_t* highs = <slot_t*>address_of(self.highs)
        cdef double* values = <double*>address_of(self.values)
        cdef idx k
        with nogil:
            for k in range(self.count):
                values[k] = source.pair(lows[k], highs[k])
                if not fabs(values[k]) <= source.largest:
                    self.job.refuse(lows[k], highs[k], values[k])
                self.job.tick(20 + <idx>(4 * source.cost))
