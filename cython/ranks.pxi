# Lexicographic order of rows: it ranks points for canonical ties, and it finds repeated rows.


def refine_order(Job job, const double[:, :] keys, slot_t[::1] order, unsigned char[::1] starts,
                 const double[::1] atol, double rtol=0):
    """Refine an ordered partition of the rows of `keys`, column by column, in place.

    `order` lists the rows, and `starts` is true where a class of so far equal rows begins. Keys
    a <= b of column j are equal if b - a <= atol[j] + rtol * |a|. Equal rows keep their order.
    Returns the number of classes.
    """
    cdef idx n = order.shape[0], mark = job.mark()
    cdef Item* items = <Item*>job.take(n, sizeof(Item))
    cdef slot_t* moved = <slot_t*>job.take(n, sizeof(slot_t))
    cdef idx column, first, end, start, k, classes = 0
    cdef bint varied
    with nogil:
        for k in range(n):
            classes += starts[k] != 0
        for column in range(keys.shape[1]):
            if classes == n:
                break
            end = 0
            while end < n:
                first, end = end, end + 1
                while end < n and not starts[end]:
                    end += 1
                if end - first == 1:
                    continue
                varied = False
                for k in range(first, end):
                    items[k] = Item(keys[order[k], column], k)
                    varied |= items[k].key != items[first].key
                job.tick(4 * (end - first))
                if not varied:
                    continue
                sort_items(job, items + first, end - first)
                start = first
                for k in range(first + 1, end + 1):
                    if k == end or (items[k].key - items[k - 1].key
                                    > atol[column] + rtol * fabs(items[k - 1].key)):
                        if items[k - 1].key != items[start].key:
                            restore_order(items + start, k - start)
                        if k < end:
                            starts[k], start, classes = True, k, classes + 1
                for k in range(first, end):
                    moved[k] = order[items[k].index]
                memcpy(&order[first], moved + first, (end - first) * sizeof(slot_t))
            job.tick(n)
    job.release(mark)
    return classes


cdef void restore_order(Item* items, idx count) noexcept nogil:
    cdef idx k
    for k in range(count):
        items[k].key = 0
    sort_here(items, count)


@cython.final
cdef class Twins:
    """Twins(job, order, starts): the classes of equal points, as refine_order() left them."""
    cdef slot_t* first  # by point: the first of its class
    cdef slot_t* next  # by point: the next of its class, or -1

    def __init__(self, Job job, const slot_t[::1] order, const unsigned char[::1] starts):
        cdef idx k, n = order.shape[0]
        self.first, self.next = job.slots(n, 0, 1), job.slots(n, -1)
        for k in range(1, n):
            if not starts[k]:
                self.first[order[k]] = self.first[order[k - 1]]
                self.next[order[k - 1]] = order[k]

    cdef inline bint has_twin(self, idx point) noexcept nogil:
        return self.first[point] != point or self.next[point] >= 0
