# Quicksort in waves: the threads partition all the long pieces, until they can sort what is left.

from core.sorting cimport Item, Run, partition, sort_here
from core.threads cimport Task, Work
from core.tuning cimport SORTED_BY_ONE_THREAD, SORTED_PIECES


cdef void split_run(Run* runs, Run* uppers, idx k, int _thread) noexcept nogil:
    cdef idx place = partition(runs[k].items, runs[k].count)
    uppers[k], runs[k].count = Run(runs[k].items + place + 1, runs[k].count - place - 1), place


cdef void sort_run(void* _owner, const Run* runs, idx k, int _thread) noexcept nogil:
    sort_here(runs[k].items, runs[k].count)


cdef int sort_items(Job job, Item* items, idx count) except -1 nogil:
    """Sort on all of the job's threads."""
    cdef Run runs[4 * SORTED_PIECES]  # the long ones first; halves are uneven, so there are more
    cdef idx k, pieces = 1, long_ones = 1, longest = count // SORTED_PIECES
    if count <= SORTED_BY_ONE_THREAD:
        sort_here(items, count)
        return job.tick(20 * count)
    runs[0] = Run(items, count)
    while long_ones and pieces + long_ones <= 4 * SORTED_PIECES:
        job.each(Task(<Work>split_run, &runs[0], &runs[pieces]), long_ones,
                 2 * count // pieces)
        pieces, long_ones = pieces + long_ones, 0
        for k in range(pieces):
            if runs[k].count > longest:
                runs[k], runs[long_ones] = runs[long_ones], runs[k]
                long_ones += 1
    return job.each(Task(<Work>sort_run, NULL, &runs[0]), pieces, 20 * longest)
