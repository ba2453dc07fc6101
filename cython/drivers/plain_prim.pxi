# Single linkage of few points, or under a user's function: Prim's algorithm with nothing put off.
# Each distance is read once. The order and the records are those of prim.pxi.

from distances.sums cimport PANEL


cdef int run_plain_prim(Distances source, Forest forest, TieBreaker ties,
                        const slot_t* order) except -1:
    """Slot k is point order[k] (k if NULL)."""
    cdef Job job = source.job
    cdef idx n = source.n, k, step, place = order[0] if order else 0
    cdef Columns outside = source.columns_of(NULL, n)
    cdef double* to_tree = job.doubles(n + PANEL, INFINITY)  # by column
    cdef double* distances = <double*>job.take(n + PANEL, sizeof(double))
    cdef slot_t* joined = <slot_t*>job.take(n, sizeof(slot_t))
    cdef slot_t* since = <slot_t*>job.take(n, sizeof(slot_t))  # by point; see record_step()
    cdef slot_t* slots = <slot_t*>job.take(n, sizeof(slot_t)) if order else NULL  # by point
    cdef slot_t point
    cdef unsigned lowered
    cdef bint in_slot_order = slots == NULL and not source.depth
    cdef vec low, nearest
    outside.consecutive = False
    forest.order, forest.path = ALONG_A_PATH, joined
    if order:
        for k in range(n):
            slots[order[k]] = k
    with nogil:
        for step in range(n):
            point = outside.ids[place]
            joined[step] = slots[point] if slots else point
            if step and ties.canonical:
                record_step(forest, to_tree[place], since[point])
            elif step:
                forest.merges[step - 1] = Merge(to_tree[place], 0, step - 1, step, 0, 0)
                forest.count = step
            outside.count -= 1
            if outside.count == 0:
                break
            if source.depth:
                source.place(&outside, place, outside.ids[outside.count])
                to_tree[place] = to_tree[outside.count]
            else:  # given distances are read fastest in order
                memmove(outside.ids + place, outside.ids + place + 1,
                        (outside.count - place) * sizeof(slot_t))
                memmove(to_tree + place, to_tree + place + 1,
                        (outside.count - place) * sizeof(double))
                outside.split = place
            to_tree[outside.count] = INFINITY
            source.block(&point, 1, &outside, distances, 0, 0)
            forest.tick(outside.count)
            store(distances + outside.count, splat(INFINITY))
            if ties.canonical:
                for k in range(ceil_div(outside.count, LANES)):
                    lowered = ((1 << LANES) - 1) ^ lanes_upto(load(to_tree + k * LANES),
                                                              load(distances + k * LANES))
                    while lowered:
                        since[outside.ids[k * LANES + lowest_bit(lowered)]] = step
                        lowered &= lowered - 1
            low = splat(INFINITY)
            for k in range(ceil_div(outside.count, LANES)):
                nearest = vmin(load(distances + k * LANES), load(to_tree + k * LANES))
                store(to_tree + k * LANES, nearest)
                low = vmin(nearest, low)
            place = first_tied(&outside, to_tree, ties.widen(least_lane(low)), slots,
                               in_slot_order)
    return 0


cdef inline idx first_tied(const Columns* columns, const double* keys, double limit,
                           const slot_t* slots, bint in_slot_order) noexcept nogil:
    """The column of the lowest slot whose key is at most `limit`."""
    cdef idx c, slot, k = 0, place = NOBODY, lowest = columns.highest + 1
    cdef unsigned tied
    while k < columns.count and not (in_slot_order and place != NOBODY):
        tied = lanes_upto(load(keys + k), splat(limit))
        while tied:
            c = k + lowest_bit(tied)
            tied &= tied - 1
            slot = slots[columns.ids[c]] if slots else columns.ids[c]
            if slot < lowest:
                place, lowest = c, slot
        k += LANES
    return place
