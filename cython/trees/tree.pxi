# A linkage matrix, checked once and copied, so that the other kernels can index with it blindly.
#
# Leaves are nodes 0 to n - 1, and row k of Z makes node n + k. A child's number is below its
# parent's, so a loop over the rows goes up the tree and the reversed loop goes down it; nothing
# recurses. A leaf's *position* is its place from the left, and each node covers a run of them.

cdef idx MOST_LEAVES = 1 << 30  # node numbers reach 2n, and are stored in 32 bits
# `1 - cosine` can fall below zero: by about 2e-16 in float64, and by up to 1e-6 in float32.
cdef double NEGATIVE_NOISE = 1e-5


cdef struct Pair:
    slot_t left, right


@cython.final
cdef class Tree:
    """Tree(Z): raises ValueError unless the first three columns of Z describe a binary tree."""
    cdef readonly idx n
    cdef readonly object children  # (n - 1, 2)
    cdef readonly object heights  # by row; rounding noise below zero is read as zero
    cdef readonly object sizes  # by node, counted here
    cdef Pair* pair
    cdef double* height
    cdef slot_t* size
    cdef readonly idx miscounted  # the first row whose fourth column is not its size, or -1

    def __init__(self, const double[:, ::1] Z):
        cdef idx n = Z.shape[0] + 1, row, side, child
        cdef double number, height, lowest = 0, tallest = 1
        if not 2 <= n <= MOST_LEAVES or Z.shape[1] != 4:
            raise ValueError(f"must have 4 columns and 1 to {MOST_LEAVES - 1:,} rows.")
        self.n, self.miscounted = n, -1
        self.children = np.empty((n - 1, 2), np.int32)
        self.heights = np.empty(n - 1)
        self.sizes = np.empty(2 * n - 1, np.int32)
        self.pair = <Pair*>address_of(self.children)
        self.height = <double*>address_of(self.heights)
        self.size = <slot_t*>address_of(self.sizes)
        cdef slot_t* children = <slot_t*>self.pair
        cdef slot_t* size = self.size
        cdef unsigned char[::1] used = np.zeros(2 * n - 1, np.uint8)
        cdef slot_t members
        with nogil:
            for child in range(n):
                size[child] = 1
            for row in range(n - 1):
                members = 0
                for side in range(2):
                    number = Z[row, side]
                    if not 0 <= number < n + row or number != <idx>number:
                        with gil:
                            raise ValueError(misnumbered(number, row))
                    child = <idx>number
                    if used[child]:
                        with gil:
                            raise ValueError(
                                f"uses the same cluster more than once: {child}, in row {row}."
                            )
                    used[child] = True
                    children[2 * row + side] = <slot_t>child
                    members += size[child] if child >= n else 1
                size[n + row] = members
                if Z[row, 3] != members:
                    if n > 2 and not 0 <= Z[row, 3] <= n:  # SciPy's own range
                        with gil:
                            raise ValueError(
                                ("contains negative counts" if Z[row, 3] < 0
                                 else "contains excessive observations in a cluster")
                                + f": {Z[row, 3]:g}, in row {row}."
                            )
                    if self.miscounted < 0:
                        self.miscounted = row
                height = Z[row, 2]
                if height != height:
                    with gil:
                        raise ValueError(f"contains a NaN distance, in row {row}.")
                self.height[row] = max(height, 0.0)
                lowest = min(lowest, height)
                if height < INFINITY:
                    tallest = max(tallest, height)
        if lowest < -NEGATIVE_NOISE * tallest:
            raise ValueError(
                f"contains negative distances: {lowest:g}, in row {np.argmin(Z[:, 2])}."
            )

    cdef inline idx row_below(self, idx row, int side) noexcept nogil:
        """The row that made this row's left (0) or right (1) child; negative for a leaf."""
        return (self.pair[row].right if side else self.pair[row].left) - self.n

    def starts(self):
        """The position of each node's first leaf."""
        result = np.empty(2 * self.n - 1, np.int32)
        cdef slot_t* start = <slot_t*>address_of(result)
        cdef idx row, n = self.n
        cdef Pair pair
        with nogil:
            start[2 * n - 2] = 0
            for row in reversed(range(n - 1)):
                pair = self.pair[row]
                start[pair.left] = start[n + row]
                start[pair.right] = start[n + row] + (self.size[pair.left] if pair.left >= n else 1)
        return result

    def leaves(self):
        """The leaf at each position."""
        cdef const slot_t[::1] start = self.starts()
        result = np.empty(self.n, np.int32)
        cdef slot_t* leaves = <slot_t*>address_of(result)
        cdef idx leaf
        with nogil:
            for leaf in range(self.n):
                leaves[start[leaf]] = <slot_t>leaf
        return result

    cdef int require_length(self, idx length, idx expected) except -1:
        if length != expected:
            raise ValueError(f"Expected {expected} values for {self.n} leaves, not {length}.")
        return 0


cdef str misnumbered(double number, idx row):
    if number < 0:
        fault = "contains negative indices"
    elif number != number or number % 1:
        fault = "contains indices that are not whole numbers"
    else:
        fault = "uses non-singleton cluster before it is formed"
    return f"{fault}: {number:.15g}, in row {row}."
