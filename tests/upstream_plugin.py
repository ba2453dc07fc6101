"""Puts agglo under SciPy's and scikit-learn's own tests; test_upstream.py loads this plugin."""

from fnmatch import fnmatchcase

import pytest
import sklearn.cluster
from scipy._lib._array_api import xp_capabilities_table
from scipy.cluster import hierarchy
from scipy.spatial import distance

import agglo

# Each of these must fail, for a difference that the docs state or because it tests something
# private. Names are matched as shell patterns.
EXPECTED_FAILURES = {}


def pdist(X, metric="euclidean", **kwargs):
    """SciPy's tests reach its pure-Python metrics by hidden names, such as "test_cosine"."""
    if isinstance(metric, str):
        metric = metric.removeprefix("test_")
    return agglo.pdist(X, metric, **kwargs)


def pytest_configure():
    # The tests import names directly, so this must happen before they are collected.
    replacements = {getattr(hierarchy, name): getattr(agglo, name) for name in hierarchy.__all__}
    for original, replacement in (replacements | {distance.pdist: pdist}).items():
        if original in xp_capabilities_table:
            xp_capabilities_table[replacement] = xp_capabilities_table[original]
    sklearn.cluster.AgglomerativeClustering = agglo.AgglomerativeClustering
    distance.pdist = pdist
    agglo.patch_scipy()


def pytest_collection_modifyitems(items):
    assert hierarchy.linkage is agglo.linkage
    for item in items:
        for pattern, reason in EXPECTED_FAILURES.items():
            if fnmatchcase(item.name, pattern):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
