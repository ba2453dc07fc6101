# Spearman's distance: ranks within rows, and where values are missing, within each pair.


def ranks_in_rows(const double[:, ::1] X, const idx[:, ::1] order, double[:, ::1] ranks):
    """Ranks from 0, and their mean among equal values; what is not finite stays. `order` sorts."""
    cdef idx i, k, first, end, features = X.shape[1]
    cdef double value
    with nogil:
        for i in range(X.shape[0]):
            end = 0
            while end < features:
                first, value, end = end, X[i, order[i, end]], end + 1
                while end < features and X[i, order[i, end]] == value:
                    end += 1
                if fabs(value) <= DBL_MAX:
                    value = 0.5 * (first + end - 1)
                for k in range(first, end):
                    ranks[i, order[i, k]] = value


@cython.final
cdef class RankedInPairs(Distances):
    """RankedInPairs(job, prepared), whose points are int32: levels below the number of features,
    in the order of the values, and that number for a missing one. Its sums are exact."""
    cdef object prepared
    cdef const slot_t* levels
    cdef slot_t** scratch  # by thread
    cdef idx features

    def __init__(self, Job job, prepared):
        cdef int thread
        self.job, self.prepared, self.levels = job, prepared, <slot_t*>address_of(prepared.points)
        self.n, self.features = prepared.points.shape
        self.cost, self.noise, self.checked = 10 + 2 * self.features, 8 * DBL_EPSILON, True
        self.scratch = <slot_t**>job.take(job.workers, sizeof(slot_t*))
        for thread in range(job.workers):
            self.scratch[thread] = job.slots(2 * self.features + 2)

    cdef void fill(self, const slot_t* rows, idx count, const Columns* columns,
                   double* out, idx stride, int thread) noexcept nogil:
        cdef idx r, k
        for r in range(count):
            for k in range(columns.count):
                out[r * stride + k] = self.between(rows[r], columns.ids[k], self.scratch[thread])

    cdef inline double between(self, idx i, idx j, slot_t* of_u) noexcept nogil:
        cdef idx f, features = self.features
        cdef const slot_t* u = self.levels + i * features
        cdef const slot_t* v = self.levels + j * features
        cdef slot_t* of_v = of_u + features + 1  # by level: first a count, and then a rank
        cdef slot_t both, common = 0
        cdef int64_t product = 0
        memset(of_u, 0, (2 * features + 2) * sizeof(slot_t))
        for f in range(features):
            both = (u[f] != features) & (v[f] != features)
            of_u[u[f]] += both
            of_v[v[f]] += both
            common += both
        cdef double squares = centre_ranks(of_u, features, common)
        squares *= centre_ranks(of_v, features, common)
        for f in range(features):
            product += <int64_t>of_u[u[f]] * of_v[v[f]]
        return first_lane(cosine_distance(splat(product / sqrt(squares))))


cdef inline int64_t centre_ranks(slot_t* counts, idx levels, slot_t total) noexcept nogil:
    """Replace each level's count by twice its rank less their mean. Returns the sum of squares."""
    cdef int64_t squares = 0
    cdef slot_t count, below = -total
    cdef idx level
    for level in range(levels):
        count = counts[level]
        counts[level], below = below + count, below + 2 * count
        squares += <int64_t>counts[level] * counts[level] * count
    return squares
