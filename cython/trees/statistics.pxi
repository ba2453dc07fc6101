# Values that are gathered over each merge's descendants or ancestors.


def largest_below(Tree tree not None, values):
    """For each row, the largest of the rows' values in its subtree."""
    result = np.array(values, np.float64)
    cdef double[::1] largest = result
    cdef idx row, below
    cdef int side
    tree.require_length(largest.shape[0], tree.n - 1)
    with nogil:
        for row in range(tree.n - 1):
            for side in range(2):
                below = tree.row_below(row, side)
                if below >= 0:
                    largest[row] = max(largest[row], largest[below])
    return result


def least_above(Tree tree not None, values):
    """For each row, the least of the rows' values on its way to the root."""
    result = np.array(values, np.float64)
    cdef double[::1] least = result
    cdef idx row, below
    cdef int side
    tree.require_length(least.shape[0], tree.n - 1)
    with nogil:
        for row in reversed(range(tree.n - 1)):
            for side in range(2):
                below = tree.row_below(row, side)
                if below >= 0:
                    least[below] = min(least[below], least[row])
    return result


def inconsistency(Tree tree not None, idx depth):
    """Mean, deviation, count and coefficient of the heights within `depth` levels of each row.

    The sums run in post-order, without centring, because only SciPy's rounding gives SciPy's
    clusters where a coefficient equals the threshold or the heights are tied.
    """
    cdef idx row, level, below, count
    cdef double height, total, squares, variance, deviation, unit
    cdef int exponent
    cdef Job job = Job()
    result = np.zeros((tree.n - 1, 4))
    cdef double[:, ::1] R = result
    cdef slot_t* path = job.slots(max(depth, 1))
    cdef slot_t* sides_done = job.slots(max(depth, 1))
    frexp(tree.height[tree.n - 2], &exponent)
    unit = ldexp(1, exponent - 1) if abs(exponent) > 400 else 1  # keeps the squares in range
    with nogil:
        for row in range(tree.n - 1):
            total = squares = 0
            count = level = 0
            path[0], sides_done[0] = <slot_t>row, 0
            while level >= 0:
                if level + 1 < depth and sides_done[level] < 2:
                    below = tree.row_below(path[level], sides_done[level])
                    sides_done[level] += 1
                    if below >= 0:
                        level += 1
                        path[level], sides_done[level] = <slot_t>below, 0
                else:
                    height = tree.height[path[level]] / unit
                    total += height
                    squares += height * height
                    count += 1
                    level -= 1
            R[row, 0] = total / count * unit
            R[row, 2] = count
            variance = (squares - total * total / count) / (count - 1) if count > 1 else 0
            if variance > 0:
                deviation = sqrt(variance) * unit
                R[row, 1] = deviation
                R[row, 3] = (tree.height[row] - R[row, 0]) / deviation
            job.tick(5 * count)
    return result
