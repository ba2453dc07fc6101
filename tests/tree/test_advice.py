"""After linkage, doing what an error message says gives the right answer."""

import math
import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_trees import chain, points
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import agglo
from agglo._core import resources

X = points(0, 12, tied=False)
Z = hierarchy.linkage(X)


@pytest.mark.parametrize(
    ("call", "option", "count"),
    [
        (partial(agglo.fcluster, Z, 2, monocrit=Z[:, 2]), "criterion", 5),
        (partial(agglo.fclusterdata, X, 2), "criterion", 3),
        (partial(agglo.dendrogram, Z, no_plot=True), "orientation", 4),
        (partial(agglo.dendrogram, Z, no_plot=True), "truncate_mode", 2),
    ],
)
def test_every_choice_offered_works(call, option, count):
    with pytest.raises(ValueError, match="'wrong'") as refusal:
        call(**{option: "wrong"})
    offered = set(re.findall(r"'(\w+)'", str(refusal.value))) - {"wrong"}
    assert len(offered) == count
    for choice in offered:
        call(**{option: choice})


def test_sparse_points_are_named_as_the_caller_knows_them():
    with pytest.raises(ValueError, match=re.escape("Use `X.toarray()`")):
        agglo.fclusterdata(sparse.csr_array(X), 1, metric=math.dist)
    labels = agglo.fclusterdata(sparse.csr_array(X).toarray(), 1, metric=math.dist)
    assert_array_equal(labels, hierarchy.fclusterdata(X, 1))


@pytest.mark.parametrize(
    ("Y", "metric", "advice"),
    [(X, "euclidean", "takes points"), (squareform(pdist(X)), "precomputed", "precomputed")],
)
def test_cophenet_points_to_the_correlation(Y, metric, advice):
    with pytest.raises(ValueError, match=f"cophenetic_correlation.*{advice}"):
        agglo.cophenet(Z, Y)
    expected = hierarchy.cophenet(Z, pdist(X))[0]
    assert agglo.cophenetic_correlation(Z, Y, metric) == pytest.approx(expected)


def test_what_a_memory_error_advises_fits(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 40 << 20)
    n = 4000
    X, Z = np.arange(n)[:, None] ** 2.0, chain(n)
    with pytest.raises(MemoryError, match="fewer with `n_clusters` or `height`"):
        agglo.cut_tree(Z)
    assert agglo.cut_tree(Z, n_clusters=3).max() == agglo.cut_tree(Z, height=n - 2).max() == 2
    with pytest.raises(MemoryError, match="cophenetic_correlation does without"):
        agglo.cophenet(Z)
    assert 0 < agglo.cophenetic_correlation(Z, X) < 1
    with pytest.raises(MemoryError, match="order a sample, or keep linkage's own order"):
        agglo.linkage(X, optimal_ordering=True)
    assert len(agglo.linkage(X[::10], optimal_ordering=True)) == n // 10 - 1
    assert len(agglo.linkage(X)) == n - 1
