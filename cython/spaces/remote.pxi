# Lets the large searches by products run in other processes; agglo.distributed carries them there.
#
# A search only yields lower bounds or exact distances, so the tree depends neither on where it ran
# nor on how it was cut up. Remote is the caller's end. Replica is the other: the same screens over
# the same points, which follow the caller by replaying its changes.

# All that travels: a merge (height, low, high), a site's new reach, or an entry of a list.
cdef struct Link:
    double key
    slot_t owner, other

cdef object LINK = dtype([("key", "f8"), ("owner", "i4"), ("other", "i4")])


cdef object copy_of(const void* values, idx count, kind):
    array = new_array(count, kind)
    memcpy(address_of(array), values, array.nbytes)
    return array


@cython.final
cdef class Remote:
    """Remote(searches, fewest_pairs): hands over the searches of at least so many pairs.

    `searches` has the methods of agglo.distributed._Searches, which yield (share done, links).
    """
    cdef object searches
    cdef double fewest_pairs
    cdef idx merges_told
    cdef double* reach_told

    def __init__(self, searches, double fewest_pairs):
        self.searches, self.fewest_pairs = searches, fewest_pairs

    cdef inline bint takes(self, idx queries, idx targets) noexcept nogil:
        return targets > 0 and <double>queries * targets >= self.fewest_pairs

    cdef int relist(self, ListScreen screen, const slot_t* queries, idx count,
                    bint symmetric) except -1 with gil:
        """Fill the queries' cleared lists from the live clusters."""
        cdef Forest forest = screen.summaries.forest
        cdef Lists lists = screen.lists
        cdef idx k
        changes = new_array(forest.count - self.merges_told, LINK)
        cdef Link* links = <Link*>address_of(changes)
        cdef const Merge* merges = forest.merges + self.merges_told
        for k in range(len(changes)):
            links[k] = Link(merges[k].height, merges[k].low, merges[k].high)
        self.merges_told = forest.count
        screen.job.dismiss()  # waiting threads would take time from workers on this machine

        slots, bounds = copy_of(queries, count, "i4"), copy_of(lists.bounds, forest.n, "f8")
        cdef double* current = <double*>address_of(bounds)
        for share, found in (self.searches.list_all(changes, slots, bounds) if symmetric else
                             self.searches.relist(changes, slots, forest.live())):
            links = <Link*>address_of(found)
            for k in range(len(found)):
                lists.insert(links[k].owner, links[k].other, links[k].key)
                current[links[k].owner] = lists.bounds[links[k].owner]
            if symmetric:
                screen.job.reach(share)
            screen.job.tick(2 * COST_PER_CLOCK_READ)
        return 0

    cdef int relax(self, Frontier frontier, const slot_t* queries, idx count,
                   idx outside) except -1 with gil:
        """Offer the distances from the queries to the sites outside the tree."""
        cdef idx k, changed = 0
        if self.reach_told == NULL:
            self.reach_told = frontier.job.doubles(frontier.sites, INFINITY)
        changes = new_array(frontier.sites, LINK)
        cdef Link* links = <Link*>address_of(changes)
        for k in range(frontier.sites):
            links[changed] = Link(frontier.reach[k], k, NOBODY)
            changed += frontier.reach[k] != self.reach_told[k]
            self.reach_told[k] = frontier.reach[k]
        frontier.job.dismiss()

        for _, found in self.searches.relax(changes[:changed].copy(),
                                            copy_of(queries, count, "i4"), outside):
            links = <Link*>address_of(found)
            for k in range(len(found)):
                frontier.offer(links[k].owner, links[k].key)
            frontier.job.tick(2 * COST_PER_CLOCK_READ)
        return 0


@cython.final
cdef class Replica:
    """Replica(source, method, origin, largest, noise): the last three as for ProductFrontier.

    Only replay() changes what a later call returns, so a search can be repeated. Slots are
    contiguous int32 arrays. Calls must take turns, and none leaves a thread running.
    """
    cdef Job job
    cdef object source, origin
    cdef ListScreen screen
    cdef ReachScreen reach_screen  # for single linkage only
    cdef double* reach  # as the caller's frontier has it
    cdef slot_t* targets
    # The two blocks in hand.
    cdef const slot_t* sides[2]
    cdef idx counts[2]
    cdef idx blocks

    def __init__(self, Computed source, str method, origin, double largest, double noise):
        cdef ProductFrontier frontier
        self.job, self.source, self.origin = source.job, source, origin
        self.targets = self.job.slots(source.n)
        if method == "single":
            frontier = ProductFrontier(source, origin, largest, noise)
            self.screen, self.reach_screen = frontier.screen, frontier.reach_screen
            self.reach = self.job.doubles(source.n, INFINITY)
        else:
            self.screen = ListScreen()
            self.screen.attach(Summaries(source, new_forest(self.job, source.n), METHODS[method]),
                               <double*>address_of(origin), largest)
            self.screen.make_lists(LISTED_CANDIDATES)
        self.job.dismiss()

    def replay(self, changes):
        """Catch up with the caller's next merges, or under single linkage its new reaches."""
        cdef const Link* links = <Link*>address_of(changes)
        cdef idx k, count = len(changes)
        with nogil:
            for k in range(count):
                if self.reach:
                    self.reach[links[k].owner] = links[k].key
                else:
                    self.screen.summaries.join(links[k].owner, links[k].other, links[k].key)
                    self.screen.locate(links[k].other)

    def list_within(self, slots):
        """The lists of these clusters among themselves."""
        return self.lists_among(slots, slots_of(slots), len(slots))

    def relist(self, slots):
        """The lists of these clusters among all the live ones."""
        cdef Forest forest = self.screen.summaries.forest
        cdef idx slot, count = 0
        for slot in range(forest.n):
            self.targets[count] = slot
            count += forest.size[slot] > 0
        return self.lists_among(slots, self.targets, count)

    cdef lists_among(self, slots, const slot_t* targets, idx target_count):
        cdef const slot_t* queries = slots_of(slots)
        cdef idx count = len(slots)
        with nogil:
            self.screen.relist(queries, count, targets, target_count)
        return self.entries(queries, count)

    def list_across(self, slots, bounds, idx split):
        """What slots[:split] and slots[split:] add to each other's lists, below these bounds."""
        cdef ListScreen screen = self.screen
        cdef const slot_t* both = slots_of(slots)
        cdef const double* known = <double*>address_of(bounds)
        cdef idx k, turn, count = len(slots)
        self.sides[0], self.sides[1] = both, both + split
        self.counts[0], self.counts[1] = split, count - split
        self.blocks = round_up(ceil_div(count, 2 * TARGETS_PER_ITEM), self.job.workers)
        with nogil:
            for k in range(count):
                screen.lists.clear(both[k], known[k])
                screen.limits[both[k]] = screen.limit_for(known[k])
            screen.shards, screen.target_limits = 1, screen.limits
            for turn in range(self.blocks):
                screen.turn = turn
                self.job.each(<Work>Replica.play, <void*>self, self.blocks,
                              <idx>screen.cost(split // self.blocks, split // self.blocks))
        return self.entries(both, count)

    cdef void play(self, idx match, int thread) noexcept nogil:
        """A part of each side. Each plays once a turn, so no two threads write to one list."""
        cdef const slot_t* parts[2]
        cdef idx sizes[2]
        cdef idx side, size, start
        for side in range(2):
            size = round_up(ceil_div(self.counts[side], self.blocks), WIDE * FLANES)
            start = min((match + side * self.screen.turn) % self.blocks * size, self.counts[side])
            parts[side] = self.sides[side] + start
            sizes[side] = min(size, self.counts[side] - start)
        self.screen.compare(parts[0], sizes[0], parts[1], sizes[1], thread)

    cdef entries(self, const slot_t* owners, idx count):
        cdef Lists lists = self.screen.lists
        cdef idx k, j, listed = 0
        found = new_array(count * lists.length, LINK)
        cdef Link* links = <Link*>address_of(found)
        with nogil:
            self.job.dismiss()
            for k in range(count):
                for j in range(owners[k] * lists.length, (owners[k] + 1) * lists.length):
                    links[listed] = Link(lists.keys[j], owners[k], lists.slots[j])
                    listed += lists.slots[j] != NOBODY
        return found[:listed]

    def relax(self, sites, idx part, idx parts):
        """The reaches that these sites lower, in one of so many parts of the outside."""
        cdef ReachScreen screen = self.reach_screen
        cdef const slot_t* queries = slots_of(sites)
        cdef idx k, site, outside = 0, lowered = 0, count = len(sites)
        for site in range(screen.source.n):
            self.targets[outside] = site
            outside += self.reach[site] > -INFINITY
        cdef idx start = outside * part // parts, end = outside * (part + 1) // parts
        found = new_array(end - start, LINK)
        cdef Link* links = <Link*>address_of(found)
        with nogil:
            for k in range(start, end):
                screen.set_reach(self.targets[k], self.reach[self.targets[k]])
            screen.lower(queries, count, self.targets + start, end - start)
            self.job.dismiss()
            for k in range(start, end):
                site = self.targets[k]
                links[lowered] = Link(screen.reach[site], site, NOBODY)
                lowered += screen.reach[site] < self.reach[site]
        return found[:lowered]
