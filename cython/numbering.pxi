# From the merges in the order that a driver found them to the rows of Z.


cdef linkage_matrix(Forest forest, Referee referee, Method method, const slot_t* labels):
    """`labels` gives the input row of each slot, or is NULL. The forest is used up."""
    cdef idx k, count = forest.count
    cdef Item* rows = <Item*>forest.job.take(count, sizeof(Item))  # (height, merge)
    cdef double* scratch = NULL
    if referee.canonical:
        scratch = forest.job.doubles(forest.n, -INFINITY)
    Z = new_array((count, 4))
    cdef double* out = <double*>address_of(Z)
    with nogil:
        for k in range(count):
            rows[k] = Item(forest.merges[k].height, k)
        if referee.canonical and is_reducible(method) and method != SINGLE:
            lift_parents(forest, rows, scratch)
        if is_reducible(method) or referee.rtol:
            sort_items(forest.job, rows, count)
            referee.settle(forest, rows)
        if not is_reducible(method):
            # Their merges stay in the order they were made, inversions and all.
            for k in range(count):
                forest.merges[rows[k].index].height = rows[k].key
            for k in range(count):
                rows[k] = Item(forest.merges[k].height, k)
        elif referee.canonical:
            order_tied_rows(forest, rows, scratch)
        write_rows(forest, rows, referee, labels, out)
    return Z


cdef void lift_parents(Forest forest, Item* rows, double* height_at) noexcept nogil:
    """A merge within the tolerance below its child must not be sorted before it."""
    cdef idx k
    cdef Merge* merge
    for k in range(forest.count):
        merge = &forest.merges[k]
        rows[k].key = max(merge.height, height_at[merge.low], height_at[merge.high])
        height_at[merge.high] = rows[k].key


cdef int order_tied_rows(Forest forest, Item* rows, double* turn_at) except -1 nogil:
    """Among equal heights, the merge with the lowest-ranked child goes first, if its children have.

    Each slot is the lower one of just one merge, so the higher rank never has to decide.
    """
    cdef idx k, x, y, end, first = 1, count = forest.count
    cdef double height
    while first < count and rows[first].key != rows[first - 1].key:
        first += 1
    if first >= count:
        return 0
    forest.reset()
    first = 0
    while first < count:
        height, end = rows[first].key, first + 1
        while end < count and rows[end].key == height:
            end += 1
        for k in range(first, end):
            # Single linkage names any member of a cluster; from here on the slots are exact.
            x = forest.find(forest.merges[rows[k].index].low)
            y = forest.find(forest.merges[rows[k].index].high)
            x, y = min(x, y), max(x, y)
            forest.heir[x], forest.merges[rows[k].index].low = y, x
            forest.merges[rows[k].index].high = y
            turn_at[x] = turn_at[y] = -1
        for k in range(first, end):
            x, y = forest.merges[rows[k].index].low, forest.merges[rows[k].index].high
            rows[k].key = turn_at[y] = max(<double>x, turn_at[x], turn_at[y])
        sort_items(forest.job, rows + first, end - first)
        for k in range(first, end):
            rows[k].key = height
        first = end
    forest.count = count
    return 0


cdef int write_rows(Forest forest, const Item* rows, Referee referee, const slot_t* labels,
                    double* out) except -1 nogil:
    cdef idx k, x, y, a, b, count = forest.count
    forest.reset()
    if labels:
        memcpy(forest.node, labels, forest.n * sizeof(slot_t))
    for k in range(count):
        if k + 16 < count:
            prefetch(&forest.merges[rows[k + 16].index])
            prefetch(&forest.heir[forest.merges[rows[k + 8].index].low])
            prefetch(&forest.heir[forest.merges[rows[k + 8].index].high])
        x = forest.find(forest.merges[rows[k].index].low)
        y = forest.find(forest.merges[rows[k].index].high)
        a, b = forest.node[x], forest.node[y]
        if not referee.as_found and (x > y if referee.canonical else a > b):
            a, b = b, a
        x, y = min(x, y), max(x, y)
        forest.heir[x], forest.node[y] = y, forest.n + k
        forest.size[y] += forest.size[x]
        out[4 * k] = a
        out[4 * k + 1] = b
        out[4 * k + 2] = rows[k].key
        out[4 * k + 3] = forest.size[y]
        forest.job.tick(30)
    return 0
