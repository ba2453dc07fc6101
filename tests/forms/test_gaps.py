"""`nan_policy="omit"`, and Spearman's distance."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from make_r_results import from_r, numbers
from numpy.testing import assert_allclose
from sample_points import METHODS, METRICS
from scipy.spatial import distance
from scipy.stats import rankdata
from sklearn.metrics.pairwise import nan_euclidean_distances
from tree_checks import assert_invariant, assert_same_bits, assert_tree_of_distances

import agglo

pytestmark = pytest.mark.filterwarnings("error")
OMIT = {"nan_policy": "omit"}
REFUSED = {"mahalanobis", "jensenshannon"}
POWERS = {"euclidean": 2, "sqeuclidean": 1, "cityblock": 1, "minkowski": 3, "canberra": 1}


def holed(n=70, d=23, share=0.1, seed=0):
    """Small whole numbers, with some equal rows."""
    rng = np.random.default_rng([seed, n, d])
    X = np.where(rng.random((n, d)) < share, np.nan, rng.integers(0, 5, (n, d)))
    X[::9] = X[1]
    return X


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - REFUSED - {"seuclidean"}))
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("d", [23, 130])
def test_each_pair_as_scipy_measures_its_common_columns(metric, weighted, d):
    X, expected = holed(21, d), []
    w = np.arange(d) % 4 / 3 if weighted else np.ones(d)
    more = {"p": 3} if metric == "minkowski" else {}
    for pair in combinations(X, 2):
        both = ~np.isnan(pair).any(axis=0) & (w > 0)
        rows = np.array(pair)[:, both]
        rows = rows != 0 if METRICS[metric].boolean else rows
        value = getattr(distance, metric)(*rows, w=w[both], **more)
        expected.append(value * (w.sum() / w[both].sum()) ** (1 / POWERS.get(metric, np.inf)))
    more |= {"w": w} if weighted else {}
    assert_allclose(agglo.pdist(X, metric, **OMIT, **more), expected, 1e-13, 1e-14)


@pytest.mark.parametrize(
    ("metric", "name", "X"),
    [
        *[(m, m, numbers()) for m in ("euclidean", "manhattan", "pearson", "spearman")],
        ("chebyshev", "maximum", numbers()),
        ("minkowski", "minkowski", numbers()),
        ("canberra", "canberra", np.abs(numbers()) + 1),
        ("jaccard", "binary", np.maximum(numbers(), 0)),
    ],
)
def test_r(metric, name, X):
    more = {"p": 3} if metric == "minkowski" else {}
    assert_allclose(agglo.pdist(X, metric, **OMIT, **more), from_r(name), 1e-13)


def test_scikit_learn():
    X = holed()
    expected = distance.squareform(nan_euclidean_distances(X), checks=False)
    assert_allclose(agglo.pdist(X, "nan_euclidean"), expected, 1e-13)
    scaled = X / np.nanstd(X, axis=0, ddof=1)
    assert_allclose(agglo.pdist(X, "seuclidean", **OMIT), agglo.pdist(scaled, "nan_euclidean"))


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
@pytest.mark.parametrize("share", [0, 0.05, 0.4])
def test_pandas(metric, share):
    X = holed(40, 70, share) ** 3
    expected = distance.squareform(1 - pd.DataFrame(X).T.corr(metric).to_numpy(), checks=False)
    assert_allclose(agglo.pdist(X, metric, **OMIT), expected, atol=1e-14)


def test_correlation_is_accurate_where_the_common_part_is_far_from_the_rest():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12, 20))
    X[:6, :7] += 1e9
    X[6:, 7:] = np.nan
    X *= 10.0 ** rng.integers(-250, 250, (12, 1))
    expected = []
    for u, v in combinations(X, 2):
        both = ~np.isnan(u + v)
        u, v = (np.array([Fraction(x) for x in row[both]]) for row in (u, v))
        u, v = u - u.mean(), v - v.mean()
        expected.append(1 - np.sign(u @ v) * float((u @ v) ** 2 / (u @ u) / (v @ v)) ** 0.5)
    assert_allclose(agglo.pdist(X, "correlation", **OMIT), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("method", "metric"),
    [(method, "euclidean") for method in METHODS]
    + [(METHODS[k % 4], m) for k, m in enumerate(sorted(METRICS.keys() - REFUSED))]
    + [(method, m) for method in METHODS[:3] for m in ("correlation", "spearman")],
)
def test_trees(method, metric):
    assert_tree_of_distances(holed(), method, metric, **OMIT)


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("average", "correlation")])
def test_canonical_ties_belong_to_the_data(method, metric):
    def run(X):
        return agglo.linkage(
            np.where(X.min() == X, np.nan, X), method, metric, ties="canonical", **OMIT
        )

    assert_invariant(run, np.nan_to_num(holed(), nan=-1), metric, np.random.default_rng(0))


@pytest.mark.parametrize("method", ["single", "average"])
def test_without_gaps_spearman_is_the_correlation_of_ranks(method):
    X = holed(2200, 12, 0) + np.arange(12) / 4
    expected = agglo.linkage(rankdata(X, axis=1) - 1, method, "correlation")
    assert_same_bits(agglo.linkage(np.exp(X), method, "spearman", **OMIT), expected)
    assert agglo.explain(X, "average", "spearman").index == agglo.explain(
        rankdata(X, axis=1), "average", "correlation").index  # fmt: skip


X = holed(12, 6)
CELLS = [[None if x != x else int(x) for x in row] for row in X]
COLUMNS = {f"c{k}": list(column) for k, column in enumerate(zip(*CELLS, strict=True))}
HOLDERS = {
    "None": CELLS,
    "masked": np.ma.array(np.nan_to_num(X).astype(int), mask=np.isnan(X)),
    "masked rows": list(np.ma.masked_invalid(X)),
    "pandas": pd.DataFrame(X),
    "nullable": pd.DataFrame(COLUMNS, dtype="Int64"),
    "objects with NA": pd.DataFrame(COLUMNS, dtype="Int64").to_numpy(),
    "pandas on Arrow": pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame(COLUMNS),
    "Arrow": pa.table(COLUMNS),
}


@pytest.mark.parametrize("y", HOLDERS.values(), ids=HOLDERS)
def test_every_kind_of_gap(y):
    expected = agglo.linkage(X, "ward", **OMIT)
    with pytest.raises((TypeError, ValueError), match='pass `nan_policy="omit"`'):
        agglo.linkage(y, "ward")
    with pytest.raises((TypeError, ValueError), match='pass `nan_policy="omit"`'):
        agglo.AgglomerativeClustering().fit(y)
    assert_same_bits(agglo.ward(y, **OMIT), expected)
    assert_same_bits(agglo.linkage(y, "ward", "nan_euclidean"), expected)
    for keywords in OMIT, {"metric": "nan_euclidean"}:
        assert_same_bits(agglo.AgglomerativeClustering(**keywords).fit(y).linkage_matrix_, expected)


def test_other_functions():
    X = holed()
    y, Z = agglo.pdist(X, "spearman", **OMIT), agglo.linkage(X, "average", "spearman", **OMIT)
    for function in agglo.optimal_leaf_ordering, agglo.cophenetic_correlation:
        assert_allclose(function(Z, X, "spearman", **OMIT), function(Z, y))
    labels = agglo.fclusterdata(X, 4, "maxclust", "spearman", method="average", **OMIT)
    assert_same_bits(labels, agglo.fcluster(Z, 4, "maxclust"))


TREE = agglo.single([[0], [1], [3], [7]])
CALLS = {
    "flat": lambda y, metric: agglo.fclusterdata(
        y, 1, metric=metric, method="single" if metric == "gower" else "ward", **OMIT
    ),
    "pdist": lambda y, metric: agglo.pdist(y, metric, **OMIT),
    "single": lambda y, metric: agglo.linkage(y, "single", metric, **OMIT),
    "canonical": lambda y, metric: agglo.linkage(y, "average", metric, ties="canonical", **OMIT),
    "audit": lambda y, metric: agglo.audit(TREE, y, "single", metric, **OMIT),
    "leaf order": lambda y, metric: agglo.optimal_leaf_ordering(TREE, y, metric, **OMIT),
    "cophenetic": lambda y, metric: agglo.cophenetic_correlation(TREE, y, metric, **OMIT),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("metric", "last", "message"),
    [
        *[
            (m, [None] * 4 + [1, 2], "no column in common")
            for m in ("chebyshev", "jaccard", "gower")
        ],
        *[(m, [None, 0.1, 0.1, 0.1, 1, 2], "no variance") for m in ("pearson", "spearman")],
    ],
)
def test_a_pair_without_a_distance_is_named(call, metric, last, message):
    y = pd.DataFrame(
        [range(6), [1, 3, 2, 7, None, None], range(6, 0, -1), last], [*"abcd"], dtype=float
    )
    with pytest.raises(ValueError, match=rf"Rows 1 \(index 'b'\) and 3 \(index 'd'\).*{message}"):
        call(y, metric)


@pytest.mark.parametrize(
    ("row", "metric", "keywords", "message"),
    [
        (np.nan, "euclidean", OMIT, "Row 2 has no value.*between rows 0 and 2"),
        ([5, np.nan] * 3, "correlation", OMIT, "Row 2 is constant.*between rows 0 and 2"),
        (np.inf, "spearman", OMIT, "row 2 has inf in column 0"),
        (1, "mahalanobis", OMIT, "no meaning on a part of the columns"),
        (1, "euclidean", {"nan_policy": "skip"}, 'must be "raise" or "omit"'),
        (1, "nan_euclidean", {"nan_policy": "raise"}, "has nan in column"),
    ],
)
def test_refusals(row, metric, keywords, message):
    y = X.copy()
    y[2] = row
    for call in agglo.pdist, agglo.linkage:
        with pytest.raises(ValueError, match=message):
            call(y, metric=metric, **keywords)


def test_the_keyword_is_advised_only_where_it_helps():
    masked = HOLDERS["masked"]
    for y, metric in (masked, "mahalanobis"), (masked.ravel()[:66], "euclidean"):
        with pytest.raises(ValueError, match=r"drop their rows\.$"):
            agglo.linkage(y, metric=metric)
    with pytest.raises(ValueError, match=r'pdist\(y, metric, nan_policy="omit"\)'):
        agglo.linkage(X, "ward", "correlation", **OMIT)
