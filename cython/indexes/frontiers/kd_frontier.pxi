# Single linkage at few features: neighbours from k-d trees.
#
# A point whose bound is reached normally lists its nearest outside points anew. Where that would
# cost more, for all that are about to fall due, than a search from every outside point, those
# search the inside instead, which raises the bounds of all points at once.

from core.sorting cimport Item, insert_sorted
from core.threads cimport Task, Work
from core.tuning cimport (AHEAD_PERCENT, BLOCK, KD_NEIGHBOURS, PULL_OVERHEAD, RENEWAL_BATCHES,
                          SEARCHES_PER_ITEM, SEARCHES_PER_RENEWAL, SQUARES_AHEAD_PERCENT)

cdef struct Renewal:
    Slots points
    double limit


@cython.final
cdef class KdFrontier(Frontier):
    """KdFrontier(source): under euclidean or sqeuclidean. Its points are in the tree's order."""
    cdef KdTree outside, inside
    cdef bint rooted
    cdef double ahead  # searches end at this multiple of the height: about twice the volume
    # The points that have left, in order; the trees catch up with them only when searched.
    cdef slot_t* gone
    cdef idx gone_count, removed, inserted, renewals
    cdef double* pulled
    cdef Lists renewed  # by place in `due`

    def __init__(self, Computed source):
        cdef Job job = source.job
        cdef idx k, n = source.n, features = source.features
        cdef bint rooted = source.formula == EUCLIDEAN
        cdef slot_t* order = <slot_t*>job.take(n, sizeof(slot_t))
        self.job, self.n, self.rooted, self.order = job, n, rooted, order
        self.ahead = 1 + (AHEAD_PERCENT if rooted else SQUARES_AHEAD_PERCENT) / 100.0 / features
        self.gone = <slot_t*>job.take(n, sizeof(slot_t))
        cdef double* centres = <double*>job.take(n * features, sizeof(double))
        cdef KdTree tree = KdTree.__new__(KdTree)
        self.outside, tree.centres = tree, source.points
        tree.allocate(job, n, features)
        with nogil:
            for k in range(n):
                tree.items[k].index = k
            tree.build(n)
            for k in range(n):
                order[k] = tree.items[k].index
                tree.place[k], tree.entry(0, k)[MINUS_SLOT] = k, -k
                tree.read_centre(k, centres + k * features)
                job.tick(5)
        tree.centres, self.pulled = centres, <double*>tree.items

    cdef int begin(self) except -1:
        self.renewed = Lists(self.job, 1 + self.n // RENEWAL_BATCHES, KD_NEIGHBOURS, False)
        self.job.stage(0.3)
        self.lists = KdLister().fill_lists(self.outside, self.rooted)
        self.job.stage(1)
        return 0

    cdef inline double distance_of(self, double squared) noexcept nogil:
        return sqrt(squared) if self.rooted else squared

    cdef void leave(self, idx point) noexcept nogil:
        self.gone[self.gone_count] = point
        self.gone_count += 1

    cdef idx waiting_upto(self, double limit) noexcept nogil:
        cdef idx k, count = 0
        for k in range(ceil_div(self.n, BRANCHES)):
            count += popcount(which_upto(self.waiting.levels[0] + k * BRANCHES, BRANCHES, limit))
        return count

    cdef int relax(self, double limit) except -1 nogil:
        cdef idx k, entry, most = 1 + self.n // RENEWAL_BATCHES
        # The limit may be far above the next height, which the lowest bounds are likeliest to hide.
        cdef double urgent = min(limit, self.ahead * self.waiting.least)
        if 0 < limit < DBL_MAX and self.renewals * RENEWAL_BATCHES > self.n:
            self.renewals = 0
            if self.waiting_upto(self.ahead * urgent) * SEARCHES_PER_RENEWAL > (
                    self.n - self.gone_count + self.n // PULL_OVERHEAD):
                return self.pull(limit)
        cdef Renewal renewal = Renewal(self.take_due(urgent, 1, most), limit)
        cdef idx count = renewal.points.count
        self.renewals += count
        for k in range(self.removed, self.gone_count):
            self.outside.remove(self.gone[k])
            self.job.tick(20)
        self.removed = self.gone_count
        self.outside.refit()
        self.job.each(Task(<Work>KdFrontier.renew_some, <void*>self, &renewal),
                      ceil_div(count, SEARCHES_PER_ITEM),
                      500 * min(count, <idx>SEARCHES_PER_ITEM))
        for k in range(count):
            for entry in range(k * KD_NEIGHBOURS, (k + 1) * KD_NEIGHBOURS):
                if self.renewed.slots[entry] != NOBODY:
                    self.offer(self.renewed.slots[entry], self.renewed.keys[entry])
            self.waiting.lower(self.due[k], self.renewed.bounds[k])
            self.job.tick(100)
        return 0

    # From the inside out.

    cdef void renew_some(self, const Renewal* renewal, idx item, int _thread) noexcept nogil:
        cdef idx k
        for k in range(item * SEARCHES_PER_ITEM,
                       min((item + 1) * SEARCHES_PER_ITEM, renewal.points.count)):
            self.renew(renewal.points.ids[k], k, renewal.limit)

    cdef inline void renew(self, idx point, idx place, double limit) noexcept nogil:
        """List the nearest outside points, but for those within the limit that have had offers."""
        cdef Walk walk
        cdef double keys[KD_NEIGHBOURS]
        cdef slot_t* slots = self.renewed.slots + place * KD_NEIGHBOURS
        cdef double* bound = &keys[KD_NEIGHBOURS - 1]
        cdef Item entry
        cdef idx k
        cdef double radius = self.ahead * limit
        radius = radius * radius if self.rooted else radius
        for k in range(KD_NEIGHBOURS):
            keys[k], slots[k] = radius if 1e-300 < radius < DBL_MAX else DBL_MAX, NOBODY
        self.outside.start(&walk, point, 0)  # with no slack, a leaf's keys are SciPy's sums
        while self.outside.next_leaf(&walk, bound[0]):
            while walk.lanes:
                k = lowest_bit(walk.lanes)
                walk.lanes &= walk.lanes - 1
                entry = Item(walk.keys[k], <idx>-walk.minus_slots[k])
                if entry.key < bound[0] and entry.index != point and not (
                        self.to_tree[entry.index] <= self.distance_of(entry.key) <= limit):
                    insert_sorted(keys, slots, KD_NEIGHBOURS, entry.index, entry.key)
        for k in range(KD_NEIGHBOURS):
            self.renewed.keys[place * KD_NEIGHBOURS + k] = self.distance_of(keys[k])
        self.renewed.bounds[place] = self.distance_of(bound[0]) if bound[0] < DBL_MAX else INFINITY

    # From the outside in.

    cdef int pull(self, double limit) except -1 nogil:
        cdef idx k
        if self.inside is None:
            with gil:
                self.inside = self.outside.emptied()
        for k in range(self.inserted, self.gone_count):
            self.inside.put(self.gone[k], self.gone[k])
            self.job.tick(20)
        self.inside.refit()
        self.inserted, limit = self.gone_count, self.ahead * limit
        self.job.each(Task(<Work>KdFrontier.pull_some, <void*>self, &limit),
                      ceil_div(self.n, 8 * BLOCK), 100 * BLOCK)
        for k in range(self.n):
            self.offer(k, self.pulled[k])
        self.job.tick(self.n)
        self.waiting.rebuild(self.n)
        return 0

    cdef void pull_some(self, const double* farthest, idx item, int _thread) noexcept nogil:
        cdef Walk walk
        cdef idx k, point
        cdef double limit, nearest
        for point in range(item * 8 * BLOCK, min((item + 1) * 8 * BLOCK, self.n)):
            self.pulled[point] = nearest = INFINITY
            limit = min(self.to_tree[point], farthest[0])
            if limit == -INFINITY:
                self.waiting.levels[0][point] = max(self.waiting.key(point), farthest[0])
            elif limit <= self.lists.bounds[point]:  # its own list has all that can matter
                for k in range(point * self.lists.length, (point + 1) * self.lists.length):
                    if self.to_tree[self.lists.slots[k]] == -INFINITY:
                        self.pulled[point] = min(self.pulled[point], self.lists.keys[k])
            else:
                limit = limit * limit * (1 + 4 * DBL_EPSILON) if self.rooted else limit
                self.inside.start(&walk, point, 0)
                while self.inside.next_leaf(&walk, min(limit, nearest, DBL_MAX)):
                    nearest = min(nearest, take_nearest(&walk, INFINITY).key)
                self.pulled[point] = self.distance_of(nearest)
