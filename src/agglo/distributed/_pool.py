"""Keeps track of the cluster's workers: which of them can take tasks, and how many are wanted."""

import math
import time
import warnings
from typing import Any, cast

from distributed import Client, Future, Scheduler, SchedulerPlugin

from .. import __version__
from .._core.resources import in_bytes, stack_level
from ._worker import require_room, require_version

_SECONDS_PAUSED = 30  # after which a worker is not just busy spilling, but stuck
_BACKLOG = "agglo-backlog"  # how the keys of the tasks that stand for a call's work begin
_BACKLOG_WORK = 2.5e10  # multiply-adds in the half second that Dask assumes for a task never run
_MOST_BACKLOG = 10_000  # tasks, which by Dask's defaults ask for 1,000 threads


class Pool:
    """The workers of the call named `run`, each of which must have room for `needed` bytes."""

    def __init__(self, client: Client, run: str, needed: int) -> None:
        self.client, self.run, self.needed = client, run, needed
        self.threads: dict[str, int] = {}  # of each worker that has room
        self.refused: dict[str, str] = {}  # why each of the others is left out
        self.last_unpaused: dict[str, float] = {}
        self.backlog: list[Future] = []

    def refresh(self) -> None:
        """Check the workers that came, forget those that left, and refuse those that are stuck."""
        now = time.monotonic()
        # Not scheduler_info(): in some versions it reads a cache that a timer cuts to five workers.
        workers = self.client.sync(cast(Any, self.client.scheduler).identity)["workers"]
        new = list(workers.keys() - self.threads.keys() - self.refused.keys())
        refused = self._without_room(new) if new else {}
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

    def _without_room(self, new: list[str]) -> dict[str, str]:
        """Those of the new workers that can't hold the points, with the reason."""
        check_versions(self.client, new)
        replies = self.client.run(require_room, self.needed, workers=new, on_error="return")
        for reply in replies.values():
            if isinstance(reply, ValueError):  # a bad override in the worker's environment
                raise reply
        return {at: str(reply) for at, reply in replies.items() if isinstance(reply, MemoryError)}

    def announce(self, work: float) -> None:
        """Show an adaptive cluster the largest search so far, as tasks that no worker can run.

        Dask sizes a cluster by the tasks in its scheduler, at one thread each. The real ones can't
        show the work: each uses a whole worker, and is made only when one is free.
        """
        if not self.backlog:
            self.client.register_plugin(KeepWorkers())
        count = min(math.ceil(work / _BACKLOG_WORK), _MOST_BACKLOG)
        if more := range(len(self.backlog), count):
            keys = [f"{_BACKLOG}-{self.run}-{k}" for k in more]
            self.backlog += self.client.map(int, more, key=keys, resources={_BACKLOG: 1})


class KeepWorkers(SchedulerPlugin):
    """Stops an adaptive cluster from retiring the workers that are idle between two searches.

    It acts only while there is a backlog, which Dask drops with its client, so a client that dies
    leaves no workers held.
    """

    name, idempotent = "agglo-keep-workers", True

    def valid_workers_downscaling(self, scheduler: Scheduler, workers: list[Any]) -> list[Any]:
        in_call = any(str(task.key).startswith(_BACKLOG) for task in scheduler.unrunnable)
        return [] if in_call else workers


def check_versions(client: Client, workers: list[str]) -> None:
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
