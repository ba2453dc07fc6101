# Lists of near clusters that stay true through merges.
#
# An entry is a node with its distance from the list's owner, or with a lower bound on that. Nothing
# unlisted is nearer than the list's bound. An update never falls as its distances rise, so bounds
# on the parts give a bound on their union, on either side of a pair. Under centroid and median
# that can be below the list's bound, so there an entry is dropped, and unions must be admitted.

from core.methods cimport AVERAGE, COMPLETE, Method, SINGLE, is_reducible, updated_one
from core.sorting cimport Item, select_first

# Masses round as they add up. To overlook some of the unlisted mass only lowers a bound.
cdef double SURE_SHARE = 1 - 2.0 ** -31

cdef struct Tally:  # what lists know of one live cluster
    double keys[2]
    double mass
    slot_t slot, exact_keys


cdef inline idx as_bound(idx node) noexcept nogil:
    """The tag of an entry that is only a bound; an exact one's is its node. Its own inverse."""
    return NOBODY - 1 - node


cdef inline idx node_in(idx tag) noexcept nogil:
    return max(tag, as_bound(tag))


@cython.final
cdef class LastingLists:
    """Takes over the points' lists, in which a slot becomes a tag. They do not stay sorted."""
    cdef Forest forest
    cdef Method method
    cdef Lists lists
    cdef Tally* tallies
    cdef idx tally_count
    cdef slot_t* place  # by slot: among the tallies, or NOBODY
    cdef Item* items

    def __init__(self, Forest forest, Method method, Lists lists, bint exact):
        cdef idx k
        self.forest, self.method, self.lists = forest, method, lists
        self.tallies = <Tally*>forest.job.take(2 * lists.length, sizeof(Tally))
        self.items = <Item*>forest.job.take(2 * lists.length, sizeof(Item))
        self.place = forest.job.slots(forest.n, NOBODY)
        if not exact:
            for k in range(forest.n * lists.length):
                lists.slots[k] = as_bound(lists.slots[k])  # NOBODY stays

    cdef inline double* keys(self, idx owner) noexcept nogil:
        return self.lists.keys + owner * self.lists.length

    cdef inline slot_t* tags(self, idx owner) noexcept nogil:
        return self.lists.slots + owner * self.lists.length

    cdef inline Tally* tally(self, idx slot, double a, double b) noexcept nogil:
        """The slot's tally, which starts with these keys."""
        cdef Tally* tally = self.tallies + self.tally_count
        if self.place[slot] == NOBODY:
            tally.keys[0], tally.keys[1], tally.mass, tally.exact_keys = a, b, 0, 0
            tally.slot, self.place[slot] = slot, self.tally_count
            self.tally_count += 1
        return self.tallies + self.place[slot]

    cdef inline void take_in(self, Tally* tally, double key, double mass) noexcept nogil:
        """One more part. Only these two methods' distances ignore how the parts came together."""
        cdef Method rule = self.method if self.method in (COMPLETE, AVERAGE) else SINGLE
        tally.keys[0] = updated_one(rule, tally.keys[0], key, 0, tally.mass, mass, 1)
        tally.mass += mass

    cdef inline idx close(self, idx owner, idx count) noexcept nogil:
        if count < self.lists.length:
            self.tags(owner)[count] = NOBODY
        self.tally_count = 0
        return count

    cdef idx refresh(self, idx owner) noexcept nogil:
        """Make each entry a live cluster, and return how many there are."""
        cdef double* keys = self.keys(owner)
        cdef slot_t* tags = self.tags(owner)
        cdef double unlisted, bound = self.lists.bounds[owner]
        cdef idx k, node, slot, count = 0
        cdef Tally* tally
        for k in range(self.lists.length):
            if tags[k] == NOBODY:
                break
            node = node_in(tags[k])
            slot = self.forest.slot_of(node)
            if self.forest.holds(slot, node):
                keys[count], tags[count], count = keys[k], tags[k], count + 1
            elif is_reducible(self.method):
                self.take_in(self.tally(self.forest.find(slot), keys[k], 0), keys[k],
                             self.forest.node_mass(node))
        for k in range(self.tally_count):
            tally = self.tallies + k
            self.place[tally.slot] = NOBODY
            unlisted = SURE_SHARE * self.forest.mass(tally.slot) - tally.mass
            if unlisted > 0:
                self.take_in(tally, bound, unlisted)
            if tally.keys[0] < bound:
                keys[count], tags[count] = tally.keys[0], as_bound(self.forest.node(tally.slot))
                count += 1
        return self.close(owner, count)

    cdef void admit(self, idx owner, idx node, double distance) noexcept nogil:
        cdef double* keys = self.keys(owner)
        cdef idx k, place = self.refresh(owner)
        if place < self.lists.length:
            self.close(owner, place + 1)
        else:
            place = 0
            for k in range(self.lists.length):
                place = k if keys[k] > keys[place] else place
            self.lists.bounds[owner] = min(self.lists.bounds[owner], max(keys[place], distance))
        if distance < self.lists.bounds[owner]:
            keys[place], self.tags(owner)[place] = distance, node

    cdef inline bint recall(self, idx owner, idx node, double* distance) noexcept nogil:
        """Whether the list has the exact distance of this node."""
        cdef const slot_t* tags = self.tags(owner)
        cdef idx k = 0
        while k < self.lists.length and tags[k] != NOBODY:
            if tags[k] == node:
                distance[0] = self.keys(owner)[k]
                return True
            k += 1
        return False

    cdef inline double updated(self, const double* keys, idx x, idx y, double height,
                               double mass) noexcept nogil:
        return updated_one(self.method, keys[0], keys[1], height, self.forest.mass(x),
                           self.forest.mass(y), mass)

    cdef void unite(self, idx x, idx y, double height) noexcept nogil:
        """Give y the list of the union that slots x < y are about to make."""
        cdef idx k, side, owner, slot, node, count, length = self.lists.length
        cdef idx[2] counts = [self.refresh(x), self.refresh(y)]
        cdef double[2] bounds = [self.lists.bounds[x], self.lists.bounds[y]]
        cdef Tally* tally
        cdef double key
        for side in range(2):
            owner = y if side else x
            for k in range(counts[side]):
                slot = self.forest.slot_of(node_in(self.tags(owner)[k]))
                if slot != x and slot != y:
                    tally = self.tally(slot, bounds[0], bounds[1])
                    tally.keys[side] = self.keys(owner)[k]
                    tally.exact_keys += self.tags(owner)[k] >= 0
        count = self.tally_count
        for k in range(count):
            tally = self.tallies + k
            self.place[tally.slot], node = NOBODY, self.forest.node(tally.slot)
            key = self.updated(tally.keys, x, y, height, self.forest.mass(tally.slot))
            self.items[k] = Item(key, node if tally.exact_keys == 2 else as_bound(node))
        # Ward's update moves one way with the third mass, so the extremes bound it.
        key = min(self.updated(bounds, x, y, height, self.forest.lightest),
                  self.updated(bounds, x, y, height, self.forest.n))
        if count > length:
            select_first(self.items, count, length)
        for k in range(count):
            if k < length:
                self.keys(y)[k], self.tags(y)[k] = self.items[k].key, self.items[k].index
            else:
                key = min(key, self.items[k].key)
        self.lists.bounds[y] = key
        self.close(y, min(count, length))
