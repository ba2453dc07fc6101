# On a graph: always merge the closest pair that touches. Among tied pairs it is the one with the
# lowest (higher node, lower node), which also makes a flat region grow evenly.
#
# A pair's distance is fixed until either cluster merges, so the younger one answers for it. Each
# node waits with its nearest older neighbour, and searches again if that is gone by its turn.

from core.sorting cimport Item

cdef struct Waiter:  # by node; together, since each access is a cache miss
    slot_t star  # NOBODY once it has merged
    slot_t partner  # a node


cdef int run_oldest_pair(GraphIndex index, double limit) except -1:
    """Stops before the first merge above the limit."""
    cdef Forest forest = index.forest
    cdef MinTree keys = new_min_tree(index.job, 2 * forest.n)  # by node
    cdef Waiter* turns = <Waiter*>index.job.take(2 * forest.n, sizeof(Waiter))
    cdef Waiter turn, following
    cdef idx node, other
    cdef double height
    forest.order = AS_MADE
    with nogil:
        for node in range(forest.n):
            wait_for_turn(index, keys, turns, node, node)
        while keys.least < INFINITY and index.distance_of(keys.least) <= limit:
            height, node = index.distance_of(keys.least), keys.take_first(keys.least)
            turn, other = turns[node], turns[turns[node].partner].star
            if keys.least < INFINITY:
                following = turns[keys.first_upto(keys.least)]
                prefetch(index.stars + following.star)
                prefetch(turns + following.partner)
            if other != NOBODY:
                prefetch(keys.levels[0] + turn.partner)
                turns[node].star = turns[turn.partner].star = NOBODY
                node = forest.n + forest.count
                turn.star = index.merge_stars(turn.star, other, height)
                keys.assign(turn.partner, INFINITY)
            wait_for_turn(index, keys, turns, node, turn.star)
    return 0


cdef inline int wait_for_turn(GraphIndex index, MinTree keys, Waiter* turns, idx node,
                              idx star) except -1 nogil:
    cdef Item found = index.nearest_older(star)
    turns[node] = Waiter(star, found.index)
    keys.lower(node, found.key)
    return index.forest.tick(100)
