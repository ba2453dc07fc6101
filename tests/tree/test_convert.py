import io
import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray
from Bio import Phylo
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sample_trees import assorted, balanced, chain
from scipy.cluster import hierarchy

import agglo


def test_conversions_are_scipys():
    def describe(node):
        children = None if node.is_leaf() else (node.left.id, node.right.id)
        return node.id, node.dist, node.count, children

    for Z in assorted():
        assert_array_equal(agglo.leaves_list(Z), hierarchy.leaves_list(Z), strict=True)
        matlab = hierarchy.to_mlab_linkage(Z)
        assert_array_equal(agglo.to_mlab_linkage(Z), matlab, strict=True)
        assert_array_equal(agglo.from_mlab_linkage(matlab), Z, strict=True)
        root, nodes = agglo.to_tree(Z, rd=True)
        assert root is nodes[-1]
        assert list(map(describe, nodes)) == list(map(describe, hierarchy.to_tree(Z, True)[1]))


@pytest.mark.parametrize("matlab", [[[1, 1e9, 1]], [[0, 1, 1]], [[1, 2, 1, 2]], [1, 2, 1]])
def test_malformed_matlab_trees_are_refused(matlab):
    with pytest.raises(ValueError, match="inkage"):
        agglo.from_mlab_linkage(matlab)


def read(text):
    return Phylo.read(io.StringIO(text), "newick")


def test_newick_paths_are_twice_the_cophenetic_distance():
    for Z in assorted(sizes=(2, 3, 9)):
        tree = read(agglo.to_newick(Z))
        assert [int(tip.name) for tip in tree.get_terminals()] == hierarchy.leaves_list(Z).tolist()
        pairs = itertools.combinations(map(str, range(len(Z) + 1)), 2)
        paths = [tree.distance(*pair) for pair in pairs]
        np.testing.assert_allclose(paths, 2 * hierarchy.cophenet(Z), atol=1e-14)
        assert tree.distance("0") == pytest.approx(Z[-1, 2])


def test_newick_labels_read_back_unchanged():
    labels = [
        *["Homo sapiens", " padded ", "tab\there", "under_score", "it's", "5'", "a''b", '"quoted"'],
        *["(round)", "[square]", "a:1.0", "a,b", "semi;colon", "Åsa Müller", "東京", "back\\slash"],
        *["0.95", "", "x'):1,('y", "{n}", 7],
    ]
    Z = balanced(len(labels))
    expected = [str(labels[leaf]) for leaf in hierarchy.leaves_list(Z)]
    for held in (labels, np.array(labels), pd.Series(labels, index=range(len(labels), 0, -1))):
        assert [tip.name for tip in read(agglo.to_newick(Z, held)).get_terminals()] == expected


NAMES = ["ant", "Åsa", "cat"]


@pytest.mark.parametrize(
    "labels",
    [
        dict(reversed(list(enumerate(NAMES)))),
        dict(enumerate(NAMES)).values(),
        [name.encode() for name in NAMES],
        np.char.encode(NAMES, "utf-8"),
        pd.Series(NAMES, index=[2, 0, 1]).str.encode("utf-8"),
        xarray.DataArray(NAMES),
        xarray.DataArray(np.char.encode(NAMES, "utf-8")),
    ],
)
def test_newick_and_dendrogram_read_labels_alike(labels):
    assert agglo.to_newick(chain(3), labels) == "(cat:2.0,(ant:1.0,'Åsa':1.0):1.0);"
    agglo.dendrogram(chain(3), labels=labels, ax=(ax := Figure().add_subplot()))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["cat", "ant", "Åsa"]


@pytest.mark.parametrize("use", [agglo.to_newick, partial(agglo.dendrogram, no_plot=True)])
def test_labels_that_name_no_leaf_are_refused(use):
    with pytest.raises(ValueError, match="keys must be the leaves, 0 to 2"):
        use(chain(3), labels=dict(enumerate(NAMES, 1)))
    with pytest.raises(TypeError, match="no order"):
        use(chain(3), labels=set(NAMES))


def test_newick_text():
    text = agglo.to_newick([[0, 1, 0.1, 2], [3, 2, 1 / 3, 3]], ["a_b", "'tis", "c"])
    assert text == f"(('a_b':0.1,'''tis':0.1):{1 / 3 - 0.1!r},c:{1 / 3!r});"


def test_newick_refuses_what_it_cannot_express():
    with pytest.raises(ValueError, match="3 leaves, but there are 2 labels"):
        agglo.to_newick(chain(3), ["a", "b"])
    with pytest.raises(ValueError, match="line break"):
        agglo.to_newick(chain(2), ["a", "b\nc"])


def test_deep_trees():
    n = 50_000
    text = agglo.to_newick(chain(n))
    assert text.startswith(f"({n - 1}:{n - 1}.0,({n - 2}:")
    assert text.endswith("(0:1.0,1:1.0)" + ":1.0)" * (n - 2) + ";")
    assert agglo.to_tree(chain(n)).pre_order() == [*range(n - 1, 1, -1), 0, 1]
