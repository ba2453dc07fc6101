"""The `linkage` function and its seven shortcuts."""

from traceback import clear_frames
from typing import Any, Protocol

from numpy import ndarray
from numpy.typing import ArrayLike

from .._core.arrays import Floats
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import Progress, reporting, thread_count
from .._core.types import Method, Ties
from .._input.metrics import Metric, MetricLike
from .._input.points import Points
from .._input.read import Source, condensed, read_array, read_input
from .plan import GEOMETRIC, Request, is_canonical
from .run import cluster, with_equal_rows_at_0

_small_linkage = kernels.small_linkage


def linkage(
    y: ArrayLike,
    method: Method = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    ties: Ties = "auto",
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> Floats:
    """Cluster hierarchically, as `scipy.cluster.hierarchy.linkage` does.

    Parameters
    ----------
    y : array_like
        Points of shape (n, d), condensed distances of length ``n * (n - 1) // 2``, or a square
        matrix of distances with ``metric="precomputed"``. It is never changed.
    method : {"single", "complete", "average", "weighted", "centroid", "median", "ward"}
        The distance between clusters. On points, the last three need the Euclidean metric.
    metric : str or callable
        Anything that `pdist` takes, or ``"precomputed"``. Ignored for condensed distances.
    optimal_ordering : bool
        Swap children so that the distances between neighbouring leaves have the least sum.
    ties : {"auto", "scipy", "canonical"}
        Which of several equally close pairs merges. ``"scipy"`` gives SciPy's tree.
        ``"canonical"`` gives one tree whatever the order of the rows or their unit. ``"auto"``
        is ``"scipy"``, except for more than 50,000 points.
    workers : int, optional
        The number of threads, which never affects the result. None and -1 use the cores that
        the process may use.
    progress : bool or callable
        True shows a bar; a function is called with ``(done, total)``.
    **metric_kwargs
        The metric's own ``w``, ``p``, ``V`` or ``VI``, or keywords for the function.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        Row k joins clusters ``Z[k, 0]`` and ``Z[k, 1]`` at height ``Z[k, 2]`` into cluster
        ``n + k``, which has ``Z[k, 3]`` points. Clusters below n are the points.

    Raises
    ------
    ValueError
        If a distance is undefined or not finite; the message names the row and the cause.
    MemoryError
        At once, if the job cannot fit in the available memory.

    Examples
    --------
    >>> from agglo import linkage
    >>> linkage([[0], [1], [5]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    table = y
    if not (metric_kwargs or optimal_ordering or progress) and (
        workers is None or (type(workers) is int and (workers > 0 or workers == -1))
    ):
        if type(y) is not ndarray and hasattr(y, "__len__"):
            y = read_array(y, metric)
        if (Z := _small_linkage(y, method, metric, ties)) is not None:
            return Z
    check_method(method)
    try:
        return _linkage(
            read_input(y, metric, metric_kwargs, workers, Labels(table)),
            method,
            optimal_ordering,
            ties,
            workers,
            progress,
        )
    except KeyboardInterrupt as error:
        clear_frames(error.__traceback__)  # a notebook would keep our copies of the points
        raise


def _linkage(
    source: Source,
    method: Method,
    optimal_ordering: bool,
    ties: Ties,
    workers: int | None,
    progress: Progress,
) -> Floats:
    check_metric(source, method)
    canonical = is_canonical(source, ties)
    threads = thread_count(workers, source.cost)
    if optimal_ordering:
        from .._tree.ordering import require_ordering_memory

        require_ordering_memory(source.n)
    with reporting(progress, source.n - 1, "merge") as report:
        Z = cluster(source, Request(method, canonical, threads, report))
    if optimal_ordering:
        from .._tree.ordering import order_leaves

        Z = order_leaves(Z, source, workers=workers, progress=False)
    return Z


def linkage_by_any_metric(
    X: ArrayLike, method: Method, metric: MetricLike, **keywords: Any
) -> Floats:
    if method not in GEOMETRIC or metric in ("euclidean", "precomputed"):
        return linkage(X, method, metric, **keywords)
    points = read_input(X, metric, {})
    with kernels.Job(thread_count(keywords["workers"], points.cost)) as job:
        return with_equal_rows_at_0(linkage(condensed(points, job), method, **keywords), points)


def check_method(method: str) -> None:
    if method not in kernels.METHODS:
        raise ValueError(f"Invalid method: {method}. Choose from {', '.join(kernels.METHODS)}.")


def check_metric(source: Source, method: str) -> None:
    if (
        method in GEOMETRIC
        and isinstance(source, Points)
        and not (isinstance(source.metric, Metric) and source.metric.name == "euclidean")
    ):
        raise ValueError(
            f"`method={method}` requires the distance metric to be Euclidean. "
            f"{euclidean_advice(getattr(source.metric, 'name', None), 'y')}"
        )


def euclidean_advice(metric: object, name: str) -> str:
    """What to do for a method that needs Euclidean distances."""
    if metric in ("cosine", "correlation"):
        mean = f" - np.asarray({name}).mean(axis=1, keepdims=True)" * (metric == "correlation")
        return (
            f"Rows of length 1 have Euclidean distances in the order of their {metric} distances: "
            f"pass `R / np.linalg.norm(R, axis=1, keepdims=True)` and the default metric, after "
            f"`R = np.asarray({name}){mean}`."
        )
    return (
        "To apply its formula to other distances all the same, pass "
        f'`agglo.squareform(agglo.pdist({name}, metric))` with metric="precomputed".'
    )


class _Shortcut(Protocol):
    __name__: str
    __qualname__: str

    def __call__(
        self, y: ArrayLike, *, ties: Ties = ..., workers: int | None = ..., progress: Progress = ...
    ) -> Floats: ...


def _shortcut(method: Method) -> _Shortcut:
    def shortcut(
        y: ArrayLike, *, ties: Ties = "auto", workers: int | None = None, progress: Progress = False
    ) -> Floats:
        return linkage(y, method, ties=ties, workers=workers, progress=progress)

    shortcut.__name__ = shortcut.__qualname__ = method
    shortcut.__doc__ = f'The same as ``linkage(y, "{method}")``; see `linkage`.'
    return shortcut


single = _shortcut("single")
complete = _shortcut("complete")
average = _shortcut("average")
weighted = _shortcut("weighted")
centroid = _shortcut("centroid")
median = _shortcut("median")
ward = _shortcut("ward")
