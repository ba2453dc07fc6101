# Sorting and selection of (key, index) pairs. The order is total, so the result is unique.

cdef struct Item:
    double key
    idx index

cdef enum:
    INSERTION_SORT_UP_TO = 12
    SORTED_BY_ONE_THREAD = 1 << 16  # about a millisecond of work


cdef inline bint precedes(Item a, Item b) noexcept nogil:
    return (a.key < b.key) | ((a.key <= b.key) & (a.index < b.index))


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 31)) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 29)) * 0xBF58476D1CE4E5B9ULL
    return bits ^ (bits >> 32)


cdef inline void insertion_sort(Item* items, idx count) noexcept nogil:
    cdef idx k, place
    cdef Item item
    for k in range(1, count):
        item, place = items[k], k
        while place and precedes(item, items[place - 1]):
            items[place] = items[place - 1]
            place -= 1
        items[place] = item


cdef idx partition(Item* items, idx count) noexcept nogil:
    """Split around a pivot, without branches, and return the pivot's place."""
    # The median of three scattered items: no regular pattern in the input defeats it.
    cdef uint64_t noise = scramble(count + items[0].index)
    cdef idx a = ((noise & 0xFFFFF) * count) >> 20
    cdef idx b = ((noise >> 20 & 0xFFFFF) * count) >> 20
    cdef idx c = ((noise >> 40 & 0xFFFFF) * count) >> 20
    cdef bint a_first = precedes(items[a], items[b])
    if a_first != precedes(items[b], items[c]):
        b = c if a_first == precedes(items[a], items[c]) else a
    cdef Item item, pivot = items[b]
    cdef idx k, before, lower = 0
    items[b] = items[count - 1]
    for k in range(count - 1):
        # Whole items are moved: a load is only fast if it matches the store just before it.
        before = precedes(items[k], pivot)
        memcpy(&item, items + k, sizeof(Item))
        memmove(items + k, items + lower, sizeof(Item))
        memcpy(items + lower, &item, sizeof(Item))
        lower += before
    items[count - 1] = items[lower]
    items[lower] = pivot
    return lower


cdef void select_first(Item* items, idx count, idx wanted) noexcept nogil:
    """Move the `wanted` smallest items to the front."""
    cdef idx place
    while 0 < wanted < count:
        place = partition(items, count)
        if place < wanted:
            items, count, wanted = items + place + 1, count - place - 1, wanted - place - 1
        else:
            count = place


cdef struct Run:
    Item* items
    idx count


cdef inline idx split_runs(Run* runs, idx longest) noexcept nogil:
    """Partition runs[0] until its last piece is short; returns how many pieces were added."""
    cdef idx place, added = 0
    cdef Run run
    while runs[added].count > longest:
        run = runs[added]
        place = partition(run.items, run.count)
        # The shorter side goes last, so there are at most log2(count) pieces.
        runs[added + (2 * place < run.count)] = Run(run.items, place)
        runs[added + (2 * place >= run.count)] = Run(run.items + place + 1, run.count - place - 1)
        added += 1
    return added


cdef void sort_here(Item* items, idx count) noexcept nogil:
    cdef Run runs[64]
    cdef idx top = 0
    runs[0] = Run(items, count)
    while top >= 0:
        top += split_runs(runs + top, INSERTION_SORT_UP_TO)
        insertion_sort(runs[top].items, runs[top].count)
        top -= 1


cdef void sort_run(void* runs, idx k, int _thread) noexcept nogil:
    sort_here((<Run*>runs)[k].items, (<Run*>runs)[k].count)


cdef int sort_items(Job job, Item* items, idx count) except -1 nogil:
    """Sort on all of the job's threads."""
    cdef Run runs[64]
    cdef Run ready[64]
    cdef idx top = 0, waiting = 0
    if count <= SORTED_BY_ONE_THREAD:
        sort_here(items, count)
        return job.tick(20 * count)
    runs[0] = Run(items, count)
    while top >= 0:
        top += split_runs(runs + top, max(<idx>SORTED_BY_ONE_THREAD, min(count // 8, 1 << 19)))
        ready[waiting] = runs[top]
        waiting, top = waiting + 1, top - 1
        job.tick(count)
        if waiting == 64 or top < 0:
            job.each(sort_run, ready, waiting, count)
            waiting = 0
    return 0
