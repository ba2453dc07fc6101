"""Draw the headline ratios from a results file of compare.py."""

import argparse
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from harness import results

HERE = Path(__file__).parent
# A label, a section, and its rows' peer. Every such row with a speed goal is drawn.
HEADLINES = [
    ("Condensed distances, n = 10,000 and 20,000", "condensed", "fastcluster.linkage"),
    ("10,000 points, 64 and 384 features", "points", "fastcluster.linkage"),
    ("10,000 and 20,000 embeddings", "embeddings", "fastcluster.linkage"),
    ("Ward, centroid, median: 100,000 x 2", "low-dimensional", "fastcluster.linkage_vector"),
    ("Single: 1,000,000 x 2 and 300,000 x 5", "low-dimensional", "quitefastmst.mst_euclid"),
    ("5 to 1,000 points", "small", "fastcluster.linkage"),
    ("pdist, n = 5,000", "pdist", "SciPy"),
    ("AgglomerativeClustering, 10,000 x 64", "estimator", "scikit-learn"),
    ("Optimal leaf order, n = 2,000", "workflow", "SciPy"),
]


def speedups(sections):
    for label, name, peer in HEADLINES:
        rows = sections[name]["rows"] if name in sections else []
        if ratios := [row.speedup for row in rows if row.peer == peer and row.faster]:
            yield f"{label}\nbeside {peer}", ratios


def draw(groups):
    figure = Figure(figsize=(8.5, 1.2 + 0.52 * len(groups)), layout="constrained")
    ax = figure.add_subplot(xscale="log", xlabel="times as fast as the peer")
    for place, ratios in enumerate(groups.values()):
        middle = median(ratios)
        ax.barh(place, middle - 1, 0.6, left=1, color="#9ecae1")
        ax.plot(ratios, [place] * len(ratios), "o", color="#08519c", markersize=3.5, alpha=0.6)
        ax.annotate(
            f"{middle:,.{0 if middle >= 10 else 1}f}x",
            (1.01, place),
            xycoords=ax.get_yaxis_transform(),
            va="center",
            weight="bold",
        )
    everything = [1, *(ratio for ratios in groups.values() for ratio in ratios)]
    ticks = [step * 10**power for power in range(-2, 5) for step in (1, 3)]
    ax.set_xticks(ticks, [f"{tick:,g}x" for tick in ticks])
    ax.set_xlim(min(everything) / 1.2, max(everything) * 1.2)
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_yticks(range(len(groups)), list(groups), fontsize=9)
    ax.invert_yaxis()
    ax.tick_params(axis="y", length=0)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.set_title("agglo's speed: a dot for each case, a bar to the median", fontsize=11)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=HERE / "results.json")
    parser.add_argument("picture", nargs="?", type=Path, default=HERE.parent / "docs/speed.png")
    options = parser.parse_args()
    if not (groups := dict(speedups(results.load(options.results)))):
        parser.error(f"{options.results} has none of the headline sections")
    draw(groups).savefig(options.picture, dpi=130)
