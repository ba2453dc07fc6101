# Optimal leaf ordering: Bar-Joseph, Gifford and Jaakkola, Bioinformatics 17 (2001), S22-S29.
#
# cost(i, j) is the least sum of neighbours' distances over the orders of the subtree that joins
# leaves i and j, with those two at its ends. For i in the left child and j in the right,
#
#     cost(i, j) = min over h, k of (cost(i, h) + distance(h, k)) + cost(k, j),
#
# where h is any leaf that can end the left child when i begins it, and k likewise for j. That is
# two min-plus matrix products for each merge: O(n^3) in all, at worst. One square table, indexed
# by position, holds the distances above its diagonal and the costs below.

from core.threads cimport Task, Work
from core.tuning cimport COST_TO_MOVE_PANEL, ORDERING_LOOKAHEAD, TILES_PER_ITEM

cdef enum:
    TILE_ENDS = 4
    TILE_VECTORS = 4  # with TILE_ENDS, half of the 32 registers of AVX-512 or NEON

cdef struct Grid:  # the table, or its transpose
    double* values
    idx down, across

cdef struct Product:  # target[end, strip] = min over h in `far` of cost(end, h) + panel[h]
    Grid target
    Span strip, ends, far


cdef inline int strip_vectors() noexcept nogil:
    return TILE_VECTORS if LANES == 8 else TILE_VECTORS // 2


@cython.final
cdef class Ordering:
    """Ordering(tree, table, job): `table` has the distances, by position, above its diagonal."""
    cdef Tree tree
    cdef Job job
    cdef double[:, ::1] table
    cdef const slot_t[::1] start
    cdef idx stride
    cdef double work_done, work_in_all
    cdef double* panel

    def __init__(self, Tree tree not None, double[:, ::1] table, Job job not None):
        tree.require_length(table.shape[0], tree.n)
        tree.require_length(min(table.shape[1], tree.n), tree.n)
        self.tree, self.job, self.table, self.stride = tree, job, table, table.shape[1]
        self.start = tree.starts()
        self.panel = job.doubles(tree.n * strip_vectors() * LANES, 0)

    cdef inline Span span(self, idx node) noexcept nogil:
        return Span(self.start[node], self.start[node] + self.tree.size[node])

    cdef inline Span far_ends(self, idx node, idx end) noexcept nogil:
        """Where an order of `node` can stop, if it starts at position `end`."""
        if node < self.tree.n:
            return self.span(node)
        cdef Pair pair = self.tree.pair[node - self.tree.n]
        return self.span(pair.right if end < self.start[pair.right] else pair.left)

    cdef inline double cost(self, idx i, idx j) noexcept nogil:
        return self.table[max(i, j), min(i, j)]

    cdef inline double work_per_column(self, idx node) noexcept nogil:
        cdef Span last = self.far_ends(node, self.start[node])
        return self.tree.size[node] + <double>(last.stop - last.start) * (
            last.start - self.start[node]
        ) / LANES

    def solve(self):
        """Fill in the costs."""
        cdef idx row, n = self.tree.n
        cdef Pair pair
        cdef Grid upright = Grid(&self.table[0, 0], self.stride, 1)
        cdef Grid transposed = Grid(&self.table[0, 0], 1, self.stride)
        with nogil:
            for row in range(n):
                self.table[row, row] = 0
            for row in range(n - 1):
                pair = self.tree.pair[row]
                self.work_in_all += self.work_per_column(pair.left) * self.tree.size[pair.right]
                self.work_in_all += self.work_per_column(pair.right) * self.tree.size[pair.left]
            for row in range(n - 1):
                pair = self.tree.pair[row]
                # The first product waits in the very cells that the second one replaces.
                self.cross(pair.left, self.span(pair.right), upright, transposed)
                if pair.right >= n:
                    self.cross(pair.right, self.span(pair.left), upright, upright)

    cdef int cross(self, idx node, Span columns, Grid source, Grid target) except -1 nogil:
        """target[end, c] = min over h of cost(end, h) + source[h, c], for each end of `node`."""
        cdef idx h, c, width = strip_vectors() * LANES, first = columns.start
        cdef Span whole = self.span(node), last = self.far_ends(node, whole.start)
        cdef Span strip, rest = Span(whole.start, last.start)
        while first < columns.stop:
            strip = Span(first, min(first + width, columns.stop))
            for h in range(whole.start, whole.stop):
                for c in range(strip.stop - first):
                    self.panel[h * width + c] = source.values[h * source.down + first + c]
            if node < self.tree.n:
                self.multiply(Product(target, strip, whole, whole))
            else:
                self.multiply(Product(target, strip, rest, last))
                self.multiply(Product(target, strip, last, rest))
            self.work_done += self.work_per_column(node) * (strip.stop - first)
            self.job.advance(self.work_done / self.work_in_all)
            first += width
        return 0

    cdef inline int multiply(self, Product p) except -1 nogil:
        cdef idx item, items = ceil_div(p.ends.stop - p.ends.start, TILE_ENDS * TILES_PER_ITEM)
        cdef idx cost_each = TILE_ENDS * TILES_PER_ITEM * (p.far.stop - p.far.start + 2) // 2
        if items * cost_each > COST_TO_MOVE_PANEL:
            return self.job.each(Task(<Work>Ordering.multiply_tiles, <void*>self, &p), items,
                                 cost_each)
        for item in range(items):
            self.multiply_tiles(&p, item, 0)
        return self.job.tick(items * cost_each)

    cdef void multiply_tiles(self, const Product* p, idx item, int _thread) noexcept nogil:
        cdef idx tile, end = p.ends.start + item * TILE_ENDS * TILES_PER_ITEM
        for tile in range(min(<idx>TILES_PER_ITEM, ceil_div(p.ends.stop - end, TILE_ENDS))):
            if p.strip.stop - p.strip.start <= LANES:
                self.multiply_tile(p, end + tile * TILE_ENDS, 1)
            else:
                self.multiply_tile(p, end + tile * TILE_ENDS, strip_vectors())

    cdef inline void multiply_tile(self, const Product* p, idx first_end,
                                   int vectors) noexcept nogil:
        cdef vec best[TILE_ENDS][TILE_VECTORS]
        cdef double lanes[TILE_ENDS][TILE_VECTORS * LANES]
        cdef const double* costs[TILE_ENDS]
        cdef vec cost
        cdef idx e, v, c, end, offset = 0, width = strip_vectors() * LANES
        cdef idx step = 1 if p.far.start < first_end else self.stride
        cdef const double* panel = self.panel + p.far.start * width
        cdef const double* stop = self.panel + p.far.stop * width
        cdef Grid target = p.target
        for e in range(TILE_ENDS):
            end = min(first_end + e, p.ends.stop - 1)  # a short tile repeats its last row
            costs[e] = &self.table[max(end, p.far.start), min(end, p.far.start)]
            for v in range(vectors):
                best[e][v] = splat(INFINITY)
        while panel < stop:
            prefetch(<const void*>(<size_t>costs[TILE_ENDS - 1]
                                   + 8 * (offset + ORDERING_LOOKAHEAD * step)))
            for e in range(TILE_ENDS):
                cost = splat(costs[e][offset])
                for v in range(vectors):
                    best[e][v] = vmin(best[e][v], cost + load(panel + v * LANES))
            panel += width
            offset += step
        for e in range(TILE_ENDS):
            for v in range(vectors):
                store(&lanes[e][v * LANES], best[e][v])
        target.values += first_end * target.down + p.strip.start * target.across
        for e in range(min(<idx>TILE_ENDS, p.ends.stop - first_end)):
            for c in range(p.strip.stop - p.strip.start):
                target.values[e * target.down + c * target.across] = lanes[e][c]

    def flips(self, double tolerance, double noise):
        """After solve(): the rows whose children change places in the best order.

        Costs within `tolerance` (relative) plus `noise` (for each distance) are tied. Of tied
        orders, the one wins whose ends are nearest to where they stand now; so the choice
        depends on the tree alone, and a tree that is in order stays as it is.
        """
        cdef idx row, n = self.tree.n
        cdef unsigned char[::1] flipped = np.zeros(n - 1, np.uint8)
        # The positions of the leaves that come first and last in each node's best order.
        cdef slot_t* first = self.job.slots(2 * n - 1)
        cdef slot_t* last = self.job.slots(2 * n - 1)
        cdef Pair pair, outer, inner
        cdef double least, slack
        with nogil:
            self.find_ends(tolerance, noise * n, &outer)
            first[2 * n - 2], last[2 * n - 2] = outer.left, outer.right
            for row in reversed(range(n - 1)):
                pair = self.tree.pair[row]
                flipped[row] = first[n + row] > last[n + row]
                outer = Pair(min(first[n + row], last[n + row]), max(first[n + row], last[n + row]))
                least = self.cost(outer.left, outer.right)
                slack = tolerance * fabs(least) + noise * self.tree.size[n + row]
                self.find_seam(pair, outer, least + slack, &inner)
                first[pair.left], last[pair.left] = outer.left, inner.left
                first[pair.right], last[pair.right] = inner.right, outer.right
                if flipped[row]:
                    first[pair.left], last[pair.left] = inner.left, outer.left
                    first[pair.right], last[pair.right] = outer.right, inner.right
        return np.asarray(flipped).view(bool)

    cdef int find_ends(self, double tolerance, double noise, Pair* outer) except -1 nogil:
        """The outermost leaves. An order costs as much as its reverse, so the root never flips."""
        cdef idx i, j, n = self.tree.n, middle = self.start[self.tree.pair[n - 2].right]
        cdef double least = INFINITY
        for j in range(middle, n):
            for i in range(middle):
                least = min(least, self.table[j, i])
            self.job.tick(middle)
        for j in reversed(range(middle, n)):
            for i in range(middle):
                if self.table[j, i] <= least + tolerance * fabs(least) + noise:
                    outer[0] = Pair(<slot_t>i, <slot_t>j)
                    return 0
            self.job.tick(middle)
        with gil:
            raise ValueError("The distances must be finite.")

    cdef int find_seam(self, Pair pair, Pair outer, double limit, Pair* inner) except -1 nogil:
        """The leaves at which the two children meet, given those at their outer ends."""
        cdef Span left = self.far_ends(pair.left, outer.left)
        cdef Span right = self.far_ends(pair.right, outer.right)
        cdef double* remaining = self.panel
        cdef double so_far
        cdef idx h, k
        for k in range(right.start, right.stop):
            remaining[k] = self.cost(k, outer.right)
        for h in reversed(range(left.start, left.stop)):
            so_far = self.cost(outer.left, h)
            for k in range(right.start, right.stop):
                if (so_far + self.table[h, k]) + remaining[k] <= limit:
                    inner[0] = Pair(<slot_t>h, <slot_t>k)
                    return 0
            self.job.tick(right.stop - right.start)
        with gil:
            raise ValueError("The distances must be finite.")
