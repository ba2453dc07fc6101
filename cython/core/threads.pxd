# Helper threads. Each serves one mailbox, never takes the GIL, and parks when there is no work.

from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

from core.tuning cimport SPINS, YIELDS
from core.vector cimport *

cdef extern from "pythread.h" nogil:
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    bint PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, bint)
    void PyThread_release_lock(PyThread_type_lock)

# Does item `item` of a loop; `thread` < job.workers picks scratch memory. A cdef method with
# these arguments, the second a pointer to its own struct, is passed as <Work>Class.method.
ctypedef void (*Work)(void* owner, const void* arguments, idx item, int thread) noexcept nogil

cdef struct Task:
    Work work
    void* owner
    const void* arguments

# Does a span of a loop's items. In a sift, it writes those that it keeps from place span.start on,
# and returns where they end.
ctypedef idx (*SpanWork)(void* owner, const void* arguments, Span span) noexcept nogil

cdef struct SpanTask:
    SpanWork work
    void* owner
    const void* arguments

cdef struct Signal:  # a number that one thread sets and another waits for
    int64_t word  # twice the number, plus 1 while the other is parked
    PyThread_type_lock lock  # held, except to wake it

# Tasks are numbered. Each counter has its own pair of cache lines: between chiplets, every line
# that changes hands costs 200 ns.
cdef struct Mailbox:
    Signal posted  # the caller's latest task; CLOSED at the end
    Task task
    int64_t thread
    char after_posted[2 * CACHE_LINE]
    int64_t claimed  # the latest task that either thread has begun
    char after_claimed[2 * CACHE_LINE]
    Signal finished  # the latest task that the helper has ended
    char after_finished[2 * CACHE_LINE]

cdef enum:
    CLOSED = -1
    FOR_EVER = -1


cdef inline bint open_signal(Signal* signal) noexcept nogil:
    signal.lock = PyThread_allocate_lock()
    return signal.lock and PyThread_acquire_lock_timed(signal.lock, 0, False)


cdef inline void close_signal(Signal* signal) noexcept nogil:
    if signal.lock:
        PyThread_release_lock(signal.lock)
        PyThread_free_lock(signal.lock)


cdef inline int64_t number_of(Signal* signal) noexcept nogil:
    return atomic_get(&signal.word) >> 1


cdef inline void send(Signal* signal, int64_t number) noexcept nogil:
    if atomic_swap(&signal.word, 2 * number) & 1:
        PyThread_release_lock(signal.lock)


cdef inline int64_t next_number(Signal* signal, int64_t seen, idx microseconds) noexcept nogil:
    """Wait for another number than `seen`, which comes back if the time runs out."""
    cdef idx turn = 0
    while turn < SPINS + YIELDS and number_of(signal) == seen:
        if turn < SPINS:
            spin()
        else:
            yield_core()
        turn += 1
    if number_of(signal) == seen and atomic_swap_if(&signal.word, 2 * seen, 2 * seen + 1):
        if not (PyThread_acquire_lock_timed(signal.lock, microseconds, False)
                or atomic_swap_if(&signal.word, 2 * seen + 1, 2 * seen)):
            PyThread_acquire_lock_timed(signal.lock, FOR_EVER, False)  # the sender is on its way
    return number_of(signal)


cdef inline bint claim(Mailbox* mailbox, int64_t number) noexcept nogil:
    return atomic_swap_if(&mailbox.claimed, number - 1, number)


cdef inline void serve(void* address) noexcept nogil:
    cdef Mailbox* mailbox = <Mailbox*>address
    cdef int64_t number = next_number(&mailbox.posted, 0, FOR_EVER)
    while number != CLOSED:
        if claim(mailbox, number):
            mailbox.task.work(mailbox.task.owner, mailbox.task.arguments, mailbox.thread,
                              mailbox.thread)
            send(&mailbox.finished, number)
        number = next_number(&mailbox.posted, number, FOR_EVER)
    send(&mailbox.finished, CLOSED)
