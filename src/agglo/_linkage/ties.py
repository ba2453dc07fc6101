"""The tolerances within which two distances count as tied."""

import sys

from .._core.instruction_sets import kernels
from .._input.metrics import Prepared
from .._input.points import Points
from .._input.read import Source
from .plan import Request

RELATIVE_TOLERANCE = kernels.CANONICAL_TOLERANCE
# SciPy's updates round a few times for each level of the tree, by 1.1e-16 each time. This covers
# thousands of roundings in one direction, and millions in random ones.
_REPLAY_TOLERANCE = 2e-12


def referee_for(source: Source, request: Request) -> kernels.Referee:
    referee = canonical_referee(source) if request.canonical else kernels.Referee(False)
    referee.as_found = request.prim_order
    return referee


def canonical_referee(source: Source) -> kernels.Referee:
    """Distances a <= b are tied if b is within this referee's tolerance of a."""
    absolute = on_square = 0.0
    if isinstance(source, Points) and not callable(source.metric):
        # These metrics subtract numbers near 1, so their error does not shrink with the distance.
        noise = kernels.cosine_noise(source.X.shape[1])
        absolute = noise * (source.metric.name in ("cosine", "correlation"))
        on_square = noise * (source.metric.name == "jensenshannon")
    return kernels.Referee(True, RELATIVE_TOLERANCE, absolute, on_square)


def cosine_error(prepared: Prepared) -> float:
    """The most by which rounding can move the difference of two of SciPy's cosine distances."""
    features: int = prepared.points.shape[1]
    return (features + 8) * sys.float_info.epsilon * (prepared.formula == "cosine")


def replaying_referee(prepared: Prepared) -> kernels.Referee:
    """Within this tolerance, SciPy's order of two distances may differ from the summaries'."""
    referee = kernels.Referee(False, _REPLAY_TOLERANCE, cosine_error(prepared))
    referee.noise = kernels.cosine_noise(prepared.points.shape[1]) * (prepared.formula == "cosine")
    return referee
