"""Exact linkage on a Dask cluster.

The client runs the same driver, referee and kernels as `agglo.linkage`. Only its large searches
for near clusters go to the workers, each of which keeps a replica of the clusters.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from threading import Event
from typing import Any
from uuid import uuid4

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike, NDArray

from . import __version__
from ._arrays import Floats, Slots, as_array, as_floats
from ._cluster import cluster
from ._extras import needs_extra
from ._inputs import read_input
from ._metrics import METRICS, Prepared, named_metric
from ._plan import Request
from ._resources import Progress, reporting, require_memory, thread_count
from ._simd import kernels

with needs_extra("dask", "Dask", "agglo.distributed"):
    import dask.array
    from distributed import Client, Future, LocalCluster, get_client

    from ._replica import Links, Recipe, aligned, replica_of, require_version, search

__all__ = ["linkage"]

_BY_SUMMARIES = ("cosine", "correlation", "sqeuclidean")
_COVERED = {
    "ward": ("euclidean",),
    "single": tuple(metric.name for metric in METRICS),
    "average": _BY_SUMMARIES,
    "weighted": _BY_SUMMARIES,
}

# Work is counted in multiply-adds, of which a core does some 5e10 a second.
_LEAST_WORK = 4e9  # for each of the client's threads, or a search stays there: a few round trips
_TASK_WORK = 2e8  # what a task costs the client and scheduler
_MOST_WORK = 2e11  # for each thread of a task, since Dask cannot stop one that has begun
_TASKS_PER_WORKER = 4  # in a large search, so that faster workers can take more of it
_BLOCK_BYTES = 8_000_000  # of points in a task; Dask warns from 10 MB
_SECONDS_PER_LOOK = 0.1  # at the progress callback, and for workers that came or went

# Gives the name and arguments of a method of kernels.Replica, once a worker is free for it.
_Piece = Callable[[], tuple[Any, ...]]
_Answers = Iterator[tuple[float, Links]]


def linkage(
    X: ArrayLike,
    method: str,
    metric: str = "euclidean",
    *,
    client: Client | None = None,
    progress: Progress = False,
) -> Floats:
    """Cluster hierarchically, with the searches spread over a Dask cluster.

    Parameters
    ----------
    X : dask.array.Array or array_like
        Points of shape (n, d), with any chunking. The client and each worker must be able to
        hold them all.
    method : {"ward", "single", "average", "weighted"}
        The distance between clusters.
    metric : str
        For Ward, ``"euclidean"``. For average and weighted, ``"cosine"``, ``"correlation"`` or
        ``"sqeuclidean"``. Single linkage takes any metric's name, but only these four are spread
        over the workers.
    client : distributed.Client, optional
        By default the current client. If there is none, a cluster is started on loopback, and
        closed afterwards.
    progress : bool or callable
        True shows a bar; a function is called with ``(done, total)``.

    Returns
    -------
    Z : ndarray of shape (n - 1, 4)
        The same bits as ``agglo.linkage(X, method, metric, ties="canonical")``.

    Raises
    ------
    ValueError
        For any other method or metric, or a row without finite distances, which is named by its
        number in the whole of X.
    RuntimeError
        If a worker has another version of agglo, or none; the message names it.

    Examples
    --------
    >>> import agglo.distributed
    >>> import dask.array as da
    >>> agglo.distributed.linkage(da.from_array([[0], [1], [5]], chunks=2), "single")
    array([[0., 1., 1., 2.],
           [3., 2., 4., 3.]])
    """
    _check_covered(method, metric)
    with _connected(client) as client, closing(_Searches(client, method)) as searches:
        searches.look_for_workers()
        points = read_input(_fetch(X, client), metric, {})
        # Not the default, since starting Dask workers sets OMP_NUM_THREADS=1 in this process too.
        threads = thread_count(cpu_count(), points.cost)
        remote = partial(searches.open, threads)
        with reporting(progress, points.n - 1, "merge") as report:
            return cluster(points, Request(method, True, threads, report, remote=remote))


def _check_covered(method: str, metric: str) -> None:
    with suppress(KeyError, TypeError, ValueError):
        if named_metric(metric).name in _COVERED[method]:
            return
    raise ValueError(
        "agglo.distributed.linkage covers ward with euclidean, single with any metric's name, and "
        "average or weighted with cosine, correlation or sqeuclidean. It does not cover "
        f"method={method!r} with metric={metric!r}; agglo.linkage has the others."
    )


@contextmanager
def _connected(client: Client | None) -> Iterator[Client]:
    with ExitStack() as stack:
        if client is None:
            with suppress(ValueError):
                client = get_client()
        if client is None:
            # The kernels release the GIL, so one worker in this process uses every core. Processes
            # would each hold the points, and fail in a script without a __main__ guard.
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
        yield client


def _fetch(X: ArrayLike, client: Client) -> Floats:
    """All the points, on the client."""
    array: Any = X if isinstance(X, dask.array.Array) else as_array(X, "X")
    if array.ndim != 2:
        raise ValueError(f"`X` must have one row for each point, but its shape is {array.shape}.")
    if isinstance(array, dask.array.Array):
        if not math.isnan(array.size):  # after a filter, only computing it tells
            require_memory(array.nbytes + 8 * array.size, "Gathering the points on the client")
        # Block by block, since compute() would join them on one worker first.
        futures = client.compute(array.to_delayed().ravel().tolist())
        try:
            blocks = [as_array(block, "X") for block in client.gather(futures)]
        finally:
            for future in futures:
                future.release()
        width = array.numblocks[1]
        array = np.block([blocks[k : k + width] for k in range(0, len(blocks), width)])
    return as_floats(array, "X")


class _Searches:
    """Cuts the searches of `kernels.Remote` into tasks.

    Each search comes with the changes since the one before, and yields (share done, links).
    """

    def __init__(self, client: Client, method: str) -> None:
        self.client, self.method, self.run = client, method, uuid4().hex
        self.threads: dict[str, int] = {}  # by worker
        self.blocks: list[Future] = []
        # A key for each worker, since Dask's memory manager drops idle copies of a shared one.
        self.replicas: dict[str, Future] = {}
        self.log: list[Links] = []  # the changes, by round
        self.told: dict[str, int] = {}  # how many rounds of them each worker was sent
        self.running: dict[str, tuple[Future, _Piece]] = {}
        self.ended = Event()

    def open(
        self, threads: int, prepared: Prepared, screening: tuple[Floats, float]
    ) -> kernels.Remote:
        """With the client's threads bound, this is `Request.remote`."""
        self.points, self.features = prepared.points, prepared.points.shape[1]
        self.recipe = Recipe(self.run, self.method, prepared.formula, screening)
        return kernels.Remote(self, _LEAST_WORK * threads / self.features)

    def close(self) -> None:
        """Release the cluster's memory now, though a traceback may keep this object alive."""
        tasks = [future for future, _ in self.running.values()]
        for future in (*tasks, *self.replicas.values(), *self.blocks):
            future.release()

    def list_all(self, changes: Links, slots: Slots, bounds: Floats) -> _Answers:
        """Each pair once, in pairs of blocks. `bounds` falls as the answers are taken in."""
        count = math.ceil(math.sqrt(2 * self._piece_count(len(slots) ** 2 / 2)))
        blocks = np.array_split(slots, min(count, len(slots)))

        def across(first: Slots, second: Slots) -> tuple[Any, ...]:
            both = np.concatenate([first, second])
            return "list_across", both, bounds[both], len(first)

        # Near blocks first: their tight bounds shorten the later answers.
        pieces = [_piece("list_within", block) for block in blocks]
        for gap in range(1, len(blocks)):
            pieces += [partial(across, *pair) for pair in zip(blocks, blocks[gap:], strict=False)]
        return self._spread(changes, pieces)

    def relist(self, changes: Links, slots: Slots, live: int) -> _Answers:
        parts = np.array_split(slots, min(self._piece_count(len(slots) * live), len(slots)))
        return self._spread(changes, [_piece("relist", part) for part in parts])

    def relax(self, changes: Links, sites: Slots, outside: int) -> _Answers:
        parts = min(self._piece_count(len(sites) * outside), outside)
        return self._spread(changes, [_piece("relax", sites, k, parts) for k in range(parts)])

    def _piece_count(self, pairs: float) -> int:
        """As many for each worker that the search is large enough to occupy."""
        self.look_for_workers()
        work, workers = pairs * self.features, max(len(self.threads), 1)
        per_thread = work / max(sum(self.threads.values()), 1)
        turns = max(per_thread / _MOST_WORK, min(per_thread / (4 * _LEAST_WORK), _TASKS_PER_WORKER))
        # k tasks take k * _TASK_WORK + (one worker's time) / k, which is least at this k.
        worthwhile = math.sqrt(per_thread * workers / _TASK_WORK)
        return min(workers, math.ceil(worthwhile)) * math.ceil(turns)

    def _spread(self, changes: Links, pieces: list[_Piece]) -> _Answers:
        """One task at a time for each worker, which runs it on all its threads."""
        if not self.blocks:
            self._send_points()
        self.log.append(changes)
        waiting, done = deque(pieces), 0
        while done < len(pieces):
            for worker in self.threads.keys() - self.running.keys():
                if waiting:
                    self._submit(worker, waiting.popleft())
            self.ended.wait(_SECONDS_PER_LOOK)
            self.ended.clear()
            self.look_for_workers()
            ended = [worker for worker, (future, _) in self.running.items() if future.done()]
            answers = self.client.gather([self.running[worker][0] for worker in ended])
            for worker, found in zip(ended, answers, strict=True):
                future, piece = self.running.pop(worker)
                future.release()
                if found is None:  # Dask made the replica anew, so it needs the whole log
                    self._submit(worker, piece, since=0)
                else:
                    done += 1
                    yield done / len(pieces), aligned(found)
            yield done / len(pieces), changes[:0]  # a turn for the progress callback

    def _submit(self, worker: str, piece: _Piece, since: int | None = None) -> None:
        # The worker is a preference: if it dies, Dask runs its tasks on another.
        submit = partial(self.client.submit, workers=[worker], allow_other_workers=True, pure=False)
        if worker not in self.replicas:
            self.replicas[worker] = submit(replica_of, self.recipe, self.blocks)
        since = self.told.get(worker, 0) if since is None else since
        task = submit(search, __version__, self.replicas[worker], since, self.log[since:], *piece())
        self.running[worker], self.told[worker] = (task, piece), len(self.log)
        task.add_done_callback(lambda _, ended=self.ended: ended.set())

    def _send_points(self) -> None:
        """As tasks, which the scheduler keeps: scattered data would die with its worker."""
        step = max(1, _BLOCK_BYTES // self.points[0].nbytes)
        for start in range(0, len(self.points), step):
            block = _narrowed(self.points[start : start + step])
            key = f"agglo-points-{uuid4().hex}"
            self.blocks.append(self.client.submit(np.asarray, block, key=key))

    def look_for_workers(self) -> None:
        """Forget those that left, and check the version of those that came."""

        def identify(dask_worker: Any) -> tuple[object, str | None]:
            # A local function is pickled by value, so this runs without agglo too.
            try:
                import agglo
            except ImportError:
                return dask_worker.name, None
            return dask_worker.name, agglo.__version__

        threads = self.client.nthreads()
        if new := list(threads.keys() - self.threads.keys()):
            replies = self.client.run(identify, workers=new, on_error="return")
            # One that has just died cannot reply, and Dask will move its tasks.
            alive = {at: reply for at, reply in replies.items() if not isinstance(reply, Exception)}
            require_version(__version__, alive)
        for worker in self.replicas.keys() - threads.keys():
            self.replicas.pop(worker).release()
        self.threads = threads


def _piece(*call: Any) -> _Piece:
    return lambda: call


def _narrowed(points: Floats) -> NDArray[Any]:
    """As float32 if that loses nothing, which is usual for embeddings."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = points.astype(np.float32)
    return narrow if np.array_equal(narrow, points) else points
