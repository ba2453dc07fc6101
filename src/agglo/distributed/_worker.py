"""What a Dask worker holds and runs."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import dask.config
import numpy as np
from distributed import Worker, get_worker
from distributed.spill import SpillBuffer
from numpy.typing import NDArray
lazy from scipy.sparse import vstack

import agglo

from .._core.arrays import Floats, is_sparse, width_of
from .._core.instruction_sets import kernels
from .._core.resources import in_bytes, require_memory
from .._input.prepared import Prepared
from .._linkage.plan import Plan
from .._linkage.profile import Frame

Links = NDArray[np.void]


class UndefinedDistance(ArithmeticError):
    """The kernels' DistanceOutOfRange, on its way to the client."""


class Recipe(NamedTuple):
    """All that a worker's state is made from, but the points."""

    run: str  # unique to one call of `linkage`
    plan: Plan
    prepared: Prepared  # with none of its points
    masses: Floats | None
    frame: Frame | None

    def open(self, points: Any, threads: int) -> kernels.Distances:
        weights, offsets = map(aligned, (self.prepared.weights, self.prepared.offsets))
        prepared = replace(self.prepared, points=points, weights=weights, offsets=offsets)
        source = prepared.open(kernels.Job(threads))
        if self.masses is not None:
            source.weigh(aligned(self.masses), self.plan.method == "ward")
        return source

    def kernel(self, points: Any, threads: int) -> Any:
        source, plan = self.open(points, threads), self.plan
        frame = self.frame and Frame(*map(aligned, self.frame))
        if frame and not plan.row_budget:
            return kernels.FilterWorker(source, plan.method, frame)
        return kernels.RowWorker(source, plan.method, frame, plan.listed)


class WorkerState:
    """The points, and the client's clusters as they were some rounds ago.

    It is a task's result, so Dask frees it, and makes it again after a loss. Only the points are
    pickled: a state that was moved or spilled starts again from the first round.
    """

    def __init__(self, recipe: Recipe, blocks: Sequence[Any]) -> None:
        self.recipe, self.rounds = recipe, 0
        kind = recipe.prepared.points.dtype
        self.points = (vstack if is_sparse(blocks[0]) else np.concatenate)(blocks, dtype=kind)
        self.kernel: Any = None
        self.lock = Lock()

    def __sizeof__(self) -> int:
        """For Dask's accounts."""
        return state_bytes(self.points, self.recipe.plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return state_of, (self.recipe, [self.points])

    def search(
        self, threads: int, since: int, changes: Sequence[Links], name: str, *arguments: Any
    ) -> Links | None:
        """Call a method of the kernel, after the changes of round `since` and the next ones.

        None means that these don't lead from this state's round to the search's. If it is behind
        them, the client sends them all. If it is ahead, the search is a repeat of an answered one.
        """
        with self.lock:
            if not since <= self.rounds <= since + len(changes):
                return None
            if self.kernel is None:
                self.kernel = self.recipe.kernel(self.points, threads)
            for links in changes[self.rounds - since :]:
                self.kernel.catch_up(aligned(links))
                self.rounds += 1
            return getattr(self.kernel, name)(*map(aligned, arguments))


def state_bytes(points: Any, plan: Plan) -> int:
    """The points; centroids in float32 and bytes; the unions' offsets, or columns; and lists.

    A sparse entry is held twice, with its column and in room for two.
    """
    n, features = points.shape[0], width_of(points) * (4 if is_sparse(points) else 1)
    return int(n * (400 + 12 * plan.listed + features * (13 if plan.method == "single" else 17)))


_states: WeakValueDictionary[str, WorkerState] = WeakValueDictionary()
_states_lock = Lock()


def state_of(recipe: Recipe, blocks: Sequence[Any]) -> WorkerState:
    """This process's state: one that Dask moves here from a retiring worker is not a second."""
    with _states_lock:
        state = _states.get(recipe.run)
        if state is None:
            state = _states[recipe.run] = WorkerState(recipe, blocks)
        return state


def search(version: str, state: WorkerState, *arguments: Any) -> Links | None:
    """The task. Its worker may be a new one, at an address that the client has checked already."""
    worker = get_worker()
    require_version(version, {worker.address: (worker.name, agglo.__version__)})
    try:
        return state.search(worker.state.nthreads, *arguments)
    except kernels.DistanceOutOfRange as error:  # the client may have other kernels
        raise UndefinedDistance(*error.args) from None


def require_room(needed: int, dask_worker: Worker) -> None:
    """Raise MemoryError if Dask would spill, pause or kill this worker, or the system kill it.

    Spilling counts, since a spilled state is made again for every task, at times beside the old
    one, which ends in the other two.
    """
    task = f"Worker {dask_worker.name!r} at {dask_worker.address}"
    manager = dask_worker.memory_manager
    if manager.memory_limit:
        share = min(
            manager.memory_target_fraction or 1,
            manager.memory_spill_fraction or 1,
            manager.memory_pause_fraction or 1,
            dask.config.get("distributed.worker.memory.terminate") or 1,
        )
        spillable = manager.data.fast.total_weight if isinstance(manager.data, SpillBuffer) else 0
        used = max(0, dask_worker.monitor.get_process_memory() - spillable)
        if used + needed > share * manager.memory_limit:
            advised = 1.2 * (used + needed) / share  # with a margin, since the use varies
            raise MemoryError(
                f"{task} needs {in_bytes(needed)} beside the {in_bytes(used)} that it uses, but "
                f"may fill only {share:.0%} of its memory_limit of {in_bytes(manager.memory_limit)}"
                f". Give it a memory_limit of {in_bytes(advised)}."
            )
    require_memory(needed, task)


def require_version(wanted: str, workers: dict[str, tuple[object, str | None]]) -> None:
    """`workers` has the name and agglo version at each address."""
    others = [
        f"worker {name!r} at {address} has {f'agglo {version}' if version else 'no agglo'}"
        for address, (name, version) in sorted(workers.items())
        if version != wanted
    ]
    if others:
        raise RuntimeError(
            f"The client has agglo {wanted}, but {', and '.join(others)}. Install the same version "
            "on every worker."
        )


def aligned(value: Any) -> Any:
    """An array off the network may start at any byte, which the kernels don't allow."""
    return value.copy() if isinstance(value, np.ndarray) and value.ctypes.data % 8 else value
