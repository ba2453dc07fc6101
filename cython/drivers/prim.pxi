# Single linkage: Prim's algorithm (1957) from slot 0, the lowest slot winning ties, as in SciPy.
#
# A point's distances beyond its list are put off until the height reaches its bound, since until
# then they cannot change the choice. Most are never needed, and the rest are done in batches.
# Like SciPy, it records (point before, new point, height): a cluster's points join consecutively,
# so sorting these by height gives the tree.


cdef int run_prim(Frontier frontier, Forest forest, Referee referee, const slot_t* heads,
                  const slot_t* next_twin) except -1:
    """Site k's slots are heads[k] (k if NULL), and then a chain in `next_twin` (if not NULL)."""
    cdef Job job = forest.job
    cdef idx k, site, slot, count, sites = frontier.sites, previous = NOBODY
    cdef MinTree queue = new_min_tree(job, forest.n), waiting = new_min_tree(job, sites)
    cdef Item* batch = <Item*>job.take(sites, sizeof(Item))
    cdef slot_t* site_of = <slot_t*>job.take(forest.n, sizeof(slot_t))  # ~site for a first slot
    cdef double limit, height
    cdef bint first_visit
    frontier.job, frontier.queue, frontier.reach = job, queue, job.doubles(sites, INFINITY)
    frontier.head = <slot_t*>job.take(sites, sizeof(slot_t))
    for site in range(sites):
        frontier.head[site] = heads[site] if heads else site
        site_of[frontier.head[site]] = ~site
    frontier.begin()
    cdef bint listed = frontier.lists is not None
    with nogil:
        frontier.offer(~site_of[0], DBL_MAX)
        while forest.live() > 1:
            limit = referee.widen(queue.least) if queue.least < DBL_MAX else DBL_MAX
            if waiting.least <= limit:
                count = take_due(waiting, limit, frontier.batch, batch)
                frontier.relax(batch, count, limit)
                for k in range(count):
                    waiting.lower(batch[k].index, batch[k].key)
                continue

            slot = queue.first_upto(limit)
            height, first_visit = queue.key(slot), site_of[slot] < 0
            site = ~site_of[slot] if first_visit else site_of[slot]
            queue.assign(slot, INFINITY)
            if previous != NOBODY:
                forest.merges[forest.count] = Merge(height, previous, slot, 0, 0, 0)
                forest.count += 1
            previous = slot
            if next_twin and next_twin[slot] != NOBODY:
                frontier.head[site], site_of[next_twin[slot]] = next_twin[slot], site
                frontier.reach[site] = INFINITY
                frontier.offer(site, min(height, frontier.self_distance(site))
                               if first_visit else height)
            else:
                frontier.reach[site] = -INFINITY
                frontier.leave(site)
            if first_visit and listed:
                frontier.offer_list(site)
                waiting.lower(site, frontier.lists.bounds[site])
            elif first_visit:
                batch[0].index = site
                frontier.relax(batch, 1, DBL_MAX)
            forest.tick(200)
    return 0


cdef idx take_due(MinTree waiting, double limit, idx fewest, Item* batch) noexcept nogil:
    """The sites whose bounds have been reached, and the next few to fill a batch."""
    cdef idx site, count = 0
    while waiting.least <= limit or count < fewest and waiting.least < INFINITY:
        site = waiting.first_upto(max(waiting.least, limit))
        batch[count] = Item(waiting.key(site), site)
        waiting.assign(site, INFINITY)
        count += 1
    return count
