# What one call owns: its memory, its threads, and its line to Ctrl-C and the progress callback.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pythread cimport PyThread_start_new_thread
from cpython.time cimport monotonic

from core.threads cimport (CLOSED, Mailbox, SpanTask, SpanWork, Task, Work, claim, close_signal,
                           next_number, number_of, open_signal, send, serve)
from core.tuning cimport (CHUNK_BYTES, COST_OF_A_SPAN, COST_PER_CLOCK_READ, COST_TO_SHARE,
                          HUGE_PAGES_FROM, MICROSECONDS_PER_POLL, MOST_SPANS, SPINS_TO_TAKE_BACK)

cdef enum Failure:
    NO_FAILURE
    RAISED
    REFUSED
    GAVE_UP

cdef struct Loop:  # on the caller's stack, and written by every thread
    char before[CACHE_LINE]
    Task task
    int64_t next_item, items, cost_each
    char after[CACHE_LINE]

cdef struct Spans:
    SpanTask task
    idx count, size
    idx ends[MOST_SPANS]

cdef struct Ramp:
    slot_t first, step


class DistanceOutOfRange(ArithmeticError):
    """The distance between points args[0] and args[1], args[2], is NaN or too large to use."""


class PlanFailed(Exception):
    """The plan cannot give the tree, or not in good time: its fallback must go on."""


class InputChanged(RuntimeError):
    def __str__(self):
        return "The distances changed during the call. Pass a copy, if something writes to them."


cdef char* address_of(array) except NULL:
    """The first byte of a C-contiguous array, which the caller keeps alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef char* first = <char*>view.buf
    PyBuffer_Release(&view)
    return first


cdef copy_out(const void* values, idx count, kind):
    array = new_array(count, kind)
    memcpy(address_of(array), values, array.nbytes)
    return array


cdef void do_span(Spans* spans, void* _, idx k, int _thread) noexcept nogil:
    spans.ends[k] = spans.task.work(spans.task.owner, spans.task.arguments,
                                    Span(k * spans.size, min((k + 1) * spans.size, spans.count)))


cdef inline idx fill_doubles(double* values, const double* value, Span span) noexcept nogil:
    cdef double same = value[0]
    cdef idx k
    for k in range(span.start, span.stop):
        values[k] = same
    return span.stop


cdef inline idx fill_slots(slot_t* values, const Ramp* shared, Span span) noexcept nogil:
    cdef Ramp ramp = shared[0]
    cdef idx k
    for k in range(span.start, span.stop):
        values[k] = ramp.first + <slot_t>k * ramp.step
    return span.stop


@cython.final
cdef class Job:
    """Job(workers, report): `report`, if not None, is called with the finished share, 0 to 1.

    Its threads start when they are first needed, and end with its `with` block. Costs are
    rough nanoseconds.

    Code that cannot raise calls fail(), refuse() or give_up(), and leaves long loops when halted()
    says so. The next tick() or each() on the calling thread raises the error. Helper threads never
    take the GIL, so the caller may hold it while it waits for them.
    """
    cdef readonly int workers
    cdef object report, error
    cdef (idx, idx, double) refused
    cdef list memory
    cdef char* spare
    cdef idx spare_bytes
    cdef Mailbox* mailboxes
    cdef int helpers  # threads started so far
    cdef bint helpers_late  # last time, so probably again
    cdef idx unpolled
    cdef double polled_at, stage_start, stage_share, finished
    cdef double* stopwatch  # for the seconds of each parallel section, while there is room
    cdef readonly idx sections
    cdef idx most_sections
    cdef double reserved  # the share of the progress that is kept for a fallback
    cdef char padding[CACHE_LINE]  # every thread reads `failed`, while the caller writes the above
    cdef int64_t failed
    cdef char more_padding[CACHE_LINE]

    def __init__(self, int workers=1, report=None):
        self.set_up(workers, report)

    cdef int set_up(self, int workers, report) except -1:
        self.workers, self.report, self.memory, self.stage_share = workers, report, [], 1
        return 0

    def time_sections(self, seconds):
        """For benchmarks: count `sections`, and write how long each takes into this array of
        doubles, which the caller keeps alive."""
        self.stopwatch, self.most_sections = <double*>address_of(seconds), len(seconds)

    def __dealloc__(self):
        self.join()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.mailboxes:
            with nogil:
                self.join()
        self.release(0)
        self.error = None

    cpdef int recover(self, idx mark=0) except -1:
        """After a plan has failed: free all that was taken since the mark, and go on."""
        if self.failed == RAISED:
            self.throw()  # Ctrl-C came first
        self.failed = NO_FAILURE
        return self.release(mark)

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
        self.each_span(SpanTask(<SpanWork>fill_doubles, values, &value), count, 1)
        return values

    cdef slot_t* slots(self, idx count, slot_t value=0, slot_t step=0) except NULL:
        cdef slot_t* values = <slot_t*>self.take(count, sizeof(slot_t))
        cdef Ramp ramp = Ramp(value, step)
        self.each_span(SpanTask(<SpanWork>fill_slots, values, &ramp), count, 1)
        return values

    cdef idx mark(self) noexcept:
        """A point in time for release()."""
        self.spare_bytes = 0
        return len(self.memory)

    cdef int release(self, idx mark) except -1:
        """Free all that was taken since the mark."""
        del self.memory[mark:]
        self.spare_bytes = 0
        return 0

    cdef void stage(self, double share) noexcept nogil:
        """Start a phase that takes this share of what remains to be done."""
        self.stage_start = self.finished
        self.stage_share = share * (1 - self.reserved - self.finished)

    def begin(self, double done, double share):
        """Start a phase that takes this share of the whole, after so much is done."""
        self.finished, self.stage_start, self.stage_share = done, done, share

    cdef inline void advance(self, double share) noexcept nogil:
        self.finished = self.stage_start + share * self.stage_share

    cdef void fail(self, error) noexcept:
        """On the calling thread."""
        if atomic_swap_if(&self.failed, NO_FAILURE, RAISED) or atomic_swap_if(
                &self.failed, GAVE_UP, RAISED):
            self.error = error

    cdef void refuse(self, idx i, idx j, double distance) noexcept nogil:
        """Fail with DistanceOutOfRange, on any thread."""
        if atomic_swap_if(&self.failed, NO_FAILURE, REFUSED):
            self.refused = min(i, j), max(i, j), distance

    cdef void give_up(self) noexcept nogil:
        """Fail with PlanFailed, on any thread."""
        atomic_swap_if(&self.failed, NO_FAILURE, GAVE_UP)

    cdef inline bint halted(self, int thread, idx cost) noexcept nogil:
        """Account for work done, and say whether to abandon it."""
        if thread == 0:
            self.unpolled += cost
            if self.unpolled > COST_PER_CLOCK_READ:
                self.poll()
        return atomic_get(&self.failed) != NO_FAILURE

    cdef inline int tick(self, idx cost) except -1 nogil:
        if self.halted(0, cost):
            self.throw()
        return 0

    cdef int throw(self) except -1 with gil:
        if self.failed == RAISED:
            raise self.error
        raise PlanFailed if self.failed == GAVE_UP else DistanceOutOfRange(*self.refused)

    cdef void poll(self) noexcept nogil:
        cdef double now = monotonic()
        self.unpolled = 0
        if self.polled_at == 0:
            self.polled_at = now
        elif 1e6 * (now - self.polled_at) > MICROSECONDS_PER_POLL and not atomic_get(&self.failed):
            self.answer_user()
            self.polled_at = monotonic()

    cdef void answer_user(self) noexcept with gil:
        try:
            PyErr_CheckSignals()
            if self.report is not None:
                self.report(self.finished)
        except BaseException as error:
            self.fail(error)

    cdef inline int threads_for(self, idx cost) noexcept nogil:
        """As many as this much work repays."""
        return min(self.workers, 1 + cost // COST_TO_SHARE)

    cdef inline int each(self, Task task, idx items, idx cost_each) except -1 nogil:
        """Do every item, on whichever thread is free. Items above 50 ms must ask halted()."""
        self.attempt(task, items, cost_each)
        return self.tick(0)

    cdef int run(self, Task task, idx items, idx cost_each) except -1:
        """each(), from code that holds the GIL. Brief work keeps it: getting it back is dear."""
        if items * cost_each < COST_PER_CLOCK_READ:
            return self.each(task, items, cost_each)
        with nogil:
            return self.each(task, items, cost_each)

    cdef inline int each_span(self, SpanTask task, idx count, idx cost_each) except -1 nogil:
        """each(), for items that are too brief to be dealt one by one."""
        self.sift(task, count, cost_each, NULL)
        return 0

    cdef idx sift(self, SpanTask task, idx count, idx cost_each, slot_t* kept) except -1 nogil:
        """each_span(), which then closes the gaps in `kept`. Returns how many that leaves."""
        cdef Spans spans
        cdef idx k, end = 0
        if count * cost_each < COST_PER_CLOCK_READ:  # which would not repay waking a thread
            self.tick(count * cost_each)
            return task.work(task.owner, task.arguments, Span(0, count))
        spans.task, spans.count = task, count
        spans.size = max(ceil_div(count, MOST_SPANS), COST_OF_A_SPAN // cost_each)
        self.each(Task(<Work>do_span, &spans, NULL), ceil_div(count, spans.size),
                  spans.size * cost_each)
        if kept:
            for k in range(ceil_div(count, spans.size)):
                memmove(kept + end, kept + k * spans.size,
                        (spans.ends[k] - k * spans.size) * sizeof(slot_t))
                end += spans.ends[k] - k * spans.size
        return end

    cdef void attempt(self, Task task, idx items, idx cost_each) noexcept nogil:
        """each(), but leaves any error to the next tick()."""
        cdef Loop loop
        cdef idx item, threads = min(self.threads_for(items * cost_each), items)
        if threads > 1:
            loop.task, loop.next_item, loop.items, loop.cost_each = task, 0, items, cost_each
            self.split(Task(<Work>Job.drain, <void*>self, &loop), threads)
            return
        for item in range(items):
            if not self.halted(0, cost_each):
                task.work(task.owner, task.arguments, item, 0)

    cdef void drain(self, Loop* loop, idx _part, int thread) noexcept nogil:
        cdef idx item = atomic_add(&loop.next_item, 1)
        while item < loop.items and not self.halted(thread, loop.cost_each):
            loop.task.work(loop.task.owner, loop.task.arguments, item, thread)
            item = atomic_add(&loop.next_item, 1)

    cdef void split(self, Task task, int parts) noexcept nogil:
        """Do parts <= workers items: item k on thread k if it is awake, to keep caches warm."""
        cdef int k
        cdef int64_t number
        cdef idx patience = 0 if self.helpers_late else SPINS_TO_TAKE_BACK
        cdef Mailbox* mailbox
        cdef bint timed = parts > 1 and self.sections < self.most_sections
        cdef double start = monotonic() if timed else 0
        self.helpers_late = False
        if parts - 1 > self.helpers and not self.spawn(parts - 1):
            return
        for k in range(parts - 1):
            self.mailboxes[k].task = task
            send(&self.mailboxes[k].posted, number_of(&self.mailboxes[k].posted) + 1)
        task.work(task.owner, task.arguments, 0, 0)
        for k in range(parts - 1):
            mailbox = &self.mailboxes[k]
            number = number_of(&mailbox.posted)
            while patience and number_of(&mailbox.finished) != number:
                spin()
                patience -= 1
            # Take back what has not begun, rather than wait for a thread to get a core.
            if number_of(&mailbox.finished) != number and claim(mailbox, number):
                self.helpers_late = True
                task.work(task.owner, task.arguments, k + 1, 0)
            else:
                self.wait_for(mailbox, number)
        if timed:
            self.stopwatch[self.sections] = monotonic() - start
            self.sections += 1

    cdef inline void wait_for(self, Mailbox* mailbox, int64_t number) noexcept nogil:
        cdef int64_t seen = number_of(&mailbox.finished)
        while seen != number:
            seen = next_number(&mailbox.finished, seen, MICROSECONDS_PER_POLL)
            if seen != number and number != CLOSED:
                self.poll()

    cdef bint spawn(self, int helpers) noexcept with gil:
        cdef Mailbox* mailbox
        if self.mailboxes == NULL:
            self.mailboxes = <Mailbox*>PyMem_RawMalloc(self.workers * sizeof(Mailbox))
        while self.mailboxes and self.helpers < helpers:
            mailbox = <Mailbox*>memset(&self.mailboxes[self.helpers], 0, sizeof(Mailbox))
            mailbox.thread = self.helpers + 1
            if not (open_signal(&mailbox.posted) and open_signal(&mailbox.finished)
                    and PyThread_start_new_thread(serve, mailbox) != -1):
                close_signal(&mailbox.posted)
                close_signal(&mailbox.finished)
                break
            self.helpers += 1
        if self.helpers < helpers:
            self.fail(MemoryError("The system refused to start a thread; lower `workers`."))
        return self.helpers >= helpers

    cdef void join(self) noexcept nogil:
        cdef int k
        for k in range(self.helpers):
            send(&self.mailboxes[k].posted, CLOSED)
        for k in range(self.helpers):
            self.wait_for(&self.mailboxes[k], CLOSED)
            close_signal(&self.mailboxes[k].posted)
            close_signal(&self.mailboxes[k].finished)
        PyMem_RawFree(self.mailboxes)
        self.mailboxes, self.helpers = NULL, 0
