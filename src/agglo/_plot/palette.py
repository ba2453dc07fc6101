"""Reads the palette of `set_link_color_palette`, which agglo shares with SciPy.

SciPy has no getter, so its own `dendrogram` is asked to colour a tree made for the purpose.
"""

from functools import lru_cache
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

# Bound on import, which comes before agglo's `dendrogram` can be put in its place.
from scipy.cluster.hierarchy import dendrogram as scipy_dendrogram

from .._tree.convert import from_mlab_linkage

# SciPy takes some 30 microseconds a colour, so beyond this many a repeat is trusted to go on.
_FIRST_SAMPLE = 256


def link_colors(count: int) -> list[str]:
    """The colours of the first `count` clusters."""
    sample = _FIRST_SAMPLE
    while sample < count:
        colors = _ask_scipy(sample)
        for period in range(1, sample // 2 + 1):
            if colors[period:] == colors[:-period]:
                return list(islice(cycle(colors[:period]), count))
        sample *= 2
    return _ask_scipy(count) if count else []


def _ask_scipy(count: int) -> list[str]:
    drawn = scipy_dendrogram(_tree_of_pairs(count), color_threshold=1.5, no_plot=True)
    return drawn["leaves_color_list"][::2]


@lru_cache(maxsize=32)
def _tree_of_pairs(count: int) -> NDArray[np.float64]:
    """Pairs at height 1, joined at height 2. It is balanced, because SciPy recurses."""
    children = np.arange(1, 4 * count - 1).reshape(-1, 2)
    return from_mlab_linkage(np.column_stack([children, np.repeat([1, 2], [count, count - 1])]))
