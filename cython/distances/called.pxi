# Distances from a Python function of two point numbers.

from core.tuning cimport COST_PER_CLOCK_READ


@cython.final
cdef class Called(Distances):
    """Called(job, function, n): function(i, j) is called with i < j. Use it with one worker."""
    cdef object function

    def __init__(self, Job job, function, idx n):
        self.job, self.function, self.n, self.cost, self.checked = job, function, n, 5000, True
        self.largest = DBL_MAX / 2  # single linkage only compares, and the others rescale

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride, int _thread) noexcept nogil:
        cdef idx r, k
        for r in range(count):
            for k in range(columns.count):
                out[r * stride + k] = self.fill_pair(rows[r], columns.ids[k])

    cdef double fill_pair(self, idx i, idx j) noexcept nogil:
        if i == j or self.job.halted(0, COST_PER_CLOCK_READ):
            return 0
        with gil:
            try:
                return self.function(min(i, j), max(i, j))
            except BaseException as error:
                self.job.fail(error)
                return 0
