"""What the tasks carry, and what becomes of them when workers come and go."""

import os
import signal
from collections import Counter
from concurrent.futures import CancelledError
from copy import copy

import dask
import numpy as np
import psutil
import pytest
from on_dask.support import (
    BOTH_DRIVERS,
    assert_local_bits,
    blobs,
    eventually,
    holds_nothing,
    later_search,
    once,
)

from agglo.distributed import _searches, _worker, linkage


@pytest.mark.parametrize(("method", "metric"), BOTH_DRIVERS)
def test_points_and_changes_are_sent_once(client, tasks, monkeypatch, method, metric):
    sent, submit = Counter(), client.submit

    def counting(function, *arguments, **options):
        if function is copy:
            sent["points"] += arguments[0].nbytes
        elif function is _worker.search:
            sent.update(id(changes) for changes in arguments[3])
        return submit(function, *arguments, **options)

    def fetched(dask_worker):
        return [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]]

    monkeypatch.setattr(client, "submit", counting)
    tasks.then = lambda _: client.amm.run_once()  # it drops the idle copies of a key
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    X = blobs().astype(np.float32)
    linkage(X, method, metric, client=client)
    assert sent.pop("points") == X.nbytes
    assert len(sent) > 3
    assert max(sent.values()) == 2  # once for each worker
    for keys in client.run(fetched).values():
        assert len(keys) == len(set(keys))
        assert all(key.startswith("agglo-points") for key in keys)


@pytest.mark.parametrize(
    ("method", "metric", "search", "everyone"),
    [
        ("ward", "euclidean", "list_across", False),
        ("average", "cosine", "relist", False),
        ("single", "cosine", "relax", False),
        ("ward", "euclidean", "relist", True),
    ],
)
def test_killed_workers(client, tasks, method, metric, search, everyone):
    processes = client.run(os.getpid)

    def kill(_, worker):
        for address in processes if everyone else [worker]:
            psutil.Process(processes[address]).kill()

    killed = once(tasks, search, 3, kill)
    X = blobs()
    assert_local_bits(linkage(X, method, metric, client=client), X, method, metric)
    assert killed
    assert killed[0] not in client.nthreads()
    client.wait_for_workers(2)
    eventually(lambda: holds_nothing(client))


@pytest.mark.parametrize(("method", "metric"), BOTH_DRIVERS)
def test_one_worker_joins_and_one_retires(cluster, client, tasks, method, metric):
    before = set(client.nthreads())

    def replace(searches, worker):
        cluster.scale(3)
        client.wait_for_workers(3)
        cluster.sync(cluster.scale_down, [client.run(lambda dask_worker: dask_worker.name)[worker]])
        eventually(lambda: worker not in client.nthreads())
        searches.next_look = 0

    once(tasks, later_search(method), 3, replace)
    X = blobs()
    assert_local_bits(linkage(X, method, metric, client=client), X, method, metric)
    assert set(tasks.of(later_search(method))) - before


def test_a_cluster_without_workers_is_given_work(cluster, client, tasks):
    """An adaptive cluster starts workers only once it has tasks."""

    def report(done, total):
        if not cluster.worker_spec and cluster.scheduler.tasks:
            cluster.scale(2)

    cluster.scale(0)
    eventually(lambda: not client.nthreads())
    X = blobs()
    assert_local_bits(linkage(X, "ward", client=client, progress=report), X, "ward")


def test_a_lost_state_gets_the_whole_log(client, tasks):
    def forget(run):
        with (state := _worker._states[run]).lock:
            state.kernel, state.rounds = None, 0

    forgot = once(tasks, "relist", 4, lambda searches, _: client.run(forget, searches.recipe.run))
    X = blobs()
    assert_local_bits(linkage(X, "ward", client=client), X, "ward")
    assert forgot


@pytest.mark.parametrize("search", ["list_within", "relist"])
@pytest.mark.parametrize("error", [KeyboardInterrupt, CancelledError])
def test_cancelling_releases_the_cluster(client, tasks, search, error):
    def cancel(searches, _):
        eventually(lambda: not holds_nothing(client))
        if error is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        client.cancel(searches.blocks)

    once(tasks, search, 2, cancel)
    with pytest.raises(error) as caught:
        linkage(blobs(), "ward", client=client)
    eventually(lambda: holds_nothing(client))
    assert caught.traceback  # which was alive throughout, as a notebook's is


def test_a_task_that_kills_every_worker_ends_the_call(client, tasks, monkeypatch):
    monkeypatch.setattr(_searches, "search", lambda *_: os._exit(1))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        pytest.raises(RuntimeError, match=r"2 workers in turn died .* tcp.* needs [\d,]+ bytes"),
    ):
        linkage(blobs(), "ward", client=client)
    eventually(lambda: holds_nothing(client))
    client.wait_for_workers(2)
