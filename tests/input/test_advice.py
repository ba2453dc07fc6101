"""The advice in each error about the input, followed to the letter, gives the right tree."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured
from sample_points import draw, gaussian
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import euclidean, pdist, squareform
from sklearn.metrics.pairwise import manhattan_distances
from tree_checks import assert_same_tree

import agglo
from agglo import AgglomerativeClustering, linkage

pytestmark = pytest.mark.filterwarnings("error")
X = draw(gaussian, 20, 4)
D = squareform(pdist(X))
TREE = hierarchy.linkage(X, "average")
FORMS = pytest.mark.parametrize("form", [np.array, pd.DataFrame])


def advice(call, *args, **kwargs):
    with pytest.raises((TypeError, ValueError)) as caught:
        call(*args, **kwargs)
    return str(caught.value)


def follow(message, beginning, **names):
    """The value of the quoted code that begins so, after the message's quoted assignments."""
    names |= {"np": np, "agglo": agglo}
    quoted = re.findall("`(.*?)`", message)
    for code in quoted:
        if re.match(r"\w+ = ", code):
            exec(code, names)
    return eval(next((code for code in quoted if code.startswith(beginning)), beginning), names)


def estimated(X, method="average", metric="precomputed"):
    return AgglomerativeClustering(linkage=method, metric=metric).fit(X).linkage_matrix_


def linked(y, method="average", metric="precomputed"):
    return linkage(y, method, metric)


BOTH = pytest.mark.parametrize("tree_of", [linked, estimated])


@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_one_feature(form):
    y = form(X[:, 0])
    assert_same_tree(linkage(follow(advice(linkage, y), "np.", y=y)), hierarchy.linkage(X[:, :1]))


def test_a_flat_list_of_strings():
    def metric(u, v):
        return abs(len(u[0]) - len(v[0]))

    y = ["a", "bb", "ccccc"]
    rows = follow(advice(linkage, y, metric=metric), "np.", y=y)
    assert linkage(rows, metric=metric)[:, 2].tolist() == [1, 3]


def test_sparse_points():
    y = sparse.csr_array(X)
    dense = follow(advice(linkage, y, metric=euclidean), "y.", y=y)
    assert_same_tree(linkage(dense, "average", euclidean), TREE)
    unit = follow(advice(linkage, y, "ward", "cosine"), "y.", y=y, scipy=scipy)
    expected = hierarchy.linkage(np.sqrt(2 * pdist(X, "cosine")), "ward")
    assert_same_tree(linkage(unit, "ward"), expected)


def test_sparse_distances():
    y, tree_of = sparse.csr_array(np.triu(D) * (D < 2)), estimated
    message = advice(tree_of, y)
    assert "toarray" not in message
    expected = hierarchy.linkage(np.where(pdist(X) < 2, pdist(X), 9), "average")
    assert_same_tree(tree_of(follow(message, "D[:]", y=y, X=y, far=9)), expected)


@FORMS
def test_an_asymmetric_matrix(form):
    y = form(D + np.tril(D))
    message = advice(linked, y)
    for code, factor in ("np.triu", 1), ("np.tril", 2), ("(y", 1.5):
        assert_same_tree(linked(follow(message, code, y=y)), TREE * [1, 1, factor, 1])


@BOTH
@FORMS
@pytest.mark.parametrize("part", [np.array, np.tril, np.triu])
@pytest.mark.parametrize("top", [1, 100])
def test_similarities(top, part, form, tree_of):
    y = form(part(top - D / 10))
    beginning = "1 - " if top == 1 and part is np.array else "np.tri"
    distances = follow(advice(tree_of, y), beginning, y=y, X=y)
    assert_same_tree(tree_of(distances), TREE * [1, 1, 0.1, 1])


@FORMS
@pytest.mark.parametrize(
    ("tree_of", "diagonal"), [(linked, 0.5), (linked, np.inf), (estimated, 99), (estimated, np.inf)]
)
def test_a_diagonal_that_is_not_zero(tree_of, diagonal, form):
    y = form(D + np.diag([diagonal] * 20))
    assert_same_tree(tree_of(follow(advice(tree_of, y), "np.where", y=y, X=y)), TREE)


@BOTH
@FORMS
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_ward_on_directions(metric, form, tree_of):
    rows = follow(advice(tree_of, form(X), "ward", metric), "R /", y=form(X), X=form(X))
    expected = hierarchy.linkage(np.sqrt(2 * pdist(X, metric)), "ward")
    assert_same_tree(tree_of(rows, "ward", "euclidean"), expected)


@pytest.mark.parametrize(
    ("tree_of", "metric", "beginning"),
    [
        (linked, "cityblock", "agglo."),
        (linked, lambda u, v: abs(u - v).sum(), "agglo."),
        (estimated, "manhattan", "agglo."),
        (estimated, manhattan_distances, "metric("),
    ],
)
def test_ward_on_other_distances(tree_of, metric, beginning):
    matrix = follow(advice(tree_of, X, "ward", metric), beginning, y=X, X=X, metric=metric)
    assert_same_tree(tree_of(matrix, "ward"), hierarchy.linkage(pdist(X, "cityblock"), "ward"))


def test_negative_distances_under_ward():
    y = np.array([0, 0, -1e-16, 0, 0, 0])
    assert not linkage(follow(advice(linkage, y, "ward"), "np.", y=y), "ward")[:, 2].any()
    assert "Use single, complete, average or weighted" in advice(linkage, [-1, -2, -3], "ward")
    assert linkage([-1, -2, -3], "average")[:, 2].tolist() == [-3, -1.5]


@pytest.mark.parametrize("y", [X, pdist(X)])
def test_keywords_from_elsewhere(y):
    assert "leave them out" in advice(agglo.cophenetic_correlation, TREE, y, sample_weight=2)
    assert "take it" in advice(agglo.cophenetic_correlation, TREE, y, connectivity=D)


def test_a_table_with_a_column_of_vectors():
    table = pd.DataFrame({"embedding": list(X)})
    assert "(index 0, column 'embedding') is a vector. Pass its column" in advice(linkage, table)
    assert_same_tree(linkage(table["embedding"], "average"), TREE)


def changed(where, value):
    copy = X.copy()
    copy[where] = value
    return copy


def without(y, row):
    return np.delete(y, row, axis=0)


@pytest.mark.parametrize(
    ("y", "keywords", "words", "mend"),
    [
        (changed(3, np.nan), {}, "row 3.*drop the row", lambda y: without(y, 3)),
        (changed(3, 0), {"metric": "cosine"}, "Row 3.*Drop such rows", lambda y: without(y, 3)),
        (changed((..., 1), 5), {"metric": "se"}, "column 1.*Drop", lambda y: np.delete(y, 1, 1)),
        (changed((..., 1), 5), {"metric": "mah"}, "Drop the col", lambda y: np.delete(y, 1, 1)),
        (changed((0, 0), 1e300), {}, "clip the extreme", lambda y: y.clip(max=1e9)),
        (1e200 * X, {"metric": "sqeuclidean"}, "Scale the data down", lambda y: y / 1e200),
        (np.array([1, 1e300, 1e300]), {"method": "ward"}, "Clip", lambda y: y.clip(max=1e9)),
        (np.ma.masked_less(X, -1), {}, "Fill them in", lambda y: y.filled(0)),
        (X * 1j, {}, "real and imaginary parts", lambda y: np.c_[y.real, y.imag]),
        (unstructured_to_structured(X), {}, "structured_to_unstr", structured_to_unstructured),
    ],
)
def test_advice_in_words(y, keywords, words, mend):
    assert re.search(words, advice(linkage, y, **keywords))
    assert hierarchy.is_valid_linkage(linkage(mend(y), **keywords))
