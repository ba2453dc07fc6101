"""Orders points that have no coordinates by their distances to one another."""

import numpy as np

from ._arrays import Slots
from ._simd import kernels


def rank_by_distances(source: "kernels.Distances") -> Slots:
    """The points from the lowest rank to the highest."""
    everyone = np.arange(source.n)
    return np.lexsort(np.sort(source.rows(everyone, everyone)).T[::-1]).astype(np.int32)
