"""Which workers are used, and how many are asked for."""

import re
import sys
from unittest import mock

import dask
import numpy as np
import pytest
from distributed import Client
from on_dask.support import (
    FEATURES,
    N,
    assert_local_bits,
    blobs,
    eventually,
    holds_nothing,
    loopback,
    once,
)

import agglo
from agglo._core import resources
from agglo.distributed import _pool, _searches, _worker, linkage


@pytest.mark.parametrize("problem", ["agglo 0.0.1", "no agglo"])
def test_other_versions_are_refused_by_name(client, tasks, problem):
    def spoil():
        sys.modules["agglo"].__version__ = "0.0.1"
        if problem == "no agglo":
            sys.modules["hidden_agglo"], sys.modules["agglo"] = sys.modules["agglo"], None

    def restore(version):
        sys.modules["agglo"] = sys.modules.pop("hidden_agglo", sys.modules["agglo"])
        sys.modules["agglo"].__version__ = version

    names = client.run(lambda dask_worker: (agglo.linkage, dask_worker.name)[1])
    bad, good = names
    client.run(spoil, workers=[bad])
    try:
        with pytest.raises(RuntimeError) as caught:
            linkage(blobs(), "ward", client=client)
    finally:
        client.run(restore, agglo.__version__, workers=[bad])
    assert f"worker {names[bad]!r} at {bad} has {problem}" in str(caught.value)
    assert good not in str(caught.value)
    assert not tasks
    assert_local_bits(linkage(blobs(), "ward", client=client), blobs(), "ward")


def test_a_task_checks_the_version_where_it_lands(client):
    with pytest.raises(RuntimeError, match=r"client has agglo 9\.9, but worker \d+ at tcp"):
        client.submit(_worker.search, "9.9", None).result()


# Adaptive clusters. These ask the scheduler what `cluster.adapt()` asks it every second.


@pytest.mark.parametrize("threads", [1, 4])
def test_an_adaptive_cluster_grows_with_the_work(tasks, monkeypatch, threads):
    # As if the first pass took 28 s on as many threads as a worker has. Dask aims at 5 s.
    monkeypatch.setattr(_pool, "_BACKLOG_WORK", N**2 / 2 * FEATURES / (2 * 28 * threads))
    with (
        loopback(1, threads, processes=False, protocol="tcp://", memory_limit=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        adaptive = cluster.adapt(maximum=3, interval="1h")

        def grow(*_):
            eventually(lambda: cluster.sync(adaptive.target) == 6)
            cluster.sync(adaptive.adapt)
            client.wait_for_workers(3)

        once(tasks, "list_within", 1, grow)
        assert_local_bits(linkage(blobs(), "ward", client=client), blobs(), "ward")
        assert len(set(tasks.of("list_across", "relist"))) == 3
        eventually(lambda: cluster.sync(adaptive.target) == 0)


def test_idle_workers_are_kept_until_the_call_ends(cluster, client, tasks, monkeypatch):
    def target():
        return client.sync(client.scheduler.adaptive_target)

    def idle_first(searches, changes, pieces):
        if searches.log:
            eventually(lambda: not any(client.processing().values()))
            targets.add(target())
        return spread(searches, changes, pieces)

    targets, spread = set(), _searches.Searches._spread
    monkeypatch.setattr(_searches.Searches, "_spread", idle_first)
    linkage(blobs(), "ward", client=client)
    assert targets == {2}
    eventually(lambda: target() == 0)


# Workers short of memory.

USED = 10**8
NEEDED = N * (400 + 17 * FEATURES) + N * 8 * FEATURES  # a worker's state, and the points as sent


@pytest.fixture
def limit(client):
    """Sets the memory_limit of some workers, and what they seem to use. Dask heeds both."""

    def set_on(memory_limit, used, dask_worker):
        manager = dask_worker.memory_manager
        vars(manager).setdefault("usual_limit", manager.memory_limit)
        manager.memory_limit = int(memory_limit)
        dask_worker.monitor.get_process_memory = lambda: used

    def restore(dask_worker):
        if vars(dask_worker.monitor).pop("get_process_memory", None):
            dask_worker.memory_manager.memory_limit = dask_worker.memory_manager.usual_limit

    yield lambda size, workers=None, used=USED: client.run(set_on, size, used, workers=workers)
    client.run(restore)
    eventually(lambda: all(w["status"] == "running" for w in workers_of(client).values()))


def workers_of(client):
    return client.scheduler_info(n_workers=-1)["workers"]


def test_workers_that_dask_would_spill_are_refused_with_a_limit_that_works(client, tasks, limit):
    limit((USED + NEEDED) / 0.6 - 100)
    with pytest.raises(MemoryError, match="No worker has room") as caught:
        linkage(blobs(), "ward", client=client)
    for at, worker in workers_of(client).items():
        assert f"Worker {worker['name']!r} at {at} needs {NEEDED:,} bytes" in str(caught.value)
    assert not tasks
    eventually(lambda: holds_nothing(client))
    limit(int(re.search(r"a memory_limit of ([\d,]+)", str(caught.value))[1].replace(",", "")))
    assert_local_bits(linkage(blobs(), "ward", client=client), blobs(), "ward")
    assert len(set(tasks.of("list_across"))) == 2


@pytest.mark.parametrize(("turned_off", "share"), [(0, 60), (1, 70), (2, 80), (3, 95), (4, 100)])
def test_dasks_lowest_threshold_counts(client, limit, turned_off, share):
    def check(needed, dask_worker):
        off = [f"memory_{name}_fraction" for name in ("target", "spill", "pause")][:turned_off]
        with (
            mock.patch.dict(vars(dask_worker.memory_manager), dict.fromkeys(off, False)),
            dask.config.set({"distributed.worker.memory.terminate": turned_off < 4 and 0.95}),
        ):
            _worker.require_room(needed, dask_worker)

    limit(10 * USED)
    room = share * USED // 10 - USED
    client.run(check, room)
    with pytest.raises(MemoryError, match=f"only {share}% of its memory_limit"):
        client.run(check, room + 1)


def test_data_that_a_worker_can_spill_leaves_room(client, limit):
    held = client.submit(np.ones, USED // 8)
    held.exception()
    (holder,) = client.who_has(held)[held.key]
    limit(10 * USED, used=2 * USED)
    replies = client.run(_worker.require_room, 5 * USED, on_error="return")
    assert [at for at, reply in replies.items() if reply is None] == [holder]


def test_small_inputs_need_no_room(client, limit):
    limit(USED / 0.8 + 100)
    assert_local_bits(linkage(blobs(), "ward", client=client), blobs(), "ward")


@pytest.mark.parametrize("joins_later", [False, True])
def test_a_small_worker_is_left_out(client, tasks, limit, monkeypatch, joins_later):
    async def identity(real=client.scheduler.identity, **options):
        found = await real(**options)
        if joins_later and len(tasks) < 3:
            found["workers"].pop(small, None)
        return found

    def keys_seen(dask_worker):
        return [entry[0] for entry in dask_worker.state.log]

    small, _ = client.nthreads()
    limit(USED / 0.8 + 100, [small])
    monkeypatch.setattr(client.scheduler, "identity", identity)
    monkeypatch.setattr(_searches, "_SECONDS_PER_LOOK", 0.001)
    client.run(lambda dask_worker: dask_worker.state.log.clear())
    with pytest.warns(RuntimeWarning, match=f"left out.\nWorker .* at {small} needs") as warned:
        Z = linkage(blobs(), "ward", client=client)
    assert_local_bits(Z, blobs(), "ward")
    assert [warning.filename for warning in warned] == [__file__]
    assert not client.run(keys_seen)[small]


@pytest.mark.parametrize("everyone", [False, True])
def test_workers_that_stay_paused_are_not_waited_for(client, tasks, limit, monkeypatch, everyone):
    def fill(_, worker):
        limit(USED, None if everyone else [worker])
        eventually(
            lambda: sum(w["status"] == "paused" for w in workers_of(client).values()) > everyone
        )

    monkeypatch.setattr(_pool, "_SECONDS_PAUSED", 0)
    once(tasks, "list_across", 3, fill)
    message = r"Worker \d+ at tcp.* stays paused by Dask, since it uses [\d,]+ bytes"
    expected = (
        pytest.raises(MemoryError, match=message)
        if everyone
        else pytest.warns(RuntimeWarning, match=message)
    )
    with expected:
        assert_local_bits(linkage(blobs(), "ward", client=client), blobs(), "ward")


def test_a_workers_machine_counts_unless_overridden(tasks, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 1 << 20)
    monkeypatch.setattr(_searches, "state_bytes", lambda *_: 1 << 30)
    with pytest.raises(MemoryError, match=r"Worker 0 at tcp.* set .* AGGLO_AVAILABLE_MEMORY"):
        linkage(blobs(), "ward")
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", "plenty")
    with pytest.raises(ValueError, match="AGGLO_AVAILABLE_MEMORY must be"):
        linkage(blobs(), "ward")
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", "2e9")
    assert_local_bits(linkage(blobs(), "ward"), blobs(), "ward")
