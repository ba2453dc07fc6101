"""The tolerance within which canonical ties count two distances as equal."""

import math
import sys

from ._inputs import Source
from ._points import Points
from ._simd import kernels

# A change of unit or origin rounds each coordinate by 1.1e-16 of its size. That stays below this
# share of a distance while coordinates are at most about 100,000 times the distance.
RELATIVE_TOLERANCE = 1e-10


def canonical_referee(source: Source) -> "kernels.Referee":
    """Distances a <= b are tied if b is within this referee's tolerance of a."""
    absolute = on_square = 0.0
    if isinstance(source, Points) and not callable(source.metric):
        # These metrics subtract numbers near 1, so their error does not shrink with the distance.
        # Over d terms, roundings add up like a random walk.
        noise = (8 + 2 * math.sqrt(source.X.shape[1])) * sys.float_info.epsilon
        absolute = noise * (source.metric.name in ("cosine", "correlation"))
        on_square = noise * (source.metric.name == "jensenshannon")
    return kernels.Referee(True, RELATIVE_TOLERANCE, absolute, on_square)
