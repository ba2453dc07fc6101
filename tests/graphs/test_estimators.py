"""The estimators with `connectivity`, against scikit-learn's."""

import numpy as np
import pytest
from naive_on_graphs import hubs, random_graph
from numpy.testing import assert_allclose, assert_array_equal
from sample_points import blobs, draw, gaussian
from scipy import sparse
from scipy.spatial.distance import cityblock, pdist, squareform
from sklearn import cluster
from sklearn.datasets import load_digits, load_sample_image
from sklearn.feature_extraction.image import grid_to_graph, img_to_graph
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import check_estimator

import agglo

pytestmark = pytest.mark.filterwarnings("error")
METHODS = ("ward", "single", "complete", "average")
X = draw(blobs, 200, 3)
GRID = grid_to_graph(10, 20)


def assert_same_fit(X, **parameters):
    ours, theirs = (
        module.AgglomerativeClustering(compute_distances=True, **parameters).fit(X)
        for module in (agglo, cluster)
    )
    for name in "children_", "labels_", "n_clusters_", "n_connected_components_", "n_leaves_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name)
    assert_allclose(ours.distances_, theirs.distances_, 1e-12)
    assert agglo.is_valid_linkage(ours.linkage_matrix_)
    return ours


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "parameters",
    [
        {"n_clusters": 7},
        {"n_clusters": 120},
        {"n_clusters": 7, "compute_full_tree": False},
        {"n_clusters": None, "distance_threshold": 9},
    ],
)
def test_where_it_stops(method, parameters):
    assert_same_fit(X, linkage=method, connectivity=GRID, **parameters)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("graph", [hubs(1200), random_graph(1200, 60)])
def test_hubs(method, graph):
    path = sparse.eye_array(1200, k=1)
    assert_same_fit(draw(gaussian, 1200, 3), linkage=method, connectivity=graph + path)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("metric", ["cosine", "l1", cityblock, "precomputed"])
def test_metrics(method, metric):
    y = squareform(pdist(X)) if metric == "precomputed" else X
    assert_same_fit(y, linkage=method, metric=metric, connectivity=lambda y: GRID.toarray())


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize("scale", [1, 1 / 255, np.float32(1 / 255)])
def test_the_ties_of_a_photograph(method, scale):
    pixels = load_sample_image("china.jpg")[60:110, 400:460].reshape(-1, 3).astype("i2") * scale
    assert_same_fit(pixels, n_clusters=30, linkage=method, connectivity=grid_to_graph(50, 60))


@pytest.mark.parametrize("method", METHODS)
def test_components_are_bridged_only_if_need_be(method):
    graph = kneighbors_graph(X, 2)
    with pytest.warns(UserWarning, match="number of connected components") as caught:
        count = assert_same_fit(X, linkage=method, connectivity=graph).n_connected_components_
    assert "bridged" in str(caught[0].message)
    model = agglo.AgglomerativeClustering(count, linkage=method, connectivity=graph).fit(X)
    assert agglo.is_isomorphic(model.labels_, sparse.csgraph.connected_components(graph)[1])
    model.set_params(n_clusters=None, distance_threshold=5, connectivity=np.zeros((3, 3)))
    assert sorted(model.fit_predict([[0], [1], [3]])) == [0, 1, 2]
    assert model.n_clusters_ == 3


@pytest.mark.filterwarnings("ignore:.*number of connected components")
def test_a_stored_zero_is_no_edge_here():
    image = np.random.default_rng(0).integers(0, 9, (8, 8)).astype(float)
    assert_same_fit(image.reshape(-1, 1), connectivity=img_to_graph(image))


@pytest.mark.parametrize("method", ["weighted", "centroid", "median", "ward"])
def test_the_rest_is_as_in_linkage(method):
    weights, model = np.arange(200) % 3 + 0.5, agglo.AgglomerativeClustering(linkage=method)
    expected = agglo.linkage(X, method, connectivity=GRID, sample_weight=weights)
    for y in X, sparse.csr_array(X):
        model.set_params(connectivity=GRID).fit(y, sample_weight=weights)
        assert_allclose(model.linkage_matrix_, expected, 1e-9)


def test_memory(tmp_path, monkeypatch):
    model = agglo.AgglomerativeClustering(connectivity=GRID, memory=str(tmp_path))
    labels = model.fit_predict(X)
    monkeypatch.setattr("agglo._compat.connected.cluster_on_graph", None)
    assert_array_equal(model.fit_predict(X), labels)


@pytest.mark.parametrize("connectivity", [None, grid_to_graph(8, 8)])
def test_feature_agglomeration(connectivity):
    digits = load_digits().data[:300]
    ours, theirs = (
        module.FeatureAgglomeration(9, connectivity=connectivity, pooling_func=np.max).fit(digits)
        for module in (agglo, cluster)
    )
    assert_array_equal(ours.children_, theirs.children_)
    assert_array_equal(ours.transform(digits), theirs.transform(digits))
    assert ours.get_feature_names_out()[0] == "featureagglomeration0"


def test_scikit_learns_checks():
    check_estimator(agglo.FeatureAgglomeration(), on_skip=None)
