# How far a square matrix is from symmetric.

cdef enum:
    SQUARE_TILE = 64  # a tile and its mirror image stay in L1


cdef struct Asymmetry:
    double largest, excess
    idx i, j
    bint exact


@cython.final
cdef class SymmetryCheck:
    cdef Given given
    cdef double rtol
    cdef Asymmetry* strips

    cdef void strip(self, idx strip, int thread) noexcept nogil:
        if self.given.view.itemsize == 4:
            compare_strip(self, <float*>NULL, strip, thread)
        else:
            compare_strip(self, <double*>NULL, strip, thread)


cdef void compare_strip(SymmetryCheck check, const stored* _type, idx strip,
                        int thread) noexcept nogil:
    cdef Asymmetry worst = Asymmetry(0, 0, 0, 0, True)
    cdef idx i, j, top = strip * SQUARE_TILE, left = top, n = check.given.n
    cdef double a, b, excess
    while left < n and not check.given.job.halted(thread, SQUARE_TILE * SQUARE_TILE):
        for j in range(left + SQUARE_TILE, min(n, left + 2 * SQUARE_TILE)):
            for i in range(top, min(n, top + SQUARE_TILE), 8):
                prefetch(check.given.entry(j, i))
        for i in range(top, min(n, top + SQUARE_TILE)):
            for j in range(max(left, i), min(n, left + SQUARE_TILE)):
                a, b = (<stored*>check.given.entry(i, j))[0], (<stored*>check.given.entry(j, i))[0]
                if fabs(a) > worst.largest:
                    worst.largest = fabs(a)
                if a - b != 0:  # NaN and infinity come here too
                    excess = fabs(a - b) - check.rtol * fabs(a)
                    worst.exact = False
                    if not excess <= worst.excess and worst.excess < INFINITY:
                        worst.excess = excess if excess == excess else INFINITY
                        worst.i, worst.j = i, j
        left += SQUARE_TILE
    check.strips[strip] = worst


def asymmetry(Job job, matrix, double rtol):
    """For each strip of rows of a square matrix, a dict: its `largest` entry, whether it is
    `exact`ly symmetric, and the entry `i`, `j` whose mirror image is farthest beyond `rtol`, by
    `excess`."""
    cdef SymmetryCheck check = SymmetryCheck.__new__(SymmetryCheck)
    cdef idx k, n = len(matrix), strips = ceil_div(n, SQUARE_TILE)
    check.given, check.rtol = Given(job, matrix, n), rtol
    check.strips = <Asymmetry*>job.take(strips, sizeof(Asymmetry))
    with nogil:
        job.each(<Work>SymmetryCheck.strip, <void*>check, strips, SQUARE_TILE * n)
    return [check.strips[k] for k in range(strips)]
