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
    cdef MinTree queue = new_min_tree(job, forest.n), waiting = new_min_tree(job, sites)
    cdef slot_t* site_of = <slot_t*>job.take(forest.n, sizeof(slot_t))  # ~site for a first slot
    cdef slot_t* joined = <slot_t*>job.take(forest.n, sizeof(slot_t))
    cdef double limit, height
    cdef bint first_visit
    frontier.job, frontier.queue, frontier.reach = job, queue, job.doubles(sites, INFINITY)
    frontier.waiting, frontier.due = waiting, <Item*>job.take(sites, sizeof(Item))
    frontier.heads = <Head*>job.take(sites, sizeof(Head))
    for site in range(sites):
        frontier.heads[site].slot = heads[site] if heads else site
        site_of[frontier.heads[site].slot] = ~site
    frontier.begin()
    with nogil:
        frontier.offer(~site_of[0], DBL_MAX)
        while forest.live() > 1:
            limit = referee.widen(queue.least) if queue.least < DBL_MAX else DBL_MAX
            if frontier.is_due(limit):
                frontier.relax_due(limit)
                continue

            slot = queue.first_upto(limit)
            height, first_visit = queue.key(slot), site_of[slot] < 0
            site = ~site_of[slot] if first_visit else site_of[slot]
            queue.assign(slot, INFINITY)
            if count:
                record_step(forest, height, frontier.heads[site].since)
            joined[count], frontier.recorded, count = slot, count, count + 1
            if next_twin and next_twin[slot] != NOBODY:
                frontier.heads[site].slot, site_of[next_twin[slot]] = next_twin[slot], site
                queue.lower(next_twin[slot], height)
                if first_visit:
                    frontier.offer(site, frontier.self_distance(site))
            else:
                frontier.reach[site] = -INFINITY
                frontier.leave(site)
                if frontier.exposed is not None:
                    frontier.exposed.assign(site, INFINITY)
            if first_visit:
                frontier.offer_list(site)
                waiting.lower(site, frontier.lists.bounds[site])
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
