# Single linkage of few points, or under a user's function: Prim's algorithm with nothing put off.
# Each distance is read once. The order and the records are those of prim.pxi.


cdef slot_t* run_plain_prim(Distances source, Forest forest, Referee referee,
                            const slot_t* order) except NULL:
    """Slot k is point order[k] (k if NULL). Returns the slots in the order they joined."""
    cdef Job job = source.job
    cdef idx n = source.n, k, step, place = order[0] if order else 0
    cdef Columns outside = source.columns_of(NULL, n)
    cdef double* reach = job.doubles(n + PANEL, INFINITY)  # by column
    cdef double* distances = <double*>job.take(n + PANEL, sizeof(double))
    cdef slot_t* joined = <slot_t*>job.take(n, sizeof(slot_t))
    cdef slot_t* since = <slot_t*>job.take(n, sizeof(slot_t))  # by point; see record_step()
    cdef slot_t* slots = <slot_t*>job.take(n, sizeof(slot_t)) if order else NULL  # by point
    cdef slot_t point
    cdef unsigned lowered
    cdef bint in_slot_order = slots == NULL and not source.depth
    cdef vec low
    outside.consecutive = False
    for k in range(n if order else 0):
        slots[order[k]] = k
    with nogil:
        for step in range(n):
            point = outside.ids[place]
            joined[step] = slots[point] if slots else point
            if step and referee.canonical:
                record_step(forest, reach[place], since[point])
            elif step:
                forest.merges[step - 1] = Merge(reach[place], step - 1, step, 0, 0, 0)
                forest.count = step
            outside.count -= 1
            if outside.count == 0:
                break
            if source.depth:
                source.place(&outside, place, outside.ids[outside.count])
                reach[place] = reach[outside.count]
            else:  # given distances are read fastest in order
                memmove(outside.ids + place, outside.ids + place + 1,
                        (outside.count - place) * sizeof(slot_t))
                memmove(reach + place, reach + place + 1, (outside.count - place) * sizeof(double))
                outside.split = place
            reach[outside.count] = INFINITY
            source.block(&point, 1, &outside, distances, 0, 0)
            forest.tick(outside.count)
            store(distances + outside.count, splat(INFINITY))
            for k in range(ceil_div(outside.count, LANES) if referee.canonical else 0):
                lowered = lanes_upto(load(reach + k * LANES),
                                     load(distances + k * LANES)) ^ (1 << LANES) - 1
                while lowered:
                    since[outside.ids[k * LANES + lowest_bit(lowered)]] = step
                    lowered &= lowered - 1
            low = splat(INFINITY)
            for k in range(ceil_div(outside.count, LANES)):
                store(reach + k * LANES, vmin(load(distances + k * LANES), load(reach + k * LANES)))
                low = vmin(load(reach + k * LANES), low)
            place = first_tied(&outside, reach, referee.widen(least_lane(low)), slots,
                               in_slot_order)
    return joined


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
