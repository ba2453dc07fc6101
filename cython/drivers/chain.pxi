# The nearest-neighbour chain, for reducible methods: O(n) searches in all.
# Follow nearest neighbours until two clusters choose each other, merge them, and go on from what
# is left of the chain. (Benzécri 1982; Müllner 2011, arXiv:1109.2378, section 3.2.)


cdef int run_chain(Space space) except -1:
    cdef Forest forest = space.forest
    # SciPy's rounding can put a cluster on the chain a second time, hence the room.
    cdef slot_t* chain = <slot_t*>space.job.take(2 * forest.n, sizeof(slot_t))
    cdef slot_t* on_chain = space.job.slots(forest.n)
    cdef idx tip, predecessor, length = 0, lowest = 0
    cdef Item found
    with nogil:
        while forest.live() > 1:
            if length == 0:
                while forest.size[lowest] == 0:
                    lowest += 1
                chain[0], on_chain[lowest], length = lowest, True, 1
                if space.looks_ahead:
                    announce_starts(space, lowest)
            tip = chain[length - 1]
            predecessor = chain[length - 2] if length > 1 else NOBODY
            if forest.size[tip] == 0 or length > 1 and forest.size[predecessor] == 0:
                length -= 1  # the other mention of it has merged
                continue
            space.nearest(tip, NOBODY, predecessor, &found)
            require_steady(found.key < INFINITY and length < 2 * forest.n)
            if space.referee.canonical and on_chain[found.index] and found.index != predecessor:
                # A ladder of near-ties has led in a circle, so the last edge is as good as any.
                found = Item(space.distance(tip, predecessor), predecessor)
            if found.index == predecessor:
                on_chain[tip] = on_chain[predecessor] = False
                length -= 2
                space.merge(min(tip, predecessor), max(tip, predecessor), found.key)
                forest.tick(100)
            else:
                chain[length], on_chain[found.index] = found.index, True
                length += 1
    return 0


cdef void announce_starts(Space space, idx lowest) noexcept nogil:
    cdef idx slot
    space.upcoming_count = 0
    for slot in range(lowest, min(lowest + 8 * LOOKAHEAD, space.forest.n)):
        if space.forest.size[slot] and space.upcoming_count < LOOKAHEAD:
            space.upcoming[space.upcoming_count] = slot
            space.upcoming_count += 1
