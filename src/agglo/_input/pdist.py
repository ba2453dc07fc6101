"""Pairwise distances."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Floats, as_array
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import Progress, reporting, require_memory, thread_count
from .metrics import MetricLike, named_metric, open_callable


def pdist(
    X: ArrayLike,
    metric: MetricLike = "euclidean",
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: Progress = False,
    **kwargs: Any,
) -> Floats:
    """Distances between all pairs of rows, as `scipy.spatial.distance.pdist` gives them.

    Parameters
    ----------
    X : array_like of shape (n, d)
        The points, one a row.
    metric : str or callable
        One of SciPy's 19 metrics or their aliases, ``"manhattan"``, ``"l1"``, ``"l2"``, or a
        function of two rows, which is called once for each pair.
    out : ndarray, optional
        A contiguous float64 array of length ``n * (n - 1) // 2`` to write to.
    workers : int, optional
        The number of threads. None and -1 use the cores that the process may use.
    progress : bool or callable
        True shows a bar; a function is called with ``(done, total)``.
    **kwargs
        The metric's own ``w``, ``p``, ``V`` or ``VI``, or keywords for the function.

    Returns
    -------
    ndarray
        The condensed distances in float64: pairs (0, 1), (0, 2), ..., (n - 2, n - 1). An
        undefined distance is NaN, as in SciPy.

    Examples
    --------
    >>> from agglo import pdist
    >>> pdist([[0, 0], [3, 4], [6, 8]])
    array([ 5., 10.,  5.])
    """
    points = as_array(X, "X", any_values=callable(metric))
    if points.ndim != 2:
        raise ValueError(f"A 2-dimensional array must be passed, but X has shape {points.shape}.")
    pairs = len(points) * (len(points) - 1) // 2
    threads = thread_count(workers, pairs * (1 + points.shape[1] / 16))
    if out is None:
        require_memory(8 * pairs, f"pdist of {len(points):,} points")
        out = np.empty(pairs)
    else:
        _check_out(out, pairs, points)
    with (
        reporting(progress, pairs, "pair") as report,
        kernels.Job(1 if callable(metric) else threads, report) as job,
    ):
        if callable(metric):
            source = open_callable(job, points, metric, kwargs)
        else:
            source = named_metric(metric).prepare(points, kwargs, Labels(X)).open(job)
        source.checked = False
        kernels.condense(source, out)
    return out


def _check_out(out: object, pairs: int, points: Floats) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"`out` must be a NumPy array, not {type(out).__name__}.")
    if out.shape != (pairs,):
        raise ValueError(f"`out` has the incorrect shape {out.shape}; it must be {(pairs,)}.")
    if out.dtype != np.float64:
        raise ValueError(f"`out` has the wrong dtype {out.dtype}; it must be float64.")
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("`out` must be C-contiguous, aligned and writeable.")
    if np.may_share_memory(out, points):
        raise ValueError("`out` must not overlap X.")
