# Quicksort whose first partitions are serial, and whose pieces go to the threads.

from core.sorting cimport Item, Run, sort_here, split_runs
from core.threads cimport Task, Work
from core.tuning cimport LONGEST_PIECE, SORTED_BY_ONE_THREAD, SORTED_PIECES


cdef void sort_run(void* _owner, const Run* runs, idx k, int _thread) noexcept nogil:
    sort_here(runs[k].items, runs[k].count)


cdef int sort_items(Job job, Item* items, idx count) except -1 nogil:
    """Sort on all of the job's threads."""
    cdef Run runs[64]
    cdef Run ready[64]
    cdef idx top = 0, waiting = 0, longest = min(count // SORTED_PIECES, <idx>LONGEST_PIECE)
    if count <= SORTED_BY_ONE_THREAD:
        sort_here(items, count)
        return job.tick(20 * count)
    runs[0] = Run(items, count)
    while top >= 0:
        top += split_runs(runs + top, max(<idx>SORTED_BY_ONE_THREAD, longest))
        ready[waiting] = runs[top]
        waiting, top = waiting + 1, top - 1
        job.tick(count)
        if waiting == 64 or top < 0:
            job.each(Task(<Work>sort_run, NULL, &ready[0]), waiting, count)
            waiting = 0
    return 0
