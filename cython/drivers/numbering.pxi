# From the merges in the order that a driver found them to the rows of Z.

from core.sorting cimport Item

cdef struct Cell:  # a slot while rows are written; together, since each access is a cache miss
    slot_t heir, node, size, rank


cdef linkage_matrix(Forest forest, TieBreaker ties, const slot_t* labels, bint as_found):
    """Slot k is leaf labels[k] (k if NULL). `as_found` leaves each pair in the driver's order.

    A merge may name any member of each of its clusters. If the driver stopped early, so does Z.
    """
    cdef idx k, n = forest.n, count = forest.count
    cdef Item* rows = <Item*>forest.job.take(n, sizeof(Item))  # (height, merge)
    cdef Cell* cells = <Cell*>forest.job.take(n, sizeof(Cell))
    Z = new_array((count, 4))
    cdef double* out = <double*>address_of(Z)
    with nogil:
        for k in range(count):
            rows[k] = Item(forest.merges[k].height, k)
        if ties.canonical and forest.order == UNSORTED:
            lift_parents(forest, rows)
        if count and (forest.order != AS_MADE or ties.rtol):
            sort_items(forest.job, rows, count)
            ties.settle(forest, rows)
        if forest.order == AS_MADE:
            for k in range(count):
                forest.merges[rows[k].index].height = rows[k].key
            for k in range(count):
                rows[k] = Item(forest.merges[k].height, k)
        for k in range(n):
            cells[k].heir, cells[k].size, cells[k].rank = k, 1, forest.path[k] if forest.path else k
            cells[k].node = labels[cells[k].rank] if labels else cells[k].rank
            forest.job.tick(2)
        write_rows(forest, rows, cells, ties.canonical, as_found, out)
    return Z


cdef void lift_parents(Forest forest, Item* rows) noexcept nogil:
    """A merge within the tolerance below its child must not be sorted before it."""
    cdef idx k, n = forest.n
    cdef Merge* merge
    for k in range(forest.count):
        merge = &forest.merges[k]
        if merge.left >= n:
            rows[k].key = max(rows[k].key, rows[merge.left - n].key)
        if merge.right >= n:
            rows[k].key = max(rows[k].key, rows[merge.right - n].key)


cdef inline idx root_of(Cell* cells, idx slot) noexcept nogil:
    while cells[slot].heir != slot:
        cells[slot].heir = cells[cells[slot].heir].heir
        slot = cells[slot].heir
    return slot


cdef int order_by_rank(Forest forest, Item* rows, idx count, Cell* cells) except -1 nogil:
    """Among equal heights, the merge with the lowest-ranked child goes first, if its children have.

    Each rank is the lower one in just one merge, so the higher rank never has to decide.
    """
    cdef idx k, x, y, low
    cdef double height = rows[0].key
    cdef Merge* merge
    # A rehearsal in the forest's own clusters, with the rank as the node and the turn as the mass.
    cdef Cluster* rehearsed = forest.clusters
    for k in range(count):
        merge = &forest.merges[rows[k].index]
        merge.low, merge.high = root_of(cells, merge.low), root_of(cells, merge.high)
        rehearsed[merge.low] = Cluster(0, cells[merge.low].rank, merge.low)
        rehearsed[merge.high] = Cluster(0, cells[merge.high].rank, merge.high)
    for k in range(count):
        merge = &forest.merges[rows[k].index]
        x, y = forest.find(merge.low), forest.find(merge.high)
        low = min(forest.node(x), forest.node(y))
        rows[k].key = max(<double>low, forest.mass(x), forest.mass(y))
        rehearsed[y] = Cluster(rows[k].key, max(forest.node(x), forest.node(y)), y)
        rehearsed[x].heir = y
    sort_items(forest.job, rows, count)
    for k in range(count):
        rows[k].key = height
    return 0


cdef int write_rows(Forest forest, Item* rows, Cell* cells, bint canonical, bint as_found,
                    double* out) except -1 nogil:
    cdef idx k, a, b, x, y, end = 0, count = forest.count
    for k in range(count):
        if k + 32 < count:
            prefetch(&forest.merges[rows[k + 32].index])
            prefetch(&cells[forest.merges[rows[k + 16].index].low])
            prefetch(&cells[forest.merges[rows[k + 16].index].high])
            prefetch(&cells[cells[forest.merges[rows[k + 8].index].high].heir])
        if canonical and forest.order != AS_MADE and k == end:
            while end < count and rows[end].key == rows[k].key:
                end += 1
            if end - k > 1:
                order_by_rank(forest, rows + k, end - k, cells)
        x = root_of(cells, forest.merges[rows[k].index].low)
        y = root_of(cells, forest.merges[rows[k].index].high)
        a, b = cells[x].node, cells[y].node
        if not as_found and (cells[x].rank > cells[y].rank if canonical else a > b):
            a, b = b, a
        cells[x].heir = y
        cells[y] = Cell(y, forest.n + k, cells[x].size + cells[y].size,
                        max(cells[x].rank, cells[y].rank))
        out[4 * k], out[4 * k + 1] = a, b
        out[4 * k + 2], out[4 * k + 3] = rows[k].key, cells[y].size
        forest.job.tick(30)
    return 0


def with_roots_joined(const double[:, ::1] first_rows, idx n, order):
    """Z with these first rows. The roots then join at an infinite height, in the order of their
    last points: in `order`, the points by canonical rank, or if that is None by number."""
    Z = new_array((n - 1, 4))
    Z[:len(first_rows)] = first_rows
    cdef double[:, ::1] rows = Z
    cdef slot_t[::1] node_at = np.array(np.arange(n) if order is None else order, "i4")  # by slot
    cdef slot_t[::1] slot_of = np.resize(np.argsort(node_at).astype("i4"), 2 * n)  # by node
    cdef idx k, x, y, a, b, joined = NOBODY, count = len(first_rows)
    for k in range(count):
        x, y = slot_of[<idx>rows[k, 0]], slot_of[<idx>rows[k, 1]]
        slot_of[n + k] = max(x, y)
        node_at[min(x, y)], node_at[max(x, y)] = NOBODY, n + k
    for k in range(n):
        if node_at[k] == NOBODY:
            continue
        a, b, joined = joined, node_at[k], node_at[k]
        if a != NOBODY:
            if order is None and a > b:
                a, b = b, a
            rows[count, 0], rows[count, 1], rows[count, 2] = a, b, INFINITY
            rows[count, 3] = (1 if a < n else rows[a - n, 3]) + (1 if b < n else rows[b - n, 3])
            joined, count = n + count, count + 1
    return Z


def level_duplicates(Z, X):
    """Give the height 0 to Z's first merges, as far as equal rows of X are not yet together.

    SciPy's cosine distance from a row to itself can be an ulp of 1, which orders the merges.
    """
    with Job() as job:
        level_heights(job, <double*>address_of(Z), len(Z), <double*>address_of(X), len(X),
                      X.shape[1])


cdef int level_heights(Job job, double* Z, idx rows, const double* X, idx n,
                       idx features) except -1:
    cdef idx k, x, y, done = 0
    while done < rows and Z[4 * done + 2] == 0:
        done += 1
    if done == rows or Z[4 * done + 2] > 8 * cosine_noise(features):
        return 0
    cdef Ranking ranking = one_class(job, n)
    cdef Cell* nodes = <Cell*>job.take(2 * n, sizeof(Cell))
    with nogil:
        refine(job, &ranking, 0, n, Keys(X, features, NULL, NULL, 0))
        for k in range(2 * n):
            nodes[k].heir = k
        done = 0
        for k in range(1, n):
            x, y = ranking.order[k - 1], ranking.order[k]
            while done < rows and not ranking.starts[k] and root_of(nodes, x) != root_of(nodes, y):
                nodes[<idx>Z[4 * done]].heir = nodes[<idx>Z[4 * done + 1]].heir = n + done
                done += 1
    cdef double level = Z[4 * done - 2] if done else 0
    for k in range(rows):
        if Z[4 * k + 2] <= level:
            Z[4 * k + 2] = 0
    return 0
