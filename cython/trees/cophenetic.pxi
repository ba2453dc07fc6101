# Cophenetic distances, a row at a time: O(n) memory, and every write is sequential.

from core.threads cimport Task, Work

cdef enum:
    PARTIAL_SUMS = 8  # fixed, so that sums round alike at every vector width

cdef struct Moments:  # of a block whose columns are the last leaves, and rows the first of those
    const double* block
    idx columns
    double scale, centre
    double* sums


@cython.final
cdef class Cophenetic:
    """Cophenetic(tree, heights, job): the height at which each pair of leaves is first joined."""
    cdef Job job
    cdef idx n
    cdef const slot_t[::1] start
    cdef const double[::1] heights
    cdef slot_t* seam  # the row that joins positions k and k + 1
    cdef slot_t* scratch  # n for each thread

    def __init__(self, Tree tree not None, const double[::1] heights, Job job not None):
        cdef idx row, n = tree.n
        tree.require_length(heights.shape[0], n - 1)
        self.job, self.n, self.start, self.heights = job, n, tree.starts(), heights
        self.scratch = job.slots(n * job.workers)
        self.seam = job.slots(n - 1)
        for row in range(n - 1):
            self.seam[self.start[tree.pair[row].right] - 1] = <slot_t>row

    cdef inline slot_t* joining_rows(self, idx leaf, int thread) noexcept nogil:
        """The row that joins `leaf` to each other position: the latest seam between the two."""
        cdef slot_t* rows = self.scratch + thread * self.n
        cdef const slot_t* seam = self.seam
        cdef idx k, here = self.start[leaf]
        cdef slot_t latest = 0
        for k in range(here, self.n - 1):
            latest = max(latest, seam[k])
            rows[k + 1] = latest
        latest = 0
        for k in reversed(range(here)):
            latest = max(latest, seam[k])
            rows[k] = latest
        return rows

    def distances(self):
        """All of them, condensed."""
        result = np.empty(self.n * (self.n - 1) // 2)
        self.job.run(Task(<Work>Cophenetic.write_row, <void*>self, address_of(result)),
                     self.n - 1, self.n)
        return result

    cdef void write_row(self, double* condensed, idx leaf, int thread) noexcept nogil:
        cdef const slot_t* joining = self.joining_rows(leaf, thread)
        cdef const double* heights = &self.heights[0]
        cdef double* row = condensed + condensed_start(self.n, leaf)
        cdef const slot_t* position = &self.start[leaf + 1]
        cdef idx k
        for k in range(self.n - leaf - 1):
            row[k] = heights[joining[position[k]]]

    def moments(self, const double[:, ::1] block, double scale, double centre):
        """Sums of y, y * y and y * height over each leaf's pairs with later leaves.

        y is `distance * scale - centre`.
        """
        if not block.shape[0] <= block.shape[1] <= self.n:
            raise ValueError("The block does not fit the tree.")
        result = np.empty((block.shape[0], 3))
        cdef Moments task = Moments(&block[0, 0], block.shape[1], scale, centre,
                                    <double*>address_of(result))
        self.job.run(Task(<Work>Cophenetic.sum_row, <void*>self, &task), block.shape[0], self.n)
        return result

    cdef void sum_row(self, const Moments* task, idx row, int thread) noexcept nogil:
        cdef idx k, part, column = row + 1, columns = task.columns
        cdef const slot_t* joining = self.joining_rows(self.n - columns + row, thread)
        cdef const double* heights = &self.heights[0]
        cdef const slot_t* position = &self.start[self.n - columns]
        cdef double sums[3][PARTIAL_SUMS]
        cdef double y, scale = task.scale, centre = task.centre
        memset(sums, 0, sizeof(sums))
        while column < columns:
            for part in range(min(<idx>PARTIAL_SUMS, columns - column)):
                y = task.block[row * columns + column + part] * scale - centre
                sums[0][part] += y
                sums[1][part] += y * y
                sums[2][part] += y * heights[joining[position[column + part]]]
            column += PARTIAL_SUMS
        for k in range(3):
            for part in range(1, PARTIAL_SUMS):
                sums[k][0] += sums[k][part]
            task.sums[3 * row + k] = sums[k][0]
