"""The kernels' heights are the user's in another unit."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats
from .._core.instruction_sets import kernels


class Unit(NamedTuple):
    exponent: int = 0  # they are the user's times 2 ** exponent
    radius: float = 0  # or they are chords of the unit sphere, for arcs on one of this radius

    @np.errstate(over="ignore", under="ignore")
    def for_kernels(self, heights: float | Floats) -> Any:
        if not self.radius:
            return np.ldexp(heights, self.exponent)
        angles = np.divide(heights, self.radius)
        possible = np.clip(angles, 0, math.pi)
        return 2 * np.sin(possible / 2) + (angles - possible)

    @np.errstate(over="ignore", under="ignore")
    def for_user(self, heights: Floats) -> Floats:
        if self.radius:
            return kernels.arcs(heights, self.radius)
        return np.ldexp(heights, -self.exponent)

    def limit[Limit: (float, float | None)](self, max_distance: Limit) -> Limit:
        """For the kernels, and rounded up."""
        if max_distance is None:
            return max_distance
        slack = 1 + 2.0**-40 * bool(self.radius)
        return float(self.for_kernels(math.nextafter(max_distance, math.inf))) * slack

    def restore(self, Z: Floats) -> Floats:
        """Give Z the user's heights, in place."""
        if self.exponent or self.radius:
            Z[:, 2] = self.for_user(Z[:, 2])
            if np.isinf(Z[:, 2]).any():
                raise ValueError(
                    "The tallest merge is beyond the finite values of float64. Scale the data down."
                )
        return Z
