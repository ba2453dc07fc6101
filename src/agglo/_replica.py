"""What a Dask worker holds and runs for `agglo.distributed`."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from distributed import get_worker
from numpy.typing import NDArray

import agglo

from ._arrays import Floats
from ._metrics import Prepared
from ._resources import require_memory
from ._simd import kernels
from ._ties import cosine_error

Links = NDArray[np.void]


class Recipe(NamedTuple):
    """All that a replica is made from, but the points."""

    run: str  # unique to one call of `linkage`
    method: str
    formula: str
    screening: tuple[Floats, float]


class Replica:
    """The points, and the client's clusters as they were some rounds ago.

    It is a task's result, so Dask frees it, and makes it again after a loss. Only the points are
    pickled: a replica that was moved or spilled starts again from the first round.
    """

    def __init__(self, recipe: Recipe, blocks: Sequence[NDArray[Any]]) -> None:
        self.shape = n, features = sum(map(len, blocks)), blocks[0].shape[1]
        self.recipe, self.rounds = recipe, 0
        require_memory(self.__sizeof__(), f"A worker's copy of {n:,} x {features:,} points")
        self.points = np.concatenate(blocks, dtype=np.float64)
        self.kernel: kernels.Replica | None = None
        self.lock = Lock()

    def __sizeof__(self) -> int:
        """For Dask's accounts: float64 points, float32 means, and the offsets of unions."""
        n, features = self.shape
        return n * (400 + features * (12 if self.recipe.method == "single" else 16))

    def __reduce__(self) -> tuple[Any, ...]:
        return replica_of, (self.recipe, [self.points])

    def search(
        self, threads: int, since: int, changes: Sequence[Links], name: str, *arguments: Any
    ) -> Links | None:
        """Call a method of the kernel, after the changes of round `since` and the next ones.

        None means that these don't lead from this replica's round to the search's. If it is behind
        them, the client sends them all. If it is ahead, the search is a repeat of an answered one.
        """
        with self.lock:
            if not since <= self.rounds <= since + len(changes):
                return None
            if self.kernel is None:
                _, method, formula, screening = self.recipe
                prepared = Prepared(self.points, formula)
                source = prepared.open(kernels.Job(threads))
                (origin, largest), error = screening, cosine_error(prepared)
                self.kernel = kernels.Replica(source, method, aligned(origin), largest, error)
            for links in changes[self.rounds - since :]:
                self.kernel.replay(aligned(links))
                self.rounds += 1
            found: Links = getattr(self.kernel, name)(*map(aligned, arguments))
            return found


_replicas: WeakValueDictionary[str, Replica] = WeakValueDictionary()
_replicas_lock = Lock()


def replica_of(recipe: Recipe, blocks: Sequence[NDArray[Any]]) -> Replica:
    """This process's replica: a worker that takes over another's task needs no second one."""
    with _replicas_lock:
        replica = _replicas.get(recipe.run)
        if replica is None:
            replica = _replicas[recipe.run] = Replica(recipe, blocks)
        return replica


def search(version: str, replica: Replica, *arguments: Any) -> Links | None:
    """The task. Dask may retry it on a worker that the client has not seen yet."""
    worker = get_worker()
    require_version(version, {worker.address: (worker.name, agglo.__version__)})
    return replica.search(worker.state.nthreads, *arguments)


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
