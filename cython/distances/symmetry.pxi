# How far a square matrix is from symmetric.

from core.threads cimport Task, Work

cdef enum:
    SQUARE_TILE = 64  # a tile's mirror image stays in L1


cdef struct Asymmetry:
    double largest, excess
    idx i, j
    bint exact


cdef struct SymmetryCheck:
    double rtol
    bint endless  # whether a distance may be inf
    Asymmetry* strips


cdef void compare_strip(Given given, const SymmetryCheck* check, idx strip,
                        int thread) noexcept nogil:
    if given.view.itemsize == 4:
        compare_tiles(given, <float*>NULL, check, strip, thread)
    else:
        compare_tiles(given, <double*>NULL, check, strip, thread)


cdef void compare_tiles(Given given, const stored* _type, const SymmetryCheck* check, idx strip,
                        int thread) noexcept nogil:
    cdef Asymmetry worst = Asymmetry(0, 0, 0, 0, True)
    cdef double mirror[SQUARE_TILE * (SQUARE_TILE + 8)]  # padded against cache set conflicts
    cdef double own[SQUARE_TILE]
    cdef double* other
    cdef const char* line
    cdef idx i, j, top = strip * SQUARE_TILE, left = top, n = given.n
    cdef idx width, height = min(<idx>SQUARE_TILE, n - top), step = given.step
    cdef vec a, gap, largest = splat(0), gaps = splat(0), rtol = splat(check.rtol)
    cdef unsigned settled
    cdef double excess
    while left < n and not given.job.halted(thread, SQUARE_TILE * SQUARE_TILE):
        width = min(<idx>SQUARE_TILE, n - left)
        for j in range(width):
            line = given.entry(left + j, top)
            for i in range(SQUARE_TILE // 8):
                prefetch(given.entry(min(left + j + 16, n - 1), top + 8 * i))
            for i in range(height):
                mirror[i * (SQUARE_TILE + 8) + j] = (<stored*>(line + i * step))[0]
        for i in range(height):
            line, other = given.entry(top + i, left), mirror + i * (SQUARE_TILE + 8)
            for j in range(SQUARE_TILE // 8):
                prefetch(line + (SQUARE_TILE + 8 * j) * step)
            for j in range(width):
                own[j] = (<stored*>line)[j] if step == sizeof(stored) else (
                    (<stored*>(line + j * step))[0])
            for j in range(width, SQUARE_TILE):
                own[j] = other[j] = 0
            if check.endless:
                for j in range(width):
                    if own[j] == other[j] == INFINITY:
                        own[j] = other[j] = 0
            if left == top:  # the diagonal is not a distance
                own[i] = other[i] = 0
            settled = (1 << LANES) - 1
            for j in range(SQUARE_TILE // LANES):
                a = load(own + j * LANES)
                gap = vabs(a - load(other + j * LANES))
                largest, gaps = vmax(vabs(a), largest), gaps + gap
                settled &= lanes_upto(gap - rtol * vabs(a), splat(worst.excess))
            if settled == (1 << LANES) - 1:
                continue
            for j in range(width):
                excess = fabs(own[j] - other[j]) - check.rtol * fabs(own[j])
                if not excess <= worst.excess and worst.excess < INFINITY:  # NaN comes here too
                    worst.excess = excess if excess == excess else INFINITY
                    worst.i, worst.j = min(top + i, left + j), max(top + i, left + j)
        left += SQUARE_TILE
    worst.largest = -least_lane(-largest)
    worst.exact = lanes_upto(gaps, splat(0)) == (1 << LANES) - 1
    check.strips[strip] = worst


def asymmetry(Job job, matrix, double rtol, bint endless):
    """For each strip of rows of a square matrix, a dict: its `largest` entry, whether it is
    `exact`ly symmetric, and the entry `i`, `j` whose mirror image is farthest beyond `rtol`, by
    `excess`."""
    cdef idx k, n = len(matrix), strips = ceil_div(n, SQUARE_TILE)
    cdef SymmetryCheck check = SymmetryCheck(
        rtol, endless, <Asymmetry*>job.take(strips, sizeof(Asymmetry)))
    given = Given(job, matrix, n)
    job.run(Task(<Work>compare_strip, <void*>given, &check), strips, SQUARE_TILE * n)
    return [check.strips[k] for k in range(strips)]
