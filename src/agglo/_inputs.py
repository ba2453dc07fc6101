"""Sorts the `y` of a call into points or given distances."""

from typing import Any

from numpy.typing import ArrayLike

from ._arrays import as_array
from ._given import GivenDistances, read_condensed, read_square
from ._metrics import MetricLike
from ._points import Points, read_points

Source = GivenDistances | Points

# Cluster numbers, which run to 2 n, are stored in 32 bits.
MOST_POINTS = 2**30


def read_input(
    y: ArrayLike, metric: MetricLike, kwargs: dict[str, Any], workers: int | None = None
) -> Source:
    """Check `y`. The result has `n`, and `open(job)` for the distances in the user's unit."""
    array = as_array(y, "y")
    if array.ndim not in (1, 2):
        raise ValueError(
            "`y` must be 1 or 2 dimensional: condensed distances, or one row for each "
            f"observation. Its shape is {array.shape}."
        )
    if len(array) < array.ndim:
        raise ValueError(
            "The number of observations cannot be determined on an empty distance matrix: "
            "clustering needs at least 2 observations."
        )
    if array.ndim == 2 and len(array) > MOST_POINTS:
        raise ValueError(f"agglo clusters at most {MOST_POINTS:,} points, not {len(array):,}.")
    if array.ndim == 2 and not (isinstance(metric, str) and metric.lower() == "precomputed"):
        return read_points(array, metric, kwargs)
    if kwargs:
        raise TypeError(
            f"Unexpected keyword `{min(kwargs)}`: `y` holds distances, so no metric is computed."
        )
    return read_condensed(array) if array.ndim == 1 else read_square(array, workers)
