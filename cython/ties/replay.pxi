# SciPy's ties for indexes that know distances only to within rounding. Where candidates are too
# close to call, their distances are recomputed with the very operations that SciPy would use:
# split the younger cluster into its children, recursively, in O(|A| |B|).

from core.methods cimport CENTROID, MEDIAN, Method, WEIGHTED, is_geometric, updated_one
from core.sorting cimport Item, sort_by_index
from core.tuning cimport (BILLED_AT_ONCE, CACHED_PER_POINT, DUPLICATES_FOR_ROWS, FEWEST_CACHED,
                          FEWEST_FOR_ROWS, MOST_FOR_CROWDS, SHALLOW)

# SciPy's updates round a few times for each level of the tree, by 1.1e-16 each time. This covers
# thousands of roundings in one direction, and millions in random ones.
cdef double REPLAY_TOLERANCE = 2e-12

cdef enum:
    AWAITS_HEIGHT = -1  # in place of `parts_done`

cdef struct Step:
    slot_t young, old
    int parts_done
    double to_left, to_right


cdef inline bint is_doubtful(TieBreaker ties, Distances source, double below, const Item* rest,
                             idx count) noexcept nogil:
    """Whether the first of these sorted heights needs SciPy's rounding: since that decides its
    place, or would show beyond the promised accuracy."""
    cdef double height = rest[0].key
    return ((below > -INFINITY and ties.tied(below, height))
            or (count > 1 and ties.tied(height, rest[1].key))
            or source.noise > 1e-9 * height + 1e-13 * rest[count - 1].key)


@cython.final
cdef class Replay(TieBreaker):
    cdef Forest forest
    cdef Distances source
    cdef Duplicates duplicates
    cdef Method method
    cdef bint keeps_equal  # whether a union of equal points has their very distances
    cdef PairCache cache
    cdef Recurrence rows
    cdef Step* stack  # a tree can be as deep as it has leaves: never the C stack
    cdef double* heights  # by merge: SciPy's height, or -1 while unknown
    cdef slot_t* origin  # by node: the point that all its members equal, or -1
    cdef slot_t* depth  # by node: the longest way down to a point
    cdef slot_t* distinct  # by node: its points, with each union of equal ones as one
    cdef Effort effort
    cdef idx unbilled
    cdef idx known  # nodes whose origin, depth and distinct points are filled in

    def __init__(self, Forest forest, Distances source, Duplicates duplicates, Method method,
                 Effort effort):
        cdef Job job = forest.job
        self.forest, self.source, self.duplicates, self.method = forest, source, duplicates, method
        self.rtol, self.atol = REPLAY_TOLERANCE, source.error
        self.known, self.effort, self.keeps_equal = forest.n, effort, method in (WEIGHTED, MEDIAN)
        cdef idx k, pairs = max(forest.n, min(CACHED_PER_POINT * forest.n, <idx>FEWEST_CACHED))
        if method == CENTROID:  # the heap compares each point near a crowd with all its unions
            for k in range(forest.n):
                pairs += CACHED_PER_POINT * (duplicates.next[k] >= 0 and pairs < MOST_FOR_CROWDS)
        self.cache = PairCache(job, pairs)
        self.stack = <Step*>job.take(forest.n + 1, sizeof(Step))
        self.heights = job.doubles(forest.n, -1)
        self.origin = <slot_t*>job.take(2 * forest.n, sizeof(slot_t))
        self.depth, self.distinct = job.slots(2 * forest.n), job.slots(2 * forest.n, 1)
        self.rows = Recurrence(forest, source, method, 1)
        self.rows.heights = self.heights
        memcpy(self.origin, duplicates.first, forest.n * sizeof(slot_t))

    cdef inline idx origin_of(self, idx node) noexcept nogil:
        cdef Merge* merge
        while self.known <= node:
            merge = &self.forest.merges[self.known - self.forest.n]
            self.origin[self.known] = (self.origin[merge.left]
                                       if self.origin[merge.left] == self.origin[merge.right]
                                       else -1)
            self.depth[self.known] = 1 + max(self.depth[merge.left], self.depth[merge.right])
            if self.origin[self.known] < 0:
                self.distinct[self.known] = self.distinct[merge.left] + self.distinct[merge.right]
            self.known += 1
        return self.origin[node]

    cdef inline Step step(self, idx a, idx b) noexcept nogil:
        # Equal points have equal distances to everything, so one of them stands for all.
        if self.origin[a] >= 0 and (a < self.forest.n or self.keeps_equal):
            a = self.origin[a]
        if self.origin[b] >= 0 and (b < self.forest.n or self.keeps_equal):
            b = self.origin[b]
        return Step(max(a, b), min(a, b), 0, 0, 0)

    cdef inline bint spend(self, idx cost) noexcept nogil:
        """Returns whether to halt."""
        self.unbilled += cost
        if self.unbilled < BILLED_AT_ONCE:
            return False
        cost, self.unbilled = self.unbilled, 0
        return self.effort.spend(cost, 0)

    cdef inline bint suits_rows(self, const Step* step) noexcept nogil:
        cdef idx a = self.distinct[step.young], b = self.distinct[step.old]
        cdef const Merge* merge = &self.forest.merges[step.young - self.forest.n]
        cdef double known
        return min(a, b) >= FEWEST_FOR_ROWS and (
            self.forest.node_size(step.young) * self.forest.node_size(step.old)
            // DUPLICATES_FOR_ROWS <= a * b
            and not self.cache.recall(merge.left, step.old, &known)
            and not self.cache.recall(merge.right, step.old, &known))

    cdef inline idx cost_of_rows(self, const Step* step, idx folds) noexcept nogil:
        cdef idx columns = self.forest.node_size(step.young)
        return 50 * columns + 2 * folds + self.forest.node_size(step.old) * (
            30 + columns * (8 + self.source.depth) // 16)

    cdef inline idx without_height(self, const Step* step) noexcept nogil:
        """One of two unions whose height is needed and unknown, or -1. Replaying a union's height
        finds all those below it."""
        if is_geometric(self.method) and self.heights[step.old - self.forest.n] < 0:
            return step.old
        if is_geometric(self.method) and self.heights[step.young - self.forest.n] < 0:
            return step.young
        return -1

    cdef double exact(self, idx a, idx b, double _estimate) noexcept nogil:
        cdef idx node, folds = 0, n = self.forest.n
        cdef Step* top = self.stack
        cdef Merge* merge
        cdef double value = 0
        cdef bint recurs
        self.origin_of(max(a, b))
        if self.spend(10):
            return value
        top[0] = self.step(a, b)
        while top >= self.stack:
            # Pairs that will be asked for again: the question itself, and duplicates.
            recurs = top == self.stack or (self.duplicates.next[top.old] >= 0 if top.old < n else
                                           min(self.origin[top.old], self.origin[top.young]) >= 0)
            if top.parts_done == 0:
                if recurs and self.cache.recall(top.young, top.old, &value):
                    top -= 1
                    continue
                if top.young < n or 0 <= self.origin[top.old] == self.origin[top.young]:
                    # Every update maps a point's distance to itself, 0 or an ulp of 1, to itself.
                    value = self.source.pair(self.origin[top.old], self.origin[top.young])
                    if self.spend(20 + 2 * self.source.depth):
                        return value
                    if recurs:
                        self.cache.remember(top.young, top.old, value)
                    top -= 1
                    continue
                # An earlier question, about clusters that have grown since.
                if not recurs and (top - self.stack <= 2 or self.depth[top.old] > SHALLOW) and (
                        self.cache.recall(top.young, top.old, &value)):
                    top -= 1
                    continue
            if top.parts_done == AWAITS_HEIGHT:
                self.heights[self.without_height(top) - n] = value
            if top.parts_done == AWAITS_HEIGHT or (top.parts_done == 0 and self.suits_rows(top)):
                node = self.without_height(top)
                if node >= 0:
                    merge = &self.forest.merges[node - n]
                    top.parts_done, top[1] = AWAITS_HEIGHT, self.step(merge.left, merge.right)
                    top += 1
                    continue
                value = self.rows.between(top.young, top.old, &folds)
                if self.effort.spend(self.cost_of_rows(top, folds), 0):
                    return value
                self.cache.remember(top.young, top.old, value)
                top -= 1
                continue
            merge = &self.forest.merges[top.young - n]
            top.parts_done += 1
            if top.parts_done == 1:
                top[1] = self.step(merge.left, top.old)
            elif top.parts_done == 2:
                top.to_left = value
                top[1] = self.step(merge.right, top.old)
            elif top.parts_done == 3 and is_geometric(self.method) and (
                    self.heights[top.young - n] < 0):
                top.to_right = value
                top[1] = self.step(merge.left, merge.right)
            else:
                if top.parts_done == 3:
                    top.to_right = value
                else:
                    self.heights[top.young - n] = value
                value = updated_one(
                    self.method, top.to_left, top.to_right, self.heights[top.young - n],
                    self.forest.node_mass(merge.left), self.forest.node_mass(merge.right),
                    self.forest.node_mass(top.old))
                if self.spend(20):
                    return value
                if recurs:
                    self.cache.remember(top.young, top.old, value)
                top -= 1
                continue
            top += 1
        return value

    cdef Item choose(self, idx x, Shortlist* shortlist, idx predecessor) noexcept nogil:
        cdef idx k, count = tie_count(shortlist)
        cdef Item* items = shortlist.items
        if count > 1:
            sort_by_index(items, count)  # an index may offer them in any order
            shortlist.limit = INFINITY
            for k in range(count):
                items[k].key = self.exact(self.forest.node(x), self.forest.node(items[k].index), 0)
                shortlist.limit = min(shortlist.limit, items[k].key)
        return TieBreaker.choose(self, x, shortlist, predecessor)

    cdef int settle(self, Forest forest, Item* by_height) except -1 nogil:
        cdef idx k, count = forest.count
        cdef double below = -INFINITY, height
        cdef Merge* merge
        cdef bint changed = False
        for k in range(count):
            height = by_height[k].key
            if is_doubtful(self, self.source, below, by_height + k, count - k):
                merge = &forest.merges[by_height[k].index]
                by_height[k].key = self.heights[by_height[k].index]
                if by_height[k].key < 0:
                    by_height[k].key = self.exact(merge.left, merge.right, 0)
                forest.job.tick(10)  # a replay that was cut short must not be remembered
                self.heights[by_height[k].index] = by_height[k].key
                changed |= by_height[k].key != height
            below = height
        if changed:
            sort_items(forest.job, by_height, count)
        return 0
