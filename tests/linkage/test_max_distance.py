"""`max_distance` gives the low rows of the whole tree, and joins the roots at infinity."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sample_points import GEOMETRIC, METHODS, PATHS, REDUCIBLE, TIED, blobs, draw, gaussian, repeats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from tree_checks import assert_same_bits, assert_same_tree, forced, named_by_value

import agglo
from agglo._linkage import tuning

both_rules = pytest.mark.parametrize("ties", ["scipy", "canonical"])
LINKING = [method for method in METHODS if method not in GEOMETRIC]


def assert_cut_at(Z, whole, limit):
    rows = np.argmax(np.append(whole[:, 2], np.inf) > min(limit, 1e308))
    assert_same_bits(Z[:rows], whole[:rows])
    assert (Z[rows:, 2] == np.inf).all()
    assert hierarchy.is_valid_linkage(Z) and Z[-1, 3] == len(Z) + 1


@both_rules
@pytest.mark.parametrize(
    ("method", "metric", "index"),
    [
        *PATHS,
        *[(method, "euclidean", "lists") for method in ("complete", "weighted", "ward")],
        ("average", "cityblock", "lists"),
        ("complete", "cosine", "filtered lists"),
    ],
)
def test_the_rows_of_the_whole_tree(method, metric, index, ties):
    for shape in (*TIED, gaussian):
        X = draw(shape, 200, 3, metric)
        whole = forced(X, method, metric, index, ties)
        heights = whole[[50, 120, 190], 2]
        for limit in 0, *heights, *np.nextafter(heights, 0), np.inf:
            assert_cut_at(forced(X, method, metric, index, ties, max_distance=limit), whole, limit)


@pytest.mark.parametrize(
    ("method", "index"),
    [*product(REDUCIBLE[1:], ["rows", "lists", "filtered lists"]), ("average", "members")],
)
def test_many_points_stop_early(monkeypatch, method, index):
    """Their sums are then rounded in another order."""
    monkeypatch.setattr(tuning, "MOST_POINTS_FOR_ROWS", 0)
    for shape in (*TIED, gaussian):
        X = draw(shape, 300, 3)
        whole = forced(X, method, index=index, ties="canonical")
        for rows in 100, 250:
            limit = whole[rows, 2] * (1 + 1e-12)
            Z = forced(X, method, index=index, ties="canonical", max_distance=limit)
            made = Z[:, 2] < np.inf
            assert_same_bits(made, whole[:, 2] <= limit)
            assert_same_tree(Z[made], whole[made])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1, 2.0**-700, 2.0**700])
def test_points_and_distances_in_any_unit(method, unit):
    X = draw(TIED[1], 300, 2)
    for y in X * unit, pdist(X) * unit:
        whole = agglo.linkage(y, method, ties="canonical")
        limit = whole[200, 2]
        assert_cut_at(getattr(agglo, method)(y, max_distance=limit), whole, limit)
        Z = agglo.linkage(y, method, max_distance=limit, ties="scipy")
        assert_cut_at(Z, agglo.linkage(y, method), limit)


def test_the_roots_join_in_the_order_of_their_last_points():
    X = [[20], [0], [21], [10], [1]]
    first = [[1, 4, 1, 2], [0, 2, 1, 2]]
    Z = agglo.linkage(X, "complete", max_distance=2)
    assert Z.tolist() == [*first, [5, 3, np.inf, 3], [7, 6, np.inf, 5]]
    Z = agglo.linkage(X, "complete", max_distance=2, ties="scipy")
    assert Z.tolist() == [*first[::-1], [3, 5, np.inf, 3], [6, 7, np.inf, 5]]


@pytest.mark.parametrize("method", METHODS)
def test_the_order_of_the_rows_decides_nothing(method):
    X = draw(TIED[0], 150, 3)
    shuffled = np.random.default_rng(0).permutation(X)
    Z, other = (agglo.linkage(y, method, max_distance=1.2) for y in (X, shuffled))
    assert_same_bits(named_by_value(other, shuffled), named_by_value(Z, X))


@pytest.mark.parametrize("method", LINKING)
def test_equal_rows_are_within_0_under_cosine(method):
    X = draw(repeats, 700, 5)
    Z = agglo.linkage(X, method, "cosine", max_distance=0)
    assert (Z[:, 2] == np.inf).sum() + 1 == len(np.unique(X, axis=0))


@both_rules
@pytest.mark.parametrize("method", LINKING)
@pytest.mark.parametrize("n", [60, 2100])
def test_infinite_distances(method, ties, n):
    """SciPy, with a distance in their place that no average brings down among the others."""
    y = pdist(draw(blobs, n, 2))
    y[y > 2] = np.inf
    expected = hierarchy.linkage(np.minimum(y, 1e100), method)
    expected = expected[expected[:, 2] <= 2]
    square = squareform(y)
    for given in y, square, np.tril(square):
        Z = agglo.linkage(given, method, "precomputed", max_distance=np.inf, ties=ties)
        assert_allclose(Z[: len(expected), 2:], expected[:, 2:], rtol=1e-12)
        assert (Z[len(expected) :, 2] == np.inf).all() and hierarchy.is_valid_linkage(Z)
    assert agglo.audit(Z, y, method, max_distance=np.inf)
    assert_cut_at(agglo.linkage(y, method, max_distance=0.5, ties=ties), Z, 0.5)


@pytest.mark.parametrize("method", LINKING)
def test_nothing_is_linked(method):
    Z = agglo.linkage([np.inf] * 3, method, max_distance=np.inf, optimal_ordering=True)
    assert Z[:, 2].tolist() == [np.inf] * 2


def test_leaf_order_with_infinite_distances():
    Z = agglo.linkage([1, np.inf, 3], "single", max_distance=np.inf, optimal_ordering=True)
    assert agglo.leaves_list(Z)[1] == 1
    square = squareform([1, np.inf, 3])
    forest = agglo.linkage(square, "complete", "precomputed", max_distance=np.inf)
    assert agglo.leaves_list(agglo.optimal_leaf_ordering(forest, square, "precomputed"))[1] == 1


def test_an_audit_of_a_merge_across_an_infinite_distance():
    report = agglo.audit([[1, 2, 1, 2], [0, 3, 5, 3]], [2, np.inf, 1], "complete")
    assert report.reason == "Row 1 states a height of 5, but clusters 0 and 3 are inf apart."


def test_an_audit_of_a_forest_without_merges():
    Z = agglo.linkage([1, 2, 3], max_distance=0)
    assert agglo.audit(Z, [1, 2, 3], "single", max_distance=0).roots == 3
    assert not agglo.audit(Z, [-1, 2, 3], "single", max_distance=0)


def test_the_advice_on_an_infinite_distance():
    y = [1, np.inf, 3]
    with pytest.raises(ValueError, match=r"pass `max_distance=np\.inf`"):
        agglo.linkage(y, "complete")
    assert agglo.linkage(y, "complete", max_distance=np.inf)[:, 2].tolist() == [1, np.inf]


@pytest.mark.parametrize(
    ("y", "method", "match"),
    [
        ([1, np.nan, 3], "average", "is nan"),
        ([1, -np.inf, np.inf], "single", "is -inf"),
        ([1, np.inf, 3], "ward", "is inf"),
        ([[0, np.inf, 1], [5, 0, 1], [1, 1, 0]], "average", "not symmetric"),
        ([[0, 5, 1], [np.inf, 0, 1], [1, 1, 0]], "average", "not symmetric"),
    ],
)
def test_other_distances_are_still_refused(y, method, match):
    with pytest.raises(ValueError, match=match):
        agglo.linkage(y, method, "precomputed", max_distance=2)


@pytest.mark.parametrize(
    ("limit", "error"),
    [(-1, ValueError), (np.nan, ValueError), ("1", TypeError), ([1], TypeError), (True, TypeError)],
)
def test_bad_limits(limit, error):
    for function in agglo.linkage, agglo.explain:
        with pytest.raises(error, match="max_distance"):
            function([1, 2, 3], max_distance=limit)


def test_the_default_rule_is_canonical():
    assert agglo.explain([1, 2, 3], max_distance=2).tie_breaker == "ranks"


@pytest.mark.parametrize("method", METHODS)
def test_audit(method):
    X = draw(gaussian, 200, 3)
    Z = agglo.linkage(X, method, max_distance=0.5)
    rows = np.isfinite(Z[:, 2]).sum()
    for report in agglo.audit(Z, X, method), agglo.audit(Z, X, method, max_distance=0.5):
        assert report.valid and f"in {200 - rows} trees" in repr(report)
    early = agglo.audit(Z, X, method, max_distance=0.6)
    assert early.row == rows and "The merges end before" in early.reason
    late = agglo.audit(Z, X, method, max_distance=0.4)
    assert late.row == np.argmax(Z[:, 2] > 0.4) and "above `max_distance`" in late.reason
    Z[rows - 1, 2], last = np.inf, Z[rows - 1, 2]
    assert agglo.audit(Z, X, method, max_distance=0.5).row == rows - 1
    Z[rows - 1, 2], Z[-1, 2] = last, 9
    assert "merges follow" in agglo.audit(Z, X, method).reason


def test_an_audit_finds_a_merge_that_was_left_out():
    X = [[0], [1], [10], [12]]
    Z = [[2, 3, 2, 2], [0, 1, np.inf, 2], [4, 5, np.inf, 4]]
    assert "0 and 1 are only 1 apart" in agglo.audit(Z, X, "average").reason


def test_under_patch_scipy():
    with agglo.patch_scipy():
        Z = hierarchy.linkage([[1, 0], [1, 0.1], [0, 1]], "average", "cosine", max_distance=0.1)
    assert Z[1, 2] == np.inf
