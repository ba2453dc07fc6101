"""What follows linkage, beside SciPy and scikit-learn."""

import subprocess
import sys
from functools import lru_cache, partial
from itertools import product

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.cluster import AgglomerativeClustering

import agglo
from harness.inputs import data
from harness.peers import matrix_bytes
from harness.results import Row
from harness.settings import size
from harness.timing import best_of

_SHAPES = ("balanced", "chained")


@lru_cache(maxsize=1)
def _tree(shape, n):
    if shape == "chained":
        row = np.arange(n - 1.0)
        Z = np.column_stack([row + 1, n + row - 1, row + 1, row + 2])
        Z[0, :2] = 0, 1
        return Z
    children = np.concatenate([np.random.default_rng(0).permutation(n), np.arange(n, 2 * n - 2)])
    rows = np.column_stack([children.reshape(-1, 2) + 1, np.arange(1.0, n)])
    return hierarchy.from_mlab_linkage(rows)


def _beside_scipy(call, check=np.testing.assert_equal, checked="SciPy's result", **goal):
    """`call` takes the library."""
    (ours, found), (theirs, expected) = (best_of(partial(call, it)) for it in (agglo, hierarchy))
    check(found, expected)
    return Row(ours, checked, "SciPy", theirs, **goal)


def _equal(ours, theirs):
    assert ours == theirs


def _same_nodes(ours, theirs):
    assert (ours.pre_order(), ours.dist) == (theirs.pre_order(), theirs.dist)


def _five_clusters(Z):
    return agglo.fcluster(Z, 5, "maxclust")


_ARGUMENTS = {
    "fcluster maxclust": lambda Z: (Z, 5, "maxclust"),
    "fcluster distance": lambda Z: (Z, len(Z) / 2, "distance"),
    "fcluster inconsistent": lambda Z: (Z, 1, "inconsistent"),
    **dict.fromkeys(["leaves_list", "inconsistent", "maxdists", "to_tree"], lambda Z: (Z,)),
    **dict.fromkeys(["is_valid_linkage", "is_monotonic", "num_obs_linkage"], lambda Z: (Z,)),
    **dict.fromkeys(["to_mlab_linkage", "cophenet"], lambda Z: (Z,)),
    "from_mlab_linkage": lambda Z: (agglo.to_mlab_linkage(Z),),
    "maxinconsts": lambda Z: (Z, agglo.inconsistent(Z)),
    "maxRstat": lambda Z: (Z, agglo.inconsistent(Z), 0),
    "leaders": lambda Z: (Z, _five_clusters(Z)),
    "is_isomorphic": lambda Z: (_five_clusters(Z), -_five_clusters(Z)),
    "cut_tree": lambda Z: (Z, 5),
}


def _function(name, shape, n):
    arguments, function = _ARGUMENTS[name](_tree(shape, n)), name.split()[0]
    check = _same_nodes if name == "to_tree" else np.testing.assert_equal
    return _beside_scipy(lambda library: getattr(library, function)(*arguments), check)


def _large_cut(shape, n):
    Z = _tree(shape, n)
    seconds, labels = best_of(partial(agglo.cut_tree, Z, 5))
    assert agglo.is_isomorphic(labels[:, 0], hierarchy.fcluster(Z, 5, "maxclust"))
    return Row(seconds, "SciPy's fcluster")


def _layout(shape, n):
    Z = _tree(shape, n)
    if n <= size(100) or (n <= size(10_000) and shape == "balanced"):  # SciPy recurses
        return _beside_scipy(lambda library: library.dendrogram(Z, no_plot=True), _equal)
    seconds, result = best_of(partial(agglo.dendrogram, Z, no_plot=True))
    assert result["leaves"] == hierarchy.leaves_list(Z).tolist()
    return Row(seconds, "SciPy's leaves_list")


def _newick(shape, n):
    seconds, text = best_of(partial(agglo.to_newick, _tree(shape, n)))
    assert text.count("(") == text.count(",") == n - 1
    return Row(seconds, "count of nodes")


def trees():
    """Functions of a tree"""
    for n, shape in product(map(size, (10, 10_000, 1_000_000)), _SHAPES):
        tree, large = f"{shape} {n:,}", n > size(10_000)
        for name in _ARGUMENTS:
            if not (large and name in ("cophenet", "cut_tree")):  # SciPy takes terabytes or hours
                yield f"{name}, {tree}", partial(_function, name, shape, n)
        if large:
            yield f"cut_tree, {tree}", partial(_large_cut, shape, n)
        yield f"dendrogram layout, {tree}", partial(_layout, shape, n)
        yield f"to_newick, {tree}", partial(_newick, shape, n)


def _import():
    script = (
        "import time, numpy; t = time.perf_counter(); import agglo; print(time.perf_counter() - t)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))
    return Row(seconds, "", "limit", 0.05, within=1)


def _leaf_order(source, method):
    def no_longer(*orders):
        paths = [np.diff(source.X[hierarchy.leaves_list(Z)], axis=0) for Z in orders]
        ours, theirs = (np.linalg.norm(path, axis=1).sum() for path in paths)
        assert ours <= theirs * (1 + 1e-12)

    Z, y = hierarchy.linkage(source.X, method), source.condensed
    checked = "path no longer than SciPy's"
    return _beside_scipy(lambda it: it.optimal_leaf_ordering(Z, y), no_longer, checked, faster=30)


def _rendered(draw, Z, **options):
    canvas = FigureCanvasAgg(Figure())
    result = draw(Z, ax=canvas.figure.add_subplot(), **options)
    canvas.draw()
    return result


def _truncated(shape, n, show_contracted):
    Z = _tree(shape, n)
    draw = partial(_rendered, agglo.dendrogram, Z, truncate_mode="lastp")
    seconds, result = best_of(partial(draw, show_contracted=show_contracted))
    assert result == hierarchy.dendrogram(Z, truncate_mode="lastp", no_plot=True)
    return Row(seconds, "SciPy's result", "limit", 1, within=1)


def _cuts_plot(shape, n):
    seconds, ax = best_of(partial(_rendered, agglo.plot_cuts, _tree(shape, n)))
    assert ax.lines[0].get_ydata()[[0, -1]].tolist() == [n, 1]
    return Row(seconds, "ends of the curve")


def _correlation(source):
    X, Z = source.X, agglo.linkage(source.X, "ward")
    ours, found = best_of(partial(agglo.cophenetic_correlation, Z, X))
    theirs, expected = best_of(lambda: hierarchy.cophenet(Z, pdist(X))[0])
    np.testing.assert_allclose(found, expected, rtol=1e-10)
    return Row(ours, "SciPy's result", "SciPy", theirs)


def workflow():
    """Import, leaf order and plots"""
    yield "import agglo, after NumPy", _import
    source, n = data("continuous", 2000, 10), size(1_000_000)
    for method in ("ward", "average", "single"):
        yield f"optimal_leaf_ordering, {method}, {source}", partial(_leaf_order, source, method)
    for shape in _SHAPES:
        tree = f"{shape} {n:,}, rendered"
        yield f"truncated dendrogram, {tree}", partial(_truncated, shape, n, False)
        yield f"truncated dendrogram, show_contracted, {tree}", partial(_truncated, shape, n, True)
        yield f"plot_cuts, {tree}", partial(_cuts_plot, shape, n)
    source = data("continuous", 10_000, 64)
    yield f"cophenetic_correlation, {source}", partial(_correlation, source)


def estimator():
    """AgglomerativeClustering"""

    def measure(source, method):
        (ours, found), (theirs, expected) = (
            best_of(partial(model(10, linkage=method).fit, source.X), 2 * matrix_bytes(source.n))
            for model in (agglo.AgglomerativeClustering, AgglomerativeClustering)
        )
        np.testing.assert_equal(found.labels_, expected.labels_)
        np.testing.assert_equal(found.children_, expected.children_)
        return Row(ours, "peer's labels and children", "scikit-learn", theirs, faster=8)

    source = data("continuous", 10_000, 64)
    for method in ("ward", "complete", "average", "single"):
        yield f"{method}, {source}", partial(measure, source, method)
