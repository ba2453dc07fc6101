# The part of a tree that a dendrogram shows.

cdef struct Branching:
    slot_t node
    slot_t sides_done
    slot_t gap
    double left_x


def outline(Tree tree not None, const unsigned char[::1] flipped, idx first_row, idx last_level):
    """Walk the tree, opening only rows from `first_row` that lie no deeper than `last_level`.

    Returns the tips from left to right and, for the links in post-order: their rows, the gap
    between tips that each one spans, and the x of their two legs. Tip k stands at x = 10 k + 5.
    """
    cdef idx n = tree.n, level = 0, tip_count = 0, link_count = 0, row
    tree.require_length(flipped.shape[0], n - 1)
    cdef slot_t[::1] tips = np.empty(n, np.int32)
    cdef slot_t[::1] rows = np.empty(n - 1, np.int32)
    cdef slot_t[::1] gaps = np.empty(n - 1, np.int32)
    cdef double[:, ::1] legs = np.empty((n - 1, 2))
    cdef Job job = Job()
    cdef Branching* path = <Branching*>job.take(n + 1, sizeof(Branching))
    cdef Branching* visit
    cdef double x = 0  # of the node that was finished last
    with nogil:
        path[0].node, path[0].sides_done = <slot_t>(2 * n - 2), 0
        while level >= 0:
            visit = &path[level]
            row = visit.node - n
            # SciPy opens row 0 at any level; the same call must give the same picture.
            if row < max(first_row, 0) or (level > last_level and row > 0):
                tips[tip_count] = visit.node
                x = 10 * tip_count + 5
                tip_count += 1
                level -= 1
            elif visit.sides_done < 2:
                visit.left_x, visit.gap = x, <slot_t>(tip_count - 1)
                level += 1
                row = tree.row_below(row, visit.sides_done ^ flipped[row])
                path[level].node, path[level].sides_done = <slot_t>(n + row), 0
                visit.sides_done += 1
            else:
                rows[link_count], gaps[link_count] = <slot_t>row, visit.gap
                legs[link_count, 0], legs[link_count, 1] = visit.left_x, x
                x = (visit.left_x + x) / 2
                link_count += 1
                level -= 1
    return (
        np.asarray(tips)[:tip_count],
        np.asarray(rows)[:link_count],
        np.asarray(gaps)[:link_count],
        np.asarray(legs)[:link_count],
    )
