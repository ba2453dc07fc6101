"""Puts agglo under SciPy's and scikit-learn's own tests; test_upstream.py loads this plugin."""

import sklearn.cluster
from scipy._lib import _array_api
from scipy.cluster import hierarchy
from scipy.spatial import distance

import agglo


def pdist(X, metric="euclidean", **kwargs):
    """SciPy's tests reach its pure-Python metrics by hidden names, such as "test_cosine"."""
    if isinstance(metric, str):
        metric = metric.removeprefix("test_")
    return agglo.pdist(X, metric, **kwargs)


def pytest_configure():
    # The tests import names directly, so this must happen before they are collected.
    replacements = {getattr(hierarchy, name): getattr(agglo, name) for name in hierarchy.__all__}
    capabilities = _array_api.xp_capabilities_table
    for original, replacement in (replacements | {distance.pdist: pdist}).items():
        if original in capabilities:
            capabilities[replacement] = capabilities[original]
    sklearn.cluster.AgglomerativeClustering = agglo.AgglomerativeClustering
    sklearn.cluster.FeatureAgglomeration = agglo.FeatureAgglomeration
    distance.pdist = pdist
    # Not patch_scipy, which would leave some of the answers to SciPy.
    for name in hierarchy.__all__:
        setattr(hierarchy, name, getattr(agglo, name))


def pytest_collection_finish():
    assert hierarchy.linkage is agglo.linkage
