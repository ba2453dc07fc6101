"""Rounds of reciprocal neighbours: short of credit, under a limit, and in place of the chain."""

import numpy as np
import pytest
from sample_points import TIED, blobs, draw, gaussian
from scipy.cluster import hierarchy
from tree_checks import assert_same_bits, assert_same_tree, forced, needs_reference_scipy

import agglo
from agglo._linkage import run, tuning

by_centroids = pytest.mark.parametrize("index", ["k-d tree", "filter"])
reducible = pytest.mark.parametrize(
    ("method", "metric"),
    [("ward", "euclidean"), ("average", "cosine"), ("weighted", "sqeuclidean")],
)


def growing_gaps(rng, n, d):
    """Along a curve, so that one merge waits for another."""
    angles = np.cumsum(1 + np.arange(n) / n + rng.random(n) / n) / n
    return np.c_[np.cos(angles), np.sin(angles), np.ones((n, d - 2))]


def hub(rng, n, d):
    """Every point is nearest to the first."""
    X = gaussian(rng, n, d) * rng.uniform(1, 1.2, (n, 1))
    X[0] = 0
    return X + 3


@by_centroids
@reducible
@pytest.mark.parametrize(("shape", "n", "d"), [(growing_gaps, 2500, 3), (hub, 700, 60)])
def test_few_merges_in_each_round(shape, n, d, method, metric, index):
    X = shape(np.random.default_rng(0), n, d)
    Z = forced(X, method, metric, index, "canonical", threads=3)
    assert_same_tree(Z, forced(X, method, metric, "rows", "canonical"), 1e-14)
    assert_same_bits(forced(X, method, metric, index, "canonical"), Z)


@by_centroids
@reducible
def test_only_the_low_merges(monkeypatch, method, metric, index):
    monkeypatch.setattr(tuning, "MOST_POINTS_FOR_ROWS", 0)
    for shape in (*TIED, gaussian):
        X = draw(shape, 900, 4, metric)
        whole = forced(X, method, metric, index, "canonical")
        for limit in 0, *whole[[100, 500, 890], 2]:
            Z = forced(X, method, metric, index, "canonical", threads=2, max_distance=limit)
            made = whole[:, 2] <= limit
            assert_same_bits(Z[:, 2] < np.inf, made)
            assert_same_bits(Z[made], whole[made])


@pytest.fixture
def drivers(monkeypatch):
    """Those of the plans that are followed."""
    followed, follow = [], run._follow

    def record(*arguments):
        followed.append(arguments[-1].driver)
        return follow(*arguments)

    monkeypatch.setattr(run, "_follow", record)
    return followed


@needs_reference_scipy
@reducible
def test_without_ties_they_give_the_bits_of_the_chain(drivers, method, metric):
    X = draw(gaussian, 2500, 6)
    Z = agglo.linkage(X, method, metric, workers=2)
    assert drivers == ["rounds"]
    assert_same_tree(Z, hierarchy.linkage(X, method, metric))
    assert_same_bits(Z, forced(X, method, metric, "k-d tree"))


def with_tied_neighbours(X):
    return np.r_[X, [[500, 0, 0], [501, 0, 0], [502, 0, 0]]]


def with_tied_pairs(X):
    return np.r_[[[900, 0, 0], [500, 0, 0]], X, [[501, 0, 0], [901, 0, 0]]]


def with_tied_unions(X):
    """Their first merges differ, and so do not give them away."""
    line = [499, 501, 507, 513, 898, 902, 906, 914]
    return np.r_[X, np.c_[line, np.zeros((len(line), 2))]][::-1]


@needs_reference_scipy
@pytest.mark.parametrize("spoil", [with_tied_neighbours, with_tied_pairs, with_tied_unions])
def test_one_tie_leaves_it_to_the_chain(drivers, spoil):
    X = spoil(draw(blobs, 2500, 3))
    Z = agglo.linkage(X, "ward", workers=2)
    assert drivers == ["rounds", "chain"]
    assert_same_tree(Z, hierarchy.linkage(X, "ward"))
