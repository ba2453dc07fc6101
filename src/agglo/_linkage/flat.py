"""Flat clusters straight from points."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arrays import is_sparse
from .._core.instruction_sets import kernels
from .._core.resources import Progress, thread_count
from .._core.types import DataCriterion, Method, Ties
from .._input.forms import is_precomputed, known_metric, read_array
from .._input.read import condensed, read_input
from .._input.weights import weighed
from .._tree.cuts import fcluster, read_threshold
from .api import linkage
from .plan import GEOMETRIC
from .run import with_equal_rows_at_0

# Under Ward, centroid and median: the one that it takes, and those that it should refuse.
_LEFT_TO_LINKAGE = ("euclidean", "gower", "haversine")


def fclusterdata(
    X: ArrayLike,
    t: float,
    criterion: DataCriterion = "inconsistent",
    metric: str | Callable[..., float] = "euclidean",
    depth: int = 2,
    method: Method = "single",
    R: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    ties: Ties = "auto",
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> NDArray[np.int32]:
    """Go from points to flat clusters: `linkage`, then `fcluster`.

    Parameters
    ----------
    X : array_like of shape (n, d)
        The observations.
    t, criterion, depth, R
        As for `fcluster`, without the two criteria that need `monocrit`.
    metric, method, sample_weight, ties, workers, progress, **metric_kwargs
        As for `linkage`; but here, as in SciPy, every method takes each of SciPy's metrics.

    Returns
    -------
    ndarray of int32, shape (n,)
        The cluster of each observation, counted from 1.
    """
    array: Any = (
        X if is_sparse(X) and is_precomputed(metric) else read_array(X, metric, metric_kwargs, "X")
    )
    if len(shape := array.shape) != 2:
        raise TypeError(f"`X` must be an n by m array of observations, not of shape {shape}.")
    read_threshold(t, criterion, get_args(DataCriterion))  # before the long part
    link = partial(
        linkage, sample_weight=sample_weight, ties=ties, workers=workers, progress=progress
    )
    name = getattr(known_metric(metric), "name", None)
    if method in GEOMETRIC and not is_precomputed(metric) and name not in _LEFT_TO_LINKAGE:
        points = weighed(read_input(X, metric, metric_kwargs), sample_weight)
        with kernels.Job(thread_count(workers, points.cost)) as job:
            distances = condensed(points, job)
        Z = with_equal_rows_at_0(link(distances, method), points)
    else:
        Z = link(X, method, metric, **metric_kwargs)
    return fcluster(Z, t, criterion, depth, R)
