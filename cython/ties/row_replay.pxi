# The replay of two large clusters, in vectors. Each node of one cluster gets a row of distances to
# the parts that the other had when the node was made; a parent's row is the update of its
# children's. The columns are ordered by when they die, so the live ones are always the last.

from core.methods cimport Method, WARD, updated, updated_one
from core.sorting cimport Item, sort_here
from distances.sums cimport PANEL

cdef struct Fold:  # merge k within the columns' cluster: column k dies, and `into` takes the union
    idx node, into
    double height, dying_mass, kept_mass

cdef struct Visit:
    slot_t node
    int children_done


@cython.final
cdef class RowReplay:
    cdef Forest forest
    cdef Distances source
    cdef Method method
    cdef const double* heights  # by merge; -1 only among equal points
    cdef slot_t* column_of  # by slot
    cdef Visit* path  # from the rows' cluster down to the node in hand
    cdef idx work  # rough nanoseconds of the latest replay, the same on every machine
    # Few calls ever get here, so the rest grows on demand.
    cdef list memory
    cdef idx capacity, most_rows
    cdef Columns columns
    cdef Item* nodes
    cdef Fold* folds
    cdef double* rows  # a stack
    cdef double* masses  # by column, after `weighed` folds
    cdef idx weighed

    def __init__(self, Forest forest, Distances source, Method method):
        self.forest, self.source, self.method = forest, source, method
        self.column_of = <slot_t*>forest.job.take(forest.n, sizeof(slot_t))
        self.path = <Visit*>forest.job.take(forest.n, sizeof(Visit))
        self.most_rows = int(forest.n).bit_length() + 1

    cdef void* take(self, idx count, idx itemsize) except NULL:
        self.memory.append(new_array(count * itemsize, "u1"))
        return address_of(self.memory[len(self.memory) - 1])

    cdef bint make_room(self, idx columns) noexcept with gil:
        cdef idx room = round_up(min(2 * columns, self.forest.n), PANEL)
        try:
            self.memory, self.capacity = [], 0
            self.columns = Columns(NULL, NULL, 0, 0, self.forest.n, -1, False)
            self.columns.ids = <slot_t*>self.take(room, sizeof(slot_t))
            self.columns.panels = <double*>self.take(room * self.source.depth, sizeof(double))
            self.nodes = <Item*>self.take(room, sizeof(Item))
            self.folds = <Fold*>self.take(room, sizeof(Fold))
            self.rows = <double*>self.take(room * self.most_rows, sizeof(double))
            self.masses = <double*>self.take(room, sizeof(double))
            memset(self.columns.panels, 0, room * self.source.depth * sizeof(double))
            memset(self.masses, 0, room * sizeof(double))
            self.capacity = room
        except MemoryError as error:
            self.forest.job.fail(error)
        return self.capacity > 0

    cdef inline Merge* merge_of(self, idx node) noexcept nogil:
        return &self.forest.merges[node - self.forest.n]

    cdef void lay_out(self, idx root) noexcept nogil:
        """Make the points of this union the columns."""
        cdef idx k, side, child, count = 1, last = self.forest.node_size(root) - 1
        cdef Merge* merge
        self.nodes[0] = Item(0, root)
        for k in range(last):
            for side in range(2):
                merge = self.merge_of(self.nodes[k].index)
                child = merge.right if side else merge.left
                self.nodes[count] = Item(0, child)
                count += child >= self.forest.n
        sort_here(self.nodes, last)
        self.columns.count, self.weighed = last + 1, 0
        for k in range(last, -1, -1):
            merge = self.merge_of(self.nodes[min(k, last - 1)].index)
            child = merge.low if k < last else merge.high
            self.source.place(&self.columns, k, child)
            self.column_of[child], self.masses[k] = k, self.forest.node_mass(child)
            self.forest.job.halted(0, 50)
            if k < last:
                self.folds[k] = Fold(
                    self.nodes[k].index, self.column_of[merge.high],
                    max(0, self.heights[self.nodes[k].index - self.forest.n]),
                    self.forest.node_mass(merge.left), self.forest.node_mass(merge.right))

    cdef inline idx folds_before(self, idx node) noexcept nogil:
        cdef idx middle, low = 0, high = self.columns.count - 1
        while low < high:
            middle = (low + high) // 2
            if self.folds[middle].node < node:
                low = middle + 1
            else:
                high = middle
        return low

    cdef inline void advance(self, double* row, idx node, idx stop) noexcept nogil:
        """Take a node's row from its birth up to fold `stop`."""
        cdef idx k, start = self.folds_before(node)
        cdef double mass = self.forest.node_mass(node)
        cdef const Fold* fold
        for k in range(start, stop):
            fold = &self.folds[k]
            row[fold.into] = updated_one(self.method, row[k], row[fold.into], fold.height,
                                         fold.dying_mass, fold.kept_mass, mass)
        self.work += 2 * (stop - start)

    cdef inline void reweigh(self, idx stop) noexcept nogil:
        cdef const Fold* fold
        while self.weighed < stop:
            fold, self.weighed = &self.folds[self.weighed], self.weighed + 1
            self.masses[fold.into] = fold.dying_mass + fold.kept_mass
        while self.weighed > stop:
            fold, self.weighed = &self.folds[self.weighed - 1], self.weighed - 1
            self.masses[fold.into] = fold.kept_mass

    cdef inline void unite(self, idx node, double* left, double* right, double* out) noexcept nogil:
        cdef const Merge* merge = self.merge_of(node)
        cdef idx k, born = self.folds_before(node)
        cdef vec height = splat(max(0, self.heights[node - self.forest.n]))
        cdef vec nx = splat(self.forest.node_mass(merge.left))
        cdef vec ny = splat(self.forest.node_mass(merge.right))
        cdef Method method = self.method
        self.advance(left, merge.left, born)
        self.advance(right, merge.right, born)
        if method == WARD:
            self.reweigh(born)
        for k in range(born // LANES, ceil_div(self.columns.count, LANES)):
            store(out + k * LANES, updated(method, load(left + k * LANES), load(right + k * LANES),
                                           height, nx, ny, load(self.masses + k * LANES)))

    cdef double distance(self, idx young, idx old) noexcept nogil:
        """SciPy's distance between two unions, whose merges' heights are all known."""
        cdef idx count = self.forest.node_size(young), stride = round_up(count, PANEL)
        cdef idx node, depth = 0, cost = 30 + count * (8 + self.source.depth) // 16
        if count > self.capacity and not self.make_room(count):
            return 0
        cdef Visit* path = self.path
        cdef double* row = self.rows  # the first free one
        cdef const Merge* merge
        cdef slot_t point
        cdef bint left_first
        self.lay_out(young)
        self.work, path[0] = 50 * count, Visit(old, 0)
        while depth >= 0:
            node = path[depth].node
            if node < self.forest.n:
                if self.forest.job.halted(0, 4 * cost):
                    return 0
                point = node
                self.source.fill(&point, 1, &self.columns, row, 0)
                row, depth, self.work = row + stride, depth - 1, self.work + cost
                continue
            # The larger child goes first, so that at most log2(n) rows wait.
            merge = self.merge_of(node)
            left_first = self.forest.node_size(merge.left) >= self.forest.node_size(merge.right)
            path[depth].children_done += 1
            if path[depth].children_done <= 2:
                path[depth + 1] = Visit(merge.left if left_first == (path[depth].children_done == 1)
                                        else merge.right, 0)
                depth += 1
            else:
                row, depth = row - stride, depth - 1
                self.unite(node, row - stride * left_first, row - stride * (not left_first),
                           row - stride)
        self.advance(self.rows, old, count - 1)
        return self.rows[count - 1]
