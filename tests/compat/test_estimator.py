import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_trees import METHODS, points
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.metrics.pairwise import (
    _VALID_METRICS,
    cosine_similarity,
    manhattan_distances,
    rbf_kernel,
)
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import agglo
from agglo import AgglomerativeClustering
from agglo._compat.trees import _PRIM_METRICS

X = points(0, 80, tied=True)


def assert_same_fit(X, **parameters):
    ours = AgglomerativeClustering(**parameters).fit(X)
    theirs = cluster.AgglomerativeClustering(**parameters).fit(X)
    attributes = {name for name in vars(theirs) if name.endswith("_")}
    assert {name for name in vars(ours) if name.endswith("_")} - {"linkage_matrix_"} == attributes
    for name in attributes - {"distances_"}:
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert ours.labels_.dtype == theirs.labels_.dtype
    assert ours.children_.dtype == theirs.children_.dtype
    if "distances_" in attributes:
        assert_allclose(ours.distances_, theirs.distances_, rtol=1e-9, atol=1e-14)
    return ours


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("method", ["ward", "single", "centroid"])
def test_check_estimator(method):
    results = check_estimator(AgglomerativeClustering(linkage=method))
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("method", ["ward", "complete", "average", "single"])
def test_attributes_are_scikit_learns(method, tied):
    for n in (2, 9, 80, 1500):
        X = points(n, n, tied)
        for k in {1, 2, min(7, n), n}:
            assert_same_fit(X, n_clusters=k, linkage=method, compute_distances=k > 1)
        for threshold in (0, 1, 2.5):
            assert_same_fit(X, n_clusters=None, linkage=method, distance_threshold=threshold)


# With single linkage, the metric decides the order of each row of children_, and so the labels.
@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize(
    "metric",
    [
        *["braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "dice"],
        *["hamming", "jaccard", "l1", "l2", "manhattan", "minkowski"],
        *["rogerstanimoto", "russellrao", "sokalsneath", "sqeuclidean", "yule"],
        manhattan_distances,
    ],
)
def test_metrics_are_scikit_learns(metric, method):
    X = np.random.default_rng(0).integers(0, 2, (60, 12))
    assert_same_fit(X, n_clusters=9, linkage=method, metric=metric, compute_distances=True)


def test_haversine():
    places = points(0, 40, tied=False)[:, :2] / 4
    assert_same_fit(places, n_clusters=9, linkage="single", metric="haversine")


@pytest.mark.parametrize("method", ["single", "complete"])
def test_precomputed_reads_the_upper_triangle(method):
    square = squareform(pdist(X))
    for matrix in (square, np.triu(square) + np.eye(80), square.astype("f4"), square.astype(int)):
        assert_same_fit(matrix, n_clusters=5, linkage=method, metric="precomputed")


@pytest.mark.parametrize("method", METHODS)
def test_every_method_from_points_or_distances(method):
    expected = hierarchy.linkage(X, method)
    for data, metric in [(X, "euclidean"), (squareform(pdist(X)), "precomputed")]:
        model = AgglomerativeClustering(6, linkage=method, metric=metric, n_jobs=-2).fit(data)
        assert_allclose(model.linkage_matrix_, expected, rtol=1e-9)
        assert agglo.is_isomorphic(model.labels_, agglo.cut_tree(expected, 6)[:, 0])


@pytest.mark.parametrize("method", ["single", "average"])
def test_canonical_labels_ignore_row_order_and_unit(method):
    p = np.random.default_rng(0).permutation(80)
    model = AgglomerativeClustering(5, linkage=method, ties="canonical")
    assert_array_equal(model.fit_predict(X)[p], model.fit_predict(0.99 * X[p]))


def test_a_dataframe_in_a_pipeline():
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert list(assert_same_fit(frame).feature_names_in_) == list("abcd")
    ours, theirs = (
        make_pipeline(StandardScaler(), estimator(4)).fit_predict(frame)
        for estimator in (AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert_array_equal(ours, theirs)


def test_memory_caches_the_tree(tmp_path, monkeypatch):
    first = AgglomerativeClustering(2, memory=str(tmp_path)).fit(X)
    monkeypatch.setattr("agglo._compat.trees.short_cut", None)
    second = AgglomerativeClustering(5, memory=str(tmp_path), n_jobs=1).fit(X)
    assert_array_equal(second.linkage_matrix_, first.linkage_matrix_)
    assert len(set(second.labels_)) == 5


@pytest.mark.parametrize(
    ("parameters", "fault"),
    [
        ({"n_clusters": 81}, "more clusters than samples"),
        ({"n_clusters": None}, "Exactly one"),
        ({"distance_threshold": 1}, "Exactly one"),
        ({"linkage": "median", "metric": "cosine"}, "Median can only work with euclidean"),
        ({"metric": "precomputed"}, "square"),
        ({"linkage": "nearest"}, "linkage"),
        ({"metric": "wminkowski", "linkage": "average"}, "Unknown Distance Metric"),
        ({"ties": "first"}, "ties"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"ties": "canonical", "connectivity": np.ones((80, 80))}, "connectivity"),
    ],
)
def test_bad_parameters(parameters, fault):
    with pytest.raises(ValueError, match=fault):
        AgglomerativeClustering(**parameters).fit(X)


def test_masked_entries_are_refused():
    with pytest.raises(ValueError, match="masked"):
        AgglomerativeClustering().fit(np.ma.masked_equal(X, 1))


@pytest.mark.parametrize("n", [60, 2300])
@pytest.mark.parametrize(
    "metric", sorted(_PRIM_METRICS.intersection(_VALID_METRICS) - {"haversine"})
)
def test_single_linkage_has_scikit_learns_own_formulas(metric, n):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.6, (n, 6))
    counts[:3] = 0  # even the rows that Prim's algorithm starts from
    for data in counts, counts * rng.normal(size=(n, 6)), rng.normal(size=(n, 6)).round(1):
        assert_same_fit(data, n_clusters=9, linkage="single", metric=metric, compute_distances=True)


def test_similarities_are_refused():
    graph = kneighbors_graph(X, 8)
    for S in cosine_similarity(X.astype("f4")), rbf_kernel(X), -squareform(pdist(X)), np.eye(80):
        for matrix in S, np.tril(S), np.triu(S):
            for parameters in {}, {"connectivity": graph}:
                model = AgglomerativeClustering(
                    metric="precomputed", linkage="average", **parameters
                )
                with pytest.raises(ValueError, match="largest entry on the diagonal"):
                    model.fit(matrix)
    with pytest.raises(ValueError, match="largest entry on the diagonal"):
        AgglomerativeClustering(metric=rbf_kernel, linkage="average").fit(X)
    for constant in 0, 1:
        assert_same_fit(np.full((5, 5), constant), metric="precomputed", linkage="average")


def test_connectivity_with_one_triangle():
    X = points(0, 80, tied=False)
    square, graph = squareform(pdist(X)), kneighbors_graph(X, 8)
    parameters = {"metric": "precomputed", "linkage": "average", "connectivity": graph}
    expected = assert_same_fit(square, **parameters).children_
    for matrix in np.tril(square), np.triu(square):
        assert_array_equal(AgglomerativeClustering(**parameters).fit(matrix).children_, expected)


@pytest.mark.parametrize("form", ["array", "DataFrame", "memory map"])
def test_a_precomputed_matrix_is_read_in_place(form, tmp_path):
    matrix = squareform(pdist(points(0, 4000, tied=False)))
    if form == "memory map":
        np.save(tmp_path / "matrix.npy", matrix)
        matrix = np.load(tmp_path / "matrix.npy", mmap_mode="r")
    elif form == "DataFrame":
        matrix = pd.DataFrame(matrix)
    model = AgglomerativeClustering(metric="precomputed", linkage="single")
    model.fit(matrix)  # imports what it needs
    tracemalloc.start()
    model.fit(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 / 4


def test_a_series_of_vectors():
    model = AgglomerativeClustering(5)
    assert_array_equal(model.fit_predict(pd.Series(list(X))), model.fit_predict(X))


def test_an_estimator_that_was_pickled_with_fewer_parameters():
    model = AgglomerativeClustering(3).fit(X)
    labels = model.labels_
    del model.nan_policy, model.metric_params
    assert repr(model) == "AgglomerativeClustering(n_clusters=3)"
    assert_array_equal(model.fit_predict(X), labels)
