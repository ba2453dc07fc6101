# Where a large batch of searches runs, if not on the job's threads.
#
# A search only yields lower bounds or exact distances, so the tree depends neither on where it ran
# nor on how it was cut up.


cdef class Executor:
    """This base class takes no batch, which leaves them all to the threads."""

    cdef bint takes(self, idx queries, idx targets) noexcept nogil:
        return False

    cdef int relist(self, Forest forest, Lists lists, Slots queries, bint all_live) except -1 nogil:
        """Fill the queries' cleared lists from the live clusters, which they may all be."""
        abstract()

    cdef int relax(self, Job job, Slots queries, idx n, idx outside, const double* to_tree,
                   double* lowered) except -1 nogil:
        """Write the distances from the queries that are below `to_tree` into `lowered`."""
        abstract()

    cdef int measure(self, Forest forest, Slots queries, Slots targets, double** rows,
                     const slot_t* column_of) except -1 nogil:
        """Write SciPy's distance from query k to each target slot into rows[k], by column."""
        abstract()
