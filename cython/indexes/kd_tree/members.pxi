# Euclidean complete and average linkage at few features. The means only bound these distances
# from below, so a candidate's distance comes from the clusters' points, less whatever parts of it
# a bounded cache still knows (ParChain: Yu et al. 2021, arXiv:2106.04727).

from core.methods cimport COMPLETE
from core.threads cimport Task, Work
from core.tuning cimport BATCH, BLOCK, DEEPEST_SPLIT, PAIRS_TO_SPLIT

cdef struct Part:  # a pair of nodes whose distance is a part of the one wanted
    slot_t a, b
    double distance  # or -1, to be measured

cdef struct Split:
    slot_t a, b, first_part, halves_done
    bint any_known


@cython.final
cdef class Members(KdIndex):
    cdef Distances source
    cdef PairCache cache
    # A node's members are `length` links from its `first`. Equal points count once, by weight.
    cdef slot_t* first
    cdef slot_t* length
    cdef slot_t* last  # by slot
    cdef slot_t* link
    cdef double* weight
    cdef Part* parts
    cdef slot_t* rows  # room for the points of one node
    cdef Columns columns  # and of the other
    cdef double* partial  # by block of columns

    cdef int list_members(self, Distances source) except -1:
        cdef Job job = source.job
        cdef idx k, n = source.n
        self.source, self.cache, self.columns = source, PairCache(job, 4 * n), source.new_columns(n)
        self.first, self.length = job.slots(2 * n, 0, 1), job.slots(2 * n, 1)
        self.last, self.link, self.rows = job.slots(n, 0, 1), job.slots(n), job.slots(n)
        self.weight, self.partial = job.doubles(n, 1), job.doubles(ceil_div(n, BLOCK), 0)
        for k in range(n):
            self.weight[k] = self.forest.mass(k)
        self.parts = <Part*>job.take(1 << DEEPEST_SPLIT, sizeof(Part))
        return 0

    cdef int build(self) except -1:
        KdIndex.build(self)
        self.tree.dear = True
        return 0

    cdef void join(self, idx x, idx y, double height) noexcept nogil:
        cdef idx a = self.forest.node(x), b = self.forest.node(y)
        cdef idx node = self.forest.n + self.forest.count
        if height == 0 and self.length[a] == self.length[b] == 1:
            self.weight[self.first[b]] += self.weight[self.first[a]]
            self.first[node] = self.first[b]
        else:
            self.link[self.last[x]] = self.first[b]
            self.first[node], self.length[node] = self.first[a], self.length[a] + self.length[b]
        self.centroids.join(x, y, height)

    cdef double distance(self, idx x, idx y) noexcept nogil:
        cdef idx k, a = self.forest.node(x), b = self.forest.node(y)
        cdef double total = 0, pairs = self.forest.mass(x) * self.forest.mass(y)
        cdef Part part
        if self.length[a] == self.length[b] == 1:
            return self.source.pair(self.first[a], self.first[b])
        if self.cache.recall(a, b, &total):
            return total
        for k in range(self.divide(a, b)):
            part = self.parts[k]
            if part.distance < 0:
                part.distance = self.measure(part.a, part.b)
            if self.method == COMPLETE:
                total = max(total, part.distance)
            else:
                total += part.distance * (
                    self.forest.node_mass(part.a) * self.forest.node_mass(part.b) / pairs)
        self.cache.remember(a, b, total)
        return total

    cdef idx divide(self, idx a, idx b) noexcept nogil:
        """Split the younger node, as far as that reaches pairs in the cache, into `parts`."""
        cdef Split stack[DEEPEST_SPLIT + 1]
        cdef Split* top
        cdef Merge* merge
        cdef idx depth = 0, count = 0
        cdef double known
        stack[0] = Split(max(a, b), min(a, b), 0, 0, False)
        while depth >= 0:
            top, known = &stack[depth], -1
            if top.halves_done == 0 and depth:
                top.any_known = self.cache.recall(top.a, top.b, &known)
            if top.halves_done < 2 and known < 0 and depth < DEEPEST_SPLIT and (
                    self.length[top.a] > 1
                    and <idx>self.length[top.a] * self.length[top.b] > PAIRS_TO_SPLIT >> (
                        0 if depth else 4)):
                merge = &self.forest.merges[top.a - self.forest.n]
                a = merge.right if top.halves_done else merge.left
                top.halves_done += 1
                depth += 1
                stack[depth] = Split(max(a, top.b), min(a, top.b), count, 0, False)
                continue
            if known >= 0 or not top.any_known:
                self.parts[top.first_part], count = Part(top.a, top.b, known), top.first_part + 1
            depth -= 1
            if depth >= 0:
                stack[depth].any_known |= top.any_known
        return count

    cdef double measure(self, idx a, idx b) noexcept nogil:
        cdef idx k, blocks, point
        cdef double total = 0
        if self.length[a] > self.length[b]:
            a, b = b, a
        cdef Slots rows = Slots(self.rows, self.length[a])
        self.columns.count, point = self.length[b], self.first[a]
        for k in range(rows.count):
            self.rows[k], point = point, self.link[point]
            self.job.halted(0, 20)
        point = self.first[b]
        for k in range(self.columns.count):
            self.source.place(&self.columns, k, point)
            point = self.link[point]
            self.job.halted(0, 20)
        blocks = ceil_div(self.columns.count, BLOCK)
        self.job.attempt(Task(<Work>Members.measure_block, <void*>self, &rows), blocks,
                         rows.count * self.columns.count // (8 * blocks))
        for k in range(blocks):
            total = max(total, self.partial[k]) if self.method == COMPLETE else (
                total + self.partial[k])
        if self.method == COMPLETE:
            return total
        return total / (self.forest.node_mass(a) * self.forest.node_mass(b))

    cdef void measure_block(self, const Slots* rows, idx block, int thread) noexcept nogil:
        cdef double out[BATCH * BLOCK]
        cdef double totals[BLOCK]
        cdef Columns columns = self.source.part(&self.columns, block * BLOCK, (block + 1) * BLOCK)
        cdef idx r, k, count, start = 0, width = round_up(columns.count, LANES)
        cdef double total = 0
        cdef vec sums
        memset(totals, 0, width * sizeof(double))
        while start < rows.count:
            count = min(<idx>BATCH, rows.count - start)
            self.source.block(rows.ids + start, count, &columns, out, BLOCK, thread)
            for k in range(width // LANES):
                sums = load(totals + k * LANES)
                for r in range(count):
                    if self.method == COMPLETE:
                        sums = vmax(load(out + r * BLOCK + k * LANES), sums)
                    else:
                        sums = sums + (splat(self.weight[rows.ids[start + r]])
                                       * load(out + r * BLOCK + k * LANES))
                store(totals + k * LANES, sums)
            start += count
        for k in range(columns.count):
            total = max(total, totals[k]) if self.method == COMPLETE else (
                total + self.weight[columns.ids[k]] * totals[k])
        self.partial[block] = total
