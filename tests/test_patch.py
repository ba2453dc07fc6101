import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import seaborn
from matplotlib import pyplot
from sample_trees import points
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn.cluster import AgglomerativeClustering, FeatureAgglomeration

import agglo

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def scipy_is_left_as_it_was():
    before = dict(vars(hierarchy)), distance.pdist
    yield
    pyplot.close("all")
    assert (vars(hierarchy), distance.pdist) == before


@pytest.fixture
def calls(monkeypatch):
    """The names of the agglo functions that a patched SciPy has run."""
    seen = []
    for name in ("linkage", "ward", "dendrogram"):

        def spy(*args, function=getattr(agglo, name), **kwargs):  # noqa: B008
            seen.append(function.__name__)
            return function(*args, **kwargs)

        monkeypatch.setattr(agglo, name, spy)
    return seen


def test_a_call_holds_until_undone():
    patch = agglo.patch_scipy()
    assert all(getattr(hierarchy, name) is getattr(agglo, name) for name in hierarchy.__all__)
    assert distance.pdist is not agglo.pdist
    patch.undo()
    patch.undo()


def test_a_block_undoes_it_even_on_error():
    with pytest.raises(ValueError, match="method"), agglo.patch_scipy(pdist=True):
        assert distance.pdist is agglo.pdist
        hierarchy.linkage([1.0], "nearest")


def test_patches_may_end_in_any_order():
    first, second = agglo.patch_scipy(pdist=True), agglo.patch_scipy()
    first.undo()
    assert hierarchy.linkage is agglo.linkage
    assert distance.pdist is not agglo.pdist
    second.undo()


@pytest.mark.parametrize("estimator", [AgglomerativeClustering, FeatureAgglomeration])
@pytest.mark.parametrize("method", ["ward", "average"])
def test_scikit_learn(estimator, method, calls):
    X = points(0, 60, tied=True)
    expected = estimator(3, linkage=method).fit(X)
    with agglo.patch_scipy():
        result = estimator(3, linkage=method).fit(X)
    assert calls == ["ward" if method == "ward" else "linkage"]
    np.testing.assert_array_equal(result.children_, expected.children_)
    np.testing.assert_array_equal(result.labels_, expected.labels_)


def test_seaborn(calls, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastcluster", None)  # seaborn would prefer it
    frame = pd.DataFrame(points(0, 30, tied=True), columns=list("abcd"))
    expected = seaborn.clustermap(frame)
    with agglo.patch_scipy():
        result = seaborn.clustermap(frame)
    assert calls == ["linkage", "dendrogram"] * 2
    pd.testing.assert_frame_equal(result.data2d, expected.data2d)
    assert result.dendrogram_row.dendrogram == expected.dendrogram_row.dendrogram

    rows, columns = agglo.linkage(frame, "average"), agglo.linkage(frame.T, "average")
    result = seaborn.clustermap(frame, row_linkage=rows, col_linkage=columns)
    pd.testing.assert_frame_equal(result.data2d, expected.data2d)
