"""The kernels. This one module is compiled once per instruction set.

- A driver (drivers/) decides which pair merges next, and records it in a Forest.
- An index (indexes/) tells the driver who is near a cluster.
- A tie-breaker (ties/) decides between candidates that are about equally near.

An index may search with sloppy arithmetic if it returns every candidate within a proven bound of
the best. Only float64 code with a fixed order of operations decides a merge or writes a height,
so the result depends on neither the vector width nor the number of threads.

A cluster lives in a slot: the number of its last point, in input order under SciPy's ties and in
rank order under canonical ties. When slots x < y merge, x dies and the union keeps y.

The folders below are layers. A file uses only the files included before it, and cimports what it
uses of the .pxd headers; tests/test_layers.py checks both.
"""

include "core/prelude.pxi"
include "core/job.pxi"
include "core/parallel_sort.pxi"
include "core/round_robin.pxi"
include "core/min_tree.pxi"
include "core/slot_set.pxi"
include "core/pair_cache.pxi"
include "core/forest.pxi"
include "core/effort.pxi"

include "distances/coordinates.pxi"
include "distances/distances.pxi"
include "distances/given.pxi"
include "distances/symmetry.pxi"
include "distances/gaps.pxi"
include "distances/sphere.pxi"
include "distances/formulas.pxi"
include "distances/by_formula.pxi"
include "distances/bit_lists.pxi"
include "distances/computed.pxi"
include "distances/sparse.pxi"
include "distances/ranks.pxi"
include "distances/called.pxi"
include "distances/edges.pxi"
include "distances/active_set.pxi"
include "distances/sweeps.pxi"
include "distances/by_cluster.pxi"

include "ties/tie_breaker.pxi"
include "ties/ranking.pxi"
include "ties/duplicates.pxi"
include "ties/sketch.pxi"
include "ties/signatures.pxi"
include "ties/by_distances.pxi"
include "ties/recurrence.pxi"
include "ties/replay.pxi"
include "ties/no_ties.pxi"

include "indexes/index.pxi"
include "indexes/lists.pxi"
include "indexes/executor.pxi"
include "indexes/nearest_few.pxi"
include "indexes/rows/scanned_rows.pxi"
include "indexes/rows/matrix.pxi"
include "indexes/rows/row_pool.pxi"
include "indexes/rows/row_pass.pxi"
include "indexes/rows/row_store.pxi"
include "indexes/rows/rows.pxi"
include "indexes/rows/row_cache.pxi"
include "indexes/rows/lasting_lists.pxi"
include "indexes/rows/rows_and_lists.pxi"
include "indexes/rows/inverting_rows.pxi"
include "indexes/centroids.pxi"
include "indexes/kd_tree/kd_tree.pxi"
include "indexes/kd_tree/kd_index.pxi"
include "indexes/kd_tree/members.pxi"
include "indexes/filter/filter.pxi"
include "indexes/filter/list_filter.pxi"
include "indexes/filter/filter_index.pxi"
include "indexes/filter/packed_centroids.pxi"
include "indexes/filter/watching_index.pxi"
include "indexes/graph/graph_index.pxi"
include "indexes/graph/stored_edges.pxi"
include "indexes/graph/touching_centroids.pxi"
include "indexes/graph/touching_points.pxi"
include "indexes/frontiers/prim_queue.pxi"
include "indexes/frontiers/frontier.pxi"
include "indexes/frontiers/row_frontier.pxi"
include "indexes/frontiers/kd_lists.pxi"
include "indexes/frontiers/kd_frontier.pxi"
include "indexes/frontiers/filter_frontier.pxi"

include "drivers/chain.pxi"
include "drivers/rounds.pxi"
include "drivers/heap.pxi"
include "drivers/closest.pxi"
include "drivers/equal_points.pxi"
include "drivers/prim.pxi"
include "drivers/plain_prim.pxi"
include "drivers/oldest_pair.pxi"
include "drivers/kruskal.pxi"
include "drivers/numbering.pxi"

include "trees/tree.pxi"
include "trees/cuts.pxi"
include "trees/statistics.pxi"
include "trees/outline.pxi"
include "trees/cophenetic.pxi"
include "trees/ordering.pxi"

include "entry/linkage.pxi"
include "entry/graph.pxi"
include "entry/short_cut.pxi"
include "entry/audit.pxi"
include "entry/remote.pxi"
include "entry/worker.pxi"
