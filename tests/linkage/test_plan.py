"""What the planner chooses, and what `explain` says of it."""

import tracemalloc

import numpy as np
import pytest
from pinned_trees import THRESHOLDS, points
from sample_points import LINEAR_PATHS, METHODS, draw, gaussian, lattice

import agglo
from agglo import explain
from agglo._core.instruction_sets import kernels


def route(plan):
    return plan and (plan.index, plan.driver, plan.tie_breaker, plan.duplicates)


@pytest.mark.parametrize(
    ("call", "kind", "n", "d", "expected"),
    [
        ("ward", "smooth", 100, 3, ("matrix", "chain", "exact", "ordinary")),
        ("ward", "smooth", 5000, 3, ("k-d tree", "rounds", "none", "ordinary")),
        ("ward", "repeated", 5000, 3, ("k-d tree", "chain", "replay", "hidden")),
        ("ward", "smooth", 50_001, 3, ("k-d tree", "rounds", "ranks", "merged")),
        ("ward", "smooth", 5000, 50, ("filter", "chain", "replay", "hidden")),
        ("ward", "categories", 5000, 100, ("rows", "chain", "exact", "ordinary")),
        ("median", "smooth", 5000, 3, ("k-d tree", "heap", "replay", "linked")),
        ("median", "smooth", 50_001, 3, ("k-d tree", "closest pair", "ranks", "merged")),
        ("median", "smooth", 5000, 50, ("filter", "speculative", "replay", "merged")),
        ("complete", "smooth", 5000, 3, ("members", "chain", "exact", "hidden")),
        ("complete", "grouped", 5000, 10, ("members", "chain", "exact", "hidden")),
        ("complete", "smooth", 12_000, 10, ("rows", "chain", "exact", "ordinary")),
        ("complete", "smooth", 5000, 50, ("rows", "chain", "exact", "ordinary")),
        ("average cosine", "smooth", 5000, 50, ("filter", "chain", "replay", "hidden")),
        ("average cosine", "parallel", 5000, 50, ("rows", "chain", "exact", "ordinary")),
        ("single", "smooth", 100, 3, ("rows", "plain prim", "exact", "ordinary")),
        ("single", "repeated", 5000, 3, ("k-d tree", "prim", "exact", "grouped")),
        ("single", "smooth", 5000, 50, ("filter", "prim", "exact", "ordinary")),
        ("single cityblock", "smooth", 5000, 3, ("rows", "prim", "exact", "ordinary")),
    ],
)
def test_plans(call, kind, n, d, expected):
    assert route(explain(points(kind, n, d), *call.split())) == expected


@pytest.mark.parametrize(("method", "metric", "ties", "kind", "d", "n"), THRESHOLDS)
def test_the_pinned_trees_stand_on_both_sides_of_a_threshold(method, metric, ties, kind, d, n):
    below, above = (explain(points(kind, m, d), method, metric, ties=ties) for m in (n, n + 1))
    assert (route(below), route(below.fallback)) != (route(above), route(above.fallback))


@pytest.mark.parametrize("ties", ["scipy", "canonical"])
@pytest.mark.parametrize("d", [2, 10, 100])
@pytest.mark.parametrize(("method", "metric"), sorted({path[:2] for path in LINEAR_PATHS}))
def test_large_inputs_are_planned_without_rows(method, metric, d, ties):
    plan = explain(draw(gaussian, 30_000, d), method, metric, ties=ties)
    assert not plan.quadratic_memory


def test_fallbacks():
    plan = explain(points("smooth", 5000, 3), "ward")
    assert route(plan.fallback) == ("k-d tree", "chain", "replay", "hidden")
    assert plan.fallback.fallback.index == "rows"
    assert explain(points("smooth", 5000, 3), "ward", ties="canonical").fallback is None
    given = explain(agglo.pdist(points("smooth", 50, 3)), "ward")
    assert (given.rescaled, given.fallback.rescaled, given.fallback.fallback) == (False, True, None)


def test_equal_points_among_given_distances():
    y = agglo.pdist(np.random.default_rng(0).integers(0, 3, (2400, 2)))
    assert explain(y).duplicates == "grouped"
    assert explain(y + 1).duplicates == "ordinary"


@pytest.mark.parametrize("ties", ["scipy", "canonical"])
@pytest.mark.parametrize(
    ("method", "metric", "n", "d"),
    [
        *[
            (m, "euclidean", *shape)
            for m in METHODS
            for shape in ((2000, 40), (8000, 3), (4000, 400))
        ],
        *[(m, metric, 4000, 400) for m in ("single", "average") for metric in ("co", "jaccard")],
        *[(m, "given", 3600, 2) for m in ("single", "average")],
    ],
)
def test_the_memory_is_enough(method, metric, n, d, ties):
    y = points("smooth", n, d)
    y = (
        y > 0
        if metric == "jaccard"
        else agglo.pdist(draw(lattice, n, d))
        if metric == "given"
        else y
    )
    plan = explain(y, method, metric, ties=ties)
    agglo.linkage(y, method, metric, ties=ties)  # imports what it needs
    tracemalloc.start()
    agglo.linkage(y, method, metric, ties=ties, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < plan.memory < 8 * peak


def test_explain_does_not_cluster_and_does_not_refuse_for_memory(monkeypatch):
    monkeypatch.delattr(kernels, "Clustering")
    text = repr(explain(np.arange(2e6).reshape(-1, 2), "median", "euclidean", True, w=[1, 2]))
    assert text.splitlines()[1:3] == [
        "Algorithm: the closest pair first, on lists of neighbours and a budget of rows",
        "Ties: canonical",
    ]
    assert "MB, linear in n" in text and "Leaf order: 8,000," in text
    assert repr(explain([[0], [1]], metric=lambda u, v: 1 / 0)).endswith("n^2 distances")
    assert "If that gets slow: rows" in repr(explain(points("smooth", 5000, 3), "ward"))


def test_explain_refuses_what_linkage_refuses():
    with pytest.raises(ValueError, match="Invalid method"):
        explain([1], "wrad")
    with pytest.raises(ValueError, match="Euclidean"):
        explain([[1, 2], [3, 4], [5, 7]], "ward", "cosine")
