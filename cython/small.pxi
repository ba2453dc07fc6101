# A short cut for small, ordinary input under SciPy's ties. The general route gives the same bits,
# but its checks take longer than clustering 30 points. Anything doubtful is left to it.

cdef enum:
    MOST_SMALL_POINTS = 512  # no second thread, memory check or other space is due below this
    MOST_SMALL_WORK = 1 << 22  # n * n * features
cdef double ORDINARY = 1e50  # values between its inverse and it need no scaling

cdef object FLOAT64 = dtype("float64"), FLOAT32 = dtype("float32")
cdef dict SMALL_METRICS = {
    "euclidean": EUCLIDEAN, "sqeuclidean": SQEUCLIDEAN, "cityblock": CITYBLOCK,
    "chebyshev": CHEBYSHEV, "cosine": COSINE, "correlation": COSINE, "hamming": HAMMING,
}


def small_linkage(y, method, metric):
    """Z, or None if the general route must decide."""
    if type(y) is not ndarray or type(method) is not str or type(metric) is not str:
        return None
    kind = y.dtype
    if method not in METHODS or kind is not FLOAT64 and not (
            kind.kind in "fiub" and kind.itemsize <= 8 and y.size <= MOST_SMALL_WORK):
        return None
    cdef Job job = Job.__new__(Job)
    cdef Given given = Given.__new__(Given)
    cdef Distances source = None
    job.set_up(1, None)
    PyObject_GetBuffer(y, &given.view, PyBUF_STRIDES)
    if given.view.ndim == 1 or given.view.ndim == 2 and metric == "precomputed":
        if (kind is FLOAT64 or kind is FLOAT32) and is_small_matrix(given, job):
            source = given
    elif given.view.ndim == 2 and metric in SMALL_METRICS and (
            metric == "euclidean" or not is_geometric(METHODS[method])):
        source = small_points(job, y, given.view.shape[0], given.view.shape[1], metric)
    if source is None:
        return None
    try:
        if method == "single":
            Z = plain_single_linkage(source, EXACTLY)
        else:
            Z = rows_linkage(source, method, EXACTLY)
    except DistanceOutOfRange:
        return None
    return None if may_have_underflowed(Z) else Z


cdef bint is_small_matrix(Given given, Job job) except -1:
    """Sets it up if so."""
    cdef const Py_buffer* view = &given.view
    cdef idx i, j, n = view.shape[0] if view.ndim == 2 else <idx>sqrt(2.0 * view.shape[0]) + 1
    if not 2 <= n <= MOST_SMALL_POINTS or (
            <idx>view.buf | view.strides[0] | view.strides[view.ndim - 1]) & view.itemsize - 1:
        return False
    if view.shape[1] != n if view.ndim == 2 else n * (n - 1) != 2 * view.shape[0]:
        return False
    given.set_up(job, n, 1)
    cdef bint hollow = True
    cdef double a, b
    for i in range(n if view.ndim == 2 else 0):
        hollow &= fabs(given.value(i, i)) <= 1e-7 * fabs(given.value(i, n - 1 if i == 0 else 0))
        for j in range(i + 1, n):
            a, b = given.value(i, j), given.value(j, i)
            hollow &= fabs(a - b) <= 1e-6 * fabs(a)
    return hollow


cdef Computed small_points(Job job, y, idx n, idx features, str metric):
    if not (2 <= n != features > 0 and n * n * max(features, 16) <= MOST_SMALL_WORK):
        return None
    X = as_array(y, FLOAT64, "C")
    cdef const double* points = <double*>address_of(X)
    cdef Metric formula = SMALL_METRICS[metric]
    cdef bint centred = metric == "correlation"
    cdef idx i, k, rows = n if formula == COSINE else 1  # each row has its own scale under cosine
    cdef double low, high
    if <idx>points & 7:
        return None
    for i in range(rows):
        low, high = INFINITY, -INFINITY
        for k in range(i * features, (i + n // rows) * features):
            if not fabs(points[k]) < ORDINARY:
                return None
            low, high = min(low, points[k]), max(high, points[k])
        if not (high - low if centred else max(high, -low)) > 1 / ORDINARY:
            return None
    if centred:
        X = X - X.sum(1, None, None, True) / features
    cdef Computed source = Computed.__new__(Computed)
    source.arrays, source.parameter = X, features
    source.set_up(job, <double*>address_of(X), n, features, formula)
    return source
