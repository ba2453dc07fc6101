"""Every number that the planner goes by, with its reason.

Those of the kernels are in cython/core/tuning.pxd. One that is marked BITS moves an input between
SciPy's distances and centroids, which round heights differently: it needs a changelog entry.
"""

from typing import NamedTuple

MOST_POINTS_FOR_SCIPY_TIES = 50_000  # SciPy itself needs 20 GB here. It changes merges too

# The short cut. No second thread or memory check is due within these.
MOST_SMALL_POINTS = 512  # BITS
MOST_SMALL_WORK = 1 << 22  # n * n * features

# SciPy's own distances: in a matrix, or in rows.
MOST_POINTS_FOR_MATRIX = 2024  # 32 MB, up to which malloc need not zero fresh pages. BITS
DEEP = 32  # features, from which computing each distance once, in full tiles, repays 160 MB. BITS
MOST_DEEP_POINTS_FOR_MATRIX = 4500
MOST_POINTS_FOR_ROWS = 12_000  # where there is a choice: rows then take about 200 MB. BITS

# Rows and lists, which give the bits of rows in linear memory.
ROW_BUDGET = 500_000_000, 1500  # bytes of rows, and more for each point
FEWEST_ROWS = 32  # where memory is short
# Longer lists spare rows, whose cost grows with n, but take more to fill and measure more in vain.
LISTED_FOR_ROWS = range(48, 129, 8)  # the longest take half of the 3 kB a point
POINTS_PER_LENGTH = 30_000  # for each step in that range
POINTS_FOR_LISTS = 30_000  # fewer are up to 1.7 times as fast in rows, which take 2.3 GB at most
FEATURES_FOR_HUB_LISTS = 128  # lists make the rows of a hub's points in batches, which pays here


class Crossover(NamedTuple):
    """The number of points from which the k-d tree overtakes the matrix.

    A search of the matrix reads n numbers. One of the k-d tree costs as much as `fixed` of them,
    and more for each of the 2 ** d leaves around a point; or, if near-ties must be replayed, for
    each feature.
    """

    fixed: int
    per_leaf: int
    per_feature: int = 0


# BITS. The filter takes over where the matrix ends.
CANONICAL = Crossover(400, 4)
CHAIN = Crossover(400, 4, 110)
HEAP = Crossover(400, 12, 170)
MEMBERS = Crossover(500, 50)
REPLAYED_MEMBERS = Crossover(1100, 50)
# Beyond these features, the means rule out too few clusters; within them, the sample decides. BITS
DOUBTFUL_FOR_MEMBERS = range(8, 11)
PAIRS_PER_NEAR_POINT = 16  # of rows, that take as long as members do for each point near another

# Single linkage, whose heights are SciPy's in any index.
PRIM = Crossover(600, 8)
COORDINATES_FOR_FILTER = 100_000  # n * features, from which float32 saves more than its lists cost
MOST_POINTS_FOR_PLAIN_PRIM = 2000  # lists of neighbours pay from here
PLAIN_PRIM_BYTES = 1 << 19  # of points that stay in L2, since it reads them again for every row
MOST_CLASSES = 2048  # of equal points among given distances; their own matrix takes 32 MB
FEWEST_IN_CLASS = 12  # such a class fills most of a list of neighbours

# The sample that shows how points spread. BITS, since ties and noise can send them to rows.
SAMPLE_FOR_ORIGIN = 255  # enough for a median that outliers do not move
SAMPLED = 16  # points whose distances to all others are measured
NEIGHBOUR = 4  # the one whose distance shows how far a search goes, after some have merged
SAMPLED_TO_WARN = 3  # a smaller share of the points cannot slow the whole by much
LISTED = 24  # the neighbours in a list of the filter
FAR_SHARE = 50  # the nearest 1 / this of the points stand for a typical height
# Shares of the pairs that float32 cannot resolve, and that the filter measures one by one:
BLURRED = 0.2  # this many take as long as rows do
BLURRED_LISTS = 0.05  # and this many as long as one exact pass
MOST_REPLAYED_TIES = 24  # for nearest: replaying more takes longer than rows do
MOST_LISTED_TIES = 96  # the filter's longest lists
# Unit rows this close are one direction. Centring a row for correlation magnifies its rounding by
# the ratio of its mean to its spread, and this allows for a ratio of a few thousand.
PARALLEL = 2.0**-40
DOUBTFUL_FEATURES = range(9, 33)  # the sample chooses between the k-d tree and the filter
POINTS_ON_THE_WAY = 175  # that a search of the tree reads besides the near ones
COST_OF_A_FEATURE = 1.2  # nanoseconds for each of those; and for each point that the filter reads
COST_OF_A_LIST = 5000  # keeping one costs as much as filtering so many points
# Times the filter's cost that the tree may take: either estimate can be off by two. BITS
OVERRUN, HEAP_OVERRUN = 2, 4  # the heap has more to lose, since it starts again

MOST_UNTIED_POINTS = 300_000  # one such input in twenty has two heights that are tied by chance
FEATURES_TO_SPECULATE = 24  # from here, doing without SciPy's heap is 1.5 times as fast. BITS

# The nanoseconds a pair that ties may cost before rows take over: about half of their own. BITS
ROW_COST, ROW_COST_PER_FEATURE = 3, 0.02

# Memory, as (bytes a point, bytes a coordinate), measured with room to spare.
PRIM_BYTES = 700, 24  # with lists of neighbours, both ways
TREE_PRIM_BYTES = 300, 32
TREE_BYTES = 400, 32
FILTER_BYTES = 1850, 10  # with the long lists that ties may call for
HEAP_FILTER_BYTES = 700, 14
LIST_BYTES = 824, 16  # beside the rows and lists: most for clusters laid out as columns
LISTED_BYTES = 12  # an entry of those lists
GRAPH_BYTES = 300, 16, 50  # and for each entry of the graph
