# Constructs the index and driver that a plan on a graph names, and runs them.

cdef dict GRAPH_INDEXES = {
    "stored edges": StoredEdges, "touching centroids": TouchingCentroids,
    "touching sums": TouchingSums, "touching points": TouchingPoints,
}


cdef GraphIndex new_graph_index(plan, Distances source, Edges edges, Forest forest,
                                TieBreaker ties):
    cdef GraphIndex index = GRAPH_INDEXES[plan.index]()
    index.attach(forest, ties, METHODS[plan.method], 1)
    index.build(source, edges)
    return index


def link_on_graph(plan, Distances source, Edges edges, labels, bint as_found, double limit):
    """The rows of Z that merge, up to the limit or further. Slot k is leaf labels[k], or k."""
    cdef Forest forest = forest_of(source, source.n)
    cdef TieBreaker ties = canonical_ties(source) if plan.tie_breaker == "ranks" else EXACT_TIES
    cdef idx mark = source.job.mark()
    if plan.driver == "kruskal":
        run_kruskal(edges, forest)
    elif plan.driver == "oldest pair":
        run_oldest_pair(new_graph_index(plan, source, edges, forest, ties), limit)
    else:
        run_kruskal(edges, forest)  # to count the merges that the graph allows
        forest.wanted = forest.count
        forest.rewind()
        run_closest(new_graph_index(plan, source, edges, forest, ties), False)
    source.job.release(mark)
    return linkage_matrix(forest, ties, slots_of(labels), as_found)
