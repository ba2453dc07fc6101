"""Everything that touches matplotlib, which is imported only when something is drawn."""

from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from matplotlib import rcParams
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import EllipseCollection, LineCollection
lazy from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from .._core.extras import needs_extra
from .._core.instruction_sets import kernels
from .._tree.read import label_text, read_tree

# SciPy's picture: the room for each tip, the headroom, and the labels' look by number of tips.
_TIP_WIDTH = 10
_HEADROOM = 0.05
_FONT_SIZES = (20, 30, 50, 85), (12, 10, 8, 6, 5)
_ROTATIONS = (20, 40), (0, 45, 90)
_LABEL_SIDES = {"top": "bottom", "bottom": "top", "left": "right", "right": "left"}
_STEM_COLOR = "0.75"  # pale, or thousands of roots would drown the trees below them
# A contraction mark is half opaque and 1% of the axis tall, so a few in one band are solid black.
_MOST_MARKS = 10_000
_BANDS = 300
_MARKS_PER_BAND = 3


def axes_or_current(ax: Axes | None, feature: str) -> Axes:
    if ax is not None:
        return ax
    with needs_extra("plot", "matplotlib", feature):
        from matplotlib import pyplot
    return pyplot.gca()


def draw_links(
    ax: Axes,
    orientation: str,
    places: NDArray[np.float64],
    heights: NDArray[np.float64],
    colors: list[str],
    front_color: str,
    tallest: float,
) -> None:
    upright = orientation in ("top", "bottom")
    set_width, set_height = (ax.set_xlim, ax.set_ylim) if upright else (ax.set_ylim, ax.set_xlim)
    height_axis = ax.yaxis if upright else ax.xaxis
    limits = (0.0, tallest + tallest * _HEADROOM)
    if tallest == 0:  # matplotlib would widen the range in the same way, but with a warning
        limits = height_axis.get_major_locator().nonsingular(*limits)
    set_height(limits if orientation in ("top", "right") else limits[::-1])
    set_width(0, _TIP_WIDTH * (len(places) + 1))

    joins = np.isinf(heights[:, 1])
    heights = np.minimum(heights, limits[1])
    corners = np.stack([places, heights] if upright else [heights, places], axis=2)
    if joins.any():  # legs only: a bar across the roots would be read as a merge at that height
        ax.add_collection(
            LineCollection(list(corners[joins].reshape(-1, 2, 2)), colors=_STEM_COLOR)
        )
    links_by_color: dict[str, list[int]] = {}
    for link in np.flatnonzero(~joins).tolist():
        links_by_color.setdefault(colors[link], []).append(link)
    for color in sorted(links_by_color, key=lambda color: color == front_color):
        ax.add_collection(LineCollection(list(corners[links_by_color[color]]), colors=[color]))


def draw_labels(
    ax: Axes,
    orientation: str,
    labels: list[Any] | None,
    size: float | str | None,
    rotation: float | str | None,
) -> None:
    upright = orientation in ("top", "bottom")
    axis: Any = ax.xaxis if upright else ax.yaxis
    if labels is None:
        axis.set_ticks([], [])
        return
    axis.set_ticks(_TIP_WIDTH * (np.arange(len(labels)) + 0.5))
    axis.set_ticks_position(_LABEL_SIDES[orientation])
    for line in axis.get_ticklines():
        line.set_visible(False)
    if size is None:
        size = _FONT_SIZES[1][bisect_left(_FONT_SIZES[0], len(labels))]
    if rotation is None and upright:
        rotation = _ROTATIONS[1][bisect_left(_ROTATIONS[0], len(labels))]
    style = {} if rotation is None else {"rotation": rotation}
    texts = ["" if label is None else label_text(label) for label in labels]
    axis.set_ticklabels(texts, size=size, parse_math=False, usetex=False, **style)


def restore_mathtext(ax: Axes, orientation: str) -> None:
    """Have the labels typeset as matplotlib's settings say, as SciPy's are."""
    for label in (ax.xaxis if orientation in ("top", "bottom") else ax.yaxis).get_ticklabels():
        label.set(parse_math=rcParams["text.parse_math"], usetex=rcParams["text.usetex"])


def draw_contractions(
    ax: Axes,
    orientation: str,
    tips: NDArray[np.intp],
    heights: NDArray[np.float64],
    tallest: float,
) -> None:
    if len(tips) > _MOST_MARKS:
        band_height = (tallest or 1) / _BANDS
        bands = tips * (_BANDS + 1) + np.rint(heights / band_height).astype(np.intp)
        bands, counts = np.unique(bands, return_counts=True)
        tips, bands = np.divmod(np.repeat(bands, np.minimum(counts, _MARKS_PER_BAND)), _BANDS + 1)
        heights = bands.astype(np.float64) * band_height
    step = 1 if orientation in ("top", "bottom") else -1
    width, height = (1, tallest * (1 + _HEADROOM) / 100)[::step]
    marks = EllipseCollection(
        width,
        height,
        0,
        units="xy",
        offsets=np.column_stack((_TIP_WIDTH * (tips + 0.5), heights)[::step]),
        offset_transform=ax.transData,
        facecolors="k",
        alpha=0.5,
    )
    ax.add_collection(marks, autolim=False)


def plot_cuts(Z: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot the number of clusters, and their mean size, against the threshold.

    The curves describe ``fcluster(Z, threshold, "distance")``. A long flat step is a cut that
    does not hang on the exact threshold.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, the current axes.

    Returns
    -------
    matplotlib.axes.Axes
    """
    tree = read_tree(Z, check_sizes=True)
    ax = axes_or_current(ax, "plot_cuts")
    heights = np.sort(kernels.largest_below(tree, tree.heights))
    heights = heights[np.isfinite(heights)]
    end = heights.max(initial=0) * (1 + _HEADROOM) or 1
    thresholds = np.unique(np.concatenate([[0], heights, [end]]))
    clusters = tree.n - np.searchsorted(heights, thresholds, side="right")
    ax.step(thresholds, clusters, where="post", label="number of clusters")
    ax.step(thresholds, tree.n / clusters, where="post", label="mean cluster size")
    # The room at the top is for the legend.
    ax.set(xlabel="threshold", ylabel="count", yscale="log", ylim=(tree.n**-0.04, tree.n**1.15))
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if tree.n <= 10_000 else (1,)))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.grid(True, alpha=0.3)
    ax.legend(loc="upper center", ncols=2)
    return ax
