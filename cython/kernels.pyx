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
include "ranks.pxi"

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

include "referees/referee.pxi"
include "referees/replay.pxi"
include "numbering.pxi"

include "spaces/space.pxi"
include "spaces/lists.pxi"
include "spaces/unions.pxi"
include "spaces/square.pxi"
include "spaces/row_pool.pxi"
include "spaces/row_pass.pxi"
include "spaces/row_store.pxi"
include "spaces/rows.pxi"
include "spaces/summaries.pxi"
include "spaces/equal_points.pxi"
include "spaces/box_tree.pxi"
include "spaces/boxes.pxi"
include "spaces/members.pxi"
include "spaces/screen.pxi"
include "spaces/list_screen.pxi"
include "spaces/products.pxi"
include "spaces/frontier.pxi"
include "spaces/dense_frontier.pxi"
include "spaces/box_frontier.pxi"
include "spaces/product_frontier.pxi"
include "spaces/remote.pxi"

include "drivers/chain.pxi"
include "drivers/rounds.pxi"
include "drivers/heap.pxi"
include "drivers/closest.pxi"
include "drivers/prim.pxi"
include "drivers/plain_prim.pxi"

include "distances/sketch.pxi"
include "distances/signatures.pxi"
include "distance_ranks.pxi"
include "assembly.pxi"
include "small.pxi"
include "audit.pxi"
