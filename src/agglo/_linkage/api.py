"""The `linkage` function, a function for each of its methods, and `explain`."""

from dataclasses import replace
from traceback import clear_frames
from typing import Any, Protocol, cast, get_args

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from .._core.arrays import Floats, is_sparse
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import Progress, reporting, thread_count
from .._core.types import Method, Ties
from .._input.forms import read_array
from .._input.gaps import GappedPoints
from .._input.given import RELATIVE_NOISE
from .._input.metrics import SHORT_CUT_METRICS, Metric, MetricLike
from .._input.points import SAFE_EXPONENT, Points
from .._input.read import Source, read_input
from .._input.weights import weighed
from .._tree.ordering import order_leaves, ordering_bytes, require_ordering_memory
from . import tuning
from .plan import GEOMETRIC, Plan, make_plan
from .profile import Profile
from .run import Request, cluster

METHODS = dict.fromkeys(get_args(Method))
short_cut = kernels.ShortCut(
    SHORT_CUT_METRICS,
    tuning.MOST_SMALL_POINTS,
    tuning.MOST_SMALL_WORK,
    2.0 ** (SAFE_EXPONENT // 2 - 1),  # so that no two rows are SAFE_EXPONENT apart either
    RELATIVE_NOISE,
).link


def linkage(
    y: ArrayLike,
    method: Method = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    sample_weight: ArrayLike | None = None,
    max_distance: float | None = None,
    ties: Ties = "auto",
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> Floats:
    """Cluster hierarchically, as `scipy.cluster.hierarchy.linkage` does.

    Parameters
    ----------
    y : array_like
        Points of shape (n, d), which may be sparse; condensed distances of length
        ``n * (n - 1) // 2``; or a square matrix of distances with ``metric="precomputed"``. It is
        never changed.
    method : {"single", "complete", "average", "weighted", "centroid", "median", "ward"}
        The distance between clusters. On points, the last three need the Euclidean metric.
    metric : str or callable
        Anything that `pdist` takes, or ``"precomputed"``. Ignored for condensed distances.
    optimal_ordering : bool
        Swap children so that the distances between neighbouring leaves have the least sum.
    sample_weight : array_like of shape (n,), optional
        Positive weights. Whole numbers give the heights of so many copies of each observation.
    max_distance : float, optional
        Make only the merges up to this height, and join the remaining clusters at ``inf``. With
        it, given distances may hold ``inf``, except under Ward, centroid and median.
    ties : {"auto", "scipy", "canonical"}
        Which of several equally close pairs merges. ``"scipy"`` gives SciPy's tree.
        ``"canonical"`` gives one tree whatever the order of the rows or their unit. ``"auto"``
        is ``"scipy"``, except for more than 50,000 points or with `max_distance`.
    workers : int, optional
        The number of threads, which never affects the result. None and -1 use the cores that
        the process may use.
    progress : bool or callable
        True shows a bar; a function is called with ``(done, total)``.
    **metric_kwargs
        Keywords for the function, or for a named metric:

        - ``nan_policy="omit"`` compares each pair on the columns that both have.
        - ``w`` weighs the columns; ``p``, ``V`` and ``VI`` are as in SciPy.
        - ``packed=True``, or the number of bits, reads the rows of `np.packbits`.
        - ``categorical`` names the columns that ``"gower"`` compares by equality.
        - ``degrees`` and ``radius`` are for ``"haversine"``.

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
    if (
        not (metric_kwargs or optimal_ordering or progress)
        and max_distance is None
        and sample_weight is None
        and (workers is None or (type(workers) is int and (workers > 0 or workers == -1)))
    ):
        if type(y) is not ndarray and hasattr(y, "__len__"):
            y = read_array(y, metric, metric_kwargs)
        if (Z := short_cut(y, method, metric, ties)) is not None:
            return Z
    try:
        limit = read_limit(max_distance)
        source = read_for(
            method, y, metric, metric_kwargs, workers, limit is not None, Labels(table)
        )
        source = weighed(source, sample_weight)
        canonical, threads = is_canonical(source, ties, limit), thread_count(workers, source.cost)
        if optimal_ordering:
            require_ordering_memory(source.n)
        with reporting(progress, source.n - 1, "merge") as report:
            Z = cluster(source, Request(method, canonical, threads, report, max_distance=limit))
        return order_leaves(Z, source, workers=workers, progress=False) if optimal_ordering else Z
    except KeyboardInterrupt as error:
        source = cast(Source, None)  # a notebook would keep our copies of the points
        clear_frames(error.__traceback__)
        raise


def explain(
    y: ArrayLike,
    method: Method = "single",
    metric: MetricLike = "euclidean",
    optimal_ordering: bool = False,
    *,
    sample_weight: ArrayLike | None = None,
    max_distance: float | None = None,
    ties: Ties = "auto",
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> Plan:
    """Say how `linkage` would build the tree with these arguments, without clustering.

    It checks and sorts the points as `linkage` does, and may measure a sample of the distances.

    Returns
    -------
    Plan
        It prints the algorithm, the tie rule, the memory and how time grows. Its attributes are
        ``index``, ``driver``, ``tie_breaker``, ``duplicates``, ``memory`` in bytes, and the
        ``fallback`` plan or None. Another release may plan otherwise.

    Examples
    --------
    >>> import numpy as np
    >>> from agglo import explain
    >>> explain(np.random.default_rng(0).random((100_000, 2)), "ward")
    Ward linkage of n = 100,000 observations
    Algorithm: rounds of reciprocal nearest neighbours, on a k-d tree
    Ties: canonical
    Memory: up to 60 MB, linear in n
    Time grows as: about n log n
    """
    limit = read_limit(max_distance)
    source = read_for(method, y, metric, metric_kwargs, workers, limit is not None)
    source = weighed(source, sample_weight)
    with kernels.Job(thread_count(workers, source.cost)) as job:
        plan = make_plan(Profile(job, source, method, is_canonical(source, ties, limit))).fitted()
    return replace(plan, ordering_memory=ordering_bytes(plan.n)) if optimal_ordering else plan


def read_limit(max_distance: float | None) -> float | None:
    if max_distance is None:
        return None
    limit = np.asarray(max_distance)
    if limit.ndim or limit.dtype.kind not in "iuf":
        raise TypeError(f"`max_distance` must be a number or None, not {max_distance!r}.")
    if not limit >= 0:
        raise ValueError(
            f"`max_distance` must be at least 0, not {max_distance}. For the whole tree, pass None."
        )
    return float(limit)


def is_canonical(source: Source, ties: str, limit: float | None = None) -> bool:
    if ties not in get_args(Ties):
        raise ValueError(f'`ties` must be "auto", "scipy" or "canonical", not {ties!r}.')
    if ties == "auto":
        many = isinstance(source, Points) and source.n > tuning.MOST_POINTS_FOR_SCIPY_TIES
        return many or limit is not None
    return ties == "canonical"


def read_for(
    method: str,
    y: ArrayLike,
    metric: MetricLike,
    kwargs: dict[str, Any],
    workers: int | None,
    limited: bool,
    labels: Labels | None = None,
) -> Source:
    """Check the method, the input, and that they go together. If `limited`, roots may stay."""
    check_method(method)
    source = read_input(y, metric, kwargs, workers, labels, limited and method not in GEOMETRIC)
    if isinstance(source, Points):
        check_method(method, source.metric, is_sparse(source.X), isinstance(source, GappedPoints))
    return source


def check_method(
    method: str, metric: object = None, sparse: bool = False, gaps: bool = False
) -> None:
    """And that it takes the metric of points, if one is given."""
    if method not in METHODS:
        raise ValueError(f"Invalid method: {method}. Choose from {', '.join(METHODS)}.")
    name = metric.name if isinstance(metric, Metric) else None
    if method in GEOMETRIC and metric is not None and name != "euclidean":
        raise ValueError(
            f"`method={method}` requires the distance metric to be Euclidean, since it measures "
            f"between the clusters' centres. {euclidean_advice(name, 'y', sparse, gaps)}"
        )


def euclidean_advice(metric: object, name: str, sparse: bool, gaps: bool) -> str:
    """What to do for a method that needs Euclidean distances."""
    if metric == "cosine" and sparse:
        return (
            "Rows of length 1 have Euclidean distances in the order of their cosine distances: "
            f"pass `{name}.multiply(1 / scipy.sparse.linalg.norm({name}, axis=1)[:, None])` and "
            "the default metric."
        )
    if metric in ("cosine", "correlation") and not (sparse or gaps):
        mean = f" - np.asarray({name}).mean(axis=1, keepdims=True)" * (metric == "correlation")
        return (
            f"Rows of length 1 have Euclidean distances in the order of their {metric} distances: "
            f"pass `R / np.linalg.norm(R, axis=1, keepdims=True)` and the default metric, after "
            f"`R = np.asarray({name}){mean}`."
        )
    policy = ', nan_policy="omit"' * gaps
    return (
        "To apply its formula to other distances all the same, pass "
        f'`agglo.squareform(agglo.pdist({name}, metric{policy}))` with metric="precomputed".'
    )


class _ForMethod(Protocol):
    __name__: str
    __qualname__: str

    def __call__(
        self,
        y: ArrayLike,
        *,
        max_distance: float | None = ...,
        ties: Ties = ...,
        workers: int | None = ...,
        progress: Progress = ...,
        **keywords: Any,
    ) -> Floats: ...


def _for_method(method: Method) -> _ForMethod:
    def function(
        y: ArrayLike,
        *,
        max_distance: float | None = None,
        ties: Ties = "auto",
        workers: int | None = None,
        progress: Progress = False,
        **keywords: Any,
    ) -> Floats:
        keywords |= {"max_distance": max_distance, "ties": ties, "workers": workers}
        return linkage(y, method, progress=progress, **keywords)

    function.__name__ = function.__qualname__ = method
    function.__doc__ = f'The same as ``linkage(y, "{method}")``; see `linkage`.'
    return function


single = _for_method("single")
complete = _for_method("complete")
average = _for_method("average")
weighted = _for_method("weighted")
centroid = _for_method("centroid")
median = _for_method("median")
ward = _for_method("ward")
