"""Exact linkage on a Dask cluster.

The client runs the same driver, referee and kernels as `agglo.linkage`. Only its large searches
for near clusters go to the workers, each of which keeps a replica of the clusters.
"""

import asyncio
import concurrent.futures
import math
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, cast
from uuid import uuid4

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike, NDArray

from .. import __version__
from .._core.arrays import Floats, Slots, as_array, as_floats
from .._core.extras import needs_extra
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import (
    Progress,
    in_bytes,
    reporting,
    require_memory,
    stack_level,
    thread_count,
)
from .._input.metrics import METRICS, Prepared, named_metric
from .._input.read import read_input
from .._linkage.plan import Request
from .._linkage.run import cluster

with needs_extra("dask", "Dask", "agglo.distributed"):
    import dask.array
    from distributed import Client, Future, LocalCluster, get_client

    from ._worker import (
        BACKLOG,
        KeepWorkers,
        Links,
        Recipe,
        aligned,
        replica_bytes,
        replica_of,
        require_room,
        require_version,
        search,
    )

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
_SECONDS_PAUSED = 30  # after which a worker is not just busy spilling, but stuck
_BACKLOG_WORK = 2.5e10  # the half second that Dask assumes for a task that has never run
_MOST_BACKLOG = 10_000  # tasks, which by Dask's defaults ask for 1,000 threads

# Gives the name and arguments of a method of kernels.Replica, once a worker is free for it.
_Piece = Callable[[], tuple[Any, ...]]
_Answers = Iterator[tuple[float, Links]]


def linkage(
    X: ArrayLike,
    method: Literal["ward", "single", "average", "weighted"],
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
    _check_covered(method, metric)
    with _connected(client) as client, closing(_Searches(client, method)) as searches:
        _check_versions(client, list(client.nthreads()))
        points = read_input(_fetch(X, client), metric, {}, labels=Labels(X))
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
    return as_floats(array, "X", Labels(X))


class _Task(NamedTuple):
    piece: _Piece
    future: Future
    answer: concurrent.futures.Future[Links | None]  # done once it has reached the client


class _Searches:
    """Cuts the searches of `kernels.Remote` into tasks.

    Each search comes with the changes since the one before, and yields (share done, links).
    Tasks are pinned to their workers, since Dask would move them to workers without room too.
    """

    def __init__(self, client: Client, method: str) -> None:
        self.client, self.method, self.run = client, method, uuid4().hex
        self.threads: dict[str, int] = {}  # of each worker that has room
        self.refused: dict[str, str] = {}  # why each of the others is left out
        self.last_unpaused: dict[str, float] = {}
        self.next_look = -math.inf
        self.blocks: list[Future] = []
        self.hosts: set[str] = set()  # the workers to which the blocks are pinned
        self.backlog: list[Future] = []
        # A key for each worker, since Dask's memory manager drops idle copies of a shared one.
        self.replicas: dict[str, Future] = {}
        self.log: list[Links] = []  # the changes, by round
        self.told: dict[str, int] = {}  # how many rounds of them each worker was sent
        self.waiting: deque[_Piece] = deque()
        self.running: dict[str, _Task] = {}
        self.deaths: Counter[_Piece] = Counter()

    def open(
        self, threads: int, prepared: Prepared, screening: tuple[Floats, float]
    ) -> kernels.Remote:
        """With the client's threads bound, this is `Request.remote`."""
        self.points, self.features = prepared.points, prepared.points.shape[1]
        self.recipe = Recipe(self.run, self.method, prepared.formula, screening)
        return kernels.Remote(self, _LEAST_WORK * threads / self.features)

    def close(self) -> None:
        """Release the cluster's memory now, though a traceback may keep this object alive."""
        tasks = [task.future for task in self.running.values()]
        for future in (*tasks, *self.replicas.values(), *self.blocks, *self.backlog):
            future.release()

    def list_all(self, changes: Links, slots: Slots, bounds: Floats) -> _Answers:
        """Each pair once, in pairs of blocks. `bounds` falls as the answers are taken in."""
        count = math.ceil(math.sqrt(2 * self._plan(len(slots) ** 2 / 2)))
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
        parts = np.array_split(slots, min(self._plan(len(slots) * live), len(slots)))
        return self._spread(changes, [_piece("relist", part) for part in parts])

    def relax(self, changes: Links, sites: Slots, outside: int) -> _Answers:
        parts = min(self._plan(len(sites) * outside), outside)
        return self._spread(changes, [_piece("relax", sites, k, parts) for k in range(parts)])

    def _plan(self, pairs: float) -> int:
        """Announce a search, and count its pieces: as many for each worker that it can occupy."""
        self._look_for_workers()
        work, workers = pairs * self.features, max(len(self.threads), 1)
        self._announce(work)
        per_thread = work / max(sum(self.threads.values()), 1)
        turns = max(per_thread / _MOST_WORK, min(per_thread / (4 * _LEAST_WORK), _TASKS_PER_WORKER))
        # k tasks take k * _TASK_WORK + (one worker's time) / k, which is least at this k.
        worthwhile = math.sqrt(per_thread * workers / _TASK_WORK)
        return min(workers, math.ceil(worthwhile)) * math.ceil(turns)

    def _announce(self, work: float) -> None:
        """Show an adaptive cluster the largest search so far, as tasks that no worker can run.

        Dask sizes a cluster by the tasks in its scheduler, at one thread each. The real ones can't
        show the work: each uses a whole worker, and is made only when one is free.
        """
        if not self.backlog:
            self.client.register_plugin(KeepWorkers())
        count = min(math.ceil(work / _BACKLOG_WORK), _MOST_BACKLOG)
        if more := range(len(self.backlog), count):
            keys = [f"{BACKLOG}-{self.run}-{k}" for k in more]
            self.backlog += self.client.map(int, more, key=keys, resources={BACKLOG: 1})

    def _spread(self, changes: Links, pieces: list[_Piece]) -> _Answers:
        """One task at a time for each worker, which runs it on all its threads."""
        self.log.append(changes)
        self.waiting, done = deque(pieces), 0
        while done < len(pieces):
            for worker in self.threads.keys() - self.running.keys():
                if self.waiting:
                    self._submit(worker, self.waiting.popleft())
            if answers := [task.answer for task in self.running.values()]:
                concurrent.futures.wait(answers, _SECONDS_PER_LOOK, "FIRST_COMPLETED")
            else:
                time.sleep(_SECONDS_PER_LOOK)
            for worker in [worker for worker, task in self.running.items() if task.answer.done()]:
                piece, future, answer = self.running.pop(worker)
                future.release()
                if (found := answer.result()) is None:  # Dask made the replica anew
                    self._submit(worker, piece, since=0)
                else:
                    done += 1
                    yield done / len(pieces), aligned(found)
            self._look_for_workers()
            yield done / len(pieces), changes[:0]  # a turn for the progress callback

    def _submit(self, worker: str, piece: _Piece, since: int | None = None) -> None:
        if not self.blocks:
            self._send_points()
        submit = partial(self.client.submit, workers=[worker], pure=False)
        if worker not in self.replicas:
            self.replicas[worker] = submit(replica_of, self.recipe, self.blocks)
        since = self.told.get(worker, 0) if since is None else since
        replica = self.replicas[worker]
        future = submit(search, __version__, replica, since, self.log[since:], *piece())
        # In the background, since it never ends if the worker dies with the answer.
        gather = self.client.gather(future, asynchronous=True)
        answer = asyncio.run_coroutine_threadsafe(gather, cast(Any, self.client.loop).asyncio_loop)
        self.running[worker], self.told[worker] = _Task(piece, future, answer), len(self.log)

    def _send_points(self) -> None:
        """As tasks, which the scheduler keeps: scattered data would die with its worker."""
        self.hosts = set(self.threads)
        for block in _blocks_of(self.points):
            key = f"agglo-points-{uuid4().hex}"
            self.blocks.append(self.client.submit(np.asarray, block, key=key, workers=self.hosts))

    @cached_property
    def _worker_bytes(self) -> int:
        """A worker holds the points as sent beside its replica."""
        sent = sum(block.nbytes for block in _blocks_of(self.points))
        return sent + replica_bytes(self.points, self.method)

    def _look_for_workers(self) -> None:
        """Check those that came, and take the work back from those that left or are stuck."""
        if (now := time.monotonic()) < self.next_look:
            return
        # Not scheduler_info(): in some versions it reads a cache that a timer cuts to five workers.
        workers = self.client.sync(cast(Any, self.client.scheduler).identity)["workers"]
        refused = self._without_room(
            list(workers.keys() - self.threads.keys() - self.refused.keys())
        )
        for at, worker in workers.items():
            if worker["status"] != "paused" or at not in self.threads:
                self.last_unpaused[at] = now
            elif now - self.last_unpaused[at] > _SECONDS_PAUSED:
                refused[at] = (
                    f"Worker {worker['name']!r} at {at} stays paused by Dask, since it uses "
                    f"{in_bytes(worker['metrics']['memory'])} of its memory_limit of "
                    f"{in_bytes(worker['memory_limit'])}."
                )
        self.refused = {at: why for at, why in (self.refused | refused).items() if at in workers}
        self.threads = {at: workers[at]["nthreads"] for at in workers.keys() - self.refused.keys()}
        if self.refused and not self.threads:
            raise MemoryError(_summary("No worker has room for the points.", self.refused))
        if refused:
            message = _summary("Workers without room for the points are left out.", refused)
            warnings.warn(message, RuntimeWarning, stacklevel=stack_level())
        for at in self.running.keys() - workers.keys():
            self._count_death(at)
        self._take_back()
        self.next_look = time.monotonic() + _SECONDS_PER_LOOK

    def _without_room(self, new: list[str]) -> dict[str, str]:
        """Those of the new workers that can't hold the points, with the reason."""
        if not new:
            return {}
        _check_versions(self.client, new)
        replies = self.client.run(require_room, self._worker_bytes, workers=new, on_error="return")
        for reply in replies.values():
            if isinstance(reply, ValueError):  # a bad override in the worker's environment
                raise reply
        return {at: str(reply) for at, reply in replies.items() if isinstance(reply, MemoryError)}

    def _count_death(self, worker: str) -> None:
        """Dask's own count never grows, since each attempt is a new task."""
        piece = self.running[worker].piece
        self.deaths[piece] += 1
        if self.deaths[piece] > dask.config.get("distributed.scheduler.allowed-failures"):
            raise RuntimeError(
                f"{self.deaths[piece]} workers in turn died on the same task, the last at {worker}."
                f" The system may have killed them for memory: each needs "
                f"{in_bytes(self._worker_bytes)}."
            )

    def _take_back(self) -> None:
        """Release all that is pinned to workers no longer in use, and queue their pieces again."""
        lost = self.replicas.keys() - self.threads.keys()
        # The blocks can't be made without a host, and some may be queued on one that is stuck.
        if self.hosts.isdisjoint(self.threads) or not self.hosts.isdisjoint(self.refused):
            lost, self.hosts = set(self.replicas), set()
            while self.blocks:
                self.blocks.pop().release()
        for worker in lost:
            if task := self.running.pop(worker, None):
                task.future.release()
                self.waiting.appendleft(task.piece)
            self.replicas.pop(worker).release()
            del self.told[worker]


def _check_versions(client: Client, workers: list[str]) -> None:
    def identify(dask_worker: Any) -> tuple[object, str | None]:
        # A local function is pickled by value, so this runs without agglo too.
        try:
            import agglo
        except ImportError:
            return dask_worker.name, None
        return dask_worker.name, agglo.__version__

    replies = client.run(identify, workers=workers, on_error="return")
    # One that has just died cannot reply, and the next look will miss it.
    alive = {at: reply for at, reply in replies.items() if not isinstance(reply, Exception)}
    require_version(__version__, alive)


def _summary(what: str, reasons: dict[str, str]) -> str:
    """Workers tend to be alike, so a few of them tell the whole story."""
    lines = sorted(reasons.values())
    return "\n".join([what, *lines[:3], *([f"And {len(lines) - 3} more."] if lines[3:] else [])])


def _piece(*call: Any) -> _Piece:
    return lambda: call


def _blocks_of(points: Floats) -> Iterator[NDArray[Any]]:
    step = max(1, _BLOCK_BYTES // points[0].nbytes)
    return (_narrowed(points[start : start + step]) for start in range(0, len(points), step))


def _narrowed(points: Floats) -> NDArray[Any]:
    """As float32 if that loses nothing, which is usual for embeddings."""
    with np.errstate(over="ignore", under="ignore"):
        narrow = points.astype(np.float32)
    return narrow if np.array_equal(narrow, points) else points
