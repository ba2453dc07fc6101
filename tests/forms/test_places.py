"""The haversine metric."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import haversine_distances
from tree_checks import assert_same_bits, assert_same_tree, assert_tree_of_distances

import agglo
from agglo._core.instruction_sets import kernels

pytestmark = pytest.mark.filterwarnings("error")
EARTH = {"degrees": True, "radius": 6371.0}


def places(n):
    return np.random.default_rng(n).uniform([-90, -360], [90, 360], (n, 2))


def reference(degrees):
    return squareform(haversine_distances(np.radians(degrees)), checks=False)


def test_scikit_learn():
    X = places(300)
    assert_allclose(agglo.pdist(np.radians(X), "haversine"), reference(X), 1e-12)
    assert_allclose(agglo.pdist(X, "haversine", **EARTH), 6371 * reference(X), 1e-12)
    street = [40.7, -74] + 1e-5 * X
    assert_allclose(agglo.pdist(street, "haversine", degrees=True), reference(street), 0, 1e-15)
    poles = agglo.pdist([[90, 0], [-90, 70], [0, 180], [0, -180]], "haversine", degrees=True)
    assert_allclose(poles / np.pi, [1, 0.5, 0.5, 0.5, 0.5, 0], 0, 1e-15)


def test_arcs_are_accurate_and_never_fall():
    chords = np.sort([*np.linspace(0, 2, 9999), *(1 + 2.0**-53 * np.arange(-50, 50))])
    arcs = kernels.arcs(chords, 1)
    assert_allclose(arcs, 2 * np.arcsin(chords / 2), 5e-16)
    assert (np.diff(arcs) >= 0).all()


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_trees(method):
    assert_tree_of_distances(places(90), method, "haversine", **EARTH)
    X = places(2500)
    Z = agglo.linkage(X, method, "haversine", **EARTH)
    assert_same_tree(Z, hierarchy.linkage(6371 * reference(X), method))
    index = agglo.explain(X, method, "haversine", **EARTH).index
    assert index == {"single": "k-d tree", "complete": "members"}.get(method, "rows")
    wrong = agglo.audit(Z * [1, 1, 1.001, 1], X, method, "haversine", **EARTH)
    assert wrong.reason.endswith(f"are {Z[0, 2]:g} apart.")


@pytest.mark.parametrize("method", ["single", "complete", "average"])
@pytest.mark.parametrize("step", [15, 1e-4])
def test_a_grid_gives_one_canonical_tree_in_any_unit(method, step):
    X = step * np.mgrid[-5:6, -12:12].reshape(2, -1).T + np.array([40.7, -74]) * (step < 1)
    Z = agglo.linkage(X, method, "haversine", ties="canonical", **EARTH)
    other = agglo.linkage(X / 180 * np.pi, method, "haversine", ties="canonical")
    assert_same_bits(Z[:, [0, 1, 3]], other[:, [0, 1, 3]])
    assert agglo.audit(Z, X, method, "haversine", **EARTH)


@pytest.mark.parametrize("method", ["single", "complete"])
@pytest.mark.parametrize("row", [0, 300, 598])
def test_max_distance(method, row):
    X = places(600)
    full = agglo.linkage(X, method, "haversine", ties="canonical", **EARTH)
    Z = agglo.linkage(X, method, "haversine", max_distance=full[row, 2], **EARTH)
    assert_same_bits(Z[np.isfinite(Z[:, 2])], full[: row + 1])
    assert agglo.audit(Z, X, method, "haversine", max_distance=full[row, 2], **EARTH)


def test_the_estimator():
    X = places(3000)
    model = agglo.AgglomerativeClustering(
        linkage="complete", metric="haversine", metric_params=EARTH
    )
    assert_same_bits(
        model.fit(X).linkage_matrix_, agglo.linkage(X, "complete", "haversine", **EARTH)
    )


@pytest.mark.parametrize(
    ("X", "keywords", "message"),
    [
        ([[0, 0], [48.9, 2.4]], {}, "Row 1 has the latitude 48.9.*pass `degrees=True`"),
        ([[0, 0], [0.5, 100]], {}, "Row 1 has the longitude 100"),
        ([[0, 0], [139.7, 35.7]], {"degrees": True}, "latitude must come first"),
        ([[0, 0], [0, np.nan]], {}, "row 1 has nan"),
        ([[0, 0], [0, np.nan]], {"nan_policy": "omit"}, "no meaning"),
        (np.eye(4, 3), {}, "two columns"),
        (np.eye(3, 2), {"radius": 0}, "radius > 0"),
    ],
)
def test_refusals(X, keywords, message):
    for call in agglo.pdist, agglo.linkage:
        with pytest.raises(ValueError, match=message):
            call(X, metric="haversine", **keywords)
