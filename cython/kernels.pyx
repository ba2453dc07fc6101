"""The clustering kernels. This one module is compiled once per instruction set.

Three families combine:

- a driver (drivers/) decides which pair merges next, and records it in a Forest;
- a space (spaces/) tells the driver who is near a cluster;
- a referee (referees/) decides between candidates that are about equally near.

A space may search with sloppy arithmetic if it returns every candidate within a proven bound of
the best. Only float64 code with a fixed order of operations decides a merge or writes a height,
so the result depends on neither the vector width nor the number of threads.

A cluster lives in a slot: the number of its last point, in input order under SciPy's ties and in
rank order under canonical ties. When slots x < y merge, x dies and the union keeps y.
"""

include "prelude.pxi"
include "job.pxi"
include "sorting.pxi"
include "min_tree.pxi"
include "methods.pxi"
include "forest.pxi"
include "coordinates.pxi"

include "distances/distances.pxi"
include "distances/given.pxi"
include "distances/symmetry.pxi"
include "distances/metrics.pxi"
include "distances/sums.pxi"
include "distances/flags.pxi"
include "distances/computed.pxi"
include "distances/called.pxi"
include "distances/roster.pxi"
include "distances/sweeps.pxi"

include "ranks/ranking.pxi"
include "ranks/sketch.pxi"
include "ranks/signatures.pxi"
include "ranks/by_distances.pxi"

include "referees/referee.pxi"
include "referees/row_replay.pxi"
include "referees/replay.pxi"
include "numbering.pxi"

include "spaces/space.pxi"
include "spaces/lists.pxi"
include "spaces/slot_set.pxi"
include "spaces/rows/unions.pxi"
include "spaces/rows/square.pxi"
include "spaces/rows/row_pool.pxi"
include "spaces/rows/row_pass.pxi"
include "spaces/rows/row_store.pxi"
include "spaces/rows/rows.pxi"
include "spaces/summaries/summaries.pxi"
include "spaces/summaries/equal_points.pxi"
include "spaces/summaries/box_tree.pxi"
include "spaces/summaries/boxes.pxi"
include "spaces/summaries/members.pxi"
include "spaces/summaries/screen.pxi"
include "spaces/summaries/list_screen.pxi"
include "spaces/summaries/products.pxi"
include "spaces/summaries/slabs.pxi"
include "spaces/summaries/watched_products.pxi"
include "spaces/frontiers/site_queue.pxi"
include "spaces/frontiers/frontier.pxi"
include "spaces/frontiers/dense_frontier.pxi"
include "spaces/frontiers/box_lists.pxi"
include "spaces/frontiers/box_frontier.pxi"
include "spaces/frontiers/product_frontier.pxi"
include "spaces/remote.pxi"

include "drivers/chain.pxi"
include "drivers/rounds.pxi"
include "drivers/heap.pxi"
include "drivers/closest.pxi"
include "drivers/prim.pxi"
include "drivers/plain_prim.pxi"

include "assembly.pxi"
include "small.pxi"
include "audit.pxi"
