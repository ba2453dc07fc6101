# The first lists of single linkage at few features. A leaf's points search together, one in each
# lane of a vector.
#
# The longest side of a triangle is in no spanning tree, and Prim's algorithm never even finds it
# tied (Toussaint 1980, the relative neighbourhood graph). Such pairs are dropped here, on all
# threads, which leaves the serial loop a third of them.

from core.threads cimport Task, Work
from core.tuning cimport BLOCK, KD_NEIGHBOURS

cdef enum:
    NEAREST = KD_NEIGHBOURS + 1  # a point finds itself too
cdef double CLEARLY_LONGER = 1 + 1e-5  # of squares: five times the coarsest tolerance


@cython.final
cdef class KdLister:
    """An unused place of a list holds its owner, at an infinite distance."""
    cdef KdTree tree  # its slots are its places
    cdef Lists lists
    cdef bint rooted
    cdef double* scratch  # by thread
    cdef idx scratch_size

    cdef Lists fill_lists(self, KdTree tree, bint rooted):
        cdef Job job = tree.job
        self.tree, self.rooted = tree, rooted
        self.lists = Lists(job, tree.count, min(2 + tree.features, <idx>KD_NEIGHBOURS), False)
        self.scratch_size = NEAREST * LANES * tree.features + 2 * CACHE_LINE
        self.scratch = job.doubles(job.workers * self.scratch_size, 0)
        job.run(Task(<Work>KdLister.list_block, <void*>self, NULL), ceil_div(tree.count, BLOCK),
                100 * BLOCK)
        return self.lists

    cdef void list_block(self, void* _, idx block, int thread) noexcept nogil:
        cdef vec nearest[VECTORS_AT_ONCE * NEAREST]
        cdef double* scratch = self.scratch + thread * self.scratch_size
        cdef idx v, first = block * BLOCK
        while first < min((block + 1) * BLOCK, self.tree.count):
            self.search(first, nearest, scratch)
            for v in range(VECTORS_AT_ONCE):
                if first < self.tree.count:
                    self.write_lists(first, nearest + v * NEAREST, scratch)
                first += LANES

    cdef inline void search(self, idx first, vec* nearest, double* corners) noexcept nogil:
        """Each lane's nearest, in order. A key carries its point in its last bits."""
        cdef idx f, k, v, lane, features = self.tree.features
        cdef const double* own = self.tree.entry(0, first) + BRANCHES
        cdef const double* other
        cdef vec keys[VECTORS_AT_ONCE]
        cdef vec limits[VECTORS_AT_ONCE]
        cdef vec waiting[VECTORS_AT_ONCE * BRANCHES]
        cdef idx counts[VECTORS_AT_ONCE]
        cdef vec gap, worst = splat(DBL_MAX)
        cdef Walk walk
        self.tree.start(&walk, first, 0)
        walk.lower, walk.upper = corners, corners + features
        walk.group, walk.group_limits = own, limits
        for f in range(features):
            corners[f], corners[features + f] = INFINITY, -INFINITY
            for k in range(min(<idx>LANES_AT_ONCE, self.tree.count - first)):
                corners[f] = min(corners[f], own[f * BRANCHES + k])
                corners[features + f] = max(corners[features + f], own[f * BRANCHES + k])
        for v in range(VECTORS_AT_ONCE):  # an empty lane, which is NaN, wants nothing
            limits[v] = where_less(load(own + v * LANES), splat(INFINITY), worst, splat(-1))
            for k in range(NEAREST):
                nearest[v * NEAREST + k] = limits[v]
        while self.tree.next_leaf(&walk, -least_lane(-worst)):
            for v in range(VECTORS_AT_ONCE):
                counts[v] = 0
            while walk.lanes:  # without a branch on the outcome, which could not be predicted
                lane = lowest_bit(walk.lanes)
                walk.lanes &= walk.lanes - 1
                other = walk.minus_slots + BRANCHES + lane
                for v in range(VECTORS_AT_ONCE):
                    keys[v] = splat(0)
                for f in range(features):
                    for v in range(VECTORS_AT_ONCE):
                        gap = load(own + f * BRANCHES + v * LANES) - splat(other[f * BRANCHES])
                        keys[v] = keys[v] + gap * gap
                for v in range(VECTORS_AT_ONCE):
                    waiting[v * BRANCHES + counts[v]] = tagged(keys[v], walk.leaf * BRANCHES + lane)
                    counts[v] += lanes_upto(keys[v], limits[v]) != 0
            worst = splat(0)
            for v in range(VECTORS_AT_ONCE):
                insert_in_lanes(nearest + v * NEAREST, waiting + v * BRANCHES, counts[v])
                # Just below the last, since on a grid dozens are tied with it.
                limits[v] = tagged(nearest[(v + 1) * NEAREST - 1], 0) * splat(1 - DBL_EPSILON / 2)
                worst = vmax(limits[v], worst)

    cdef inline void write_lists(self, idx first, const vec* nearest,
                                 double* points) noexcept nogil:
        """For the points of one vector."""
        cdef idx f, j, k, lane, point, place, features = self.tree.features
        cdef idx count = min(<idx>LANES, self.tree.count - first), length = self.lists.length
        cdef const double* own = self.tree.entry(0, first) + BRANCHES
        cdef double found[NEAREST * LANES]
        cdef slot_t others[NEAREST * LANES]
        cdef vec squares[NEAREST]
        cdef vec detour, bound = tagged(nearest[NEAREST - 1], 0)
        cdef vec everything = tagged(splat(DBL_MAX), 0), nowhere = splat(INFINITY)
        cdef double keys[NEAREST + 1]
        cdef slot_t slots[NEAREST + 1]
        for k in range(NEAREST):
            store(found, nearest[k])
            for lane in range(count):
                point = first + lane if found[lane] == DBL_MAX else (
                    <int64_t*>found)[lane] & TAG_MASK
                others[k * LANES + lane] = point
                for f in range(features):
                    points[(k * features + f) * LANES + lane] = self.tree.centres[
                        point * features + f]
        for k in range(NEAREST):
            squares[k] = squares_between(own, BRANCHES, points + k * features * LANES, features)
            detour = nowhere
            for j in range(1, k):
                detour = vmin(detour, vmax(squares[j], squares_between(
                    points + j * features * LANES, LANES, points + k * features * LANES, features)))
            store(found + k * LANES, where_less(detour * splat(CLEARLY_LONGER), squares[k], nowhere,
                                                vsqrt(squares[k]) if self.rooted else squares[k]))
        store(points, where_less(bound, everything, vsqrt(bound) if self.rooted else bound,
                                 nowhere))
        for lane in range(count):
            point, place = first + lane, 0
            for k in range(NEAREST):
                keys[k], slots[k] = INFINITY, point
            for k in range(NEAREST):
                keys[place], slots[place] = found[k * LANES + lane], others[k * LANES + lane]
                place += (found[k * LANES + lane] < INFINITY) & (others[k * LANES + lane] != point)
            keys[place] = INFINITY
            for k in range(length):
                self.lists.keys[point * length + k] = keys[k]
                self.lists.slots[point * length + k] = slots[k]
            for k in range(length, place):
                points[lane] = min(points[lane], keys[k])
            self.lists.bounds[point] = points[lane]


cdef inline void insert_in_lanes(vec* nearest, const vec* keys, idx count) noexcept nogil:
    """Keep the NEAREST least of each lane, in order."""
    cdef vec kept[NEAREST]
    cdef vec key, lower
    cdef idx j, k
    for k in range(NEAREST):
        kept[k] = nearest[k]
    for j in range(count):
        key = keys[j]
        for k in range(NEAREST):
            lower = vmin(key, kept[k])
            key, kept[k] = vmax(kept[k], key), lower
    for k in range(NEAREST):
        nearest[k] = kept[k]


cdef inline vec squares_between(const double* a, idx stride, const double* b,
                                idx features) noexcept nogil:
    """SciPy's sums. A feature follows the last by `stride` in a, and by a vector in b."""
    cdef vec gap, total = splat(0)
    cdef idx f
    for f in range(features):
        gap = load(a + f * stride) - load(b + f * LANES)
        total = total + gap * gap
    return total
