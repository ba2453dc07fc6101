# Flat clusters. A cut is given as `joined`, a flag for each row: all below it is one cluster.


def cluster_tops(Tree tree not None, const unsigned char[::1] joined):
    """For each node, the highest joined node above it, or else itself."""
    cdef idx row, n = tree.n
    tree.require_length(joined.shape[0], n - 1)
    result = np.empty(2 * n - 1, np.int32)
    cdef slot_t* top = <slot_t*>address_of(result)
    cdef Pair pair
    cdef bint inside
    with nogil:
        top[2 * n - 2] = <slot_t>(2 * n - 2)
        for row in reversed(range(n - 1)):
            pair = tree.pair[row]
            inside = joined[row] or top[n + row] != n + row
            top[pair.left] = top[n + row] if inside else pair.left
            top[pair.right] = top[n + row] if inside else pair.right
    return result


def label_by_appearance(Tree tree not None, const unsigned char[::1] joined, int64_t[::1] labels):
    """Number the clusters from 0, in the order in which the input rows meet them."""
    tree.require_length(labels.shape[0], tree.n)
    cdef const slot_t[::1] top = cluster_tops(tree, joined)
    cdef slot_t[::1] number = np.zeros(2 * tree.n - 1, np.int32)
    cdef slot_t clusters = 0
    cdef idx leaf
    with nogil:
        for leaf in range(tree.n):
            if number[top[leaf]] == 0:
                clusters += 1
                number[top[leaf]] = clusters
            labels[leaf] = number[top[leaf]] - 1


def label_depth_first(Tree tree not None, const unsigned char[::1] joined):
    """Number the clusters from 1 as fcluster does: left to right, but a leaf after its sibling."""
    cdef idx row, left, right, n = tree.n
    tree.require_length(joined.shape[0], n - 1)
    result = np.empty(2 * n - 1, np.int32)
    cdef slot_t* first = <slot_t*>address_of(result)  # the lowest label below each node
    cdef slot_t[::1] clusters = np.empty(n - 1, np.int32)  # how many lie below each row
    with nogil:
        for row in range(n - 1):
            clusters[row] = 1
            if not joined[row]:
                left, right = tree.row_below(row, 0), tree.row_below(row, 1)
                clusters[row] = clusters[left] if left >= 0 else 1
                clusters[row] += clusters[right] if right >= 0 else 1
        first[2 * n - 2] = 1
        for row in reversed(range(n - 1)):
            left, right = tree.row_below(row, 0), tree.row_below(row, 1)
            if left < 0 <= right:
                left, right = right, left
            first[n + left] = first[n + right] = first[n + row]
            if clusters[row] > 1:
                first[n + right] += clusters[left] if left >= 0 else 1
            else:
                if left >= 0:
                    clusters[left] = 1
                if right >= 0:
                    clusters[right] = 1
    return result[:n].copy()


def uniform_nodes(Tree tree not None, const int64_t[::1] labels):
    """For each node, one of its leaves if they all bear the same label, or else -1."""
    cdef idx row, n = tree.n
    tree.require_length(labels.shape[0], n)
    result = np.arange(2 * n - 1, dtype=np.int32)
    cdef slot_t* leaf = <slot_t*>address_of(result)
    cdef slot_t left, right
    with nogil:
        for row in range(n - 1):
            left, right = leaf[tree.pair[row].left], leaf[tree.pair[row].right]
            leaf[n + row] = left if min(left, right) >= 0 and labels[left] == labels[right] else -1
    return result
