# A short cut for small, ordinary input. The general route gives the same bits, but its checks take
# longer than clustering 100 points. Anything doubtful is left to it.

cpdef enum:
    MOST_SMALL_POINTS = 512  # no second thread, memory check or other space is due up to this
cdef enum:
    MOST_SMALL_WORK = 1 << 22  # n * n * features
cdef double ORDINARY = 1e29  # values between its inverse and it need no scaling

cdef object FLOAT64 = dtype("float64"), FLOAT32 = dtype("float32")
cdef Referee BY_RANK = Referee(True, RELATIVE_TOLERANCE)
cdef dict SMALL_METRICS = {  # those that need no parameter
    name: formula for name, formula in (FORMULAS | {"correlation": COSINE}).items()
    if formula not in (MINKOWSKI, SEUCLIDEAN, MAHALANOBIS, JENSENSHANNON, MATCHING,
                       BRAYCURTIS_OF_SIZES)
}


def small_linkage(y, method, metric, ties):
    """Z, or None if the general route must decide."""
    if not (type(y) is ndarray and type(method) is type(metric) is type(ties) is str):
        return None
    kind, known = y.dtype, (<dict>METHODS).get(method)
    cdef bint canonical = not (<str>ties == "auto" or <str>ties == "scipy")
    if known is None or canonical and <str>ties != "canonical" or kind is not FLOAT64 and not (
            kind is FLOAT32 or kind.kind in "fiub" and kind.itemsize <= 8):
        return None
    cdef Job job = Job.__new__(Job)
    cdef Given given = Given.__new__(Given)
    cdef Referee referee = BY_RANK if canonical else EXACTLY
    cdef const slot_t* order
    job.set_up(1, None)
    PyObject_GetBuffer(y, &given.view, PyBUF_STRIDES)
    try:
        if given.view.ndim == 1 or given.view.ndim == 2 and <str>metric == "precomputed":
            if not ((kind is FLOAT64 or kind is FLOAT32) and open_small_matrix(given, job)):
                return None
            given.averaged &= canonical
            order = order_by_distances(given) if canonical else NULL
            return link_small(given, known, referee, order, order)
        if given.view.ndim == 2 and metric in SMALL_METRICS and (
                <str>metric == "euclidean" or not is_geometric(known)):
            return link_small_points(job, y, given.view.shape[0], given.view.shape[1], known,
                                     metric, referee)
    except DistanceOutOfRange:
        pass
    return None


cdef link_small(Distances source, Method method, Referee referee, const slot_t* order,
                const slot_t* labels):
    if method == SINGLE:
        return link_plainly(source, referee, order, labels)
    Z = link_rows(source, method, referee, order, labels, True)
    if not source.depth and (may_have_underflowed(Z) or (
            is_geometric(method) and (<double*>address_of(Z))[2] < 0)):
        return None
    return Z


cdef bint open_small_matrix(Given given, Job job) except -1:
    """Returns whether it is one. A square whose triangles differ by noise is left `averaged`."""
    cdef const Py_buffer* view = &given.view
    cdef idx i, j, n = view.shape[0] if view.ndim == 2 else <idx>sqrt(2.0 * view.shape[0]) + 1
    if not 2 <= n <= MOST_SMALL_POINTS or (
            <idx>view.buf | view.strides[0] | view.strides[view.ndim - 1]) & view.itemsize - 1:
        return False
    if view.shape[1] != n if view.ndim == 2 else n * (n - 1) != 2 * view.shape[0]:
        return False
    given.set_up(job, n, 1)
    cdef double a, b
    for i in range(n if view.ndim == 2 else 0):
        if not fabs(given.value(i, i)) <= 1e-7 * fabs(given.value(i, n - 1 if i == 0 else 0)):
            return False
        for j in range(i + 1, n):
            a, b = given.value(i, j), given.value(j, i)
            if a != b:
                if not fabs(a - b) <= 1e-6 * min(fabs(a), fabs(b)):
                    return False
                given.averaged = True
    given.by_rows = view.ndim == 2 and not given.averaged
    return True


cdef link_small_points(Job job, y, idx n, idx features, Method method, str metric,
                       Referee referee):
    if not (2 <= n <= MOST_SMALL_POINTS and 0 < features <= MOST_SMALL_WORK // (n * n)):
        return None
    X = as_array(y, FLOAT64, "C")
    cdef const double* rows = <double*>address_of(X)
    cdef const double* points = rows
    cdef Metric formula = SMALL_METRICS[metric]
    cdef bint centred = metric == "correlation"
    cdef const slot_t* order = NULL
    cdef double* ranked
    cdef uint64_t* words
    cdef idx k
    if <idx>points & 7 or not is_ordinary(job, points, n, features, formula == COSINE, centred):
        return None
    if referee.canonical:
        order = order_by_coordinates(job, points, n, features)
        if formula == COSINE:
            referee = Referee(True, RELATIVE_TOLERANCE, cosine_noise(features))
    if centred:
        centred_X = X - X.sum(1, None, None, True) / features
        points = <double*>address_of(centred_X)
    if order:
        ranked = <double*>job.take(n * features, sizeof(double))
        for k in range(n):
            memcpy(ranked + k * features, points + order[k] * features, features * sizeof(double))
        points = ranked
    cdef Computed source = Computed.__new__(Computed)
    source.parameter = features
    if formula > MATCHING:
        words = <uint64_t*>job.take(n * ceil_div(features, 64), sizeof(uint64_t))
        pack_bits(<char*>points, sizeof(double), n, features, words)
        points, features = <double*>words, ceil_div(features, 64)
    source.set_up(job, points, n, features, formula)
    Z = link_small(source, method, referee, NULL, order)
    if formula == COSINE:
        level_heights(job, <double*>address_of(Z), rows, n, features)
    return Z


cdef bint is_ordinary(Job job, const double* points, idx n, idx features, bint by_row,
                      bint centred) except -1:
    """Whether no error, warning or scaling is due. Under cosine each row has its own scale."""
    cdef Extent extent = extent_of(job, points, n, features)
    cdef double diagonal = 0
    cdef idx k
    job.tick(0)
    if not 1 / ORDINARY < (extent.least_size if by_row else extent.largest) or (
            not extent.largest < ORDINARY or centred and extent.constant_rows):
        return False
    for k in range(n if n == features else 0):
        diagonal = max(diagonal, fabs(points[k * n + k]))
    # A square matrix with a nearly empty diagonal may hold distances.
    return n != features or diagonal > 1e-8 + 0.01 * extent.largest
