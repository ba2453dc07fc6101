# Distances that the user supplied, condensed or square, read in place.

from core.tuning cimport CACHED_BYTES

ctypedef fused stored:
    float
    double


@cython.final
cdef class Given(Distances):
    """Given(job, values, n, scale=1, layout="upper", infinity=0): float32 or float64, any strides.

    Of a square matrix, `layout` "upper" reads one triangle, "rows" reads whichever entry lies in
    the row (the matrix must be exactly symmetric), and "mean" averages the two. An entry of
    inf is read as `infinity`, or is out of range if that is 0.
    """
    cdef Py_buffer view
    cdef idx* row_start  # byte offset of (i, 0), had row i begun there
    cdef idx* column_start  # byte offset of column j within a row
    cdef idx step  # bytes from (i, j) to (i, j + 1)
    cdef double scale, infinity
    cdef bint by_rows, averaged

    def __init__(self, Job job, values, idx n, double scale=1, str layout="upper",
                 double infinity=0):
        self.infinity, self.largest = infinity, max(self.largest, infinity)
        PyObject_GetBuffer(values, &self.view, PyBUF_STRIDES)
        self.by_rows, self.averaged = layout == "rows", layout == "mean"
        self.set_up(job, n, scale)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef int set_up(self, Job job, idx n, double scale) except -1:
        cdef idx i
        self.job, self.n, self.scale, self.cost, self.checked = job, n, scale, 1, True
        self.step = self.view.strides[self.view.ndim - 1]
        self.row_start = <idx*>job.take(2 * n, sizeof(idx))
        self.column_start = self.row_start + n
        for i in range(n):
            self.column_start[i] = i * self.step
            if self.view.ndim == 1:
                self.row_start[i] = (condensed_start(n, i) - i - 1) * self.step
            else:
                self.row_start[i] = i * self.view.strides[0]
        return 0

    cdef inline const char* entry(self, idx i, idx j) noexcept nogil:
        return <char*>self.view.buf + (self.row_start[i] + j * self.step)

    cdef inline double value(self, idx i, idx j) noexcept nogil:
        cdef const char* entry = self.entry(i, j)
        return (<float*>entry)[0] if self.view.itemsize == 4 else (<double*>entry)[0]

    cdef void prefetch(self, idx i, const Columns* columns) noexcept nogil:
        cdef const char* line = <char*>self.view.buf + self.row_start[i]
        cdef const idx* offsets = self.column_start
        cdef idx k = 0, step = 1
        if columns.lowest <= i and not self.by_rows:  # down a column
            line, offsets = <char*>self.view.buf + i * self.step, self.row_start
        elif columns.consecutive and 0 < self.step <= 16:
            step = CACHE_LINE // self.step
        while k < columns.count and self.view.len > CACHED_BYTES:
            prefetch(line + offsets[columns.ids[k]])
            k += step

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride, int _thread) noexcept nogil:
        cdef idx r, k
        for r in range(count):
            if self.view.itemsize == 4:
                read_row(self, <float*>NULL, rows[r], columns, out + r * stride)
            else:
                read_row(self, <double*>NULL, rows[r], columns, out + r * stride)
            if self.infinity:
                for k in range(r * stride, r * stride + columns.count):
                    out[k] = self.infinity if out[k] == INFINITY else out[k]


cdef inline void read_row(Given given, const stored* _type, idx i, const Columns* columns,
                          double* out) noexcept nogil:
    cdef const slot_t* ids = columns.ids
    cdef const char* base = <char*>given.view.buf
    cdef const idx* row_start = given.row_start
    cdef const stored* run
    cdef idx j, k, step = given.step, scattered = columns.count
    cdef double scale = given.scale
    if given.averaged:
        for k in range(scattered):
            j = ids[k]
            out[k] = 0 if i == j else 0.5 * (scale * (<stored*>given.entry(i, j))[0]
                                             + scale * (<stored*>given.entry(j, i))[0])
        return
    if columns.consecutive and step == sizeof(stored):
        scattered = max(0, min(i + 1 - ids[0], scattered))
        if scattered < columns.count:
            run = <stored*>given.entry(i, ids[scattered])
            for k in range(columns.count - scattered):
                out[scattered + k] = scale * run[k]
    cdef idx below = (0 if columns.lowest > i else scattered if columns.highest < i
                      else columns.split)
    if below >= 0:
        below *= not given.by_rows
        for k in range(below):
            out[k] = scale * (<stored*>(base + (row_start[ids[k]] + i * step)))[0]
        for k in range(below, scattered):
            out[k] = scale * (<stored*>(base + (row_start[i] + ids[k] * step)))[0]
    elif given.by_rows:
        for k in range(scattered):
            j = ids[k]
            out[k] = scale * (<stored*>(base + (row_start[i] + j * step)))[0] if i != j else 0
    else:
        for k in range(scattered):
            j = ids[k]
            out[k] = scale * (<stored*>(base + (row_start[min(i, j)] + max(i, j) * step)))[0] if (
                i != j) else 0
