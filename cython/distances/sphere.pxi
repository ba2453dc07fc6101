# Places as unit vectors, and the angles that their chords span. By Taylor's series, since the last
# bits of a library's sine depend on the processor.

from libc.math cimport M_PI, M_PI_2, rint

from distances.sums cimport TILE

cdef enum:
    SINE_TERMS = 9  # enough up to pi / 4
    ARC_TERMS = 24  # enough up to 1 / 2

cdef double REST_OF_PI_2 = 6.123233995736766e-17  # beyond M_PI_2


cdef inline (double, double) cosine_and_sine(double angle) noexcept nogil:
    """Of at most two pi either way."""
    cdef int k, quarters = <int>rint(angle / M_PI_2)
    cdef double x = (angle - quarters * M_PI_2) - quarters * REST_OF_PI_2, cosine = 1, sine = 1
    for k in range(SINE_TERMS, 0, -1):
        cosine = 1 - cosine * (x * x * (1.0 / (2 * k * (2 * k - 1))))
        sine = 1 - sine * (x * x * (1.0 / (2 * k * (2 * k + 1))))
    sine *= x
    for k in range(quarters & 3):
        cosine, sine = -sine, cosine
    return cosine, sine


def unit_vectors(const double[:, ::1] places):
    """From latitudes and longitudes in radians."""
    vectors = new_array((len(places), 3))
    cdef double* out = <double*>address_of(vectors)
    cdef double across, x, y
    cdef idx i
    with nogil:
        for i in range(places.shape[0]):
            across, out[3 * i + 2] = cosine_and_sine(places[i, 0])
            x, y = cosine_and_sine(places[i, 1])
            out[3 * i], out[3 * i + 1] = across * x, across * y
    return vectors


cdef inline void chords_to_arcs(vec* values, int count, double radius) noexcept nogil:
    """In place, for up to a tile. A longer chord never gives a shorter arc."""
    cdef vec halves[TILE]
    cdef vec series[TILE]
    cdef vec arcsine, one = splat(1), half = splat(0.5)
    cdef int k, term
    for k in range(count):  # asin(h) is pi / 2 - 2 asin(sqrt((1 - h) / 2))
        halves[k], series[k] = vmin(one, half * values[k]), splat(0)
        values[k] = where_less(half, halves[k], vsqrt(half * (one - halves[k])), halves[k])
    for term in range(ARC_TERMS, 0, -1):
        for k in range(count):
            series[k] = (one + series[k]) * (values[k] * values[k] * splat(
                (2.0 * term - 1) ** 2 / (2 * term * (2 * term + 1))))
    for k in range(count):
        arcsine = values[k] + values[k] * series[k]
        values[k] = splat(radius) * where_less(half, halves[k], splat(M_PI) - splat(4) * arcsine,
                                               splat(2) * arcsine)


def arcs(chords, double radius):
    """The lengths on a sphere of this radius, for a vector of chords of the unit sphere."""
    values = np.resize(chords, round_up(len(chords), TILE * LANES))
    cdef double* run = <double*>address_of(values)
    cdef vec some[TILE]
    cdef idx start
    for start in range(0, len(values), TILE * LANES):
        memcpy(some, run + start, sizeof(some))
        chords_to_arcs(some, TILE, radius)
        memcpy(run + start, some, sizeof(some))
    return values[:len(chords)]
