# What one call owns: its memory, its threads, and its line to Ctrl-C and the progress callback.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_start_new_thread
from cpython.time cimport monotonic

# Does item `item` of a loop. `thread` < job.workers picks scratch memory. A cdef method with
# these arguments is passed as <Work>Class.method, with <void*>self as its owner.
ctypedef void (*Work)(void* owner, idx item, int thread) noexcept nogil

# Costs are rough nanoseconds.
cdef enum:
    CACHE_LINE = 64
    CHUNK_BYTES = 32768  # small requests share one allocation, which matters at n < 100
    HUGE_PAGES_FROM = 1 << 22  # NumPy asks for them, but takes longer to make a small array
    COST_TO_SHARE = 1500  # handing work to a running thread takes a few hundred nanoseconds
    COST_PER_CLOCK_READ = 100000
    FILLED_AT_ONCE = 1 << 17  # touching a gigabyte of new memory would keep Ctrl-C waiting
    SPINS = 200  # then a waiting thread gives its core to whoever wants it
    YIELDS = 400  # then it sleeps
cdef double SECONDS_PER_POLL = 0.04  # taking the GIL can cost 5 ms beside a busy Python thread

# A helper thread's mailbox. Work is numbered, and each counter has its own pair of cache lines:
# between chiplets, every line that changes hands costs 200 ns.
cdef struct Seat:
    int64_t posted  # the caller's latest work; DISMISSED at the end
    Work work
    void* owner
    int64_t thread
    char after_posted[2 * CACHE_LINE - 32]
    int64_t claimed  # the latest work that either thread has begun
    char after_claimed[2 * CACHE_LINE - 8]
    int64_t finished  # the latest work that the helper has ended
    char after_finished[2 * CACHE_LINE - 8]

cdef enum:
    DISMISSED = -1


class DistanceOutOfRange(ArithmeticError):
    """The distance between points args[0] and args[1], args[2], is NaN or too large to use."""


class InputChanged(RuntimeError):
    def __str__(self):
        return "The distances changed during the call. Pass a copy, if something writes to them."


cdef inline void wait_a_little(idx waited) noexcept nogil:
    if waited < SPINS:
        spin()
    elif waited < SPINS + YIELDS:
        yield_core()
    else:
        nap()


cdef void serve(void* mailbox) noexcept nogil:
    cdef Seat* seat = <Seat*>mailbox
    cdef idx waited = 0
    cdef int64_t seen = 0, posted = 0
    while posted != DISMISSED:
        if posted != seen and atomic_swap_if(&seat.claimed, posted - 1, posted):
            seat.work(seat.owner, seat.thread, seat.thread)
            atomic_set(&seat.finished, posted)
            waited = 0
        wait_a_little(waited)
        waited += 1
        seen, posted = posted, atomic_get(&seat.posted)
    atomic_set(&seat.finished, DISMISSED)


cdef char* address_of(array) except NULL:
    """The first byte of a C-contiguous array, which the caller keeps alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef char* first = <char*>view.buf
    PyBuffer_Release(&view)
    return first


@cython.final
cdef class Job:
    """Job(workers, report): `report`, if not None, is called with the finished share, 0 to 1.

    close() ends the threads and frees the memory; nothing built on the job works after that.

    Code that cannot raise calls fail() or refuse(), and leaves long loops when halted() says so.
    The next tick() or each() on the calling thread raises the error. Helper threads never take
    the GIL, so the caller may hold it while it waits for them.
    """
    cdef readonly int workers
    cdef object report, error
    cdef (idx, idx, double) refused
    cdef list memory
    cdef char* spare
    cdef idx spare_bytes
    cdef Seat* seats
    cdef int seated  # helper threads running
    cdef bint helpers_late  # last time, so probably again
    cdef idx unpolled
    cdef double polled_at, stage_start, stage_share, finished
    # The loop in hand.
    cdef Work work
    cdef void* owner
    cdef int64_t next_item, items, cost_each
    cdef char padding[CACHE_LINE]  # every thread reads `failed`, while the caller writes the above
    cdef int64_t failed
    cdef char more_padding[CACHE_LINE]

    def __init__(self, int workers=1, report=None):
        self.set_up(workers, report)

    cdef int set_up(self, int workers, report) except -1:
        self.workers, self.report, self.memory, self.stage_share = workers, report, [], 1
        return 0

    def __dealloc__(self):
        self.dismiss()

    def close(self):
        self.release(0)
        self.error = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    cdef void* take(self, idx count, idx itemsize) except NULL:
        """Uninitialised, aligned memory."""
        cdef idx size = max(count, 1) * itemsize
        cdef idx padded = round_up(size, CACHE_LINE)
        cdef char* start
        if CHECKED:  # an allocation of the exact size, for the sanitizer to watch
            self.memory.append(new_array(size, "u1"))
            return address_of(self.memory[len(self.memory) - 1])
        if padded > self.spare_bytes:
            size = max(padded, <idx>CHUNK_BYTES)
            if size < HUGE_PAGES_FROM:
                block = PyBytes_FromStringAndSize(NULL, size + CACHE_LINE)
            else:
                block = new_array(size + CACHE_LINE, "u1")
            self.memory.append(block)
            start = address_of(block)
            self.spare = start + (-<size_t>start) % CACHE_LINE
            self.spare_bytes = size
        self.spare += padded
        self.spare_bytes -= padded
        return self.spare - padded

    cdef double* doubles(self, idx count, double value) except NULL:
        cdef double* values = <double*>self.take(count, sizeof(double))
        cdef idx k, start = 0
        while start < count:
            for k in range(start, min(count, start + FILLED_AT_ONCE)):
                values[k] = value
            start += FILLED_AT_ONCE
            self.tick(FILLED_AT_ONCE * (start < count))
        return values

    cdef slot_t* slots(self, idx count, slot_t value=0, slot_t step=0) except NULL:
        cdef slot_t* values = <slot_t*>self.take(count, sizeof(slot_t))
        cdef idx k, start = 0
        while start < count:
            for k in range(start, min(count, start + FILLED_AT_ONCE)):
                values[k] = value + <slot_t>k * step
            start += FILLED_AT_ONCE
            self.tick(FILLED_AT_ONCE * (start < count))
        return values

    cdef idx mark(self) noexcept:
        """A point in time for release()."""
        self.spare_bytes = 0
        return len(self.memory)

    cdef int release(self, idx mark) except -1:
        """Free all that was taken since the mark."""
        if self.seated:
            with nogil:
                self.dismiss()
        self.seats = NULL
        del self.memory[mark:]
        self.spare_bytes = 0
        return 0

    cdef void stage(self, double share) noexcept nogil:
        """Start a phase that takes this share of what remains to be done."""
        self.stage_start = self.finished
        self.stage_share = share * (1 - self.finished)

    cdef inline void reach(self, double share) noexcept nogil:
        self.finished = self.stage_start + share * self.stage_share

    cdef void fail(self, error) noexcept:
        """On the calling thread."""
        if atomic_swap_if(&self.failed, False, True):
            self.error = error

    cdef void refuse(self, idx i, idx j, double distance) noexcept nogil:
        """Fail with DistanceOutOfRange, on any thread."""
        if atomic_swap_if(&self.failed, False, True):
            self.refused = min(i, j), max(i, j), distance

    cdef inline bint halted(self, int thread, idx cost) noexcept nogil:
        """Account for work done, and say whether to abandon it."""
        if thread == 0:
            self.unpolled += cost
            if self.unpolled > COST_PER_CLOCK_READ:
                self.poll()
        return atomic_get(&self.failed)

    cdef inline int tick(self, idx cost) except -1 nogil:
        if self.halted(0, cost):
            self.throw()
        return 0

    cdef int throw(self) except -1 with gil:
        raise DistanceOutOfRange(*self.refused) if self.error is None else self.error

    cdef void poll(self) noexcept nogil:
        cdef double now = monotonic()
        self.unpolled = 0
        if self.polled_at == 0:
            self.polled_at = now
        elif now - self.polled_at > SECONDS_PER_POLL and not atomic_get(&self.failed):
            self.answer_user()
            self.polled_at = monotonic()

    cdef void answer_user(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
            if self.report is not None:
                self.report(self.finished)
        except BaseException as error:
            self.fail(error)

    cdef inline bint shares(self, idx cost) noexcept nogil:
        return self.workers > 1 and cost > COST_TO_SHARE

    cdef inline int each(self, Work work, void* owner, idx items, idx cost_each) except -1 nogil:
        """Do every item, on whichever thread is free. Items above 50 ms must ask halted()."""
        self.attempt(work, owner, items, cost_each)
        return self.tick(0)

    cdef int run(self, Work work, void* owner, idx items, idx cost_each) except -1:
        """each(), from code that holds the GIL. Brief work keeps it: getting it back is dear."""
        if items * cost_each < COST_PER_CLOCK_READ:
            return self.each(work, owner, items, cost_each)
        with nogil:
            return self.each(work, owner, items, cost_each)

    cdef void attempt(self, Work work, void* owner, idx items, idx cost_each) noexcept nogil:
        """each(), but leaves any error to the next tick()."""
        cdef idx item
        if items > 1 and self.shares(items * cost_each):
            self.work, self.owner, self.next_item, self.items = work, owner, 0, items
            self.cost_each = cost_each
            self.split(<Work>Job.drain, <void*>self, <int>min(self.workers, items))
            return
        for item in range(items):
            if not self.halted(0, cost_each):
                work(owner, item, 0)

    cdef void drain(self, idx _part, int thread) noexcept nogil:
        cdef idx item = atomic_add(&self.next_item, 1)
        while item < self.items and not self.halted(thread, self.cost_each):
            self.work(self.owner, item, thread)
            item = atomic_add(&self.next_item, 1)

    cdef void split(self, Work work, void* owner, int parts) noexcept nogil:
        """Do parts <= workers items: item k on thread k if it is awake, to keep caches warm."""
        cdef int k
        cdef idx waited = 0
        cdef Seat* seat
        cdef bint late = self.helpers_late
        self.helpers_late = False
        if parts - 1 > self.seated and not self.hire(parts - 1):
            return
        for k in range(parts - 1):
            seat = &self.seats[k]
            seat.work, seat.owner = work, owner
            atomic_set(&seat.posted, seat.posted + 1)
        work(owner, 0, 0)
        for k in range(parts - 1):
            seat = &self.seats[k]
            while atomic_get(&seat.finished) != seat.posted:
                # Take back what has not begun, rather than wait for a thread to get a core.
                if (waited >= SPINS // 4 or late) and atomic_get(&seat.claimed) != seat.posted and (
                        atomic_swap_if(&seat.claimed, seat.posted - 1, seat.posted)):
                    self.helpers_late = True
                    work(owner, k + 1, 0)
                    break
                wait_a_little(waited)
                waited += 1
                if waited > SPINS:
                    self.poll()

    cdef bint hire(self, int helpers) noexcept with gil:
        try:
            if self.seats == NULL:
                self.seats = <Seat*>self.take(self.workers, sizeof(Seat))
            while self.seated < helpers:
                memset(&self.seats[self.seated], 0, sizeof(Seat))
                self.seats[self.seated].thread = self.seated + 1
                if PyThread_start_new_thread(serve, &self.seats[self.seated]) == -1:
                    raise MemoryError("The system refused to start a thread; lower `workers`.")
                self.seated += 1
        except MemoryError as error:
            self.fail(error)
        return self.seated >= helpers

    cdef void dismiss(self) noexcept nogil:
        cdef int k
        cdef idx waited = 0
        for k in range(self.seated):
            atomic_set(&self.seats[k].posted, DISMISSED)
        for k in range(self.seated):
            while atomic_get(&self.seats[k].finished) != DISMISSED:
                wait_a_little(waited)
                waited += 1
        self.seated = 0
