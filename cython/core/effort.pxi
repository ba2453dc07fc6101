# The work that a fast index has done beyond its ordinary share, and the most that it may do.
#
# Costs are rough nanoseconds, from counts that are the same on every machine. A batch of searches
# passes the budget or not whatever their order, so the plan always fails after the same merge.
# So every cost that is passed to spend() can change bits.

from core.tuning cimport HEAD_START


@cython.final
cdef class Effort:
    cdef Forest forest
    cdef double budget
    cdef int64_t spent

    def __init__(self, Forest forest):
        self.forest = forest

    cdef inline bint spend(self, idx cost, int thread) noexcept nogil:
        """Gives up if the budget goes faster than the merges come. Returns whether to halt."""
        cdef double n = self.forest.n, spent = atomic_add(&self.spent, cost) + cost
        if spent * n > self.budget * min(self.forest.count + n * (1.0 / HEAD_START), n):
            self.forest.job.give_up()
        return self.forest.job.halted(thread, cost)
