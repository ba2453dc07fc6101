# What is done with a finished tree: checks, cuts, statistics, layout and leaf order.
#
# Leaves are nodes 0 to n - 1, and row k of Z makes node n + k. A child's number is below its
# parent's, so a loop over the rows goes up the tree and the reversed loop goes down it; nothing
# recurses. A leaf's *position* is its place from the left, and each node covers a run of them.

include "prelude.pxi"
include "job.pxi"

import numpy as np

include "trees/tree.pxi"
include "trees/cuts.pxi"
include "trees/statistics.pxi"
include "trees/outline.pxi"
include "trees/cophenetic.pxi"
include "trees/ordering.pxi"
