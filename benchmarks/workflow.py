"""Time what follows linkage beside SciPy and scikit-learn, checking each result.

python benchmarks/workflow.py [--tiny] [trees] [goals] [estimator]
"""

import argparse
import subprocess
import sys
import time
from functools import partial

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from sklearn.cluster import AgglomerativeClustering

import agglo

SECONDS_PER_CASE = 0.2  # a call is repeated until this much time has gone, and its best time kept


def timed(call):
    best, deadline = np.inf, time.perf_counter() + SECONDS_PER_CASE
    while True:
        start = time.perf_counter()
        result = call()
        stop = time.perf_counter()
        best = min(best, stop - start)
        if stop > deadline:
            return best, result


def report(case, ours, theirs=None, goal=""):
    peer = f"{1e3 * theirs:,.3f} | {theirs / ours:,.1f}x" if theirs else " | "
    print(f"| {case} | {1e3 * ours:,.3f} | {peer} | {goal} |", flush=True)


def compare(case, ours, theirs, check=np.testing.assert_equal, goal=""):
    (our_time, our_result), (their_time, their_result) = timed(ours), timed(theirs)
    check(our_result, their_result)
    report(case, our_time, their_time, goal)


def chained(n):
    row = np.arange(n - 1.0)
    Z = np.column_stack([row + 1, n + row - 1, row + 1, row + 2])
    Z[0, :2] = 0, 1
    return Z


def balanced(n):
    children = np.concatenate([np.random.default_rng(0).permutation(n), np.arange(n, 2 * n - 2)])
    rows = np.column_stack([children.reshape(-1, 2) + 1, np.arange(1.0, n)])
    return hierarchy.from_mlab_linkage(rows)


def same_nodes(ours, theirs):
    assert (ours.pre_order(), ours.dist) == (theirs.pre_order(), theirs.dist)


def equal(ours, theirs):
    assert ours == theirs


def tree_functions(tiny):
    for n in (10, 100) if tiny else (10, 10_000, 1_000_000):
        for shape in (balanced, chained):
            Z = shape(n)
            R, T = agglo.inconsistent(Z), agglo.fcluster(Z, 5, "maxclust")
            calls = [
                ("fcluster", Z, 5, "maxclust"),
                ("fcluster", Z, n / 2, "distance"),
                ("fcluster", Z, 1, "inconsistent"),
                *[(name, Z) for name in ("leaves_list", "inconsistent", "maxdists", "to_tree")],
                *[(name, Z) for name in ("is_valid_linkage", "is_monotonic", "num_obs_linkage")],
                ("maxinconsts", Z, R),
                ("maxRstat", Z, R, 0),
                ("leaders", Z, T),
                ("is_isomorphic", T, -T),
                ("to_mlab_linkage", Z),
                ("from_mlab_linkage", agglo.to_mlab_linkage(Z)),
            ]
            if n <= 10_000:  # beyond that, these take SciPy hours or terabytes
                calls += [("cophenet", Z), ("cut_tree", Z, 5)]
            else:
                seconds, labels = timed(partial(agglo.cut_tree, Z, 5))
                assert agglo.is_isomorphic(labels[:, 0], T)
                report(f"cut_tree, {shape.__name__} {n:,}", seconds)
            for name, *arguments in calls:
                criterion = f" {arguments[2]}" if name == "fcluster" else ""
                compare(
                    f"{name}{criterion}, {shape.__name__} {n:,}",
                    *(
                        partial(getattr(library, name), *arguments)
                        for library in (agglo, hierarchy)
                    ),
                    same_nodes if name == "to_tree" else np.testing.assert_equal,
                )
            layout = partial(agglo.dendrogram, Z, no_plot=True)
            case = f"dendrogram layout, {shape.__name__} {n:,}"
            if n <= 100 or (n <= 10_000 and shape is balanced):  # SciPy recurses
                compare(case, layout, partial(hierarchy.dendrogram, Z, no_plot=True), equal)
            else:
                seconds, result = timed(layout)
                assert result["leaves"] == hierarchy.leaves_list(Z).tolist()
                report(case, seconds)
            seconds, text = timed(partial(agglo.to_newick, Z))
            assert text.count("(") == text.count(",") == n - 1
            report(f"to_newick, {shape.__name__} {n:,}", seconds)


def rendered(draw, Z, **options):
    canvas = FigureCanvasAgg(Figure())
    result = draw(Z, ax=canvas.figure.add_subplot(), **options)
    canvas.draw()
    return result


def goals(tiny):
    script = (
        "import time, numpy; t = time.perf_counter(); import agglo; print(time.perf_counter() - t)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))
    report("import agglo, after NumPy", seconds, goal="50 ms")

    n = 100 if tiny else 2000
    X = np.random.default_rng(0).normal(size=(n, 10))

    def no_longer(*orders):
        paths = [np.diff(X[hierarchy.leaves_list(Z)], axis=0) for Z in orders]
        ours, theirs = (np.linalg.norm(path, axis=1).sum() for path in paths)
        assert ours <= theirs * (1 + 1e-12)

    for method in ("ward", "average", "single"):
        arguments = hierarchy.linkage(X, method), pdist(X)
        compare(
            f"optimal_leaf_ordering, {method} {n:,}",
            partial(agglo.optimal_leaf_ordering, *arguments),
            partial(hierarchy.optimal_leaf_ordering, *arguments),
            no_longer,
            goal="30x",
        )

    n = 100 if tiny else 1_000_000
    for shape in (balanced, chained):
        Z = shape(n)
        case = f"{shape.__name__} {n:,}, rendered"
        plots = [
            partial(rendered, library.dendrogram, Z, truncate_mode="lastp")
            for library in (agglo, hierarchy)
        ]
        compare(f"truncated dendrogram, {case}", *plots, equal, goal="1 s")
        seconds, result = timed(partial(plots[0], show_contracted=True))
        assert len(result["leaves"]) == 30
        report(f"the same with show_contracted, {case}", seconds, goal="1 s")
        seconds, ax = timed(partial(rendered, agglo.plot_cuts, Z))
        assert ax.lines[0].get_ydata()[[0, -1]].tolist() == [n, 1]
        report(f"plot_cuts, {case}", seconds)

    X = np.random.default_rng(0).normal(size=(100 if tiny else 10_000, 64))
    Z = agglo.linkage(X, "ward")
    compare(
        f"cophenetic_correlation, {len(X):,} x 64",
        lambda: agglo.cophenetic_correlation(Z, X),
        lambda: hierarchy.cophenet(Z, pdist(X))[0],
        partial(np.testing.assert_allclose, rtol=1e-10),
    )


def estimator(tiny):
    def same_fit(ours, theirs):
        np.testing.assert_equal([ours.labels_, ours.children_], [theirs.labels_, theirs.children_])

    X = np.random.default_rng(0).normal(size=(100 if tiny else 10_000, 64))
    for method in ("ward", "complete", "average", "single"):
        compare(
            f"AgglomerativeClustering, {method} {len(X):,} x 64",
            partial(agglo.AgglomerativeClustering(10, linkage=method).fit, X),
            partial(AgglomerativeClustering(10, linkage=method).fit, X),
            same_fit,
            goal="8x",
        )


if __name__ == "__main__":
    parts = {"trees": tree_functions, "goals": goals, "estimator": estimator}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--tiny", action="store_true", help="small sizes, to check that it runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    if options.tiny:
        SECONDS_PER_CASE = 0
    agglo.linkage(np.random.default_rng(0).normal(size=(2000, 8)))  # first-use imports
    print("| Case | agglo (ms) | Peer (ms) | Ratio | Goal |\n|---|---|---|---|---|")
    for part in options.parts or parts:
        parts[part](options.tiny)
