"""Cuts the client's searches into tasks, and sees each through to its answer."""

import asyncio
import concurrent.futures
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import Any, NamedTuple, cast
from uuid import uuid4

import dask.config
import numpy as np
from distributed import Client, Future

from .. import __version__
from .._core.arrays import Floats, Slots, bytes_in, is_sparse, width_of
from .._core.instruction_sets import kernels
from .._core.resources import in_bytes
from ._pool import Pool
from ._worker import Links, Recipe, UndefinedDistance, aligned, search, state_bytes, state_of

_WORK_A_NANOSECOND = 50  # of one core. Work is counted in multiply-adds
_LEAST_WORK = 4e9  # for each of the client's threads, or a search stays there: a few round trips
_TASK_WORK = 2e8  # what a task costs the client and scheduler
_MOST_WORK = 2e11  # for each thread of a task, since Dask cannot stop one that has begun
_TASKS_PER_WORKER = 4  # in a large search, so that faster workers can take more of it
_BLOCK_BYTES = 8_000_000  # of points in a task; Dask warns from 10 MB
_SAMPLED = 256  # points, for the cost of a pair
_SECONDS_PER_LOOK = 0.1  # at the progress callback, and for workers that came or went

# Gives the name and arguments of a method of the worker's kernel, once a worker is free for it.
_Piece = Callable[[], tuple[Any, ...]]
_Answers = Iterator[tuple[float, Links]]


class _Task(NamedTuple):
    piece: _Piece
    future: Future
    answer: concurrent.futures.Future[Links | None]  # done once it has reached the client


class Searches:
    """Each search comes with the changes since the one before, and yields (share done, links).

    Tasks are pinned to their workers, since Dask would move them to workers without room too.
    """

    def __init__(self, client: Client, recipe: Recipe, points: Any) -> None:
        self.client, self.recipe, self.points = client, recipe, points
        self.work_a_pair: float = width_of(points)
        if recipe.plan.row_budget:  # exact distances
            self.work_a_pair = _WORK_A_NANOSECOND * recipe.open(points[:_SAMPLED], 1).cost
        self.least_pairs = _LEAST_WORK / self.work_a_pair
        sent = sum(map(bytes_in, _blocks_of(points)))  # held beside a worker's state
        self.pool = Pool(client, recipe.run, sent + state_bytes(points, recipe.plan))
        self.next_look = -math.inf
        self.blocks: list[Future] = []
        self.hosts: set[str] = set()  # the workers to which the blocks are pinned
        # A key for each worker, since Dask's memory manager drops idle copies of a shared one.
        self.states: dict[str, Future] = {}
        self.log: list[Links] = []  # the changes, by round
        self.told: Counter[str] = Counter()  # how many rounds of them each worker was sent
        self.waiting: deque[_Piece] = deque()
        self.running: dict[str, _Task] = {}
        self.deaths: Counter[_Piece] = Counter()

    def close(self) -> None:
        """Release the cluster's memory now, though a traceback may keep this object alive."""
        tasks = [task.future for task in self.running.values()]
        for future in (*tasks, *self.states.values(), *self.blocks, *self.pool.backlog):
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

    def relax(self, changes: Links, points: Slots, outside: int) -> _Answers:
        parts = min(self._plan(len(points) * outside), outside)
        return self._spread(changes, [_piece("relax", points, k, parts) for k in range(parts)])

    def measure(self, changes: Links, queries: Slots, targets: Slots, pairs: float) -> _Answers:
        parts = min(self._plan(pairs), len(targets))  # dealt in turn, since the large ones cluster
        pieces = [_piece("measure", queries, targets[k::parts].copy()) for k in range(parts)]
        return self._spread(changes, pieces)

    def _plan(self, pairs: float) -> int:
        """Announce a search, and count its pieces: as many for each worker that it can occupy."""
        self._look_for_workers()
        work, workers = pairs * self.work_a_pair, max(len(self.pool.threads), 1)
        self.pool.announce(work)
        per_thread = work / max(sum(self.pool.threads.values()), 1)
        turns = max(per_thread / _MOST_WORK, min(per_thread / (4 * _LEAST_WORK), _TASKS_PER_WORKER))
        # k tasks take k * _TASK_WORK + (one worker's time) / k, which is least at this k.
        worthwhile = math.sqrt(per_thread * workers / _TASK_WORK)
        return min(workers, math.ceil(worthwhile)) * math.ceil(turns)

    def _spread(self, changes: Links, pieces: list[_Piece]) -> _Answers:
        """One task at a time for each worker, which runs it on all its threads."""
        self.log.append(changes)
        self.waiting, done = deque(pieces), 0
        while done < len(pieces):
            for worker in self.pool.threads.keys() - self.running.keys():
                if self.waiting:
                    self._submit(worker, self.waiting.popleft())
            if answers := [task.answer for task in self.running.values()]:
                concurrent.futures.wait(answers, _SECONDS_PER_LOOK, "FIRST_COMPLETED")
            else:
                time.sleep(_SECONDS_PER_LOOK)
            for worker in [worker for worker, task in self.running.items() if task.answer.done()]:
                piece, future, answer = self.running.pop(worker)
                future.release()
                if isinstance(error := answer.exception(), UndefinedDistance):
                    raise kernels.DistanceOutOfRange(*error.args)
                if (found := answer.result()) is None:  # Dask made the worker's state anew
                    self.told[worker] = 0
                    self._submit(worker, piece)
                else:
                    done += 1
                    yield done / len(pieces), aligned(found)
            self._look_for_workers()
            yield done / len(pieces), changes[:0]  # a turn for the progress callback

    def _submit(self, worker: str, piece: _Piece) -> None:
        if not self.blocks:
            self._send_points()
        submit = partial(self.client.submit, workers=[worker], pure=False)
        if worker not in self.states:
            self.states[worker] = submit(state_of, self.recipe, self.blocks)
        since = self.told[worker]
        future = submit(search, __version__, self.states[worker], since, self.log[since:], *piece())
        # In the background, since it never ends if the worker dies with the answer.
        gather = self.client.gather(future, asynchronous=True)
        answer = asyncio.run_coroutine_threadsafe(gather, cast(Any, self.client.loop).asyncio_loop)
        self.running[worker], self.told[worker] = _Task(piece, future, answer), len(self.log)

    def _send_points(self) -> None:
        """As tasks, which the scheduler keeps: scattered data would die with its worker."""
        self.hosts = set(self.pool.threads)
        for block in _blocks_of(self.points):
            key = f"agglo-points-{uuid4().hex}"
            self.blocks.append(self.client.submit(copy, block, key=key, workers=self.hosts))

    def _look_for_workers(self) -> None:
        if time.monotonic() >= self.next_look:
            self.pool.refresh()
            for at in self.running.keys() - self.pool.threads.keys() - self.pool.refused.keys():
                self._count_death(at)
            self._take_back()
            self.next_look = time.monotonic() + _SECONDS_PER_LOOK

    def _count_death(self, worker: str) -> None:
        """Dask's own count never grows, since each attempt is a new task."""
        piece = self.running[worker].piece
        self.deaths[piece] += 1
        if self.deaths[piece] > dask.config.get("distributed.scheduler.allowed-failures"):
            raise RuntimeError(
                f"{self.deaths[piece]} workers in turn died on the same task, the last at {worker}."
                f" The system may have killed them for memory: each needs "
                f"{in_bytes(self.pool.needed)}."
            )

    def _take_back(self) -> None:
        """Release all that is pinned to workers no longer in use, and queue their pieces again."""
        lost = self.states.keys() - self.pool.threads.keys()
        # The blocks can't be made without a host, and some may be queued on one that is stuck.
        if self.hosts.isdisjoint(self.pool.threads) or not self.hosts.isdisjoint(self.pool.refused):
            lost, self.hosts = set(self.states), set()
            while self.blocks:
                self.blocks.pop().release()
        for worker in lost:
            if task := self.running.pop(worker, None):
                task.future.release()
                self.waiting.appendleft(task.piece)
            self.states.pop(worker).release()
            del self.told[worker]


def _piece(*call: Any) -> _Piece:
    return lambda: call


def _blocks_of(points: Any) -> Iterator[Any]:
    """Each as float32 if that loses nothing, which is usual for embeddings."""
    n = points.shape[0]
    step = max(1, _BLOCK_BYTES * n // max(bytes_in(points), 1))
    for start in range(0, n, step):
        block = points[start : start + step]
        if block.dtype == float and not is_sparse(block):
            with np.errstate(all="ignore"):
                narrow = block.astype(np.float32)
                block = narrow if np.array_equal(narrow, block) else block
        yield block
