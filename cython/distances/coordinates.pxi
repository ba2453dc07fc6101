# Single passes over the rows of C-ordered float64 points, before any distance is computed.

from distances.bitsets cimport pack_bits

cdef struct Extent:
    double largest  # of the absolute values: NaN if any is, and 0 if there is none
    double lowest
    double least_size  # the least of the rows' largest absolute values that is not 0
    idx constant_rows, zero_rows


cdef inline Extent extent_of(Job job, const double* X, idx n, idx features,
                             idx stride) noexcept nogil:
    """Unfinished if the job halts; the next tick() then raises."""
    cdef Extent extent = Extent(0, INFINITY, INFINITY, 0, 0)
    cdef vec lows, highs, values, sizes = splat(0)  # only a NaN makes a sum of sizes NaN
    cdef double low, high, size, total = 0
    cdef const double* row
    cdef idx i, k
    for i in range(n):
        row, low, high = X + i * stride, INFINITY, -INFINITY
        if features < LANES:
            for k in range(features):
                low, high, total = min(low, row[k]), max(high, row[k]), total + fabs(row[k])
        else:
            lows, highs = splat(low), splat(high)
            for k in range(ceil_div(features, LANES)):
                values = load(row + min(k * LANES, features - LANES))
                lows, highs, sizes = vmin(values, lows), vmax(values, highs), sizes + vabs(values)
            low, high = least_lane(lows), -least_lane(-highs)
        size = max(max(high, -low), 0)
        extent.largest = max(extent.largest, size)
        extent.least_size = min(extent.least_size, size if size else INFINITY)
        extent.lowest = min(extent.lowest, low)
        extent.constant_rows += low >= high
        extent.zero_rows += size == 0
        if job.halted(0, features):
            break
    if lanes_upto(splat(0), sizes + splat(total)) != (1 << LANES) - 1:
        extent.largest = NAN
    return extent


def extent(X):
    """The Extent as a dict."""
    cdef Job job = Job()
    cdef const double* values = <double*>address_of(X)
    cdef idx n, features
    cdef Extent found
    n, features = X.shape
    with nogil:
        found = extent_of(job, values, n, features, features)
    job.tick(0)
    return found


def row_shares(X):
    """The rows over their sums, and the `offsets` that Computed takes for jensenshannon."""
    cdef Job job = Job()
    cdef idx i, k, n, features
    n, features = X.shape
    shares, offsets = new_array((n, features)), new_array(n)
    cdef const double* row = <double*>address_of(X)
    cdef double* share = <double*>address_of(shares)
    cdef double* offset = <double*>address_of(offsets)
    cdef double total
    cdef bint undefined
    with nogil:
        for i in range(n):
            total, undefined = 0, False
            for k in range(features):
                total += row[k]
                undefined |= row[k] < 0
            undefined |= total == 0
            for k in range(features):
                share[k] = 0 if undefined else row[k] * (1 / total)
            offset[i] = INFINITY if undefined else i + 0 * total  # keeps NaN
            row, share = row + features, share + features
            job.tick(2 * features)
    return shares, offsets


def pack_bitsets(X, words):
    """pack_bits() on C-ordered arrays."""
    cdef const char* entries = address_of(X)
    cdef uint64_t* out = <uint64_t*>address_of(words)
    cdef idx n, features, itemsize = X.itemsize
    cdef bint binary
    n, features = X.shape
    with nogil:
        binary = pack_bits(entries, itemsize, n, features, out)
    return binary
