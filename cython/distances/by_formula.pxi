# What the distances by a formula share, however the points are stored.

from distances.sums cimport Tile


cpdef double cosine_noise(idx features) noexcept:
    """The error to expect of a cosine distance: its roundings add up like a random walk."""
    return (8 + 2 * sqrt(features)) * DBL_EPSILON


cdef class ByFormula(Distances):
    cdef object prepared  # which keeps the arrays alive
    cdef Formula formula
    cdef const double* weights
    cdef double parameter, ceiling
    cdef double* extra  # by point: its norm, its count of bits or gaps, or its offset

    @cython.final
    cdef Formula read(self, prepared) except *:
        """Take the numbers of an agglo._input.prepared.Prepared, and return its formula."""
        self.prepared, self.parameter, self.ceiling = prepared, prepared.parameter, prepared.ceiling
        if prepared.weights is not None:
            self.weights = <double*>address_of(prepared.weights)
        return Formula[prepared.formula.upper()]

    @cython.final
    cdef void describe(self, Job job, idx n, Formula formula, idx features,
                       double terms) noexcept:
        """A pair adds up so many terms."""
        self.job, self.n, self.formula, self.checked = job, n, formula, True
        self.squared = formula == SQEUCLIDEAN
        self.cost = 0.5 + terms * (15 if formula in (MINKOWSKI, JENSENSHANNON) else
                                   0.04 * features if formula == MAHALANOBIS else
                                   1 if formula == HAVERSINE else 0.05)
        # These subtract numbers near 1, so their error does not shrink with the distance.
        if formula == COSINE:
            self.noise, self.error = cosine_noise(features), (features + 8) * DBL_EPSILON
        elif formula == CORRELATION:  # whose sums may lose three bits as they are centred
            self.noise = 8 * cosine_noise(features)
        elif formula == GOWER:
            self.noise = 4 * DBL_EPSILON
        elif formula == JENSENSHANNON:
            self.square_noise = cosine_noise(features)

    @cython.final
    cdef inline Tile new_tile(self, const double* weights, idx features) noexcept nogil:
        cdef Tile tile
        tile.w, tile.features = weights, features
        tile.p, tile.ceiling = self.parameter, self.ceiling
        tile.narrow = tile.missing = tile.sparse = False
        return tile

    cdef double least_size(self) noexcept:
        """As in an Extent."""
        abstract()

    cdef double offset(self) noexcept:
        if self.formula == HAVERSINE:
            return self.parameter
        if self.weights or self.formula not in (EUCLIDEAN, SQEUCLIDEAN, CITYBLOCK, CHEBYSHEV,
                                                MINKOWSKI):
            return 0
        cdef double least_size = self.least_size()
        return least_size if least_size < INFINITY else 0
