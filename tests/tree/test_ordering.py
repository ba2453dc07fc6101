import itertools
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_trees import METHODS, balanced, chain, points
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo


def path_length(Z, square):
    order = hierarchy.leaves_list(Z)
    return square[order[:-1], order[1:]].sum()


def brute_force(Z, square):
    orders = [[[leaf]] for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int):
        pairs = itertools.product(orders[left], orders[right])
        orders.append([order for a, b in pairs for order in (a + b, b + a)])
    every = np.array(orders[-1])
    return square[every[:, :-1], every[:, 1:]].sum(axis=1).min()


def plain_recurrence(Z, square):
    """For each node: its leaves, and the best cost for each pair of ends (inf if impossible)."""

    def min_plus(A, B):
        return np.array([(row[:, None] + B).min(axis=0) for row in A])

    nodes = [([leaf], np.zeros((1, 1))) for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int):
        (a, A), (b, B) = nodes[left], nodes[right]
        across = min_plus(min_plus(A, square[np.ix_(a, b)]), B)
        nodes.append((a + b, np.block([[A + np.inf, across], [across.T, B + np.inf]])))
    return nodes[-1][1].min()


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_the_order_is_the_best_of_all(method, tied):
    for seed in range(30):
        X = points(seed, 2 + seed % 9, tied)
        Z, square = hierarchy.linkage(X, method), squareform(pdist(X))
        ordered = agglo.optimal_leaf_ordering(Z, X)
        assert path_length(ordered, square) == pytest.approx(brute_force(Z, square), rel=1e-12)
        assert_array_equal(np.sort(ordered[:, :2]), Z[:, :2])
        assert_array_equal(ordered[:, 2:], Z[:, 2:])


@pytest.mark.parametrize("shape", ["single", "average", "ward", chain, balanced])
def test_larger_trees_on_any_number_of_threads(shape):
    y = np.random.default_rng(0).random(330 * 329 // 2) - 0.1
    Z = shape(330) if callable(shape) else hierarchy.linkage(y + 0.1, shape)
    ordered = agglo.optimal_leaf_ordering(Z, y, workers=1)
    best = plain_recurrence(Z, squareform(y))
    assert path_length(ordered, squareform(y)) == pytest.approx(best, rel=1e-12)
    assert_array_equal(agglo.optimal_leaf_ordering(Z, y, workers=3), ordered)


def test_every_kind_of_input_gives_one_order():
    X = points(0, 60, tied=True)
    y = pdist(X, "cityblock")
    Z = hierarchy.linkage(y, "average")
    before = Z.copy()
    expected = agglo.optimal_leaf_ordering(Z, y)
    for args in [
        (X, "cityblock"),
        (X, lambda u, v: abs(u - v).sum()),
        (y.astype("f4"),),
        (squareform(y), "precomputed"),
        *((y * scale,) for scale in (0.99, 1e9, 1e-50, 1e-300, 2e307)),
    ]:
        assert_array_equal(agglo.optimal_leaf_ordering(Z, *args), expected)
    assert_array_equal(agglo.optimal_leaf_ordering(Z, X, "minkowski", p=1), expected)
    assert_array_equal(agglo.linkage(y, "average", optimal_ordering=True), expected)
    assert_array_equal(agglo.optimal_leaf_ordering(expected, y), expected)
    assert_array_equal(Z, before)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_only_the_tree_breaks_ties(method, metric):
    for seed in range(10):
        X = np.random.default_rng(seed).integers(1, 5, (70, 2)) / 10
        Z = hierarchy.linkage(pdist(X, metric).clip(0), method)
        expected = hierarchy.leaves_list(agglo.optimal_leaf_ordering(Z, X, metric))
        p = np.random.default_rng(seed).permutation(70)
        Z[:, :2] = np.append(np.argsort(p), np.arange(70, 138))[Z[:, :2].astype(int)]
        moved = 1.8 * X[p] + (32 if metric == "euclidean" else 0)
        order = hierarchy.leaves_list(agglo.optimal_leaf_ordering(Z, moved, metric))
        assert_array_equal(p[order], expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_canonical_tree_gets_one_order(method):
    for seed in range(10):
        X, p = points(seed, 100, tied=True), np.random.default_rng(seed).permutation(100)
        first, second = (
            agglo.leaves_list(agglo.linkage(data, method, optimal_ordering=True, ties="canonical"))
            for data in (X, 0.99 * X[p] + 32)
        )
        assert_array_equal(X[p][second], X[first])  # equal rows are interchangeable


@pytest.mark.parametrize("scale", [2.0**700, 2.0**-700])
def test_points_at_extreme_scales(scale):
    X = points(0, 40, tied=False)
    Z = hierarchy.linkage(X, "ward")
    assert_array_equal(agglo.optimal_leaf_ordering(Z, scale * X), agglo.optimal_leaf_ordering(Z, X))


def test_refusals():
    with pytest.raises(ValueError, match="4 leaves, but `y` describes 3"):
        agglo.optimal_leaf_ordering(chain(4), [1, 2, 3])
    with pytest.raises(ValueError, match="finite"):
        agglo.optimal_leaf_ordering(chain(3), [1, np.nan, 3])
    X = np.arange(1e6)[:, None]
    with pytest.raises(MemoryError, match="optimal order of 1,000,000 leaves"):
        agglo.optimal_leaf_ordering(chain(10**6), X)
    with pytest.raises(MemoryError, match="optimal order of 1,000,000 leaves"):
        agglo.linkage(X, optimal_ordering=True)


def test_ctrl_c_stops_it_midway():
    reports = []

    def interrupt_once_under_way(done, total):
        reports.append(done / total)
        if done:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        agglo.optimal_leaf_ordering(
            balanced(5000), points(0, 5000, tied=False), progress=interrupt_once_under_way
        )
    assert 0 < reports[-1] < 1
