import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_trees import METHODS, assorted, chain, members, points
from scipy.cluster import hierarchy

import agglo

MONOTONE = ("single", "complete", "average", "weighted", "ward")


def test_thresholds_give_scipys_labels():
    rng = np.random.default_rng(0)
    for Z in assorted():
        R = hierarchy.inconsistent(Z, 3)
        monocrit = rng.random(len(Z))
        calls = [((t, "distance"), {}) for t in [-1, 0, *Z[::4, 2], np.inf]]
        calls += [((t,), {"depth": 3}) for t in [0, 0.9, *R[::6, 3]]]
        calls += [((0.8,), {}), ((0.9,), {"R": R}), ((0.2, "monocrit"), {"monocrit": monocrit})]
        for args, kwargs in calls:
            expected = hierarchy.fcluster(Z, *args, **kwargs)
            assert_array_equal(agglo.fcluster(Z, *args, **kwargs), expected, strict=True)


def test_maxclust_gives_scipys_labels():
    for Z in assorted(MONOTONE):
        for t in [*range(1, len(Z) + 3), 2.7]:
            expected = hierarchy.fcluster(Z, t, "maxclust")
            assert_array_equal(agglo.fcluster(Z, t, "maxclust"), expected, strict=True)


@pytest.mark.parametrize("scores", ["heights", "inconsistency", "random"])
def test_maxclust_finds_the_best_threshold(scores):
    for Z in assorted(sizes=(3, 25)):
        monocrit = {
            "heights": hierarchy.maxdists(Z),
            "inconsistency": hierarchy.maxinconsts(Z, hierarchy.inconsistent(Z)),
            "random": np.random.default_rng(len(Z)).random(len(Z)),
        }[scores]
        cuts = [hierarchy.fcluster(Z, t, "monocrit", monocrit=monocrit) for t in np.sort(monocrit)]
        criterion = "maxclust" if scores == "heights" else "maxclust_monocrit"
        for t in range(1, len(Z) + 1):
            best = next(cut for cut in cuts if cut.max() <= t)
            assert_array_equal(agglo.fcluster(Z, t, criterion, monocrit=monocrit), best)


@pytest.mark.parametrize(
    ("args", "kwargs", "fault"),
    [
        ((0, "maxclust"), {}, "at least 1"),
        ((0.5, "maxclust_monocrit"), {"monocrit": np.ones(4)}, "at least 1"),
        ((np.nan, "distance"), {}, "NaN"),
        ((1, "height"), {}, "criterion"),
        ((1, "monocrit"), {}, "4 rows"),
        ((1, "monocrit"), {"monocrit": np.ones(3)}, "4 rows"),
        ((1, "monocrit"), {"monocrit": [0, np.nan, 0, 0]}, "NaN in row 1"),
        ((1,), {"R": np.ones((3, 4))}, "shape"),
    ],
)
def test_fcluster_refuses(args, kwargs, fault):
    with pytest.raises(ValueError, match=fault):
        agglo.fcluster(chain(5), *args, **kwargs)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("method", METHODS)
def test_fclusterdata_gives_scipys_labels(method, metric):
    X = points(1, 50, tied=True)
    for t, criterion in [(1.6, "distance"), (1, "maxclust"), (0.9, "inconsistent")]:
        expected = hierarchy.fclusterdata(X, t, criterion, metric, method=method)
        assert_array_equal(agglo.fclusterdata(X, t, criterion, metric, method=method), expected)


def test_fclusterdata_wants_points():
    with pytest.raises(TypeError, match="n by m"):
        agglo.fclusterdata([1.0, 2, 3], 1)


def test_cut_tree_replays_the_rows():
    for Z in assorted():
        n, leaves = len(Z) + 1, members(Z)
        first_member = np.arange(n)
        expected = [first_member.copy()]
        for row in range(n - 1):
            first_member[leaves[n + row]] = min(leaves[n + row])
            expected.append(np.unique(first_member, return_inverse=True)[1])
        assert_array_equal(agglo.cut_tree(Z), np.transpose(expected))
        for k in (1, 2, n):
            assert_array_equal(agglo.cut_tree(Z, k), expected[n - k][:, None])
            assert len(set(expected[n - k])) == k


@pytest.mark.parametrize("method", MONOTONE)
def test_cut_tree_is_scipys_without_ties(method):
    Z = hierarchy.linkage(points(0, 30, tied=False), method)
    for kwargs in [{}, {"n_clusters": [7, 2]}, {"height": [*Z[:, 2], 99]}, {"height": 1}]:
        assert_array_equal(
            agglo.cut_tree(Z, **kwargs), hierarchy.cut_tree(Z, **kwargs), strict=True
        )


def test_cut_tree_keeps_every_point_apart_in_any_column():
    assert agglo.cut_tree(chain(5), [4, 5]).T.tolist() == [[0, 0, 1, 2, 3], [0, 1, 2, 3, 4]]
    assert agglo.cut_tree(chain(5), height=[9, 0.5]).T.tolist() == [[0] * 5, [0, 1, 2, 3, 4]]


def test_cut_tree_by_height_absorbs_inversions():
    for Z in assorted(("centroid", "median")):
        for height in Z[::3, 2]:
            expected = hierarchy.fcluster(Z, np.nextafter(height, -1), "distance")
            assert same_partition(agglo.cut_tree(Z, height=height)[:, 0], expected)


def test_cut_tree_refuses():
    for k in (0, 6, 2.5, [2, -1], np.nan, [[2]]):
        with pytest.raises(ValueError, match="n_clusters"):
            agglo.cut_tree(chain(5), k)
    with pytest.raises(ValueError, match="not both"):
        agglo.cut_tree(chain(5), 2, 1.0)
    with pytest.raises(MemoryError, match="8,000,000,000,000 bytes"):
        agglo.cut_tree(chain(1_000_000))


def test_a_chain_of_a_million_leaves():
    Z = chain(1_000_000)
    assert np.bincount(agglo.cut_tree(Z, 3)[:, 0]).tolist() == [999_998, 1, 1]
    assert np.bincount(agglo.fcluster(Z, 3, "maxclust")).tolist() == [0, 999_998, 1, 1]


def test_leaders_are_scipys():
    for Z in assorted():
        for k in (1, 2, 5, len(Z), len(Z) + 1):
            T = hierarchy.fcluster(Z, k, "maxclust")
            for ours, theirs in zip(agglo.leaders(Z, T), hierarchy.leaders(Z, T), strict=True):
                assert_array_equal(ours, theirs, strict=True)


def test_leaders_take_any_integers_but_only_cuts():
    nodes, labels = agglo.leaders(chain(4), [-1, -1, 2**40, 0])
    assert dict(zip(labels.tolist(), nodes.tolist(), strict=True)) == {-1: 4, 2**40: 2, 0: 3}
    with pytest.raises(ValueError, match="cluster 1 is not one subtree"):
        agglo.leaders(chain(4), [1, 1, 2, 1])
    with pytest.raises(ValueError, match="4 leaves"):
        agglo.leaders(chain(4), [1, 1, 2])
    with pytest.raises(TypeError, match="integer"):
        agglo.leaders(chain(4), np.ones(4))


def same_partition(first, second):
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def test_is_isomorphic_on_every_small_pair():
    for first, second in itertools.product(itertools.product(range(3), repeat=4), repeat=2):
        assert agglo.is_isomorphic(first, second) == same_partition(first, second)
    assert not agglo.is_isomorphic([1, 2, 3, 4], [1, 2, 1, 2])
    assert agglo.is_isomorphic(["a", "b", "a"], [7, 0, 7])
    assert agglo.is_isomorphic([], [])
    with pytest.raises(ValueError, match="equally long"):
        agglo.is_isomorphic([1, 2], [1, 2, 3])
