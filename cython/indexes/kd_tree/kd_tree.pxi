# A k-d tree with 16 children a node, so that one vector pass tests them all.
#
# A node is a few rows of 16 numbers, one for each child. Every row of a parent is the minimum of
# the child's row, so maxima are stored negated. A leaf has no upper corner, and NaN where empty.

from core.sorting cimport Item, select_first
from core.threads cimport SpanTask, SpanWork, Task, Work
from core.tuning cimport AXIS_SAMPLE, BUILT_BY_ONE_THREAD

cdef enum:
    MINUS_SLOT = 0  # the rows; the lower corner follows, then the negated upper corner
    TRAIT = 1  # minus the share under ward, otherwise the spread
    MINUS_BOUND = 2  # the key within which a slot is watched; or minus the slot, for `ceiling`
    VECTORS_AT_ONCE = 2  # of points that search together
    LANES_AT_ONCE = VECTORS_AT_ONCE * LANES

cdef struct Branch:
    double key
    slot_t level, node

cdef struct Walk:  # a search outwards from one entry
    const double* lower  # the corners of the box searched from; the same for a point
    const double* upper
    double slack  # how far the true point may be from it, in each coordinate
    # If not NULL, the box holds these points of a leaf, and each has a limit of its own.
    const double* group
    const vec* group_limits
    double share, spread
    double floor, ceiling  # only slots between these; the latter is NOBODY if unused
    bint watching  # compare keys with each entry's own bound, and look below `floor`
    idx level, lane  # the next ancestor to open, and the child of it that is done
    idx depth, tested
    Branch stack[MOST_LEVELS * BRANCHES]
    # The latest node: lower bounds on the keys to its children, and which of them are in reach.
    double keys[BRANCHES]
    const double* minus_slots
    idx leaf
    unsigned lanes


@cython.final
cdef class KdTree:
    cdef Job job
    cdef const double* centres  # by slot, read by build() and put()
    cdef const double* traits  # by slot, or NULL
    cdef const double* bounds  # by slot, or NULL
    cdef bint by_share
    cdef bint dear  # whether a candidate costs far more than a node
    cdef double scale  # from a sum to a key, if not by_share
    cdef idx features, corner, count, top
    cdef double* levels[MOST_LEVELS]
    cdef slot_t* place  # by slot
    cdef Item* items  # the slots to build from, in `index`; afterwards in tree order
    cdef slot_t* dirty  # leaves whose ancestors are out of date
    cdef unsigned char* is_dirty
    cdef idx dirty_count
    cdef bint all_dirty

    cdef int allocate(self, Job job, idx n, idx features) except -1:
        cdef idx level = 0, nodes = n
        self.job, self.features = job, features
        self.corner = 3 if self.bounds else 2 if self.traits else 1
        self.items = <Item*>job.take(n, sizeof(Item))
        self.place = <slot_t*>job.take(n, sizeof(slot_t))
        self.dirty = <slot_t*>job.take(ceil_div(n, BRANCHES), sizeof(slot_t))
        self.is_dirty = <unsigned char*>job.slots(ceil_div(n, BRANCHES))
        while level == 0 or nodes > 1:
            nodes = ceil_div(nodes, BRANCHES)
            self.levels[level] = <double*>job.take(nodes * self.rows(level) * BRANCHES, 8)
            level += 1
        return 0

    cdef KdTree emptied(self):
        """A tree of the same shape and places, with no entries."""
        cdef KdTree tree = KdTree.__new__(KdTree)
        cdef idx level, nodes = self.count
        tree.centres, tree.count, tree.top = self.centres, self.count, self.top
        tree.allocate(self.job, self.count, self.features)
        tree.place = self.place
        for level in range(self.top + 1):
            nodes = ceil_div(nodes, BRANCHES)
            memset(tree.levels[level], 0xFF, nodes * self.rows(level) * BRANCHES * 8)  # NaN
        return tree

    cdef inline idx rows(self, idx level) noexcept nogil:
        return self.corner + (2 if level else 1) * self.features

    cdef inline double* node(self, idx level, idx number) noexcept nogil:
        return self.levels[level] + number * self.rows(level) * BRANCHES

    cdef inline double* entry(self, idx level, idx lane) noexcept nogil:
        return self.node(level, <size_t>lane // BRANCHES) + <size_t>lane % BRANCHES

    # Building.

    cdef int build(self, idx count) except -1 nogil:
        """From the first `count` items."""
        cdef idx k, span = BRANCHES, nodes = ceil_div(count, BRANCHES)
        self.count, self.top = count, 0
        while span < count:
            span *= 2
        while span > BUILT_BY_ONE_THREAD:
            self.job.each(Task(<Work>KdTree.halve_span, <void*>self, &span), ceil_div(count, span),
                          8 * span)
            span //= 2
        self.job.each(Task(<Work>KdTree.finish_span, <void*>self, &span), ceil_div(count, span),
                      60 * span)
        while nodes > 1:
            self.top += 1
            for k in range(nodes, round_up(nodes, BRANCHES)):
                self.blank(self.top, k)
            nodes = ceil_div(nodes, BRANCHES)
        return self.enclose_all()

    cdef int enclose_all(self) except -1 nogil:
        cdef idx level, k, nodes = self.count
        for level in range(self.top):
            nodes = ceil_div(nodes, BRANCHES)
            self.job.each_span(SpanTask(<SpanWork>KdTree.enclose_some, <void*>self, &level), nodes,
                               10 * self.rows(1))
        for k in range(self.dirty_count):
            self.is_dirty[self.dirty[k]] = False
        self.dirty_count, self.all_dirty = 0, False
        return 0

    cdef idx enclose_some(self, const idx* level, Span span) noexcept nogil:
        cdef idx k
        for k in range(span.start, span.stop):
            self.enclose(level[0], k)
        return span.stop

    cdef void halve(self, idx start, idx span) noexcept nogil:
        """Split the items of an aligned span along their widest axis, in the span's middle."""
        cdef idx count = min(span, self.count - start), f, k, axis = 0
        cdef Item* items = self.items + start
        cdef double low, high, value, widest = -1
        if count <= span // 2:
            return
        for f in range(self.features):
            low, high = INFINITY, -INFINITY
            for k in range(AXIS_SAMPLE):
                value = self.centres[
                    items[k * (count - 1) // (AXIS_SAMPLE - 1)].index * self.features + f]
                low, high = min(low, value), max(high, value)
            if high - low > widest:
                axis, widest = f, high - low
        for k in range(count):
            items[k].key = self.centres[items[k].index * self.features + axis]
        select_first(items, count, span // 2)

    cdef void halve_span(self, const idx* span, idx k, int _thread) noexcept nogil:
        self.halve(k * span[0], span[0])

    cdef void finish_span(self, const idx* whole, idx number, int _thread) noexcept nogil:
        cdef idx k, span = whole[0], start = number * span, end = min(start + span, self.count)
        while span > BRANCHES:
            for k in range(ceil_div(end - start, span)):
                self.halve(start + k * span, span)
            span //= 2
        for k in range(start, end):
            self.write(k, self.items[k].index)
        for k in range(end, round_up(end, BRANCHES)):
            self.blank(0, k)

    cdef inline void write(self, idx place, idx slot) noexcept nogil:
        cdef double* entry = self.entry(0, place)
        cdef idx f
        self.place[slot], entry[MINUS_SLOT] = place, -slot
        if self.traits:
            entry[TRAIT * BRANCHES] = -self.traits[slot] if self.by_share else self.traits[slot]
        if self.bounds:
            entry[MINUS_BOUND * BRANCHES] = -self.bounds[slot]
        for f in range(self.features):
            entry[(self.corner + f) * BRANCHES] = self.centres[slot * self.features + f]

    cdef inline void read_centre(self, idx place, double* centre) noexcept nogil:
        cdef idx f
        for f in range(self.features):
            centre[f] = self.entry(0, place)[(self.corner + f) * BRANCHES]

    cdef inline void blank(self, idx level, idx lane) noexcept nogil:
        cdef double* entry = self.entry(level, lane)
        cdef idx row
        for row in range(self.rows(level)):
            entry[row * BRANCHES] = NAN

    cdef inline bint enclose(self, idx level, idx number) noexcept nogil:
        """Write a node's minima into its parent; returns whether any changed."""
        cdef const double* node = self.node(level, number)
        cdef double* entry = self.entry(level + 1, number)
        cdef idx row, k, own_rows = self.rows(level)
        cdef bint changed = False
        cdef vec low
        cdef double least
        for row in range(self.rows(1)):
            low = splat(INFINITY)
            for k in range(BRANCHES // LANES):
                if row < own_rows:
                    low = vmin(load(node + row * BRANCHES + k * LANES), low)
                else:
                    low = vmin(-load(node + (row - self.features) * BRANCHES + k * LANES), low)
            least = least_lane(low)
            changed |= entry[row * BRANCHES] != least
            entry[row * BRANCHES] = least
        return changed

    # Changing. refit() must follow before the next search.

    cdef inline void touch(self, idx place) noexcept nogil:
        cdef idx leaf = <size_t>place // BRANCHES
        if not self.is_dirty[leaf]:
            self.is_dirty[leaf], self.dirty[self.dirty_count] = True, leaf
            self.dirty_count += 1

    cdef inline void put(self, idx place, idx slot) noexcept nogil:
        self.write(place, slot)
        self.touch(place)

    cdef inline void remove(self, idx place) noexcept nogil:
        self.blank(0, place)
        self.touch(place)

    cdef int refit(self) except -1 nogil:
        cdef idx k, parent, changed, level = 0
        if self.all_dirty:
            self.enclose_all()
        while self.dirty_count:
            changed = 0
            for k in range(self.dirty_count):
                self.is_dirty[self.dirty[k]] = False
            if level == self.top:
                self.dirty_count = 0
            for k in range(self.dirty_count):
                parent = self.dirty[k] // BRANCHES
                if self.enclose(level, self.dirty[k]) and not self.is_dirty[parent]:
                    self.is_dirty[parent], self.dirty[changed] = True, parent
                    changed += 1
            self.dirty_count, level = changed, level + 1
        return 0

    # Searching.

    cdef inline void start(self, Walk* walk, idx slot, double rounding) noexcept nogil:
        """`rounding` is the relative error of the centres. The walk meets the slot itself too."""
        cdef idx f
        walk.lower = walk.upper = self.centres + slot * self.features
        walk.slack = 0
        for f in range(self.features):
            walk.slack = max(walk.slack, rounding * fabs(walk.lower[f]))
        walk.share = walk.spread = self.traits[slot] if self.traits else 0
        walk.floor, walk.watching, walk.group, walk.tested = NOBODY, False, NULL, 0
        walk.ceiling = NOBODY
        walk.level, walk.lane, walk.depth = 1, self.place[slot] // BRANCHES, 1
        walk.stack[0] = Branch(0, 0, walk.lane)

    cdef inline void test(self, Walk* walk, bint leaf, const double* node,
                          double limit) noexcept nogil:
        cdef const double* lower = node + self.corner * BRANCHES
        cdef const double* upper = lower + self.features * BRANCHES
        cdef vec sums[BRANCHES]
        cdef vec gap, low, shares, slack = splat(walk.slack), zero = splat(0)
        cdef vec limits, traits, first = splat(walk.floor + 1)
        cdef idx f, k
        cdef unsigned lanes = 0
        for k in range(BRANCHES // LANES):
            sums[k] = zero
        for f in range(self.features):
            for k in range(BRANCHES // LANES):
                low = load(lower + f * BRANCHES + k * LANES)
                gap = vmax(splat(walk.lower[f]) - low if leaf else
                           splat(walk.lower[f]) + load(upper + f * BRANCHES + k * LANES),
                           low - splat(walk.upper[f]))
                gap = vmax(zero, gap - slack)
                sums[k] = sums[k] + gap * gap
        for k in range(BRANCHES // LANES):
            limits = (-load(node + MINUS_BOUND * BRANCHES + k * LANES) if walk.watching else
                      splat(limit))
            traits = load(node + TRAIT * BRANCHES + k * LANES)
            if self.by_share:  # the next step need not wait for the division
                shares = splat(walk.share) - traits
                store(walk.keys + k * LANES, sums[k] / shares)
                limits = limits * shares
            else:
                if self.traits:
                    sums[k] = splat(self.scale) * (sums[k] + splat(walk.spread) + traits)
                store(walk.keys + k * LANES, sums[k])
            lanes |= (lanes_upto(sums[k], limits) & lanes_upto(
                first, -load(node + MINUS_SLOT * BRANCHES + k * LANES))) << k * LANES
        if walk.ceiling != NOBODY:
            lanes &= which_upto(node + MINUS_BOUND * BRANCHES, BRANCHES, walk.ceiling - 1)
        walk.lanes, walk.tested = lanes, walk.tested + 1

    cdef inline bint reaches(self, const Walk* walk, const double* entry) noexcept nogil:
        """Whether any point of the walk's group is within its limit of the entry's box."""
        cdef const double* box = entry + self.corner * BRANCHES
        cdef idx f, v
        cdef vec point, gap, key
        cdef unsigned found = 0
        for v in range(VECTORS_AT_ONCE):
            key = splat(0)
            for f in range(self.features):
                point = load(walk.group + f * BRANCHES + v * LANES)
                gap = vmax(splat(0), vmax(point + splat(box[(self.features + f) * BRANCHES]),
                                          splat(box[f * BRANCHES]) - point))
                key = key + gap * gap
            found |= lanes_upto(key, walk.group_limits[v])
        return found != 0

    cdef inline bint next_leaf(self, Walk* walk, double limit) noexcept nogil:
        """Move to a leaf with entries whose key may be at most `limit`, near ones first."""
        cdef Branch branch
        cdef idx k, lane, bottom
        cdef unsigned skipped
        cdef bint ordered
        while True:
            skipped = 0
            if walk.depth:
                walk.depth -= 1
                branch = walk.stack[walk.depth]
                if branch.key > limit or (walk.group and branch.key > 0 and not self.reaches(
                        walk, self.entry(branch.level + 1, branch.node))):
                    continue
            elif walk.level <= self.top:
                skipped = 1 << (walk.lane & (BRANCHES - 1))
                walk.lane = <size_t>walk.lane // BRANCHES
                branch = Branch(0, walk.level, walk.lane)
                walk.level += 1
            else:
                return False
            if branch.level == 0:
                walk.leaf, walk.minus_slots = branch.node, self.node(0, branch.node)
                self.test(walk, True, walk.minus_slots, limit)
                if walk.lanes:
                    return True
                continue
            self.test(walk, False, self.node(branch.level, branch.node), limit)
            walk.lanes &= ~skipped
            # Once there is a limit, sorting leaves costs more than the candidates that it saves.
            ordered = self.dear or branch.level > 1 or limit == DBL_MAX
            bottom = walk.depth if ordered else MOST_LEVELS * BRANCHES
            while walk.lanes:
                lane, k = lowest_bit(walk.lanes), walk.depth
                walk.lanes &= walk.lanes - 1
                while k > bottom and walk.stack[k - 1].key < walk.keys[lane]:
                    walk.stack[k] = walk.stack[k - 1]
                    k -= 1
                walk.stack[k] = Branch(walk.keys[lane], branch.level - 1,
                                       branch.node * BRANCHES + lane)
                walk.depth += 1


cdef inline Item take_nearest(Walk* walk, double limit) noexcept nogil:
    """The leaf's nearest entry within `limit` that has not been taken, as (key, slot)."""
    cdef vec low = splat(INFINITY)
    cdef idx k
    for k in range(BRANCHES // LANES):
        low = vmin(keep_lanes(walk.lanes >> k * LANES, load(walk.keys + k * LANES)), low)
    cdef double least = least_lane(low)
    if not least <= limit:
        return Item(INFINITY, NOBODY)
    k = lowest_bit(which_upto(walk.keys, BRANCHES, least) & walk.lanes)
    walk.lanes &= ~(1U << k)
    return Item(least, <idx>-walk.minus_slots[k])
