# A short cut for small, ordinary input. The general route gives the same bits, but its checks take
# longer than clustering 100 points. It refuses nothing: whatever it does not know to be ordinary,
# it leaves to that route.

from core.methods cimport Method, SINGLE, is_geometric, is_reducible
from core.tuning cimport MOST_HELD
from distances.bitsets cimport pack_bits

cdef object FLOAT64 = dtype("float64"), FLOAT32 = dtype("float32")


@cython.final
cdef class ShortCut:
    """ShortCut(metrics, most_points, most_work, safe, noise).

    `metrics` has (formula, whether rows are centred) for each name that may take it, and work is
    n * n * features. Values between 1 / safe and safe need no scaling, and the triangles of a
    matrix may differ by the share `noise`.
    """
    cdef dict metrics
    cdef idx most_points, most_work
    cdef double safe, noise

    def __init__(self, dict metrics, idx most_points, idx most_work, double safe, double noise):
        self.metrics = {name: (int(Formula[formula.upper()]), centred)
                        for name, (formula, centred) in metrics.items()}
        self.most_points, self.most_work = most_points, most_work
        self.safe, self.noise = safe, noise

    def link(self, y, method, metric, ties):
        """Z, or None if the general route must decide."""
        if not (type(y) is ndarray and type(method) is type(metric) is type(ties) is str):
            return None
        kind, known = y.dtype, METHODS.get(method)
        cdef bint canonical = not (<str>ties == "auto" or <str>ties == "scipy")
        cdef bint floats = kind is FLOAT64 or kind is FLOAT32
        if known is None or (canonical and <str>ties != "canonical") or not (
                floats or (kind.kind in "fiub" and kind.itemsize <= 8)):
            return None
        cdef Job job = Job.__new__(Job)
        cdef Given given = Given.__new__(Given)
        job.set_up(1, None)
        PyObject_GetBuffer(y, &given.view, PyBUF_STRIDES)
        try:
            if given.view.ndim == 1 or (given.view.ndim == 2 and <str>metric == "precomputed"):
                return self.link_given(job, given, known, canonical) if floats else None
            if given.view.ndim == 2 and metric in self.metrics:
                return self.link_points(job, y, given.view.shape[0], given.view.shape[1], known,
                                        self.metrics[metric], canonical)
        except DistanceOutOfRange:
            pass
        return None

    cdef link_given(self, Job job, Given given, Method method, bint canonical):
        cdef const Py_buffer* view = &given.view
        cdef idx n = view.shape[0] if view.ndim == 2 else <idx>sqrt(2.0 * view.shape[0]) + 1
        cdef idx addresses = <idx>view.buf | view.strides[0] | view.strides[view.ndim - 1]
        if not 2 <= n <= self.most_points or addresses % view.itemsize or (
                view.shape[1] != n if view.ndim == 2 else n * (n - 1) != 2 * view.shape[0]):
            return None
        given.set_up(job, n, 1)
        if view.ndim == 2 and not self.is_symmetric(given):
            return None
        given.averaged &= canonical
        cdef const slot_t* order = DistanceRanker().run(given, MOST_HELD) if canonical else NULL
        Z = link_in_matrix(given, method, canonical, order, order)
        if method != SINGLE and (may_have_underflowed(Z) or (
                is_geometric(method) and (<double*>address_of(Z))[2] < 0)):
            return None
        return Z

    cdef bint is_symmetric(self, Given given) noexcept:
        """With a zero diagonal, and within a tenth of the noise; if not exactly, it is averaged."""
        cdef idx i, j, n = given.n
        cdef double a, b, noise = self.noise / 10
        for i in range(n):
            if not fabs(given.value(i, i)) <= noise * fabs(given.value(i, n - 1 if i == 0 else 0)):
                return False
            for j in range(i + 1, n):
                a, b = given.value(i, j), given.value(j, i)
                if a != b:
                    if not fabs(a - b) <= noise * min(fabs(a), fabs(b)):
                        return False
                    given.averaged = True
        given.by_rows = not given.averaged
        return True

    cdef link_points(self, Job job, y, idx n, idx features, Method method, tuple metric,
                     bint canonical):
        cdef Formula formula = <Formula><int>metric[0]
        # A square array might hold distances.
        if not (2 <= n <= self.most_points and 0 < features <= self.most_work // (n * n)) or (
                n == features or (is_geometric(method) and formula != EUCLIDEAN)):
            return None
        X = as_array(y, FLOAT64, "C")
        cdef const double* rows = <double*>address_of(X)
        cdef const double* points = rows
        cdef const slot_t* order = NULL
        cdef double* copy
        cdef idx k
        if <size_t>rows % sizeof(double):
            return None
        cdef Extent extent = extent_of(job, rows, n, features, features)
        job.tick(0)
        cdef double size = extent.least_size if formula == COSINE else extent.largest
        if not (1 / self.safe < size and extent.largest < self.safe):
            return None
        if metric[1]:
            if extent.constant_rows:
                return None
            centred = X - X.sum(1, None, None, True) / features
            points = <double*>address_of(centred)
        if canonical:
            order = rank_coordinates(job, rows, n, features).order
            copy = <double*>job.take(n * features, sizeof(double))
            for k in range(n):
                memcpy(copy + k * features, points + order[k] * features, features * sizeof(double))
            points = copy
        cdef Computed source = Computed.__new__(Computed)
        source.parameter = features
        if formula >= MATCHING:
            copy = <double*>job.take(n * ceil_div(features, 64), sizeof(uint64_t))
            pack_bits(<char*>points, sizeof(double), n, features, <uint64_t*>copy)
            points, features = copy, ceil_div(features, 64)
        source.set_up(job, points, n, features, formula)
        Z = link_in_matrix(source, method, canonical, NULL, order)
        if formula == COSINE:
            level_heights(job, <double*>address_of(Z), len(Z), rows, n, features)
        return Z


cdef link_in_matrix(Distances source, Method method, bint canonical, const slot_t* points,
                    const slot_t* labels):
    """What the planner does with so few points."""
    cdef Forest forest = new_forest(source.job, source.n)
    cdef TieBreaker ties = canonical_ties(source) if canonical else EXACT_TIES
    if method == SINGLE:
        run_plain_prim(source, forest, ties, points)
    elif is_reducible(method):
        run_chain(new_matrix(source, forest, ties, method, points), INFINITY)
    elif canonical:
        run_closest(new_matrix(source, forest, ties, method, points), False)
    else:
        run_heap(new_matrix(source, forest, ties, method, points))
    return linkage_matrix(forest, ties, labels, False)
