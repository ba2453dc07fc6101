# Lexicographic order of rows: it ranks points for canonical ties, and it finds repeated rows.

from core.sorting cimport Item, sort_by_index

# Coordinates within this share of their column's range differ by rounding alone.
cdef double COORDINATE_NOISE = 2.0 ** -46
COORDINATE_TOLERANCE = COORDINATE_NOISE  # for Python

# Points in order, in classes that are tied so far. A place is an index into `order`.
cdef struct Ranking:
    slot_t* order  # ascending within each class
    unsigned char* starts  # by place: whether a class begins there
    idx size, classes
    Item* items  # scratch, by place
    slot_t* next_column  # likewise

# A row of keys for each point. Keys a <= b of column j are equal if b - a <= atol[j] + rtol * |a|.
cdef struct Keys:
    const double* values
    idx width
    const slot_t* row_of  # by point; NULL if the rows are the points
    const double* atol  # NULL for zeros
    double rtol


cdef Ranking one_class(Job job, idx n) except *:
    cdef Ranking ranking
    ranking.order, ranking.size, ranking.classes = job.slots(n, 0, 1), n, 1
    ranking.starts = <unsigned char*>job.take(n, 1)
    ranking.items = <Item*>job.take(n, sizeof(Item))
    ranking.next_column = <slot_t*>job.take(n, sizeof(slot_t))
    memset(ranking.starts, 0, n)
    ranking.starts[0] = True
    return ranking


cdef inline idx class_end(const Ranking* ranking, idx first) noexcept nogil:
    cdef idx end = first + 1
    while end < ranking.size and not ranking.starts[end]:
        end += 1
    return end


cdef inline const double* keys_of(const Keys* keys, idx point) noexcept nogil:
    return keys.values + (keys.row_of[point] if keys.row_of else point) * keys.width


cdef int refine(Job job, Ranking* ranking, idx first, idx stop, Keys keys) except -1 nogil:
    """Split the whole classes at the places first:stop by the columns of `keys` in turn."""
    cdef idx end, column
    memset(ranking.next_column + first, 0, (stop - first) * sizeof(slot_t))
    while first < stop:
        end, column = class_end(ranking, first), ranking.next_column[first]
        if end - first == 1 or column == keys.width:
            first = end
        elif not split_class(job, ranking, first, end, &keys, column):
            ranking.next_column[first] = skip_level_columns(
                job, ranking.order + first, end - first, &keys, column + 1)
    return 0


cdef inline bint split_class(Job job, Ranking* ranking, idx first, idx end, const Keys* keys,
                             idx column) except -1 nogil:
    """Split by one column, and say whether that gave more classes."""
    cdef Item* items = ranking.items
    cdef double atol = keys.atol[column] if keys.atol else 0
    cdef idx k, start = first, before = ranking.classes
    cdef bint varied = False
    for k in range(first, end):
        items[k] = Item(keys_of(keys, ranking.order[k])[column], ranking.order[k])
        varied |= items[k].key != items[first].key
    job.tick(4 * (end - first))
    if not varied:
        return False
    sort_items(job, items + first, end - first)
    for k in range(first + 1, end + 1):
        if k == end or items[k].key - items[k - 1].key > atol + keys.rtol * fabs(items[k - 1].key):
            if items[k - 1].key != items[start].key:
                sort_by_index(items + start, k - start)
            ranking.starts[start], ranking.next_column[start] = True, column + 1
            ranking.classes += k < end
            start = k
    for k in range(first, end):
        ranking.order[k] = items[k].index
    return ranking.classes > before


cdef idx skip_level_columns(Job job, const slot_t* points, idx count, const Keys* keys,
                            idx column) except -1 nogil:
    """Pass over columns, a vector at a time, in which even the extreme keys are equal."""
    cdef vec low, high, limit, values
    cdef unsigned uneven
    cdef idx k
    while column + LANES <= keys.width:
        low = high = load(keys_of(keys, points[0]) + column)
        for k in range(1, count):
            values = load(keys_of(keys, points[k]) + column)
            low, high = vmin(values, low), vmax(values, high)
        limit = splat(keys.rtol) * vmax(vmax(low, -high), splat(0))
        if keys.atol:
            limit = limit + load(keys.atol + column)
        job.tick(2 * count)
        uneven = lanes_upto(high - low, limit) ^ ((1 << LANES) - 1)
        if uneven:
            return column + lowest_bit(uneven)
        column += LANES
    return column


cdef Ranking rank_coordinates(Job job, const double* X, idx n, idx features) except *:
    """The lexicographic order of the rows, in which rounding noise speaks last."""
    cdef Ranking ranking = one_class(job, n)
    cdef double* low = job.doubles(features, INFINITY)
    cdef double* noise = job.doubles(features, -INFINITY)
    cdef idx i, k
    with nogil:
        for i in range(n):
            for k in range(features):
                low[k] = min(low[k], X[i * features + k])
                noise[k] = max(noise[k], X[i * features + k])
            job.tick(features)
        for k in range(features):
            noise[k] = COORDINATE_NOISE * (noise[k] - low[k])
        refine(job, &ranking, 0, n, Keys(X, features, NULL, noise, 0))
        if ranking.classes < n:
            refine(job, &ranking, 0, n, Keys(X, features, NULL, NULL, 0))
    return ranking


cdef tuple hand_over(Job job, idx mark, Ranking ranking):
    """The order, starts and number of classes, which outlive the memory taken since the mark."""
    classes = (copy_out(ranking.order, ranking.size, "i4"),
               copy_out(ranking.starts, ranking.size, "u1"), ranking.classes)
    job.release(mark)
    return classes


def rank_points(Job job, const double[:, ::1] X):
    cdef idx mark = job.mark()
    return hand_over(job, mark, rank_coordinates(job, <double*>address_of(X.base), X.shape[0],
                                                 X.shape[1]))


def equal_rows(Job job, const double[:, ::1] X, double atol):
    cdef idx mark = job.mark()
    cdef Ranking ranking = one_class(job, X.shape[0])
    cdef Keys keys = Keys(<double*>address_of(X.base), X.shape[1], NULL,
                          job.doubles(X.shape[1], atol), 0)
    with nogil:
        refine(job, &ranking, 0, ranking.size, keys)
    return hand_over(job, mark, ranking)
