"""`linkage` with `connectivity`."""

import numpy as np
import pandas as pd
import pytest
from naive_on_graphs import greedy_connected, hubs, random_graph
from numpy.testing import assert_allclose
from sample_points import GEOMETRIC, METHODS, blobs, draw, gaussian, integers
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.neighbors import kneighbors_graph
from tree_checks import assert_same_bits, assert_same_tree, assert_well_formed

import agglo

pytestmark = pytest.mark.filterwarnings("error")
PATH = sparse.eye_array(4, k=1)
CASES = [(m, "euclidean") for m in GEOMETRIC] + [
    (method, metric) for method in METHODS[:4] for metric in ("cityblock", "sqeuclidean")
]


def merges(Z):
    return Z[np.isfinite(Z[:, 2])]


def assert_merges(Z, expected):
    assert_same_bits(merges(Z)[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(merges(Z)[:, 2], expected[:, 2], 1e-9, 1e-14)


def test_complete_linkage_gives_real_diameters():
    Z = agglo.linkage([[0], [1], [2], [3]], "complete", connectivity=PATH)
    assert Z.tolist() == [[0, 1, 1, 2], [2, 3, 1, 2], [4, 5, 3, 4]]


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("graph", [random_graph(36, 2), random_graph(36, 7), hubs(36)])
def test_the_greedy_tree(method, metric, graph):
    X = draw(gaussian, 36, 2).astype(np.float16)
    expected = greedy_connected(X, graph, method, metric)
    forms = [(X, metric), (sparse.csr_array(X.astype(float)), metric), (pdist(X, metric), metric)]
    for y, name in [*forms, (squareform(pdist(X, metric)), "precomputed")]:
        Z = agglo.linkage(y, method, name, connectivity=graph)
        assert_merges(Z, expected)
        report = agglo.audit(Z, y, method, name, connectivity=graph)
        assert report.valid
        assert report.roots == connected_components(graph)[0]


@pytest.mark.parametrize("method", ["single", "complete", "weighted"])
def test_ties_go_to_the_lowest_numbers(method):
    X, graph = draw(integers, 42, 2), grid_to_graph(6, 7)
    expected = greedy_connected(X, graph, method, "cityblock")
    assert_same_bits(agglo.linkage(X, method, "cityblock", connectivity=graph), expected)


@pytest.mark.parametrize(("method", "metric"), CASES)
def test_canonical_ties(method, metric):
    rng = np.random.default_rng(0)
    X, graph = rng.permutation(np.indices((6, 7)).reshape(2, -1).T), random_graph(42, 9)
    Z = agglo.linkage(X, method, metric, connectivity=graph, ties="canonical")
    assert_merges(Z, greedy_connected(X, graph, method, metric, canonical=True))
    order = rng.permutation(42)
    moved = agglo.linkage(
        0.99 * X[order] + 32, method, metric, connectivity=graph[order][:, order], ties="canonical"
    )
    assert_same_bits(order[agglo.leaves_list(moved)], agglo.leaves_list(Z).astype(int))


@pytest.mark.parametrize(
    ("method", "metric"), [*CASES, ("average", "cosine"), ("complete", "jaccard")]
)
def test_a_complete_graph_gives_the_ordinary_tree(method, metric):
    X, everyone = draw(blobs, 150, 9), np.ones((150, 150))
    if metric != "jaccard":
        expected = hierarchy.linkage(X, method, metric)
        assert_same_tree(agglo.linkage(X, method, metric, connectivity=everyone), expected)
    if method != "single":
        X = draw(integers, 150, 5, metric)
        Z = agglo.linkage(X, method, metric, connectivity=everyone, ties="canonical")
        assert_same_tree(Z, agglo.linkage(X, method, metric, ties="canonical"), 1e-14)


@pytest.mark.parametrize("method", METHODS)
def test_larger_graphs_on_threads(method):
    X = draw(blobs, 1500, 4)
    graph, w = kneighbors_graph(X[:, :2], 6), np.ones(4)  # weights keep it from using centroids
    Z = agglo.linkage(X, method, connectivity=graph, w=w, workers=2)
    assert_same_bits(agglo.linkage(X, method, connectivity=graph, w=w, workers=1), Z)
    assert_merges(agglo.linkage(X, method, connectivity=graph), merges(Z))
    assert agglo.audit(Z, X, method, connectivity=graph)


@pytest.mark.parametrize("method", ["average", "centroid", "ward"])
@pytest.mark.parametrize("given", [False, True])
def test_weights_stand_for_copies(method, given):
    X, graph, weights = draw(gaussian, 30, 2), grid_to_graph(5, 6).tocsr(), np.arange(30) % 3 + 1
    Z = agglo.linkage(pdist(X) if given else X, method, connectivity=graph, sample_weight=weights)
    rows = np.arange(30).repeat(weights)
    repeated = agglo.linkage(X[rows], method, connectivity=graph[rows][:, rows])
    assert_allclose(Z[:, 2], repeated[-29:, 2], 1e-9)


def test_other_metrics_and_a_function():
    X, graph = draw(gaussian, 40, 2) / 4, grid_to_graph(5, 8)
    for metric in "haversine", "gower", lambda u, v: abs(u - v).max():
        expected = agglo.linkage(agglo.pdist(X, metric), "complete", connectivity=graph)
        assert_same_tree(agglo.linkage(X, "complete", metric, connectivity=graph), expected)


def test_max_distance_ends_before_the_first_merge_above_it():
    X, graph = draw(gaussian, 100, 2), grid_to_graph(10, 10)
    for ties in "auto", "canonical":
        full = agglo.linkage(X, "ward", connectivity=graph, ties=ties)
        Z = agglo.linkage(X, "ward", connectivity=graph, max_distance=1.5, ties=ties)
        assert_same_bits(merges(Z), full[: np.argmax(full[:, 2] > 1.5)])
        assert agglo.audit(Z, X, "ward", connectivity=graph, max_distance=1.5)


G = random_graph(20, 4)
FORMS = {
    **{name: G.asformat(name) for name in ("bsr", "coo", "csc", "dia", "dok", "lil")},
    "blocks": G.tobsr((2, 2)),
    "matrix": sparse.csr_matrix(G.T),
    "values that cancel": G - G.T,
    "stored zeros": 0 * G,
    "dense": G.toarray(),
    "booleans": (G.toarray() > 0).tolist(),
    "table": pd.DataFrame(G.toarray()),
    "function": lambda X: G[: len(X)],
}


@pytest.mark.parametrize("graph", FORMS.values(), ids=FORMS)
def test_any_form_of_graph(graph):
    X = draw(gaussian, 20, 3)
    assert_same_bits(agglo.ward(X, connectivity=graph), agglo.ward(X, connectivity=G))


def test_no_edges():
    Z = agglo.linkage([[0], [1], [3]], "ward", connectivity=np.zeros((3, 3)))
    assert Z.tolist() == [[0, 1, np.inf, 2], [2, 3, np.inf, 3]]


def test_audit_finds_faults():
    X = [[0], [5], [1], [9]]
    Z = agglo.linkage(X, "average", connectivity=PATH)
    assert_well_formed(Z, 4)
    report = agglo.audit(agglo.linkage(X, "average"), X, "average", connectivity=PATH)
    assert report.row == 0
    assert "clusters 0 and 2, which do not touch" in report.reason
    assert agglo.audit(Z, X, "average").row == 0
    assert agglo.audit(Z, X, "complete", connectivity=PATH).row == 1


def test_explain():
    X, graph = draw(gaussian, 20, 3), random_graph(20, 4)
    assert agglo.explain(X, "ward", connectivity=graph).index == "touching centroids"
    assert "a graph" in repr(agglo.explain(X, "complete", connectivity=graph))


@pytest.mark.parametrize(("method", "side"), [("ward", 400), ("complete", 120)])
def test_progress_can_interrupt(method, side):
    def report(done, total):
        if 0 < done < total:
            raise KeyboardInterrupt

    X, graph = draw(gaussian, side**2, 3), grid_to_graph(side, side)
    with pytest.raises(KeyboardInterrupt):
        agglo.linkage(X, method, connectivity=graph, progress=report)


@pytest.mark.parametrize(
    ("y", "keywords", "message"),
    [
        (np.eye(5, 2), {}, r"Wrong shape .*\(4, 4\).* 5 observations"),
        (np.eye(4, 2), {"connectivity": PATH * np.nan}, r"NaN, but it has nan at \[0, 1\]"),
        (np.eye(4, 2), {"connectivity": np.full((4, 4), np.nan)}, "must not hold NaN"),
        (np.eye(4, 2), {"ties": "scipy"}, "SciPy has no tree on a graph"),
        (np.ones(6), {"ties": "canonical"}, "needs points"),
        ([1, 1, np.nan, 1, 1, 1], {}, "only finite values"),
        (
            [[1, None], [1, 1], [None, 1], [5, 5]],
            {"metric": "nan_euclidean", "ties": "canonical"},
            "Rows 0 and 2 have no column in common",
        ),
    ],
)
def test_refusals(y, keywords, message):
    with pytest.raises(ValueError, match=message):
        agglo.linkage(y, "average", **{"connectivity": PATH} | keywords)


def test_an_index_beyond_the_shape():
    graph = PATH.tocoo()
    graph.col[0] = 9
    with pytest.raises(ValueError, match="index 9"):
        agglo.linkage(np.eye(4, 2), connectivity=graph)
