"""Rows and lists give the bits of the rows, whatever their budget and the length of the lists."""

import tracemalloc

import numpy as np
import pytest
from naive import greedy_linkage
from sample_points import (
    COMBINATIONS,
    METHODS,
    METRICS,
    SHAPES,
    TIED,
    binary,
    blobs,
    draw,
    gaussian,
    integers,
    lattice,
    repeats,
)
from tree_checks import (
    assert_same_bits,
    assert_same_tree,
    forced,
    indexes_for,
    needs_reference_scipy,
    scipy_tree,
)

import agglo
from agglo._linkage import tuning

both_rules = pytest.mark.parametrize("ties", ["scipy", "canonical"])
LISTING = [method for method in METHODS if method != "single"]
ROOM = [(0, 8), (12, 16), (60, 48), (10_000, 8)]  # rows, and the length of a list


def listing_indexes(X, method, metric="euclidean", **kwargs):
    indexes = [name for name in indexes_for(X, method, metric, **kwargs) if "lists" in name]
    assert indexes
    return indexes


def check(X, method, metric, ties, room=ROOM, threads=1, **kwargs):
    expected = forced(X, method, metric, "rows", ties, **kwargs)
    for index in listing_indexes(X, method, metric, **kwargs):
        for rows, listed in room:
            Z = forced(X, method, metric, index, ties, threads, rows=rows, listed=listed, **kwargs)
            assert_same_bits(Z, expected)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(tuning, "ROW_BUDGET", (0, 300))
    monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", 0)
    monkeypatch.setattr(tuning, "MOST_POINTS_FOR_MATRIX", 0)
    monkeypatch.setattr(tuning, "MOST_DEEP_POINTS_FOR_MATRIX", 0)


@both_rules
@pytest.mark.parametrize("method", LISTING)
def test_every_shape(method, ties):
    for shape in SHAPES:
        for n, d in (2, 2), (3, 1), (40, 2), (300, 5):
            check(draw(shape, n, d), method, "euclidean", ties)


@both_rules
@pytest.mark.parametrize(("method", "metric"), [c for c in COMBINATIONS if c[0] in LISTING])
def test_every_metric_with_and_without_weights(method, metric, ties):
    X = draw(binary if METRICS[metric].boolean else integers, 200, 9, metric)
    check(X, method, metric, ties, ROOM[:2])
    if METRICS[metric].weighted:
        check(X, method, metric, ties, ROOM[1:3], w=np.arange(1, 10) / 3)


@pytest.mark.parametrize("method", LISTING)
def test_ladders_of_near_ties(method):
    for seed in range(15):
        X = draw(lattice, 49, 2) + 1e-10 * draw(gaussian, 49, 2, seed=seed)
        check(X, method, "euclidean", "canonical", ROOM[:2])
        Z = forced(X, method, "euclidean", "matrix", "canonical")
        assert_same_bits(Z, forced(X, method, "euclidean", "rows", "canonical"))


@needs_reference_scipy
@pytest.mark.parametrize("method", LISTING)
def test_scipys_own_bits(method):
    for shape in TIED:
        X = draw(shape, 400, 4)
        assert_same_bits(forced(X, method, index="lists"), scipy_tree(X, method))


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *[(method, "euclidean") for method in ("complete", "ward")],
        *[(m, metric) for m in ("average", "weighted") for metric in ("jaccard", "cityblock")],
    ],
)
def test_exact_fractions(method, metric):
    X = draw(binary, 60, 7, metric)
    Z = forced(X, method, metric, "lists", "canonical", rows=0)
    assert_same_tree(Z, greedy_linkage(X, method, metric))


@both_rules
@pytest.mark.parametrize("method", LISTING)
def test_rows_wide_enough_to_narrow_and_to_share(method, ties):
    for shape in blobs, repeats:
        check(draw(shape, 1500, 12), method, "euclidean", ties, [(40, 16), (500, 48)], threads=3)


@pytest.mark.parametrize("method", ["complete", "average", "weighted"])
def test_distances_that_round_to_below_0(method):
    X = draw(binary, 150, 40)
    X[::3] = 1
    weights = np.random.default_rng(0).random((30, 40))
    w = min(weights, key=lambda w: agglo.pdist(X, "russellrao", w=w).min())
    assert agglo.pdist(X, "russellrao", w=w).min() < 0
    check(X, method, "russellrao", "scipy", w=w)


@both_rules
@pytest.mark.parametrize("method", ["complete", "average"])
def test_a_crowd_at_the_largest_distance(method, ties):
    """Short texts: most pairs share no word."""
    words = np.random.default_rng(0).integers(600, size=(900, 3))
    check(np.eye(600, dtype=bool)[words].any(axis=1), method, "jaccard", ties, ROOM[1:])


@pytest.mark.parametrize(
    ("method", "metric"),
    [("average", "euclidean"), ("complete", "cosine"), ("weighted", "cityblock")],
)
def test_memory_is_linear(small_budget, method, metric):
    X = draw(blobs, 6000, 30)
    plan = agglo.explain(X, method, metric)
    assert "lists" in plan.index and "linear" in repr(plan)
    tracemalloc.start()
    Z = agglo.linkage(X, method, metric, workers=2)
    assert agglo.audit(Z, X, method, metric, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < plan.memory < 4000 * len(X)


@pytest.mark.parametrize(("method", "metric"), COMBINATIONS)
def test_no_plan_for_many_points_is_quadratic(method, metric):
    plan = agglo.explain(draw(gaussian, 30_000, 12, metric), method, metric)
    while plan:
        assert not plan.quadratic_memory and plan.memory < 650e6
        plan = plan.fallback


@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_fingerprints_are_ranked_without_becoming_floats(small_budget, dtype):
    X = draw(binary, 2000, 2045)
    X[::2, :2020] = X[1::2, :2020]
    expected, X = (
        agglo.linkage(X, "average", "jaccard", ties="canonical"),
        np.asfortranarray(X, dtype),
    )
    tracemalloc.start()
    Z = agglo.linkage(X, "average", "jaccard", ties="canonical")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same_bits(Z, expected)
    assert peak < 5 * X.size


def test_fewer_points_take_lists_if_rows_do_not_fit(monkeypatch):
    X = draw(gaussian, 25_000, 3)
    for available, index in ("9000000000", "rows"), ("700000000", "lists"):
        monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", available)
        assert agglo.explain(X, "average", "cityblock").index == index


@pytest.mark.parametrize("method", METHODS)
def test_audits_do_not_depend_on_the_budget(request, method):
    def verdicts():
        for shape, d in (integers, 3), (blobs, 30):
            X = draw(shape, 500, d)
            for other in method, "weighted", "median":
                Z = forced(agglo.pdist(X), other, ties="canonical")
                report = agglo.audit(Z, X, method)
                yield report.valid, report.row, report.ambiguous

    expected = list(verdicts())
    assert {valid for valid, _, _ in expected} == {True, False}
    request.getfixturevalue("small_budget")
    assert list(verdicts()) == expected


def test_progress_never_falls_and_can_end_a_batch_of_rows():
    shares = []

    def report(share):
        shares.append(share)
        if share > 0.5:
            raise LookupError

    with pytest.raises(LookupError):
        forced(draw(gaussian, 1200, 30), "average", "minkowski", "lists", "scipy", 2, report, p=3)
    assert shares == sorted(shares) and shares[0] < 0.4


def test_an_undefined_distance_is_named(small_budget):
    X = draw(gaussian, 900, 3)
    X[700] = -X[20]
    with pytest.raises(ValueError, match=r"\b20\b.*\b700\b"):
        agglo.linkage(X, "average", "braycurtis")
