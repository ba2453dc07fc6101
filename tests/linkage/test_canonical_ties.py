"""One tree whatever the order of the rows, their unit or their origin."""

from functools import partial

import numpy as np
import pytest
from naive import greedy_linkage
from numpy.testing import assert_allclose, assert_array_equal
from sample_points import (
    COMBINATIONS,
    GEOMETRIC,
    LINEAR_PATHS,
    METHODS,
    PATHS,
    REDUCIBLE,
    TIED,
    decimals,
    draw,
    gaussian,
    integers,
    lattice,
)
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from tree_checks import (
    assert_invariant,
    assert_same_bits,
    assert_same_tree,
    assert_well_formed,
    forced,
    indexes_for,
    named_by_value,
)

import agglo
from agglo._core.instruction_sets import kernels

canonical = partial(agglo.linkage, ties="canonical")
SURVEY = np.random.RandomState(123).randint(0, 3, (100, 4))


@pytest.mark.parametrize(
    ("method", "metric"),
    [(method, "euclidean") for method in ("single", "complete", *GEOMETRIC)]
    + [
        (method, metric)
        for method in ("complete", "average", "weighted")
        for metric in ("sqeuclidean", "cityblock", "chebyshev", "hamming", "jaccard")
    ],
)
def test_greedy_run_in_exact_fractions(method, metric):
    for seed, shape in enumerate([integers] * 8 + [lattice] * 2):
        X = draw(shape, 8 + 2 * seed, 1 + seed % 4, seed=seed)
        expected = greedy_linkage(X, method, metric)
        for index in indexes_for(X, method, metric):
            Z = forced(X, method, metric, index, "canonical")
            if method == "single":  # which has its own order within a many-way merge
                assert_allclose(hierarchy.cophenet(Z), hierarchy.cophenet(expected), rtol=1e-14)
            else:
                assert_same_tree(named_by_value(Z, X), named_by_value(expected, X))


@pytest.mark.parametrize(("method", "metric"), COMBINATIONS)
def test_order_unit_and_origin_do_not_matter(method, metric):
    rng = np.random.default_rng(0)
    for shape, scale in zip(TIED, (0.99, 1.8, 1e-3, 1 / 3, 2.54e7), strict=True):
        for n, d in (40, 3), (150, 6):
            X = draw(shape, n, d, metric)
            run = partial(canonical, method=method, metric=metric)
            Z = assert_invariant(run, X, metric, rng, scale, shift=17.7 * scale)
            assert_well_formed(Z, n, monotone=method in REDUCIBLE)
            assert agglo.audit(Z, X, method, metric).valid


@pytest.mark.parametrize(("method", "metric", "index"), LINEAR_PATHS)
def test_invariance_in_every_index(method, metric, index):
    run = partial(forced, method=method, metric=metric, index=index, ties="canonical")
    for shape in TIED:
        assert_invariant(run, draw(shape, 500, 4, metric), metric, np.random.default_rng(1), 1.8)


@pytest.mark.parametrize("method", METHODS)
def test_leaf_order_and_labels_follow(method):
    X = np.unique(SURVEY, axis=0)
    p = np.random.default_rng(0).permutation(len(X))
    Z, moved = canonical(X, method), canonical(1.8 * X[p] + 32, method)
    assert_array_equal(p[hierarchy.leaves_list(moved)], hierarchy.leaves_list(Z))
    for k in range(1, len(X)):
        labels = hierarchy.fcluster(Z, k, "maxclust")
        assert_array_equal(hierarchy.fcluster(moved, k, "maxclust"), labels[p])


def test_scipys_rule_lacks_the_invariance():
    run = partial(agglo.linkage, method="average", ties="scipy")
    assert not np.array_equal(run(SURVEY)[:, :2], run(0.99 * SURVEY)[:, :2])
    assert_invariant(partial(run, ties="canonical"), SURVEY, "euclidean", np.random.default_rng(0))


@pytest.mark.parametrize("method", METHODS)
def test_tied_heights_are_one_number(method):
    for y in 0.1 * SURVEY, pdist(0.1 * SURVEY), draw(decimals, 300, 2):
        Z = canonical(y, method)
        gaps = np.diff(np.sort(Z[:, 2]))
        assert (gaps == 0).sum() > 20
        assert not ((gaps > 0) & (gaps < 1e-12)).any()
        assert hierarchy.is_valid_linkage(Z)


@pytest.mark.parametrize(("method", "metric", "index"), PATHS)
def test_without_ties_clusters_and_heights_are_scipys(method, metric, index):
    X = draw(gaussian, 200, 5)
    Z = forced(X, method, metric, index, "canonical")
    Z[:, :2].sort(axis=1)
    assert_same_tree(Z, hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_cosine_distances_near_zero(method):
    """Multiples of one row are 0 or a few times 1e-16 apart, as rounding has it."""
    rng = np.random.default_rng(0)
    X = np.repeat(draw(decimals, 12, 30), 8, axis=0) * rng.integers(1, 1000, (96, 1))
    for index in indexes_for(X, method, "cosine"):
        run = partial(forced, method=method, metric="cosine", index=index, ties="canonical")
        Z = assert_invariant(run, X, "cosine", rng)
        assert len(set(Z[:84, 2])) == 1


def ladders(step):
    """Points whose gaps, or distances from a hub, grow by `step` tolerances at a time."""
    rng = np.random.default_rng(0)
    rungs = 1 + step * kernels.CANONICAL_TOLERANCE * np.arange(300)
    for gaps in rungs, rungs[::-1], rng.permutation(rungs):
        yield np.cumsum(gaps)[:, None]
    yield np.diag(rungs[:40])[:, ::-1].repeat(2, axis=1)
    yield draw(lattice, 400, 2) + step * kernels.CANONICAL_TOLERANCE * rng.integers(0, 4, (400, 2))


@pytest.mark.parametrize("step", [0.3, 0.6, 0.99, 1.01, 2.5])
@pytest.mark.parametrize("method", METHODS)
def test_ladders_of_near_ties(method, step):
    for X in ladders(step):
        for y, index in [(pdist(X), None), *[(X, index) for index in indexes_for(X, method)]]:
            Z = forced(y, method, index=index, ties="canonical")
            assert_well_formed(Z, len(X), monotone=method in REDUCIBLE)
            assert_same_bits(forced(y, method, index=index, ties="canonical", threads=3), Z)


@pytest.mark.parametrize("method", METHODS)
def test_on_a_ladder_each_merge_is_nearly_the_closest(method):
    for step in 0.3, 0.6, 0.99, 1.01, 2.5:
        for X in ladders(step):
            for index in indexes_for(X, method):
                Z = forced(X, method, index=index, ties="canonical")
                assert agglo.audit(Z, X, method, rtol=1e-7).valid
            assert agglo.audit(canonical(pdist(X), method), X, method, rtol=1e-7).valid


@pytest.mark.parametrize("method", METHODS)
def test_ladders_among_given_distances(method):
    rng = np.random.default_rng(0)
    for n in [*range(3, 30), 200]:
        y = 1 + 0.6 * kernels.CANONICAL_TOLERANCE * rng.integers(0, 5, n * (n - 1) // 2)
        Z = canonical(y, method)
        assert_well_formed(Z, n, monotone=method in REDUCIBLE)
        assert_same_bits(forced(squareform(y), method, "precomputed", None, "canonical", 2), Z)


@pytest.mark.parametrize(("gap", "first"), [(0.9, [0, 1]), (1.1, [1, 2])])
@pytest.mark.parametrize("method", [method for method in METHODS if method != "single"])
def test_the_tolerance_is_the_stated_one(method, gap, first):
    assert_array_equal(canonical([[-1 - gap * 1e-10], [0], [1]], method)[0, :2], first)


@pytest.mark.parametrize(("n", "rule"), [(50_000, "scipy"), (50_001, "canonical")])
def test_auto_switches_above_50_000_points(n, rule):
    X = draw(integers, n, 2)
    trees = {ties: agglo.linkage(X, ties=ties) for ties in ("scipy", "canonical")}
    assert not np.array_equal(*trees.values())
    assert_same_bits(agglo.linkage(X), trees[rule])


def streets(n, span):
    """Latitudes and longitudes with five decimals, on a grid of streets."""
    rng = np.random.default_rng(0)
    steps = rng.integers(span, size=(n, 2))
    steps[np.arange(n), rng.integers(2, size=n)] &= -8
    return np.round(steps / 1e5 + (40.7, -74), 5)


@pytest.mark.parametrize(("n", "span"), [(300, 40), (3000, 30), (3000, 200)])
@pytest.mark.parametrize(
    ("method", "metric"),
    [*[(m, "euclidean") for m in METHODS], ("average", "sqeuclidean"), ("complete", "cityblock")],
)
def test_places_in_degrees_and_in_radians(method, metric, n, span):
    X = streets(n, span)
    X[::97] = 0  # without a fix
    Z, in_radians = (agglo.linkage(P, method, metric, ties="canonical") for P in (X, np.radians(X)))
    assert_array_equal(Z[:, [0, 1, 3]], in_radians[:, [0, 1, 3]])
    report = agglo.audit(Z, X, method, metric)
    assert report.valid
    assert report.ambiguous == agglo.audit(in_radians, np.radians(X), method, metric).ambiguous


def test_the_tolerance_far_from_the_origin_has_a_cap():
    """Here the rounding of a coordinate is an eighth, and yet these are exact."""
    X = np.array([[0], [3], [5], [9]])
    assert_same_tree(
        agglo.linkage(X + 1e15, "complete", ties="canonical"),
        agglo.linkage(X, "complete", ties="canonical"),
    )
