"""A fast index that passes its budget hands its merges over, and awkward data does not stall it."""

import numpy as np
import pytest
from sample_points import LINEAR_PATHS, binary, decimals, draw, gaussian, lattice, repeats
from tree_checks import (
    assert_same_bits,
    assert_same_tree,
    forced,
    needs_reference_scipy,
    scipy_tree,
)

import agglo
from agglo._core import resources
from agglo._linkage import run, tuning

CENTROID_PATHS = [path for path in LINEAR_PATHS if path[0] not in ("single", "complete")]


@pytest.fixture
def followed(monkeypatch):
    """The indexes of the latest call."""
    indexes, in_turn = [], run._in_turn

    def recording(plan, follow):
        indexes.clear()
        return in_turn(plan, lambda each: indexes.append(each.index) or follow(each))

    monkeypatch.setattr(run, "_in_turn", recording)
    return indexes


def timestamps(n):
    """Their cosine distances are a few roundings of 1, so most are tied."""
    rng = np.random.default_rng(0)
    return np.c_[1.7e9 + np.sort(rng.integers(0, 3e7, n)), 100 * rng.normal(size=(n, 3))]


def categories(n, levels):
    return np.eye(levels)[np.random.default_rng(0).integers(levels, size=(n, 2))].reshape(n, -1)


@needs_reference_scipy
@pytest.mark.parametrize("index", ["matrix", "lists"])
@pytest.mark.parametrize("path", CENTROID_PATHS, ids=str)
def test_scipys_tree_wherever_the_budget_ends(monkeypatch, followed, path, index):
    if index == "lists":
        monkeypatch.setattr(tuning, "MOST_POINTS_FOR_MATRIX", 0)
        monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", 0)
    ends = set()
    for shape, d in (lattice, 3), (binary, 10), (repeats, 3), (decimals, 3):
        X = draw(shape, 250, d, path[1])
        expected = scipy_tree(X, *path[:2])
        for budget in 0, 1e3, 1e4, 1e5, 1e6, 1e10:
            assert_same_tree(forced(X, *path, budget=budget), expected)
            ends.add(followed[-1])
    assert {index, path[2]} <= ends


@needs_reference_scipy
@pytest.mark.parametrize("method", ["centroid", "median"])
def test_a_budget_that_ends_inside_the_heap(method):
    for seed in range(40):
        X = np.pad(np.random.default_rng(seed).integers(7, size=(14, 3)), [(0, 0), (0, 21)])
        expected = scipy_tree(X, method)
        for budget in range(200, 4000, 150):
            assert_same_tree(forced(X, method, index="k-d tree", budget=budget), expected)


@pytest.mark.parametrize("method", ["centroid", "median"])
@pytest.mark.parametrize("points_for_lists", [0, 1000])
def test_the_closest_pair_goes_on_in_rows_or_lists(monkeypatch, followed, method, points_for_lists):
    """Pairs of points merge at the corners of a simplex, where they are all tied."""
    monkeypatch.setattr(tuning, "MOST_DEEP_POINTS_FOR_MATRIX", 0)
    monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", points_for_lists)
    apart = 0.01 * draw(gaussian, 150, 150)
    X = np.r_[np.eye(150) + apart, np.eye(150) - apart]
    by_rows, kept = forced(X, method, index="rows", ties="canonical"), False
    for budget in 0, 1e5, 1e6, 1e9:
        Z = forced(X, method, index="filter", ties="canonical", budget=budget)
        kept |= len(followed) > 1 and not np.array_equal(Z, by_rows)
        assert_same_tree(Z, by_rows)
    assert kept


@pytest.mark.parametrize("ties", ["scipy", "canonical"])
@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_the_filter_goes_on_with_the_bits_of_the_tree(followed, method, ties):
    X, ends = draw(repeats, 2400, 20), set()
    expected = forced(X, method, index="k-d tree", ties=ties)
    for budget in 0, 1e6, 1e7, 3e7, 1e12:
        Z = forced(X, method, "euclidean", "k-d tree", ties, threads=2, budget=budget)
        assert_same_bits(Z, expected)
        ends.add(followed[-1])
    assert ends == {"k-d tree", "filter"}


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "cosine")])
def test_canonical_merges_are_kept_whatever_the_threads(followed, method, metric):
    """The noise merges without ties, and so has the heights of centroids."""
    X = np.r_[np.eye(150), 0.01 * draw(gaussian, 300, 150) - 0.5]
    by_rows, kept = forced(X, method, metric, "rows", "canonical"), False
    for budget in np.geomspace(1e5, 1e8, 13):
        Z = forced(X, method, metric, "filter", "canonical", budget=budget)
        kept |= len(followed) > 1 and not np.array_equal(Z, by_rows)
        assert_same_tree(Z, by_rows, 1e-14)
        assert_same_bits(forced(X, method, metric, "filter", "canonical", 3, budget=budget), Z)
    assert kept


@pytest.mark.parametrize("method", ["average", "weighted"])
def test_the_tree_finds_the_lowest_of_a_crowd(method):
    X = timestamps(1200)
    Z = forced(X, method, "cosine", "k-d tree", "canonical", 3)
    assert_same_bits(Z, forced(X, method, "cosine", "k-d tree", "canonical"))
    assert agglo.audit(Z, X, method, "cosine")
    tied = np.c_[np.ones(1200), X[:, 1:] / 2e10]  # each with every other, so there is one answer
    assert_same_tree(
        forced(tied, method, "cosine", "k-d tree", "canonical"),
        forced(tied, method, "cosine", "filter", "canonical"),
    )


def test_the_default_plans_of_awkward_data(followed):
    rng = np.random.default_rng(0)
    gaps = np.where(rng.random((9000, 64)) < 0.01, -999, rng.normal(size=(9000, 64)))
    for X, method, metric, ties, expected in [
        (timestamps(9000), "average", "cosine", "canonical", ["k-d tree"]),
        (timestamps(4000), "average", "cosine", "scipy", ["k-d tree", "k-d tree", "rows"]),
        (gaps, "average", "cosine", "canonical", ["filter"]),
        (categories(5000, 80), "ward", "euclidean", "scipy", ["rows"]),
        (rng.normal(size=(100, 3000)), "single", "euclidean", "scipy", ["matrix"]),
    ]:
        Z = agglo.linkage(X, method, metric, ties=ties)
        assert followed == expected
        assert agglo.audit(Z, X, method, metric)


def test_progress_goes_on_after_a_hand_over_at_the_end(followed):
    """Two heights are a rounding apart, and SciPy's own need those of a hub that holds all else."""
    X, shares = draw(gaussian, 4000, 300), []
    X = np.r_[X / np.linalg.norm(X, axis=1, keepdims=True), np.zeros((2, 300))]
    X[-2:, 0] = 100, 100 + agglo.linkage(X[:-2], "centroid")[-1, 2]

    def report(share):
        shares.append((followed[-1:], share))

    Z = forced(X, "centroid", index="filter", report=report, budget=1e8)
    assert followed[0] == "filter" != followed[-1] and agglo.audit(Z, X, "centroid")
    later = [share for index, share in shares if index == followed[-1:]]
    assert 0.85 < later[0] < later[-1] <= 1


def test_one_column_where_prim_often_runs_out_of_neighbours():
    x = np.random.default_rng(0).normal(size=200_000)
    assert_same_bits(agglo.linkage(x[:, None], ties="scipy")[:, 2], np.sort(np.diff(np.sort(x))))


def test_memory_is_checked_once_and_a_fallback_makes_do(monkeypatch, followed):
    X, reports = timestamps(4000), []
    expected = agglo.linkage(X, "average", "cosine")
    monkeypatch.setattr(resources, "_UNCHECKED_BYTES", 0)
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", "9e6")
    assert_same_bits(agglo.linkage(X, "average", "cosine"), expected)
    assert followed == ["k-d tree", "k-d tree", "lists"]  # rounds, and then the chain
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", "4e6")
    with pytest.raises(MemoryError, match="Average linkage of 4,000 points"):
        agglo.linkage(X, "average", "cosine", progress=lambda done, _: reports.append(done))
    assert reports == [0] and agglo.explain(X, "average", "cosine").memory < 4e6
