"""Exact linkage on a Dask cluster.

The client runs the same driver, tie-breaker and kernels as `agglo.linkage`. Only its large searches
for near clusters go to the workers. `_searches` cuts them into tasks, `_pool` knows which workers
can take one, and `_worker` is what runs there.
"""

import math
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike
lazy from scipy.sparse import block_array

from .._core.arrays import Floats, as_floats, is_sparse
from .._core.extras import needs_extra
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import Progress, reporting, require_memory, thread_count
from .._core.types import Method
from .._input.forms import is_precomputed, read_array
from .._input.metrics import named_metric
from .._input.prepared import Prepared
from .._input.read import read_input
from .._input.weights import weighed
from .._linkage.call import check_method, read_limit
from .._linkage.plan import Plan
from .._linkage.profile import Frame
from .._linkage.run import Request, cluster

with needs_extra("dask", "Dask", "agglo.distributed"):
    import dask.array
    from distributed import Client, LocalCluster, get_client

    from ._pool import check_versions
    from ._searches import Searches
    from ._worker import Recipe

__all__ = ["linkage"]


def linkage(
    X: ArrayLike,
    method: Method,
    metric: str = "euclidean",
    *,
    sample_weight: ArrayLike | None = None,
    max_distance: float | None = None,
    client: Client | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> Floats:
    """Cluster hierarchically, with the searches spread over a Dask cluster.

    Parameters
    ----------
    X : dask.array.Array or array_like
        Points of shape (n, d), with any chunking. The client and each worker must be able to
        hold them all.
    method : {"single", "complete", "average", "weighted", "centroid", "median", "ward"}
        The distance between clusters. The last three need the Euclidean metric.
    metric : str
        The name of any metric that `agglo.pdist` takes.
    sample_weight : array_like of shape (n,), optional
        Positive weights of the points.
    max_distance : float, optional
        Make only the merges up to this height, and join the remaining clusters at ``inf``.
    client : distributed.Client, optional
        By default the current client. If there is none, a cluster is started on loopback, and
        closed afterwards.
    progress : bool or callable
        True shows a bar; a function is called with ``(done, total)``.
    **metric_kwargs
        The metric's keywords, as for `agglo.linkage`.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        The same bits as ``agglo.linkage(X, method, metric, ties="canonical")``.

    Raises
    ------
    ValueError
        For a function as the metric, or a row without finite distances, which is named by its
        number in the whole of X.
    MemoryError
        If no worker has room for the points. If only some lack it, they are left out, with a
        RuntimeWarning. The message names them, with the bytes.
    RuntimeError
        If a worker has another version of agglo, or none, or if one worker after another dies on
        the same task. The message names the worker.

    Examples
    --------
    >>> import agglo.distributed
    >>> import dask.array as da
    >>> agglo.distributed.linkage(da.from_array([[0], [1], [5]], chunks=2), "single")
    array([[0., 1., 1., 2.],
           [3., 2., 4., 3.]])
    """
    if callable(metric) or is_precomputed(metric):
        raise ValueError(
            f"agglo.distributed.linkage needs points and a metric's name, not {metric!r}. "
            "agglo.linkage takes functions and given distances."
        )
    check_method(method, named_metric(metric), is_sparse(X))
    limit = read_limit(max_distance)
    with ExitStack() as stack:
        client = _connect(client, stack)
        check_versions(client, list(client.nthreads()))
        points = read_input(
            _fetch(X, metric, metric_kwargs, client), metric, metric_kwargs, labels=Labels(X)
        )
        points = weighed(points, sample_weight)
        # Not the default, since starting Dask workers sets OMP_NUM_THREADS=1 in this process too.
        threads = thread_count(cpu_count(), points.cost)

        of_one_plan = stack.enter_context(ExitStack())

        def remote(
            plan: Plan, prepared: Prepared, masses: Floats | None, frame: Frame | None
        ) -> kernels.Remote:
            without_points = replace(prepared, points=prepared.points[:0])
            recipe = Recipe(uuid4().hex, plan, without_points, masses, frame)
            of_one_plan.close()  # a fallback needs the workers' memory
            searches = of_one_plan.enter_context(closing(Searches(client, recipe, prepared.points)))
            return kernels.Remote(searches, threads * searches.least_pairs)

        report = stack.enter_context(reporting(progress, points.n - 1, "merge"))
        return cluster(
            points, Request(method, True, threads, report, max_distance=limit, executor=remote)
        )


def _connect(client: Client | None, stack: ExitStack) -> Client:
    """The given client, the current one, or else a new one that `stack` closes."""
    if client is None:
        with suppress(ValueError):
            client = get_client()
    if client is None:
        # The kernels release the GIL, so one worker in this process uses every core. Processes
        # would each hold the points, and fail in a script without a __main__ guard.
        # Dask's profiler reads other threads' frames, which crashes free-threaded Python.
        with dask.config.set({"distributed.worker.profile.enabled": False}):
            local = LocalCluster(
                n_workers=1,
                threads_per_worker=cpu_count(),
                processes=False,
                memory_limit=None,
                protocol="tcp://",
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
            )
        client = stack.enter_context(Client(stack.enter_context(local), set_as_default=False))
    if not isinstance(client, Client) or client.asynchronous:
        raise TypeError(f"`client` must be a synchronous distributed.Client, not {client!r}.")
    return client


def _fetch(X: Any, metric: str, kwargs: dict[str, Any], client: Client) -> Any:
    """All the points, on the client."""
    array = _gathered(X, client) if isinstance(X, dask.array.Array) and X.ndim == 2 else X
    if not isinstance(array, dask.array.Array):
        array = read_array(array, metric, kwargs, "X")
    if array.ndim != 2:
        raise ValueError(f"`X` must have one row for each point, but its shape is {array.shape}.")
    if isinstance(array, np.ndarray) and array.dtype.kind not in "fiub":
        return as_floats(array, "X", Labels(X))
    return array


def _gathered(X: Any, client: Client) -> Any:
    """Block by block, since compute() would join them on one worker first."""
    sparse = is_sparse(dask.array.utils.meta_from_array(X))
    if not (sparse or math.isnan(X.size)):  # after a filter, only computing it tells
        require_memory(X.nbytes + 8 * X.size, "Gathering the points on the client")
    futures = client.compute(X.to_delayed().ravel().tolist())
    try:
        blocks = client.gather(futures)
    finally:
        for future in futures:
            future.release()
    rows = [blocks[k : k + X.numblocks[1]] for k in range(0, len(blocks), X.numblocks[1])]
    if any(map(is_sparse, blocks)):
        return block_array(rows)
    if any(map(np.ma.is_masked, blocks)):
        return np.ma.vstack([np.ma.hstack(row) for row in rows])
    return np.block(rows)
