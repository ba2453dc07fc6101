# The kernels' thresholds, shares and batch sizes, each with its reason. Those of the planner are in
# agglo/_linkage/tuning.py. The shapes of tiles, how far a loop prefetches and what it reports as
# its cost stay beside the loop. Costs are rough nanoseconds.
#
# A number that is marked BITS can change Z, and needs an entry in the changelog if it moves.

cdef enum:  # the job
    CHUNK_BYTES = 32768  # small requests share one allocation, which matters at n < 100
    HUGE_PAGES_FROM = 1 << 22  # NumPy asks for them, but takes longer to make a small array
    COST_OF_A_SPAN = 20000  # at least: a thread that takes less shares too many cache lines
    MOST_SPANS = 512  # enough to end evenly on 64 threads
    COST_PER_CLOCK_READ = 100000  # so that reading it costs under 0.1%
    MICROSECONDS_PER_POLL = 40000  # taking the GIL can cost 5 ms beside a busy Python thread
    COST_TO_SHARE = 1500  # handing work to a running thread takes a few hundred nanoseconds
    HEAD_START = 3  # the first searches may take 1 / this of a budget, before any merge. BITS
    RESERVED_PERCENT = 10  # of the progress, for a late hand-over; more would end in a leap
    SPINS = 200  # a few microseconds; then a waiting thread gives its core to whoever wants it
    YIELDS = 400  # about as long as waking takes, several times over; then it parks
    SPINS_TO_TAKE_BACK = 50  # a helper that is awake has begun by then

cdef enum:  # sorting
    INSERTION_SORT_UP_TO = 12  # where its mispredictions cost less than a partition
    SORTED_BY_ONE_THREAD = 1 << 16  # about a millisecond of work
    SORTED_PIECES = 128  # at least, to keep the threads evenly busy and to look for Ctrl-C

cdef enum:  # distances
    BLOCK = 256  # columns in one request; 2 KB a row, so that a batch stays in L1. BITS: members
    BATCH = 8  # rows in one request: two tiles
    STRIP = 64  # rows that share a BLOCK of packed columns while it is in the cache
    PACKED_BYTES = 1 << 17  # of columns at a time: they stay in L2 beside the strip's rows
    STREAMED = 512  # given distances in a run: about as many cache lines as can be on their way
    LISTED_BITS_PER_WORD = 1  # that take as long to look up as a word of two bitsets to compare
    DEAR_PAIR = 2000  # a batch of dearer ones would keep Ctrl-C waiting for milliseconds
    CACHED_BYTES = 6 << 20  # less is near enough that asking ahead only costs time

cdef enum:  # sparse rows: how many terms of a dense pair take as long
    TERMS_PER_SPARSE_PAIR = 40  # finding a row's entries, and turning the results
    TERMS_PER_PRODUCT = 8  # for each stored entry, which is looked up in the panel
    TERMS_PER_ENTRY = 40  # in other sums, which step through the panel's features too
    TERMS_PER_CENTRED_ENTRY = 1000  # where the zeros between entries must round as SciPy's do

cdef enum:  # ranking given distances
    FAR_POINTS = 1000  # the distances of fewer are in the cache
    EAGER_ROWS = 400  # until a column has seen this many, testing for a new least one does not pay
    RUNS = 10  # each costs a scan of the row; ten tell apart nearly all rows of integer data
    ROWS_TOGETHER = 64  # neighbouring rows share the cache lines of a condensed array's columns
    SIGNED_SHARE = 64  # of the rows, for all threads together: 3% of the condensed size,
    FEWEST_SIGNED = 3 << 14  # or these entries, which stay in L2
    # Whole sorted rows are held for this share of the points, an eighth of the condensed size,
    # within these numbers of entries. BITS: where ties form a ladder, the order depends on them.
    HELD_SHARE = 16
    FEWEST_HELD = 1 << 14
    MOST_HELD = 1 << 23

cdef enum:  # replaying SciPy's arithmetic. BITS: these count towards the plan's budget
    FEWEST_FOR_ROWS = 12  # points in each cluster, to repay laying out the columns
    DUPLICATES_FOR_ROWS = 8  # with more pairs than this to each distinct one, the cache does better
    FEWEST_CACHED = 1 << 15  # pairs, half a megabyte
    CACHED_PER_POINT = 16  # where that is less: the heap asks for several
    MOST_FOR_CROWDS = 500000  # pairs for the unions of equal points, 8 MB
    BILLED_AT_ONCE = 1000  # an atomic addition costs as much as a step
    SHALLOW = 3  # a tree this deep is replayed sooner than it is looked up

cdef enum:  # distance rows
    COLUMNS_TO_SHARE = 3000  # narrower rows are done before a second thread could answer
    COST_TO_SPLIT_ROW = 6000  # the same, for a row that is computed
    # The hardware prefetcher runs past a thread's blocks and takes lines from the next thread, so
    # runs of blocks are long; but the cost of a row is uneven, so there are several.
    RUNS_PER_THREAD = 3
    COLD_AFTER = 8  # merges, whose rows push another out of L2
    UNSHRUNK_DOUBLES = 1 << 16  # points that fit in L2 gain nothing as floats
    FEWEST_SPARE_ROWS = 16  # for single points: those on the chain, which is seldom longer
    POINTS_PER_SPARE_ROW = 200  # and more, for 1% of the condensed size
    FEWEST_DEAD = 64  # narrowing the rows by less than this is not worth a pass over them
    DEAD_SHARE = 5  # rows are narrowed once 1 / DEAD_SHARE of the columns are dead
    DEAD_SHARE_IF_TIGHT = 25  # or sooner, to stay within half the condensed size,
    TIGHT_PERCENT = 90  # once they fill this much of that
    AMPLE_DOUBLES = 1 << 23  # 64 MB, which is not worth saving

cdef enum:  # rows and lists
    BATCH_POINTS = 64  # in the clusters that get rows together, to repay reading all the points
    UNUSED_PER_USED = 4  # rows made ahead, up to which a full batch is cheaper than single rows
    MOST_ADMISSIONS = 256  # of a new union to lists; a hub's row is read instead
    SIZES_TO_KEEP_ROW = 2  # a cluster so many times its partner's size makes that one's row too
    COLUMNS_PER_ITEM = 128  # of new rows: enough points to fill nearly every tile

cdef enum:  # lists of neighbours
    LISTED_NEIGHBOURS = 16  # for Prim: more cost insertions, fewer leave more points to relax
    BAND = 32  # points that bound one another's lists; in sorted data, no list gets longer
    POINTS_PER_MATCH = 512  # two such blocks and their lists stay in L2
    RENEWAL_BATCHES = 256  # Prim renews lists in batches of this share, which fill the threads

cdef enum:  # the k-d tree
    BUILT_BY_ONE_THREAD = 4096  # points whose coordinates stay in L2
    AXIS_SAMPLE = 12  # points that show the widest axis nearly as well as all do
    ORDINARY_SEARCH = 2000  # the cost that is not counted, which spares threads the counter. BITS
    CROWD = 32  # of tied neighbours, from which two walks are cheaper than listing them. BITS
    SEARCHES_PER_ITEM = 128  # about 30 microseconds of a thread's work
    SHARE_TO_ORDER = 16  # from this share of the tree, searches in its order share cache lines
    SHARE_TO_REFIT = 64  # merges that change about half the leaves, so that all threads refit all
    KD_NEIGHBOURS = 10  # clusters run together at about 4.5 neighbours a point, or fewer
    SEARCHES_PER_RENEWAL = 5  # a renewal is cold and partly serial, so it costs this many others
    PULL_OVERHEAD = 32  # a pull's own pass costs as much as searches from this share of the points
    AHEAD_PERCENT = 80  # over the features: how far past the height to search, for twice the volume
    SQUARES_AHEAD_PERCENT = 180  # the same under sqeuclidean
    PAIRS_TO_SPLIT = 4096  # fewer members are measured faster than their parts are looked up. BITS
    DEEPEST_SPLIT = 10  # older parts have left the cache. BITS

cdef enum:  # the dot-product filter
    QUERY_BYTES = 3 << 17  # of queries at a time, which stay in L2
    MOST_QUERIES = 256  # at a time: more gain nothing, and their lists would leave L2
    TARGETS_PER_MATCH = 2048  # packing the queries again costs 1 / this
    FEWEST_BLOCKS = 24  # a block meets itself twice over, which wastes 1 / this
    BATCHES_PER_THREAD = 4  # with fewer, threads would end unevenly, so they share the targets
    COST_OF_A_SHARD = 8  # in hand-overs: each packs the queries, and merges its lists
    LISTED_CANDIDATES = 24  # enough to outlast most of the merges around a cluster
    LISTED_ABOVE = 16  # the same under the heap, which only asks about later slots
    LONG_LIST = 96  # for crowds of tied neighbours. BITS: larger crowds count towards the budget
    COST_PER_ENTRY = 80  # of filling a long list
    PRODUCTS_PER_NANOSECOND = 300  # in full tiles, of which each pair needs half
    NEARLY_SPENT = 2  # a list this short is renewed whenever there is room in a batch
    # Estimates from the counts of instructions and cache lines; they have not been timed.
    POINTS_FOR_BYTES = 25000  # among fewer, too many pairs pass while the lists are filling
    FEATURES_FOR_BYTES = 128  # with fewer, a tile's threshold takes as long as its products
    PAIRS_PER_SURVIVOR = 32  # from which bytes save what a pair costs that passes them
    MOST_DEBT = 1 << 22  # of such savings, about 10 ms; then a thread goes without bytes
    REST_PER_DEBT = 16  # for so many pairs, which bounds the loss to a few percent
    CONSULTS_PER_ITEM = 16  # about 10 microseconds of a thread's work

cdef enum:  # graphs
    HUB_DEGREE = 48  # fewer edges are read sooner than they are set aside. BITS
    NEAR_PER_ROOT = 2  # of a hub's degree: near edges, which balances reading them and all. BITS

cdef enum:  # drivers and trees
    SEARCHES_PER_MERGE = 5  # in rounds: more than ordinary data needs, so that nobody waits. BITS
    READ_PER_SEARCH = 256  # clusters that are checked in the time of a slow search. BITS
    CREDIT_TO_READ = 4  # times the cost of checking all, so that most is left to wake them. BITS
    SHARE_THAT_PAYS = 16  # of stale clusters: finding fewer takes longer than quick searches. BITS
    MERGES_AFTER_READING = 16  # times its cost, if it did not pay: 16 checks a merge. BITS
    TILES_PER_ITEM = 4  # of leaf ordering, which then fill whole cache lines
    ORDERING_LOOKAHEAD = 16  # each step down a column is a cache miss, which hardware won't hide
    COST_TO_MOVE_PANEL = 20000  # to another core's cache
