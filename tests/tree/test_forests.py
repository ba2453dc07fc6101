"""Trees whose roots are joined at infinity, as `max_distance` makes them."""

import io
import itertools

import numpy as np
import pytest
from Bio import Phylo
from numpy.testing import assert_allclose, assert_array_equal
from sample_trees import chain, forest, members, points
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo._compat import stand_ins

pytestmark = pytest.mark.filterwarnings("error")

N = 14
X = points(0, N, tied=False)
FULL = hierarchy.linkage(X, "average")


@pytest.fixture(params=[0, 1, 6, N - 2])
def merges(request):
    return request.param


@pytest.fixture
def Z(merges):
    return forest(FULL, merges)


def together(labels):
    return pdist(np.reshape(labels, (-1, 1))) == 0


def same_root(merges):
    return hierarchy.cophenet(FULL) < FULL[merges, 2]


@pytest.mark.parametrize("fcluster", [agglo.fcluster, stand_ins.fcluster])
def test_no_criterion_joins_roots(fcluster, Z, merges):
    falling = -np.arange(N - 1.0)
    for labels in [
        fcluster(Z, 1e300),
        fcluster(Z, 1e300, R=hierarchy.inconsistent(Z)),
        fcluster(Z, 1e300, "distance"),
        fcluster(Z, 1e300, "monocrit", monocrit=falling),
        fcluster(Z, N - merges, "maxclust"),
        fcluster(Z, N - merges, "maxclust_monocrit", monocrit=np.zeros(N - 1)),
        agglo.cut_tree(Z, height=np.inf),
    ]:
        assert_array_equal(together(labels), same_root(merges))


def test_fewer_clusters_than_roots_are_scipys(Z, merges):
    for k in range(1, N - merges):
        assert_array_equal(agglo.fcluster(Z, k, "maxclust"), hierarchy.fcluster(Z, k, "maxclust"))
        for cut_tree in (agglo.cut_tree, stand_ins.cut_tree):
            assert_array_equal(cut_tree(Z, k), hierarchy.cut_tree(Z, k))


@pytest.mark.parametrize("depth", [1, 2, 5])
@pytest.mark.parametrize("unit", [1, 2.0**600, 2.0**-600])
def test_merges_keep_their_statistics_and_joins_are_infinite(Z, merges, depth, unit):
    expected = hierarchy.inconsistent(Z, depth) * [unit, unit, 1, 1]
    expected[merges:, 3] = np.inf
    Z = Z * [1, 1, unit, 1]
    assert_array_equal(R := agglo.inconsistent(Z, depth), expected)
    assert_array_equal(agglo.maxinconsts(Z, R), hierarchy.maxinconsts(Z, expected))
    assert_array_equal(agglo.maxRstat(Z, R, 0), hierarchy.maxRstat(Z, expected, 0))


def test_what_only_reads_the_tree_is_scipys(Z):
    for name in ("cophenet", "maxdists", "leaves_list", "to_mlab_linkage", "is_monotonic"):
        assert_array_equal(getattr(agglo, name)(Z), getattr(hierarchy, name)(Z))
    labels = hierarchy.fcluster(Z, 1e300, "distance")
    assert_array_equal(agglo.leaders(Z, labels), hierarchy.leaders(Z, labels))
    assert_array_equal(agglo.from_mlab_linkage(hierarchy.to_mlab_linkage(Z)), Z)
    assert [node.dist for node in agglo.to_tree(Z, rd=True)[1][N:]] == Z[:, 2].tolist()


def test_the_correlation_covers_the_pairs_within_trees(Z, merges):
    within, Y = same_root(merges), pdist(X)
    expected = np.corrcoef(Y[within], hierarchy.cophenet(Z)[within])[0, 1] if merges > 1 else np.nan
    assert_allclose(agglo.cophenetic_correlation(Z, X), expected)
    assert_allclose(stand_ins.cophenet(Z, Y)[0], expected)
    for far in (1e200, np.inf):
        assert_allclose(agglo.cophenet(Z, np.where(within, Y, far))[0], expected)


@pytest.mark.parametrize("merges", [0, 3, 5])
@pytest.mark.parametrize("limit", [0, 1.5, np.inf])
def test_the_leaf_order_is_the_best_of_all(merges, limit):
    Y = pdist(X[:7])
    Z = forest(hierarchy.linkage(Y), merges)
    costs = squareform(np.where(limit < Y, 2 * Y.max(where=limit >= Y, initial=0.1), Y))

    def cost(Z):
        order = hierarchy.leaves_list(Z)
        return costs[order[:-1], order[1:]].sum()

    flips = np.array(list(itertools.product([False, True], repeat=6)))
    best = min(cost(np.where(flip[:, None], Z[:, [1, 0, 2, 3]], Z)) for flip in flips)
    ordered = agglo.optimal_leaf_ordering(Z, np.where(limit < Y, np.inf, Y))
    assert cost(ordered) == pytest.approx(best)
    assert_array_equal(ordered[:, 2:], Z[:, 2:])


def test_leaf_ordering_refuses_other_distances_that_are_not_finite():
    for merges, bad in [(2, np.inf), (1, np.nan), (1, -np.inf)]:
        with pytest.raises(ValueError, match="finite"):
            agglo.optimal_leaf_ordering(forest(chain(3), merges), [1, 2, bad])


def test_newick_hangs_the_roots_from_one_node(Z, merges):
    tree = Phylo.read(io.StringIO(agglo.to_newick(Z)), "newick")
    assert [int(tip.name) for tip in tree.get_terminals()] == members(Z)[-1]
    assert [root.branch_length for root in tree.root] == [None] * (N - merges)
    pairs = np.array(list(itertools.combinations(map(str, range(N)), 2)))
    within = same_root(merges)
    assert [tree.common_ancestor(*pair) is not tree.root for pair in pairs.tolist()] == list(within)
    paths = [tree.distance(*pair) for pair in pairs[within].tolist()]
    assert_allclose(paths, 2 * hierarchy.cophenet(FULL)[within])


def test_newick_of_many_roots_is_flat():
    n = 30_000
    text = agglo.to_newick(forest(chain(n), 0))
    assert text == f"({','.join(map(str, [*range(n - 1, 1, -1), 0, 1]))});"


def test_a_finite_row_above_a_join_is_no_merge():
    Z = [[0, 1, np.inf, 2], [2, 3, 1, 3]]
    assert agglo.to_newick(Z) == "(2,0,1);"
    assert agglo.fcluster(Z, 5, "monocrit", monocrit=[0, 0]).max() == 3
