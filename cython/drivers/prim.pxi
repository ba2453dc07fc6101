# Single linkage: Prim's algorithm (1957) from slot 0, the lowest slot winning ties, as in SciPy.
#
# A point's distances beyond its list are put off until the height reaches its bound, since until
# then they cannot change the choice. Most are never needed, and the rest are done in batches.
# Like SciPy, it records (point before, new point, height): a cluster's points join consecutively,
# so sorting these by height gives the tree.


cdef int run_prim(Frontier frontier, Forest forest, TieBreaker ties, const slot_t* heads,
                  Duplicates duplicates) except -1:
    """Point k of the source stands for slot heads[k] and its duplicates, or for k if NULL.

    It never stops early, since a part of its path does not make whole clusters.
    """
    cdef Job job = forest.job
    cdef idx point, slot, points = frontier.n, count = 0
    cdef slot_t* joined = <slot_t*>job.take(forest.n, sizeof(slot_t))
    cdef const slot_t* next_duplicate = NULL if duplicates is None else duplicates.next
    cdef double limit
    cdef bint first_visit
    frontier.to_tree = job.doubles(points, INFINITY)
    frontier.due = <slot_t*>job.take(points, sizeof(slot_t))
    frontier.heads = <Head*>job.take(points, sizeof(Head))
    frontier.queue = PrimQueue(job, points, forest.n)
    frontier.queue.heads, frontier.waiting = frontier.heads, new_min_tree(job, points)
    forest.order, forest.path = ALONG_A_PATH, joined
    frontier.begin()
    with nogil:
        for point in range(points):
            slot = frontier.order[point] if frontier.order else point
            frontier.heads[point].slot = heads[slot] if heads else slot
            if frontier.heads[point].slot == 0:
                frontier.offer(point, DBL_MAX)
        while forest.live() > 1:
            limit = frontier.queue.least()
            limit = ties.widen(limit) if limit < DBL_MAX else DBL_MAX
            if frontier.is_due(limit):
                frontier.relax(limit)
                continue

            point = frontier.queue.take(limit)
            slot = frontier.heads[point].slot
            first_visit = not next_duplicate or slot == duplicates.first[slot]
            if count:
                record_step(forest, frontier.to_tree[point], frontier.heads[point].since)
            joined[count], frontier.recorded, count = slot, count, count + 1
            if next_duplicate and next_duplicate[slot] != NOBODY:
                frontier.heads[point].slot = next_duplicate[slot]
                frontier.queue.lower(point, frontier.to_tree[point])
                if first_visit:
                    frontier.offer(point, frontier.self_distance(point))
            else:
                frontier.to_tree[point] = -INFINITY
                frontier.leave(point)
                if frontier.exposed is not None:
                    frontier.exposed.assign(point, INFINITY)
            if first_visit:
                frontier.offer_list(point)
                frontier.waiting.lower(point, frontier.lists.bounds[point])
            forest.tick(200)
    return 0


cdef inline void record_step(Forest forest, double height, idx since) noexcept nogil:
    """Join the next point to the one before. It has been at this height from merge `since` on.

    Merges that overtook it within the tolerance lie between it and its neighbour in the tree, so
    it must not be sorted before them. `left` links each merge to the latest taller one.
    """
    cdef idx taller = forest.count - 1
    while taller >= 0 and (taller >= since or forest.merges[taller].height <= height):
        height, taller = max(height, forest.merges[taller].height), forest.merges[taller].left
    forest.merges[forest.count] = Merge(height, 0, forest.count, forest.count + 1, taller, 0)
    forest.count += 1
