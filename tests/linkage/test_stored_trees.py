"""Trees that must come out the same on every platform and in every release."""

import json

import numpy as np
import pytest
from make_canonical_trees import CANONICAL_TREES, SCIPY_TREES
from numpy.testing import assert_allclose
from pinned_trees import CALLS, PINNED, digest
from tree_checks import assert_same_bits, assert_same_tree, forced, indexes_for

import agglo

SCIPY, CANONICAL = dict(np.load(SCIPY_TREES)), dict(np.load(CANONICAL_TREES))
NAMES = [key.removesuffix("/X") for key in SCIPY if key.endswith("/X")]


def entries(stored, name):
    found = [(*key.split("/")[1:], stored[key]) for key in stored if key.startswith(f"{name}/")]
    assert len(found) > 10
    return [entry for entry in found if entry[0] != "X"]


@pytest.mark.parametrize("name", NAMES)
def test_scipys_trees_and_distances(name):
    X = SCIPY[f"{name}/X"]
    for metric, method, expected in entries(SCIPY, name):
        y = agglo.pdist(X, metric)
        if metric == "mahalanobis":  # its default VI comes from this machine's LAPACK
            if method == "pdist":
                assert_allclose(y[:200], expected, rtol=1e-6)
        elif method == "pdist":
            assert_same_bits(y[:200], expected)
        else:
            assert_same_bits(agglo.linkage(y, method), expected)
            assert_same_tree(agglo.linkage(X, method, metric), expected)
            for index in indexes_for(X, method, metric):
                assert_same_tree(forced(X, method, metric, index), expected)


@pytest.mark.parametrize("name", NAMES)
def test_canonical_trees(name):
    X = SCIPY[f"{name}/X"]
    for metric, method, expected in entries(CANONICAL, name):
        y, metric = (agglo.pdist(X), "euclidean") if metric == "condensed" else (X, metric)
        assert_same_bits(agglo.linkage(y, method, metric, ties="canonical"), expected)
        for index in indexes_for(y, method, metric):
            assert_same_tree(forced(y, method, metric, index, "canonical"), expected)


@pytest.mark.parametrize("name", CALLS)
def test_pinned_bits(name):
    assert digest(CALLS[name]()) == json.loads(PINNED.read_text())[name]
