"""Pairwise distances."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arrays import width_of
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import Progress, reporting, require_memory, thread_count
from .checks import check_points
from .forms import omits_gaps, points_in, read_array
from .metrics import MetricLike
from .points import Points
from .read import opened


def pdist(
    X: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    out: NDArray[np.floating] | None = None,
    workers: int | None = None,
    progress: Progress = False,
    **kwargs: Any,
) -> NDArray[Any]:
    """Distances between all pairs of rows, as `scipy.spatial.distance.pdist` gives them.

    Parameters
    ----------
    X : array_like or sparse array of shape (n, d)
        The points, one a row.
    metric : str or callable
        One of SciPy's 19 metrics or their aliases, ``"spearman"``, ``"gower"``, ``"haversine"``,
        or a function of two rows, which is called once for each pair.
    out : ndarray, optional
        A contiguous float64 or float32 array of length ``n * (n - 1) // 2`` to write to. float32
        gets the float64 result, rounded.
    workers : int, optional
        The number of threads. None and -1 use the cores that the process may use.
    progress : bool or callable
        True shows a bar; a function is called with ``(done, total)``.
    **kwargs
        The metric's keywords, as for `linkage`, or those of the function.

    Returns
    -------
    ndarray
        The condensed distances in float64: pairs (0, 1), (0, 2), ..., (n - 2, n - 1). An
        undefined distance is NaN, as in SciPy; but with `nan_policy`, or a metric that leaves out
        gaps, it is a ValueError.

    Examples
    --------
    >>> from agglo import pdist
    >>> pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    """
    array, labels = read_array(X, metric, kwargs, "X"), Labels(X)
    if array.ndim != 2:
        raise ValueError(f"A 2-dimensional array must be passed, but X has shape {array.shape}.")
    n = array.shape[0]
    pairs = n * (n - 1) // 2
    if out is None:
        require_memory(8 * pairs, f"pdist of {n:,} points")
        out = np.empty(pairs)
    else:
        _check_out(out, pairs, array)
    if callable(metric):
        points = Points(array, metric, kwargs, labels)
    else:
        points = points_in(array, metric, kwargs, labels, "X", copy=False).as_scipy_rounds()
        if pairs and ("nan_policy" in kwargs or omits_gaps(metric, kwargs)):
            check_points(points)
    threads = thread_count(workers, pairs * (1 + width_of(points.X) / 16))
    with (
        reporting(progress, pairs, "pair") as report,
        kernels.Job(1 if callable(metric) else threads, report) as job,
        opened(points, job) as distances,
    ):
        kernels.condense(distances, out)
    return out


def _check_out(out: object, pairs: int, points: object) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"`out` must be a NumPy array, not {type(out).__name__}.")
    if out.shape != (pairs,):
        raise ValueError(f"`out` has the incorrect shape {out.shape}; it must be {(pairs,)}.")
    if out.dtype not in (np.float64, np.float32):
        raise ValueError(f"`out` has the wrong dtype {out.dtype}; it must be float64 or float32.")
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("`out` must be C-contiguous, aligned and writeable.")
    if isinstance(points, np.ndarray) and np.may_share_memory(out, points):
        raise ValueError("`out` must not overlap X.")
