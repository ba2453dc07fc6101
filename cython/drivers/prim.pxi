# Single linkage: Prim's algorithm (1957) from slot 0, the lowest slot winning ties, as in SciPy.
#
# A point's distances beyond its list are put off until the height reaches its bound, since until
# then they cannot change the choice. Most are never needed, and the rest are done in batches.
# Like SciPy, it records (point before, new point, height): a cluster's points join consecutively,
# so sorting these by height gives the tree.


cdef slot_t* run_prim(Frontier frontier, Forest forest, Referee referee, const slot_t* heads,
                      const slot_t* next_twin) except NULL:
    """Site k's slots are heads[k] (k if NULL), and then a chain in `next_twin` (if not NULL).

    Returns the slots in the order they joined; the forest's merges name places in that order.
    """
    cdef Job job = forest.job
    cdef idx site, slot, sites = frontier.sites, count = 0
    cdef slot_t* joined = <slot_t*>job.take(forest.n, sizeof(slot_t))
    cdef double limit
    cdef bint first_visit
    frontier.reach = job.doubles(sites, INFINITY)
    frontier.due = <Item*>job.take(sites, sizeof(Item))
    frontier.heads = <Head*>job.take(sites, sizeof(Head))
    frontier.queue = SiteQueue(job, sites, forest.n)
    frontier.queue.heads, frontier.waiting = frontier.heads, new_min_tree(job, sites)
    frontier.begin()
    with nogil:
        for site in range(sites):
            frontier.heads[site].slot = heads[site] if heads else site
            if frontier.heads[site].slot == 0:
                frontier.offer(site, DBL_MAX)
        while forest.live() > 1:
            limit = frontier.queue.least()
            limit = referee.widen(limit) if limit < DBL_MAX else DBL_MAX
            if frontier.is_due(limit):
                frontier.relax_due(limit)
                continue

            site = frontier.queue.take(limit)
            slot = frontier.heads[site].slot
            first_visit = not next_twin or slot == (heads[site] if heads else site)
            if count:
                record_step(forest, frontier.reach[site], frontier.heads[site].since)
            joined[count], frontier.recorded, count = slot, count, count + 1
            if next_twin and next_twin[slot] != NOBODY:
                frontier.heads[site].slot = next_twin[slot]
                frontier.queue.lower(site, frontier.reach[site])
                if first_visit:
                    frontier.offer(site, frontier.self_distance(site))
            else:
                frontier.reach[site] = -INFINITY
                frontier.leave(site)
                if frontier.exposed is not None:
                    frontier.exposed.assign(site, INFINITY)
            if first_visit:
                frontier.offer_list(site)
                frontier.waiting.lower(site, frontier.lists.bounds[site])
            forest.tick(200)
    return joined


cdef inline void record_step(Forest forest, double height, idx since) noexcept nogil:
    """Join the next point to the one before. It has been at this height from merge `since` on.

    Merges that overtook it within the tolerance lie between it and its neighbour in the tree, so
    it must not be sorted before them. `left` links each merge to the latest taller one.
    """
    cdef idx taller = forest.count - 1
    while taller >= 0 and (taller >= since or forest.merges[taller].height <= height):
        height, taller = max(height, forest.merges[taller].height), forest.merges[taller].left
    forest.merges[forest.count] = Merge(height, forest.count, forest.count + 1, taller, 0, 0)
    forest.count += 1
