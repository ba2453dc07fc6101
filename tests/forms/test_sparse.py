"""Sparse points give what their dense form gives."""

import tracemalloc

import numpy as np
import pytest
from sample_points import METHODS, METRICS
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance
from tree_checks import assert_same_bits, assert_same_tree, forced, needs_reference_scipy

import agglo

pytestmark = pytest.mark.filterwarnings("error")
REFUSED = {"seuclidean", "mahalanobis", "jensenshannon"}
TAKEN = sorted(METRICS.keys() - REFUSED)


def counts(n=90, d=41, density=0.12, seed=0):
    """Full of ties, with some equal rows, and no empty one."""
    rng = np.random.default_rng([seed, n, d])
    X = rng.integers(1, 4, (n, d)) * (rng.random((n, d)) < density)
    X[np.arange(n), rng.integers(d, size=n)] = 1
    X[::9] = X[1]
    return X.astype(float)


def signed(n=90, d=40):
    X = counts(n, d)
    return X * np.random.default_rng(1).choice([-0.3, 0.1, 0.7], X.shape)


@pytest.mark.parametrize("metric", TAKEN)
@pytest.mark.parametrize(
    "X", [counts(), signed(), counts(30, 2), counts(20, 9, 1), np.eye(5, 6, 2)]
)
def test_distances_have_the_dense_bits(metric, X):
    w = np.arange(X.shape[1]) % 4 / 3
    for keywords in [{}, {"w": w}][: 1 if metric == "correlation" else 2]:
        keywords |= {"p": 2.5} if metric == "minkowski" else {}
        expected = agglo.pdist(X, metric, **keywords)
        assert_same_bits(agglo.pdist(sparse.csr_array(X), metric, **keywords), expected)


@needs_reference_scipy
@pytest.mark.parametrize("d", [200, 1001, 30_000])
def test_correlation_rounds_as_over_every_column(d):
    for X in counts(40, d, 6 / d), counts(40, d, 6 / d) * np.log(2 + np.arange(d)):
        assert_same_bits(
            agglo.pdist(sparse.csr_array(X), "correlation"), distance.pdist(X, "correlation")
        )


CASES = [(method, "euclidean") for method in METHODS] + [
    (METHODS[k % 4], metric) for k, metric in enumerate([*TAKEN, *["cosine", "correlation"] * 3])
]


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("ties", ["scipy", "canonical"])
def test_the_dense_tree(method, metric, ties):
    X = counts() if metric == "braycurtis" else signed() if method == "average" else counts()
    expected, rows = agglo.linkage(X, method, metric, ties=ties), sparse.csr_array(X)
    for index in ("matrix", "rows", "lists")[: 2 if method == "single" else 3]:
        assert_same_tree(forced(rows, method, metric, index, ties, threads=2), expected, 1e-15)
    assert agglo.audit(expected, rows, method, metric)


@needs_reference_scipy
@pytest.mark.parametrize("method", ["single", "complete", "average"])
def test_scipys_tree_of_texts(method):
    X = counts(2100, 300, 0.01)
    X *= np.log(2 + np.arange(300))
    Z = agglo.linkage(sparse.csr_array(X), method, "cosine")
    assert_same_tree(Z, hierarchy.linkage(X, method, "cosine"), 1e-15)


def test_canonical_ranks_see_through_rounding():
    X = signed()
    X *= 1 + 2e-16 * np.random.default_rng(0).integers(-2, 3, X.shape)
    X[3, X[3].argmin()], X[4, 0] = 1e-17, -1e-17
    expected = agglo.linkage(X, "complete", "hamming", ties="canonical")
    Z = agglo.linkage(sparse.csr_array(X), "complete", "hamming", ties="canonical")
    assert_same_bits(Z, expected)


@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
def test_any_format(form, kind, dtype):
    X = counts(20, 9).astype(dtype)
    assert_same_bits(agglo.linkage(kind(X).asformat(form), "ward"), agglo.linkage(X, "ward"))


def test_unsorted_duplicated_and_zero_entries_are_read_and_left_alone():
    data, indices = np.array([2.0, 1, 3, 0, 5, -5, 1, 4]), np.array([3, 0, 3, 1, 2, 2, 0, 1])
    rows = sparse.csr_array((data.copy(), indices.copy(), [0, 4, 7, 8]), (3, 4))
    for metric in ("euclidean", "jaccard"):
        assert_same_bits(agglo.pdist(rows, metric), distance.pdist(rows.toarray(), metric))
    assert (rows.data == data).all()
    assert (rows.indices == indices).all()


@pytest.mark.parametrize("scale", [1e-300, 1e300])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_any_scale(scale, metric):
    X = signed() * scale
    X[5] *= scale**-0.9 if metric == "cosine" else 1
    assert_same_tree(
        agglo.linkage(sparse.csr_array(X), "average", metric), agglo.linkage(X, "average", metric)
    )


@pytest.mark.parametrize("ties", ["scipy", "canonical"])
def test_memory_follows_the_stored_entries(ties):
    X = sparse.csr_array(counts())
    wide = sparse.csr_array((X.data, X.indices.astype(int) << 34, X.indptr), (90, 1 << 40))
    tracemalloc.start()
    Z = agglo.linkage(wide, "average", ties=ties)
    assert tracemalloc.get_traced_memory()[1] < 5e6
    tracemalloc.stop()
    assert_same_bits(Z, agglo.linkage(X, "average", ties=ties))


def test_other_functions():
    X = signed()
    rows, Z = sparse.csr_array(X), agglo.linkage(X, "average", "cosine")
    for function in agglo.optimal_leaf_ordering, agglo.cophenetic_correlation:
        assert_same_bits(function(Z, rows, "cosine"), function(Z, X, "cosine"))
    for method in "average", "ward":
        assert_same_bits(*(agglo.fclusterdata(y, 4, "maxclust", "cosine", method=method)
                           for y in (rows, X)))  # fmt: skip
    for method in "single", "ward":
        model = agglo.AgglomerativeClustering(5, linkage=method)
        assert_same_bits(model.fit(rows).children_, model.fit(X).children_)


@pytest.mark.parametrize(
    ("value", "metric", "keywords", "message"),
    [
        (np.nan, "euclidean", {}, "row 7 has nan in column 3"),
        (np.nan, "euclidean", {"nan_policy": "omit"}, r"cannot have gaps. Pass `y.toarray\(\)`"),
        (0, "cosine", {}, "Row 7 is all zeros"),
        (0, "correlation", {}, "Row 7 is constant"),
        (1, "correlation", {"w": np.ones(41)}, "make sparse rows dense"),
        (1, lambda u, v: 0, {}, "only points under a named metric"),
        *[
            (1, name, {}, "does not take sparse")
            for name in [*sorted(REFUSED), "spearman", "gower"]
        ],
    ],
)
def test_refusals(value, metric, keywords, message):
    X = counts()
    X[7], X[7, 3] = 0, value
    with pytest.raises(ValueError, match=message):
        agglo.linkage(sparse.csr_array(X), "average", metric, **keywords)


def test_a_graph_of_distances_is_not_silently_taken_for_points():
    with pytest.warns(agglo.ClusterWarning, match="precomputed"):
        agglo.linkage(sparse.csr_array(np.triu(counts(9, 9), 1)))
