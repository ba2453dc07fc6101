# Sorting and selection of (key, index) pairs. The order is total, so the result is unique.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove

from core.tuning cimport INSERTION_SORT_UP_TO
from core.vector cimport *

cdef struct Item:
    double key
    idx index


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


cdef inline idx partition(Item* items, idx count) noexcept nogil:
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


cdef inline void select_first(Item* items, idx count, idx wanted) noexcept nogil:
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


cdef inline void sort_here(Item* items, idx count) noexcept nogil:
    cdef Run runs[64]
    cdef idx top = 0
    runs[0] = Run(items, count)
    while top >= 0:
        top += split_runs(runs + top, INSERTION_SORT_UP_TO)
        insertion_sort(runs[top].items, runs[top].count)
        top -= 1


cdef inline void sort_by_index(Item* items, idx count) noexcept nogil:
    cdef idx k
    for k in range(count):
        items[k].key = 0
    sort_here(items, count)


cdef inline void insert_sorted(double* keys, slot_t* slots, idx length, idx slot,
                               double key) noexcept nogil:
    """Drop the last entry of a sorted list for one with a smaller key."""
    cdef idx k = length - 1
    while k and key < keys[k - 1]:
        keys[k], slots[k] = keys[k - 1], slots[k - 1]
        k -= 1
    keys[k], slots[k] = key, slot
