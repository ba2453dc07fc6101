# The nearest-neighbour chain, for reducible methods: O(n) searches in all.
# Follow nearest neighbours until two clusters choose each other, merge them, and go on from what
# is left of the chain. (Benzécri 1982; Müllner 2011, arXiv:1109.2378, section 3.2.)

from core.sorting cimport Item


cdef int run_chain(Index index, double horizon) except -1:
    """Makes every merge up to the horizon, and perhaps some more."""
    cdef Forest forest = index.forest
    cdef slot_t* chain = forest.chain
    cdef slot_t* on_chain = index.job.slots(forest.n)
    cdef idx k, tip, predecessor, length = forest.chain_length, lowest = 0
    cdef Item found
    forest.order, index.horizon = UNSORTED, min(horizon, DBL_MAX)
    with nogil:
        for k in range(length):
            on_chain[chain[k]] = True
        while not forest.is_done():
            if length == 0:
                while lowest < forest.n and not forest.is_live(lowest):
                    lowest += 1
                if lowest == forest.n:
                    break
                chain[0], on_chain[lowest], length = lowest, True, 1
            tip = chain[length - 1]
            predecessor = chain[length - 2] if length > 1 else NOBODY
            if not forest.is_live(tip) or (length > 1 and not forest.is_live(predecessor)):
                length -= 1  # SciPy's rounding put it on the chain twice, and it has merged
                continue
            forest.chain_length = length
            index.nearest(tip, NOBODY, predecessor, &found)
            if length == 1 and found.key > horizon:  # and no union will come any nearer
                on_chain[tip], length, lowest = False, 0, lowest + (tip == lowest)
                continue
            require_steady(found.key < INFINITY and length < 2 * forest.n)
            if index.ties.canonical and on_chain[found.index] and found.index != predecessor:
                # A ladder of near-ties has led in a circle, so the last edge is as good as any.
                found = Item(index.distance(tip, predecessor), predecessor)
            if found.index == predecessor:
                on_chain[tip] = on_chain[predecessor] = False
                length -= 2
                index.merge(min(tip, predecessor), max(tip, predecessor), found.key)
                forest.tick(100)
            else:
                chain[length], on_chain[found.index] = found.index, True
                length += 1
    return 0
