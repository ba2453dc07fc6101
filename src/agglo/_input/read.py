"""Sorts the `y` of a call into points or given distances."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arrays import Floats, as_array
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import require_memory
from .given import GivenDistances, read_condensed, read_square
from .metrics import Metric, MetricLike, refuse_keywords
from .points import Points, read_points

Source = GivenDistances | Points

# Cluster numbers, which run to 2 n, are stored in 32 bits.
MOST_POINTS = 2**30
BLOCK_ENTRIES = 1 << 20  # distances to ask for at a time: 8 MB, which the last cache can hold


def is_precomputed(metric: object) -> bool:
    return isinstance(metric, str) and metric.lower() == "precomputed"


def read_array(y: ArrayLike, metric: object, name: str = "y") -> NDArray[Any]:
    return as_array(y, name, distances=is_precomputed(metric), any_values=callable(metric))


def read_input(
    y: ArrayLike,
    metric: MetricLike | Metric,
    kwargs: dict[str, Any],
    workers: int | None = None,
    labels: Labels | None = None,
    endless: bool = False,
) -> Source:
    """Check `y`. The result has `n`, and `open(job)` for the distances in the user's unit.

    `labels` are those of the table that `y` was taken from, if it is an array already. Given
    distances may hold inf if `endless`.
    """
    array, labels = read_array(y, metric), labels or Labels(y)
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
    if array.ndim == 2 and not is_precomputed(metric):
        return read_points(array, metric, kwargs, labels)
    if kwargs:
        refuse_keywords(set(kwargs), "`y` holds distances, so the metric takes no keyword")
    if array.ndim == 2:
        return read_square(array, labels, workers, endless)
    try:
        return read_condensed(array, labels, endless)
    except TypeError, ValueError:
        if not callable(metric) or array.dtype.kind not in "OSUT":
            raise
    raise ValueError(
        "A flat `y` must hold condensed distances. To have the function compare its entries, "
        "make each a row: `np.reshape(np.asarray(y), (-1, 1))`."
    )


def condensed(source: Source, job: kernels.Job, checked: bool = False) -> Floats:
    """All the distances."""
    pairs = source.n * (source.n - 1) // 2
    require_memory(8 * pairs, f"Holding all distances between {source.n:,} points")
    distances, out = source.open(job), np.empty(pairs)
    distances.checked = checked
    kernels.condense(distances, out)
    return out


def open_unchecked(source: Source, job: kernels.Job) -> kernels.Distances:
    """The distances in some unit, which the caller must check to be finite."""
    distances = (source.in_safe_range() if isinstance(source, Points) else source).open(job)
    distances.checked = False
    return distances
