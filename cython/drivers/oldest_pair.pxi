# On a graph: always merge the closest pair that touches. Among tied pairs it is the one with the
# lowest (higher node, lower node), which also makes a flat region grow evenly.
#
# A pair's distance is fixed until either cluster merges, so the younger one answers for it. Each
# node waits with its nearest older neighbour, and searches again if that is gone by its turn.

from core.sorting cimport Item


cdef int run_oldest_pair(GraphIndex index, double limit) except -1:
    """Stops before the first merge above the limit."""
    cdef Forest forest = index.forest
    cdef MinTree keys = new_min_tree(index.job, 2 * forest.n)  # by node
    cdef slot_t* partners = index.job.slots(forest.n)  # by slot: a node
    cdef idx x, y, node
    cdef double height
    forest.order = AS_MADE
    with nogil:
        for x in range(forest.n):
            wait_for_turn(index, keys, partners, x)
        while keys.least < INFINITY and index.distance_of(keys.least) <= limit:
            height = index.distance_of(keys.least)
            x = forest.slot_of(keys.take_first(keys.least))
            node = partners[x]
            y = forest.slot_of(node)
            if forest.holds(y, node):
                keys.assign(node, INFINITY)
                x, y = max(x, y), min(x, y)
                index.merge(y, x, height)
            wait_for_turn(index, keys, partners, x)
    return 0


cdef inline int wait_for_turn(GraphIndex index, MinTree keys, slot_t* partners,
                              idx x) except -1 nogil:
    cdef Item found = index.nearest_older(x)
    if found.index != NOBODY:
        partners[x] = found.index
        keys.lower(index.forest.node(x), found.key)
    return index.forest.tick(100)
