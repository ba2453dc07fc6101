"""Every index gives the tree that the distance rows give, which is SciPy's or the canonical one."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from naive import assert_greedy
from sample_points import (
    AWKWARD,
    COMBINATIONS,
    LINEAR_PATHS,
    METHODS,
    TIED,
    below_float32,
    blobs,
    decimals,
    draw,
    gaussian,
    repeats,
)
from tree_checks import (
    SCIPY_IS_THE_REFERENCE,
    assert_same_bits,
    assert_same_tree,
    assert_well_formed,
    forced,
    indexes_for,
    scipy_tree,
)

import agglo

every_path = pytest.mark.parametrize(("method", "metric", "index"), LINEAR_PATHS)
both_rules = pytest.mark.parametrize("ties", ["scipy", "canonical"])


@cache
def expected_tree(shape, n, d, method, metric, ties):
    X = draw(shape, n, d, metric)
    if ties == "scipy" and SCIPY_IS_THE_REFERENCE and n < 1000:
        return scipy_tree(X, method, metric)
    return forced(X, method, metric, "rows", ties, threads=2)


def check(shape, n, d, method, metric, index, ties, threads=(1,)):
    X = draw(shape, n, d, metric)
    Z, *others = (forced(X, method, metric, index, ties, count) for count in threads)
    # Under the canonical rule, cosine distances a few ulps of 1 apart are one height.
    noise = 4e-15 * (ties == "canonical" and metric in ("cosine", "correlation"))
    try:
        assert_same_tree(Z, expected_tree(shape, n, d, method, metric, ties), noise)
        for other in others:
            assert_same_bits(other, Z)
    except AssertionError as error:
        error.add_note(f"on {shape.__name__} of shape {X.shape}")
        raise


@both_rules
@every_path
def test_small_inputs(method, metric, index, ties):
    for shape in (*TIED, gaussian):
        for n, d in (2, 3), (3, 2), (17, 3), (90, 4), (200, 19):
            check(shape, n, d, method, metric, index, ties)


@both_rules
@every_path
def test_awkward_data(method, metric, index, ties):
    d = 3 if index != "filter" else 12
    for shape in AWKWARD:
        if shape is below_float32 and ties == "canonical" and metric == "correlation":
            # Its distances near 0 are a ladder of near-ties, on which any valid tree will do.
            X = draw(shape, 450, d, metric)
            assert agglo.audit(forced(X, method, metric, index, ties), X, method, metric).valid
        else:
            check(shape, 450, d, method, metric, index, ties)


@both_rules
@every_path
def test_inputs_large_enough_for_threads_and_renewal(method, metric, index, ties):
    """Trees are rebuilt, lists run out, and searches are batched and shared among threads."""
    n, d = (4500, 3) if index != "filter" else (2300, 20)
    for shape in (decimals, blobs) if index != "filter" else (repeats, gaussian):
        check(shape, n, d, method, metric, index, ties, threads=(1, 3))


@both_rules
@pytest.mark.parametrize("method", METHODS)
def test_rows_on_awkward_data(method, ties):
    for shape in AWKWARD:
        X = draw(shape, 450, 3)
        Z = forced(X, method, index="rows", ties=ties)
        if ties == "scipy" and SCIPY_IS_THE_REFERENCE:
            assert_same_tree(Z, scipy_tree(X, method))
        elif ties == "canonical":
            assert_greedy(Z, X, method)
        for index in ("rows", "matrix")[: 1 + (method != "single")]:
            assert_same_bits(forced(X, method, index=index, ties=ties, threads=2), Z)


@both_rules
@pytest.mark.parametrize("method", METHODS[1:])
def test_the_matrix_and_the_rows_give_equal_bits(method, ties):
    for shape in (*TIED, gaussian):
        for n in 2, 15, 16, 17, 33, 300, 700:
            X = draw(shape, n, 4)
            for y in X, agglo.pdist(X):
                rows = forced(y, method, index="rows", ties=ties)
                assert_same_bits(forced(y, method, index="matrix", ties=ties, threads=3), rows)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"])
def test_rows_pack_points_as_floats_only_if_that_loses_nothing(metric):
    X = draw(gaussian, 700, 101).astype(np.float32).astype(float)
    for last in X[-1, -1], X[-1, -1] + 1e-12, 1e39, 1e-46:
        X[-1, -1] = last
        expected = forced(agglo.pdist(X, metric), "average")
        assert_same_bits(forced(X, "average", metric, "rows", threads=2), expected)


def test_the_listed_paths_are_all_there_are():
    X = draw(gaussian, 20, 3)
    assert set(LINEAR_PATHS) == {
        (method, metric, index)
        for method, metric in COMBINATIONS
        for index in indexes_for(draw(gaussian, 20, 3, metric), method, metric)
        if index in ("k-d tree", "filter", "members") and metric != "minkowski"
    }
    assert indexes_for(X, "ward", w=[1, 2, 3]) == ["lists", "matrix", "rows"]


@both_rules
@pytest.mark.parametrize(
    ("method", "metric", "n", "d"),
    [
        *[(method, "euclidean", 40_000, 2) for method in METHODS if method != "weighted"],
        ("single", "cityblock", 8000, 4),
        ("single", "cosine", 8000, 16),
        ("average", "cosine", 8000, 16),
        ("ward", "euclidean", 8000, 16),
        ("centroid", "euclidean", 8000, 16),
    ],
)
def test_memory_is_linear(method, metric, n, d, ties):
    X = draw(gaussian, n, d)
    agglo.linkage(X[:3000], method, metric, ties=ties)  # imports what it needs
    tracemalloc.start()
    Z = agglo.linkage(X, method, metric, ties=ties, workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Z.nbytes < peak < 2000 * n
    assert_well_formed(Z, n)


@pytest.mark.parametrize(
    ("method", "ties"), [("centroid", "scipy"), ("centroid", "canonical"), ("ward", "canonical")]
)
def test_size_products_beyond_32_bits(method, ties):
    half = 47_000
    X = draw(gaussian, 2 * half, 2)
    X[half:] += 1000
    Z = agglo.linkage(X, method, ties=ties)
    gap = np.linalg.norm(X[:half].mean(axis=0) - X[half:].mean(axis=0))
    assert Z[-1, 2] == pytest.approx(gap * (half**0.5 if method == "ward" else 1), rel=1e-12)


@both_rules
@pytest.mark.parametrize("method", ["single", "complete", "average", "centroid", "ward"])
def test_a_chain_deeper_than_any_stack(method, ties):
    n = 60_000
    assert_well_formed(agglo.linkage(np.ones((n, 2)), method, ties=ties), n)
    line = np.cumsum(1 + np.arange(n) / n)[:, None]
    assert_well_formed(agglo.linkage(line, method, ties=ties), n)


@pytest.mark.skipif(not SCIPY_IS_THE_REFERENCE, reason="needs SciPy's x86-64 Linux wheel")
@pytest.mark.parametrize("method", ["average", "weighted"])
def test_repeats_that_scatter_among_parallel_rows(method):
    """Equal rows usually end in one cluster, but not when parallel rows are tied with them."""
    for seed in range(150):
        X = np.random.default_rng(seed).integers(0, 6, (260, 2))
        X = X[X[:, 0] != X[:, 1]]
        Z = forced(X, method, "correlation", "filter", "scipy")
        assert_same_tree(Z, scipy_tree(X.astype(float), method, "correlation"))


@pytest.mark.parametrize("method", ["centroid", "median"])
@pytest.mark.parametrize("d", [12, 40])
def test_ties_at_many_features_need_no_rows(method, d):
    X = np.round(draw(blobs, 2500, d), 1)
    X[::7] = X[1::7][0]
    expected = forced(X, method, index="rows", threads=2)
    Z = forced(X, method, index="filter", threads=3)
    assert_same_tree(Z, expected)
    assert_same_bits(forced(X, method, index="filter"), Z)


@both_rules
@pytest.mark.parametrize("method", ["single", "ward", "centroid"])
def test_the_sample_chooses_between_equal_trees(method, ties):
    """The k-d tree suits points near a plane, and the filter those that fill their space."""
    rng = np.random.default_rng(0)
    flat, full = rng.normal(size=(6500, 2)) @ rng.normal(size=(2, 16)), rng.normal(size=(6500, 16))
    for X, chosen, other in (flat, "k-d tree", "filter"), (full, "filter", "k-d tree"):
        assert agglo.explain(X, method, ties=ties).index == chosen
        Z = forced(X, method, "euclidean", other, ties, threads=2)
        assert_same_bits(agglo.linkage(X, method, ties=ties), Z)


@both_rules
@pytest.mark.parametrize(
    ("method", "metric"), [("ward", "euclidean"), ("median", "euclidean"), ("average", "cosine")]
)
def test_more_tied_neighbours_than_a_list_holds(method, metric, ties):
    """One-hot codes of two categories: each point has dozens of nearest neighbours."""
    codes = np.random.default_rng(0).integers(55, size=(2500, 2))
    X = np.eye(55)[codes].reshape(len(codes), -1)
    Z = forced(X, method, metric, "filter", ties, threads=3)
    assert_same_tree(Z, forced(X, method, metric, "rows", ties), 4e-15 * (metric == "cosine"))
    assert_same_bits(forced(X, method, metric, "filter", ties), Z)
