# Centroid and median linkage where the heap's layout does not matter: always merge the closest
# pair, and among tied pairs the one with the lowest slots.
#
# Each slot's key is a lower bound on the pairs that it answers for: a single point for the slots
# above it, a union for every cluster alive at its birth. The first slot tied for the lowest key
# searches again; it merges if its key held, and otherwise waits with its new key.

cdef enum:
    MERGES_PER_PEEK = 4  # a peek costs as much as a search, and sees four times as far


cdef int run_closest(Space space, bint refuse_ties) except -1:
    cdef Forest forest = space.forest
    cdef MinTree keys = new_min_tree(space.job, forest.n)
    cdef Item* first = <Item*>space.job.take(forest.n, sizeof(Item))
    cdef idx x, y, searched = NOBODY, ties = 0, next_peek = 0, searches = 0
    cdef double limit
    cdef Item found
    for x in range(forest.n):
        first[x] = Item(INFINITY, NOBODY)
    space.first_neighbours(first)
    with nogil:
        for x in range(forest.n):
            keys.lower(x, first[x].key)
        while forest.live() > 1:
            if space.looks_ahead and forest.count >= next_peek:
                next_peek = forest.count + MERGES_PER_PEEK
                space.upcoming_count = keys.peek(space.upcoming, LOOKAHEAD // 2)
            limit = space.referee.widen(keys.least)
            x, searches = keys.first_upto(limit), searches + 1
            require_steady(limit < INFINITY and searches < 4 * forest.n)  # a slot needs two
            if x != searched:
                ties, searched = answer(space, keys, x, &found), x
                if keys.key(x) > limit:
                    continue
            require_steady(found.key < INFINITY)
            y, searches = found.index, 0
            keys.assign(x, INFINITY)
            keys.assign(y, INFINITY)
            if refuse_ties and (ties > 1 or is_contested(space, keys, x, y, found.key)):
                with gil:
                    raise TieMet
            space.merge(min(x, y), max(x, y), found.key)
            searched = max(x, y)
            ties = answer(space, keys, searched, &found)
            forest.tick(100)
    return 0


cdef idx answer(Space space, MinTree keys, idx x, Item* found) except -1 nogil:
    """Search from x, renew its key, and return how many neighbours are tied."""
    cdef Shortlist* shortlist = space.shortlists
    cdef idx k
    restart(shortlist)
    space.search(x, x if space.forest.size[x] == 1 else NOBODY, shortlist, 0)
    found[0] = space.referee.choose(x, shortlist, NOBODY)
    keys.assign(x, shortlist.best)
    for k in range(shortlist.count):
        # A pair takes its turn at its lower slot.
        if shortlist.items[k].key <= shortlist.limit and shortlist.items[k].index < x:
            keys.lower(shortlist.items[k].index, shortlist.items[k].key)
    space.job.tick(500)
    return tie_count(shortlist)


cdef bint is_contested(Space space, MinTree keys, idx x, idx y, double height) except -1 nogil:
    """Whether any pair but (x, y) is tied with it."""
    cdef double limit = space.referee.widen(height)
    cdef Item found
    cdef idx z
    while keys.least <= limit:
        z = keys.first_upto(limit)
        answer(space, keys, z, &found)
        if keys.key(z) <= limit:
            return True
        keys.assign(x, INFINITY)
        keys.assign(y, INFINITY)
    # The pairs that y answers for are hidden behind this one.
    restart(space.shortlists)
    space.search(y, NOBODY, space.shortlists, 0)
    return tie_count(space.shortlists) > 1
