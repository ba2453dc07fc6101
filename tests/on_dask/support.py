"""Points, clusters and checks for the tests of agglo.distributed."""

import gc
import os
import time
from contextlib import contextmanager
from unittest import mock

import dask
import numpy as np
from distributed import LocalCluster

import agglo
from agglo.distributed import _worker

N, FEATURES = 3600, 12  # the `tasks` fixture has these searched by the filter
BOTH_DRIVERS = [("average", "cosine"), ("single", "euclidean")]


def blobs(seed=0):
    """Separate clusters, which use up the first lists under every method."""
    rng = np.random.default_rng(seed)
    centres = 4 * rng.standard_normal((16, FEATURES))
    return centres[rng.integers(16, size=N)] + rng.standard_normal((N, FEATURES))


def assert_local_bits(Z, X, method, metric="euclidean"):
    expected = agglo.linkage(X, method, metric, ties="canonical")
    np.testing.assert_array_equal(Z.view(np.int64), expected.view(np.int64), strict=True)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def holds_nothing(client):
    def states():
        gc.collect()
        return len(_worker._states)

    tasks = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    return not tasks and not any(client.run(states).values())


@contextmanager
def loopback(n_workers, threads_per_worker=1, **options):
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1, which other tests would inherit
        # Or a worker that restarts again 15 s after it was killed is closed for good.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        dask.config.set({"distributed.worker.profile.enabled": False}),  # unsafe without the GIL
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=threads_per_worker,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            **options,
        ) as cluster,
    ):
        yield cluster


class Tasks(list):
    """The (worker, kernel method) of each task. `then` is called after each submission."""

    def then(self, searches):
        pass

    def of(self, *names):
        return [worker for worker, name in self if name in names]


def once(tasks, name, number, action):
    """Call action(searches, worker) when so many tasks of this kind have been submitted."""
    called = []

    def then(searches):
        if not called and len(tasks.of(name)) == number:
            called.append(tasks[-1][0])
            action(searches, tasks[-1][0])

    tasks.then = then
    return called


def later_search(method):
    return "relax" if method == "single" else "relist"
