# SciPy's distances between clusters, from their points and by its own updates, in vectors.
#
# The points of a few clusters are laid out as columns. Each node of another cluster, the target,
# gets a row of distances to the parts that those had when the node was made; a parent's row is the
# update of its children's. The columns are ordered by when they die, so the live ones are last.
# A minimum or a maximum is the same in any order, so there the target's merges all come first.

from core.methods cimport AVERAGE, COMPLETE, Fold, Method, SINGLE, WARD, fold_row, updated
from core.sorting cimport Item, sort_here
from core.tuning cimport BATCH, COLUMNS_PER_ITEM
from distances.sums cimport PANEL

cdef enum:
    MOST_WAITING = 32  # rows: the larger child goes first, so that at most log2(n) + 1 wait

cdef struct Listing:  # of a node in the list of its cluster's nodes: children before parents
    slot_t following, parent

cdef struct Waiting:  # a row, until its sibling's is made
    idx node, folded
    double mass

cdef struct Leaves:  # points of the targets, whose rows are made together
    slot_t points[BATCH]
    double until[BATCH]  # each row is wanted as it was just before this node
    double masses[BATCH]
    idx count

cdef struct Traversal:  # one thread's way through some targets
    Slots ahead  # the targets that still have points without a row
    idx next_node  # of the first of those
    double* masses  # by column, after `weighed` folds
    idx weighed, folded


@cython.final
cdef class Recurrence:
    cdef Forest forest
    cdef Distances source
    cdef Method method
    cdef const double* heights  # SciPy's, if not the forest's; -1 only among equal points
    cdef slot_t* column_of  # by slot
    cdef slot_t* first  # by merge: where the list of its nodes starts
    cdef Listing* listings  # by node
    cdef bint in_order  # whether the order of the merges matters
    cdef idx linked  # merges that are in the lists
    cdef idx alone  # the node that is laid out, if it is just one
    cdef int threads
    # Most columns are few, so the rest grows on demand.
    cdef list memory
    cdef idx capacity, most_rows, stride, fold_count
    cdef Columns columns
    cdef Item* nodes  # the merge of each fold
    cdef Fold* folds
    cdef double* masses  # by column, before any fold
    cdef double* rows  # `most_rows` for each thread

    def __init__(self, Forest forest, Distances source, Method method, int threads):
        cdef Job job = forest.job
        self.forest, self.source, self.method, self.threads = forest, source, method, threads
        self.column_of = <slot_t*>job.take(forest.n, sizeof(slot_t))
        self.first = <slot_t*>job.take(forest.n, sizeof(slot_t))
        self.listings = <Listing*>job.take(2 * forest.n, sizeof(Listing))
        self.in_order = method != SINGLE and method != COMPLETE
        self.most_rows, self.alone = 2 * BATCH + 2 + int(forest.n).bit_length(), NOBODY

    cdef void* take(self, idx count, idx itemsize) except NULL:
        self.memory.append(np.zeros(count * itemsize + CACHE_LINE, "u1"))
        cdef char* start = address_of(self.memory[len(self.memory) - 1])
        return start + (-<size_t>start) % CACHE_LINE

    cdef bint make_room(self, idx columns) noexcept with gil:
        cdef idx room = round_up(min(2 * columns, self.forest.n), PANEL)
        try:
            self.memory, self.capacity = [], 0
            self.columns = Columns(NULL, NULL, 0, 0, self.forest.n, -1, False)
            self.columns.ids = <slot_t*>self.take(room, sizeof(slot_t))
            self.columns.panels = <double*>self.take(room * self.source.depth, sizeof(double))
            self.nodes = <Item*>self.take(room, sizeof(Item))
            self.folds = <Fold*>self.take(room, sizeof(Fold))
            self.masses = <double*>self.take(room, sizeof(double))
            self.rows = <double*>self.take(room * self.most_rows * self.threads, sizeof(double))
            self.capacity = room
        except MemoryError as error:
            self.forest.job.fail(error)
        return self.capacity > 0

    cdef inline Merge* merge_of(self, idx node) noexcept nogil:
        return &self.forest.merges[node - self.forest.n]

    cdef inline double height_of(self, idx node) noexcept nogil:
        if self.heights:
            return max(0, self.heights[node - self.forest.n])
        return self.merge_of(node).height

    cdef inline idx first_of(self, idx node) noexcept nogil:
        return node if node < self.forest.n else self.first[node - self.forest.n]

    cdef inline void link(self) noexcept nogil:
        cdef idx node, early, late
        for node in range(self.forest.n + self.linked, self.forest.n + self.forest.count):
            early, late = self.merge_of(node).left, self.merge_of(node).right
            if self.forest.node_size(early) < self.forest.node_size(late):
                early, late = late, early
            self.first[node - self.forest.n] = self.first_of(early)
            self.listings[early] = Listing(self.first_of(late), node)
            self.listings[late] = Listing(node, node)
        self.linked = self.forest.count

    cdef bint lay_out(self, Slots roots) noexcept nogil:
        """Make the points of these nodes the columns. Returns False if the job has failed."""
        cdef idx k, node, slot, count = 0, folds = 0
        cdef const Merge* merge
        self.link()
        if roots.count == 1 and roots.ids[0] == self.alone:
            return True
        self.alone = NOBODY
        for k in range(roots.count):
            count += self.forest.node_size(roots.ids[k])
        if count > self.capacity and not self.make_room(count):
            return False
        for k in range(roots.count):
            node = self.first_of(roots.ids[k])
            while node != roots.ids[k]:
                node = self.listings[node].following
                self.nodes[folds] = Item(0, node)
                folds += node >= self.forest.n
        sort_here(self.nodes, folds)
        self.nodes[folds].index = 2 * self.forest.n  # later than any node
        self.columns.count, self.stride, self.fold_count = count, round_up(count, PANEL), folds
        for k in range(count - 1, -1, -1):
            if k < folds:
                merge, node = self.merge_of(self.nodes[k].index), self.nodes[k].index
                slot = merge.low
                self.folds[k] = Fold(
                    k, self.column_of[merge.high], self.height_of(node),
                    self.forest.node_mass(merge.left), self.forest.node_mass(merge.right))
            else:
                slot = self.forest.slot_of(roots.ids[k - folds])
            self.source.place(&self.columns, k, slot)
            self.column_of[slot], self.masses[k] = k, self.forest.node_mass(slot)
            self.forest.job.halted(0, 50 + self.source.depth)
        if roots.count == 1:
            self.alone = roots.ids[0]
        return True

    cdef void prefetch_lists(self, Slots targets) noexcept nogil:
        """Follow the lists of many targets side by side, so that their cache misses overlap."""
        cdef slot_t nodes[COLUMNS_PER_ITEM]
        cdef slot_t roots[COLUMNS_PER_ITEM]
        cdef idx k, node, going, count = min(targets.count, <idx>COLUMNS_PER_ITEM)
        for k in range(count):
            nodes[k], roots[k] = self.first_of(targets.ids[k]), targets.ids[k]
        while count > 1:
            going = 0
            for k in range(count):
                node, nodes[going], roots[going] = nodes[k], nodes[k], roots[k]
                if node < self.forest.n:
                    self.source.prefetch_place(node)
                if node != roots[going]:
                    nodes[going] = self.listings[node].following
                    prefetch(self.listings + nodes[going])
                    going += 1
            count = going

    cdef inline void look_ahead(self, Traversal* walk, Leaves* leaves) noexcept nogil:
        """Take more of the targets' points, in the order in which their rows are used."""
        cdef idx node, k, count = 0
        while count < BATCH and walk.ahead.count:
            node = walk.next_node
            if node < self.forest.n:
                self.source.prefetch(node, &self.columns)
                leaves.points[count], leaves.until[count] = node, (
                    2 * self.forest.n if node == walk.ahead.ids[0] else
                    self.listings[node].parent * self.in_order)
                leaves.masses[count], count = self.forest.node_mass(node), count + 1
            else:
                prefetch(self.merge_of(node))
            if node != walk.ahead.ids[0]:
                walk.next_node = self.listings[node].following
            else:
                walk.ahead = slice_of(walk.ahead, 1, walk.ahead.count)
                walk.next_node = self.first_of(walk.ahead.ids[0]) if walk.ahead.count else NOBODY
        for k in range(count, BATCH):
            leaves.until[k] = leaves.masses[k] = 0
        leaves.count = count

    cdef inline void make_rows(self, Method method, const Leaves* leaves, double* rows,
                               int thread) noexcept nogil:
        """They are folded side by side, turned, in the room that follows them."""
        cdef double* turned = rows + BATCH * self.stride
        cdef double* kept
        cdef const Fold* fold
        cdef idx k, r, stride = self.stride
        cdef double latest = -least_lane(-load(leaves.until))
        self.source.block(leaves.points, leaves.count, &self.columns, rows, stride, thread)
        for r in range(1, BATCH // LANES):
            latest = max(latest, -least_lane(-load(leaves.until + r * LANES)))
        if self.nodes[0].index >= latest:
            return
        for k in range(stride // LANES):
            for r in range(BATCH // LANES):
                transpose(rows + (r * stride + k) * LANES, stride,
                          turned + (k * BATCH + r) * LANES, BATCH)
        k = 0
        while self.nodes[k].index < latest:
            fold = self.folds + k
            for r in range(BATCH // LANES):
                kept = turned + fold.kept * BATCH + r * LANES
                store(kept, where_less(
                    splat(self.nodes[k].index), load(leaves.until + r * LANES),
                    updated(method, load(turned + k * BATCH + r * LANES), load(kept),
                            splat(fold.height), splat(fold.dying_mass), splat(fold.kept_mass),
                            load(leaves.masses + r * LANES)), load(kept)))
            k += 1
        for k in range(stride // LANES):
            for r in range(BATCH // LANES):
                transpose(turned + (k * BATCH + r) * LANES, BATCH,
                          rows + (r * stride + k) * LANES, stride)

    cdef inline void advance(self, Method method, Traversal* walk, double* row,
                             const Waiting* state, idx stop) noexcept nogil:
        if state.node >= self.forest.n:  # a point's row is made as it is wanted
            fold_row(method, row, self.folds + state.folded, stop - state.folded, state.mass)
        walk.folded += stop - state.folded

    cdef inline void reweigh(self, Traversal* walk, idx stop) noexcept nogil:
        cdef const Fold* fold
        while walk.weighed < stop:
            fold, walk.weighed = &self.folds[walk.weighed], walk.weighed + 1
            walk.masses[fold.kept] = fold.dying_mass + fold.kept_mass
        while walk.weighed > stop:
            fold, walk.weighed = &self.folds[walk.weighed - 1], walk.weighed - 1
            walk.masses[fold.kept] = fold.kept_mass

    cdef inline void unite(self, Method method, Traversal* walk, idx node, double* rows,
                           Waiting* states) noexcept nogil:
        """Replace two rows by their parent's."""
        cdef const Merge* merge = self.merge_of(node)
        cdef idx k, born = max(states[0].folded, states[1].folded)
        cdef idx second = states[0].node == merge.left  # where the right child is
        cdef double* left = rows + self.stride * (1 - second)
        cdef double* right = rows + self.stride * second
        cdef vec height = splat(self.height_of(node))
        cdef vec nx = splat(states[1 - second].mass), ny = splat(states[second].mass)
        while self.in_order and self.nodes[born].index < node:
            born += 1
        for k in range(2):
            self.advance(method, walk, rows + k * self.stride, states + k, born)
        if method == WARD:
            self.reweigh(walk, born)
        for k in range(born // LANES, ceil_div(self.columns.count, LANES)):
            store(rows + k * LANES, updated(method, load(left + k * LANES), load(right + k * LANES),
                                            height, nx, ny, load(walk.masses + k * LANES)))
        states[0] = Waiting(node, born, merge.mass)

    cdef idx measure(self, Slots targets, const slot_t* places, double** out,
                     int thread) noexcept nogil:
        """Write the distance from laid out node j to target k at out[j][places[k]].

        Returns how many folds it took. The heights of all their merges must be known.
        """
        self.prefetch_lists(targets)
        if self.method == AVERAGE:
            return self.measure_as(AVERAGE, targets, places, out, thread)
        if self.method == COMPLETE:
            return self.measure_as(COMPLETE, targets, places, out, thread)
        return self.measure_as(self.method, targets, places, out, thread)

    cdef inline idx measure_as(self, Method method, Slots targets, const slot_t* places,
                               double** out, int thread) noexcept nogil:
        cdef idx j, k, node, waiting, used = 0, made = 0, stride = self.stride
        cdef double* fresh = self.rows + thread * self.most_rows * self.capacity
        cdef double* stack = fresh + (2 * BATCH + 1) * stride
        cdef Traversal walk = Traversal(targets, self.first_of(targets.ids[0]), stack - stride, 0,
                                        0)
        cdef Leaves leaves, upcoming
        cdef Waiting states[MOST_WAITING]
        memcpy(walk.masses, self.masses, stride * sizeof(double))
        self.look_ahead(&walk, &upcoming)
        for k in range(targets.count):
            node, waiting = NOBODY, 0
            while node != targets.ids[k]:
                node = self.listings[node].following if waiting else self.first_of(targets.ids[k])
                if node >= self.forest.n:
                    waiting -= 1
                    self.unite(method, &walk, node, stack + (waiting - 1) * stride,
                               &states[waiting - 1])
                    continue
                if used == made:
                    leaves, made, used = upcoming, upcoming.count, 0
                    self.look_ahead(&walk, &upcoming)
                    self.make_rows(method, &leaves, fresh, thread)
                    if self.forest.job.halted(thread, 2 * made * stride):
                        return 0
                memcpy(stack + waiting * stride, fresh + used * stride, stride * sizeof(double))
                states[waiting] = Waiting(node, 0, self.forest.node_mass(node))
                waiting, used = waiting + 1, used + 1
            self.advance(method, &walk, stack, &states[0], self.fold_count)
            for j in range(self.columns.count - self.fold_count):
                out[j][places[k]] = stack[self.fold_count + j]
        return walk.folded

    cdef double between(self, slot_t laid_out, slot_t target, idx* folds) noexcept nogil:
        """The distance between two nodes, on the calling thread."""
        cdef double distance = 0
        cdef double* out = &distance
        cdef slot_t place = 0
        if self.lay_out(Slots(&laid_out, 1)):
            folds[0] = self.measure(Slots(&target, 1), &place, &out, 0)
        return distance
