# Centroid and median linkage where the heap's layout does not matter: always merge the closest
# pair, and among tied pairs the one with the lowest slots.
#
# Each slot's key is a lower bound on the pairs that it answers for: a single point for the slots
# above it, a union for every cluster alive at its birth. The first slot tied for the lowest key
# searches again; it merges if its key held, and otherwise waits with its new key.
#
# A speculative run stands in for SciPy's heap, and fails at the first tie.

from core.sorting cimport Item


cdef int run_closest(Index index, bint speculative) except -1:
    cdef Forest forest = index.forest
    cdef MinTree keys = new_min_tree(index.job, forest.n)
    cdef Item* first = <Item*>index.job.take(forest.n, sizeof(Item))
    cdef idx x, y, searched = NOBODY, tied = 0, searches = 0
    cdef double limit
    cdef Item found
    for x in range(forest.n):
        first[x] = Item(INFINITY, NOBODY)
    index.first_neighbours(first)
    forest.order = AS_MADE
    with nogil:
        for x in range(forest.n):
            keys.lower(x, first[x].key)
        while not forest.is_done():
            limit = index.ties.widen(keys.least)
            x, searches = keys.first_upto(limit), searches + 1
            require_steady(limit < INFINITY and searches < 4 * forest.n)  # a slot needs two
            if x != searched:
                tied, searched = search_again(index, keys, x, &found), x
                if keys.key(x) > limit:
                    continue
            require_steady(found.key < INFINITY)
            y, searches = found.index, 0
            keys.assign(x, INFINITY)
            keys.assign(y, INFINITY)
            if speculative and (tied > 1 or is_contested(index, keys, x, y, found.key)):
                with gil:
                    raise PlanFailed
            index.merge(min(x, y), max(x, y), found.key)
            searched = max(x, y)
            tied = search_again(index, keys, searched, &found)
            forest.tick(100)
    return 0


cdef idx search_again(Index index, MinTree keys, idx x, Item* found) except -1 nogil:
    """Search from x, renew its key, and return how many neighbours are tied."""
    cdef Shortlist* shortlist = index.shortlists
    cdef idx k
    restart(shortlist)
    index.search(x, x if index.forest.is_point(x) else NOBODY, shortlist, 0)
    found[0] = index.ties.choose(x, shortlist, NOBODY)
    keys.assign(x, shortlist.best)
    for k in range(shortlist.count):
        # A pair takes its turn at its lower slot.
        if shortlist.items[k].key <= shortlist.limit and shortlist.items[k].index < x:
            keys.lower(shortlist.items[k].index, shortlist.items[k].key)
    index.job.tick(500)
    return tie_count(shortlist)


cdef bint is_contested(Index index, MinTree keys, idx x, idx y, double height) except -1 nogil:
    """Whether any pair but (x, y) is tied with it."""
    cdef double limit = index.ties.widen(height)
    cdef Item found
    cdef idx z
    while keys.least <= limit:
        z = keys.first_upto(limit)
        search_again(index, keys, z, &found)
        if keys.key(z) <= limit:
            return True
        keys.assign(x, INFINITY)
        keys.assign(y, INFINITY)
    # The pairs that y answers for are hidden behind this one.
    restart(index.shortlists)
    index.search(y, NOBODY, index.shortlists, 0)
    return tie_count(index.shortlists) > 1
