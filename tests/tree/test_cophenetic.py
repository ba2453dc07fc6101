import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_trees import assorted, balanced, chain, points
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo


def test_distances_are_scipys():
    for Z in [*assorted(), chain(1500), balanced(1500)]:
        assert_array_equal(agglo.cophenet(Z, workers=2), hierarchy.cophenet(Z), strict=True)


@pytest.mark.parametrize("n", [3, 40, 1700])
@pytest.mark.parametrize(
    ("method", "metric"), [("single", "cityblock"), ("average", "cosine"), ("median", "euclidean")]
)
def test_correlation_is_scipys(method, metric, n):
    X = points(0, n, tied=False)
    y = pdist(X, metric)
    Z = hierarchy.linkage(y, method)
    expected, distances = hierarchy.cophenet(Z, y)
    result = agglo.cophenetic_correlation(Z, X, metric, workers=1)
    assert result == pytest.approx(expected, rel=1e-12)
    assert agglo.cophenetic_correlation(Z, X, metric, workers=3) == result
    assert agglo.cophenetic_correlation(Z, squareform(y), "precomputed") == pytest.approx(result)
    correlation, ours = agglo.cophenet(Z, y)
    assert correlation == pytest.approx(expected, rel=1e-12)
    assert_array_equal(ours, distances)


@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 2.0**30)])
def test_correlation_ignores_unit_and_origin(scale, shift):
    y = pdist(points(0, 50, tied=True), "cityblock")
    Z = hierarchy.linkage(y, "complete")
    moved = Z * [1, 1, scale, 1] + [0, 0, shift, 0]
    result = agglo.cophenetic_correlation(moved, y * scale + shift)
    assert result == pytest.approx(hierarchy.cophenet(Z, y)[0], rel=1e-12)


def test_constant_distances_have_no_correlation():
    assert np.isnan(agglo.cophenetic_correlation(chain(9), np.full(36, 0.1)))
    assert np.isnan(agglo.cophenetic_correlation(chain(2), [[0], [1]]))


def test_correlation_stores_no_matrix():
    n = 8000
    Z, X, reports = balanced(n), points(0, n, tied=False), []
    tracemalloc.start()
    try:
        agglo.cophenetic_correlation(Z, X, progress=lambda *report: reports.append(report))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * n * n / 10
    assert reports == sorted(reports)
    assert reports[-1] == (n * (n - 1) // 2,) * 2


def test_refusals():
    with pytest.raises(ValueError, match="6 condensed distances"):
        agglo.cophenet(chain(4), np.ones((4, 2)))
    with pytest.raises(ValueError, match="4 leaves, but `y` describes 5"):
        agglo.cophenetic_correlation(chain(4), np.ones((5, 2)))
    with pytest.raises(ValueError, match="finite"):
        agglo.cophenetic_correlation(chain(3), [1, 2, np.nan])
    with pytest.raises(MemoryError, match="cophenetic_correlation"):
        agglo.cophenet(chain(10**6))
