"""`linkage` of a sparse matrix of distances."""

from fractions import Fraction

import numpy as np
import pytest
from naive import between
from naive_on_graphs import greedy_on_graph, hubs, random_graph
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from tree_checks import assert_same_bits, assert_well_formed

import agglo

pytestmark = pytest.mark.filterwarnings("error")
METHODS = ("single", "complete", "average", "weighted")
every_method = pytest.mark.parametrize("method", METHODS)


def distances(graph, levels=None):
    """Its pairs, above the diagonal, at distances from 0 to 1."""
    G = sparse.triu(graph + graph.T, 1).tocsr()
    G.data = np.random.default_rng(0).random(G.nnz)
    G.data = G.data if levels is None else np.floor(G.data * (levels + 1)) / levels
    return G


def dense(G, absent):
    D, stored = np.full(G.shape, float(absent)), G.tocoo()
    D[stored.coords] = D[stored.coords[::-1]] = stored.data
    np.fill_diagonal(D, 0)
    return D


def link(G, method, absent=1, **keywords):
    return agglo.linkage(G, method, "precomputed", absent=absent, **keywords)


@every_method
@pytest.mark.parametrize("graph", [random_graph(90, 2), random_graph(300, 150), hubs(900)])
@pytest.mark.parametrize("levels", [None, 1, 4])
@pytest.mark.parametrize("absent", [1, 1e9, np.inf])
def test_a_valid_tree_of_the_dense_matrix(method, graph, levels, absent):
    G = distances(graph, levels)
    Z, D = link(G, method, absent), dense(G, absent)
    assert agglo.audit(Z, D, method, "precomputed", max_distance=np.inf)
    assert agglo.audit(Z, G, method, "precomputed", absent=absent, max_distance=np.inf)
    assert (Z[1:, 2] >= Z[:-1, 2]).all()
    if absent == 1:
        assert_well_formed(Z, len(D))
    if absent == 1 and levels is None:
        assert_allclose(Z[:, 2], hierarchy.linkage(squareform(D), method)[:, 2], 1e-9)


@pytest.mark.parametrize("method", ["complete", "weighted"])
@pytest.mark.parametrize("graph", [random_graph(60, 58), hubs(130)])
def test_ties_go_to_the_lowest_numbers(method, graph):
    G = distances(graph, 4)
    apart = [list(map(Fraction, row)) for row in dense(G, 1).tolist()]

    def distance(A, B):
        return between(A, B, method, None, apart)

    expected = greedy_on_graph(len(apart), method, lambda A, B: distance(A, B) < 1, distance)
    expected = expected[expected[:, 2] < 1 - 1e-9]  # which float64 holds exactly
    assert_same_bits(link(G, method)[: len(expected)], expected)


@every_method
def test_a_hub_that_takes_in_equal_leaves(method):
    n = 20_000
    G = sparse.coo_array((np.full(n - 1, 0.5), (np.zeros(n - 1, int), np.arange(1, n))), (n, n))
    size = np.arange(1, n)
    share = {"single": size**0, "complete": size == 1, "average": 1 / size}
    expected = 1 - 0.5 * share.get(method, 0.5 ** np.minimum(size - 1, 99))
    assert_allclose(link(G, method)[:, 2], expected, 1e-12)


@every_method
@pytest.mark.parametrize("limit", [0, 0.4, 1])
def test_max_distance(method, limit):
    G = distances(random_graph(90, 3), 5)
    full, Z = link(G, method), link(G, method, max_distance=limit)
    assert_same_bits(Z[np.isfinite(Z[:, 2])], full[full[:, 2] <= limit])
    assert agglo.audit(Z, G, method, "precomputed", absent=1, max_distance=limit)


def test_weights():
    G, weights = distances(hubs(300)), np.random.default_rng(0).lognormal(size=300)
    expected = agglo.linkage(dense(G, 1), "average", "precomputed", sample_weight=weights)
    assert_allclose(link(G, "average", sample_weight=weights)[:, 2], expected[:, 2], 1e-9)


def test_either_direction_or_both():
    G = distances(random_graph(40, 6))
    expected, C = link(G, "average"), G.tocoo()
    twice = sparse.coo_array((np.tile(C.data, 2), np.tile(C.coords, 2)), G.shape)
    forms = [G.asformat(name) for name in ("csc", "dok", "lil")] + [G.tobsr((2, 2))]
    for y in G.T, G + G.T, G + G.T * (1 + 1e-9), twice, sparse.csr_matrix(G), *forms:
        assert_same_bits(link(y, "average"), expected)
    labels = agglo.fclusterdata(G, 0.5, "distance", "precomputed", method="average", absent=1)
    assert_same_bits(labels, agglo.fcluster(expected, 0.5, "distance"))


def test_a_stored_zero_is_a_distance_and_single_linkage_needs_no_absent():
    G = sparse.coo_array(([0, 2, 0], ([0, 2, 3], [1, 1, 3])), (4, 4))
    Z = agglo.linkage(G, metric="precomputed")
    assert Z.tolist() == [[0, 1, 0, 2], [2, 4, 2, 3], [3, 5, np.inf, 4]]


def test_float32_may_hold_absent_itself():
    G = sparse.coo_array((np.float32([0.05, 0.1]), ([0, 1], [1, 2])), (3, 3))
    assert link(G, "single", 0.1)[-1, 2] == 0.1


def test_audit_finds_faults():
    G = distances(random_graph(40, 3))
    Z = link(G, "average")
    assert not agglo.audit(Z, G, "average", "precomputed", absent=2)
    assert not agglo.audit(link(G, "weighted"), G, "average", "precomputed", absent=1)
    early = link(G, "average", max_distance=1 - 1e-9)
    report = agglo.audit(early, G, "average", "precomputed", absent=1, max_distance=2)
    assert "are only 1 apart" in report.reason
    few = entries((0, 1, 0.5), size=4)
    assert agglo.audit(link(few, "average"), few, "average", "precomputed", absent=1).ambiguous == [
        1
    ]


def entries(*triples, size=3):
    *ends, values = zip(*triples, strict=True)
    return sparse.coo_array((values, ends), (size, size))


GOOD = entries((0, 1, 0.5))


@pytest.mark.parametrize(
    ("y", "method", "keywords", "message"),
    [
        (GOOD, "average", {}, "depends on those of the pairs that it leaves out"),
        (GOOD, "ward", {"absent": 1}, "needs all distances"),
        (GOOD, "average", {"absent": 0.4}, r"above absent=0.4, but it has 0.5 at \[0, 1\]"),
        (GOOD, "average", {"absent": np.nan}, "a distance or inf"),
        (GOOD, "single", {"ties": "scipy"}, "SciPy has no tree"),
        (GOOD, "single", {"ties": "canonical"}, "needs points"),
        (GOOD, "single", {"optimal_ordering": True}, "needs all distances"),
        (GOOD, "single", {"connectivity": GOOD}, "a graph already"),
        (GOOD.tocsr()[:2], "single", {}, "square"),
        (entries((0, 1, 0.5), (1, 0, 0.6)), "single", {}, "0 and 1 are both 0.5 and 0.6 apart"),
        (entries((0, 1, 0.5), (1, 0, np.inf)), "single", {}, "both 0.5 and inf"),
        (entries((0, 1, 0.5), (2, 2, 1)), "single", {}, "similarities"),
        (entries((0, 1, np.nan)), "single", {}, "must not hold NaN"),
    ],
)
def test_refusals(y, method, keywords, message):
    with pytest.raises(ValueError, match=message):
        agglo.linkage(y, method, "precomputed", **keywords)


def test_absent_is_only_for_sparse_distances():
    with pytest.raises(TypeError, match="It is for a sparse matrix"):
        agglo.linkage(GOOD, absent=1)
