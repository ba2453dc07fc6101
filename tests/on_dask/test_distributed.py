"""agglo.distributed on a real cluster of processes, against the local call."""

import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, get_client
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

import agglo
import agglo.distributed as on_dask
from agglo._core import resources as _resources
from agglo._input.metrics import Prepared
from agglo._linkage.profile import screening_for
from agglo.distributed import _worker as _replica

N, FEATURES = 3600, 12  # the planner searches these by products
COVERED = [("ward", "euclidean"), ("single", "euclidean")] + [
    (method, metric)
    for method in ("single", "average", "weighted")
    for metric in ("cosine", "correlation", "sqeuclidean")
]
BOTH_DRIVERS = [("average", "cosine"), ("single", "euclidean")]
LINK = np.dtype([("key", "f8"), ("owner", "i4"), ("other", "i4")])


def blobs(seed=0):
    """Separate clusters, which use up the first lists under every method."""
    rng = np.random.default_rng(seed)
    centres = 4 * rng.standard_normal((16, FEATURES))
    return centres[rng.integers(16, size=N)] + rng.standard_normal((N, FEATURES))


def tied():
    """Small integers, with one row in six a repeat."""
    X = np.round(blobs(1) / 1.5).astype(np.int16)
    X[::6] = X[1::6]
    return X


def assert_local_bits(Z, X, method, metric="euclidean"):
    expected = agglo.linkage(X, method, metric, ties="canonical")
    np.testing.assert_array_equal(Z.view(np.int64), expected.view(np.int64), strict=True)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def holds_nothing(client):
    def replicas():
        gc.collect()
        return len(_replica._replicas)

    tasks = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    return not tasks and not any(client.run(replicas).values())


@contextmanager
def loopback(n_workers, threads_per_worker=1, **options):
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1, which other tests would inherit
        # Or a worker that restarts again 15 s after it was killed is closed for good.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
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


@pytest.fixture(scope="module")
def cluster():
    with loopback(2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


class Tasks(list):
    """The (worker, kernel method) of each task. `then` is called after each submission."""

    def then(self, searches):
        pass

    def of(self, *names):
        return [worker for worker, name in self if name in names]


@pytest.fixture
def tasks(monkeypatch):
    """Send even small searches and blocks, and record the tasks."""
    tasks, submit = Tasks(), on_dask._Searches._submit

    def recording(searches, worker, piece, since=None):
        submit(searches, worker, piece, since)
        tasks.append((worker, piece()[0]))
        tasks.then(searches)

    monkeypatch.setattr(on_dask._Searches, "_submit", recording)
    monkeypatch.setattr(on_dask, "_LEAST_WORK", 2e5)
    monkeypatch.setattr(on_dask, "_TASK_WORK", 1e4)
    monkeypatch.setattr(on_dask, "cpu_count", lambda: 2)
    monkeypatch.setattr(on_dask, "_BLOCK_BYTES", 50_000)
    return tasks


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


@pytest.mark.parametrize(("method", "metric"), COVERED)
@pytest.mark.parametrize("points", [blobs, tied])
def test_same_bits_as_the_local_call(client, tasks, points, method, metric):
    X = points()
    Z = on_dask.linkage(X, method, metric, client=client)
    assert_local_bits(Z, X, method, metric)
    assert len(set(tasks.of("list_across"))) == 2
    assert tasks.of(later_search(method))
    if points is blobs:
        expected = hierarchy.linkage(X, method, metric)
        np.testing.assert_allclose(hierarchy.cophenet(Z), hierarchy.cophenet(expected), rtol=1e-9)


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize(
    "change",
    [lambda X: X * 1e200, lambda X: X * 1e-200, lambda X: X + 1e9, lambda X: X[np.arange(N) % 3]],
    ids=["huge", "tiny", "offset", "three distinct rows"],
)
def test_awkward_points(client, tasks, monkeypatch, change, method):
    X = change(blobs())
    if len(np.unique(X, axis=0)) == 3:
        monkeypatch.setattr(on_dask, "_LEAST_WORK", 1)  # more pieces wanted than there are rows
    assert_local_bits(on_dask.linkage(X, method, client=client), X, method)
    assert tasks


@pytest.mark.parametrize(
    "hold",
    [
        lambda X: da.from_array(X, chunks=-1),
        lambda X: da.from_array(X, chunks=((1, 0, 1400, N - 1401), (5, 7))),
        lambda X: (both := da.from_array(np.vstack([X + 99, X]), chunks=700))[both[:, 0] < 50],
        np.asfortranarray,
        pd.DataFrame,
        np.ndarray.tolist,
    ],
    ids=["one chunk", "ragged chunks", "unknown chunks", "fortran", "frame", "list"],
)
def test_points_as_users_hold_them(client, tasks, hold):
    X = blobs().astype(np.float32)
    assert_local_bits(on_dask.linkage(hold(X), "ward", client=client), X, "ward")
    eventually(lambda: holds_nothing(client))


@pytest.mark.parametrize(
    ("shape", "method", "metric"),
    [
        ((2, 3), "ward", "L2"),
        ((300, 40), "average", "cos"),
        ((5000, 2), "weighted", "sqe"),
        ((N, FEATURES), "single", "manhattan"),
    ],
)
def test_rows_and_boxes_stay_on_the_client(client, tasks, shape, method, metric):
    X = np.random.default_rng(0).integers(1, 30, shape)
    assert_local_bits(on_dask.linkage(X, method, metric, client=client), X, method, metric)
    assert not tasks


@pytest.mark.parametrize(("method", "metric"), BOTH_DRIVERS)
def test_points_and_changes_are_sent_once(client, tasks, monkeypatch, method, metric):
    sent, submit = Counter(), client.submit

    def counting(function, *arguments, **options):
        if function is np.asarray:
            sent["points"] += arguments[0].nbytes
        elif function is _replica.search:
            sent.update(id(changes) for changes in arguments[3])
        return submit(function, *arguments, **options)

    def fetched(dask_worker):
        return [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]]

    monkeypatch.setattr(client, "submit", counting)
    tasks.then = lambda _: client.amm.run_once()  # it drops the idle copies of a key
    client.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    X = blobs().astype(np.float32)
    on_dask.linkage(X, method, metric, client=client)
    assert sent.pop("points") == X.nbytes
    assert len(sent) > 3
    assert max(sent.values()) == 2  # once for each worker
    for keys in client.run(fetched).values():
        assert len(keys) == len(set(keys))
        assert all(key.startswith("agglo-points") for key in keys)


def test_calls_share_a_cluster(client, tasks):
    with ThreadPoolExecutor() as pool:
        trees = pool.map(lambda seed: on_dask.linkage(blobs(seed), "ward", client=client), range(3))
    for seed, Z in enumerate(trees):
        assert_local_bits(Z, blobs(seed), "ward")


def test_the_client_keeps_its_threads(client, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as starting a LocalCluster leaves it
    monkeypatch.setattr(on_dask, "cluster", lambda points, request: request.threads)
    assert on_dask.linkage(blobs(), "ward", client=client) >= min(2, joblib.cpu_count())


def test_progress(client, tasks):
    seen = []
    tasks.then = lambda _: time.sleep(0.05 * (len(tasks) < 6))
    on_dask.linkage(blobs(), "ward", client=client, progress=lambda *report: seen.append(report))
    assert (seen[0], seen[-1]) == ((0, N - 1), (N - 1, N - 1))
    assert seen == sorted(seen)
    assert any(0 < done < N // 2 for done, _ in seen)  # within the first pass


# Workers that come and go.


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
    assert_local_bits(on_dask.linkage(X, method, metric, client=client), X, method, metric)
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
    assert_local_bits(on_dask.linkage(X, method, metric, client=client), X, method, metric)
    assert set(tasks.of(later_search(method))) - before


def test_a_cluster_without_workers_is_given_work(cluster, client, tasks):
    """An adaptive cluster starts workers only once it has tasks."""

    def report(done, total):
        if not cluster.worker_spec and cluster.scheduler.tasks:
            cluster.scale(2)

    cluster.scale(0)
    eventually(lambda: not client.nthreads())
    X = blobs()
    assert_local_bits(on_dask.linkage(X, "ward", client=client, progress=report), X, "ward")


def test_a_lost_replica_gets_the_whole_log(client, tasks):
    def forget(run):
        with (replica := _replica._replicas[run]).lock:
            replica.kernel, replica.rounds = None, 0

    forgot = once(tasks, "relist", 4, lambda searches, _: client.run(forget, searches.run))
    X = blobs()
    assert_local_bits(on_dask.linkage(X, "ward", client=client), X, "ward")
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
        on_dask.linkage(blobs(), "ward", client=client)
    eventually(lambda: holds_nothing(client))
    assert caught.traceback  # which was alive throughout, as a notebook's is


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
            on_dask.linkage(blobs(), "ward", client=client)
    finally:
        client.run(restore, agglo.__version__, workers=[bad])
    assert f"worker {names[bad]!r} at {bad} has {problem}" in str(caught.value)
    assert good not in str(caught.value)
    assert not tasks
    assert_local_bits(on_dask.linkage(blobs(), "ward", client=client), blobs(), "ward")


def test_a_task_checks_the_version_where_it_lands(client):
    with pytest.raises(RuntimeError, match=r"client has agglo 9\.9, but worker \d+ at tcp"):
        client.submit(_replica.search, "9.9", None).result()


def test_a_task_that_kills_every_worker_ends_the_call(client, tasks, monkeypatch):
    monkeypatch.setattr(on_dask, "search", lambda *_: os._exit(1))
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        pytest.raises(RuntimeError, match=r"2 workers in turn died .* tcp.* needs [\d,]+ bytes"),
    ):
        on_dask.linkage(blobs(), "ward", client=client)
    eventually(lambda: holds_nothing(client))
    client.wait_for_workers(2)


# Adaptive clusters. These ask the scheduler what `cluster.adapt()` asks it every second.


@pytest.mark.parametrize("threads", [1, 4])
def test_an_adaptive_cluster_grows_with_the_work(tasks, monkeypatch, threads):
    # As if the first pass took 28 s on as many threads as a worker has. Dask aims at 5 s.
    monkeypatch.setattr(on_dask, "_BACKLOG_WORK", N**2 / 2 * FEATURES / (2 * 28 * threads))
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
        assert_local_bits(on_dask.linkage(blobs(), "ward", client=client), blobs(), "ward")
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

    targets, spread = set(), on_dask._Searches._spread
    monkeypatch.setattr(on_dask._Searches, "_spread", idle_first)
    on_dask.linkage(blobs(), "ward", client=client)
    assert targets == {2}
    eventually(lambda: target() == 0)


# Workers short of memory.

USED = 10**8
NEEDED = N * (400 + 16 * FEATURES) + N * 8 * FEATURES  # a replica, and the points as sent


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
        on_dask.linkage(blobs(), "ward", client=client)
    for at, worker in workers_of(client).items():
        assert f"Worker {worker['name']!r} at {at} needs {NEEDED:,} bytes" in str(caught.value)
    assert not tasks
    eventually(lambda: holds_nothing(client))
    limit(int(re.search(r"a memory_limit of ([\d,]+)", str(caught.value))[1].replace(",", "")))
    assert_local_bits(on_dask.linkage(blobs(), "ward", client=client), blobs(), "ward")
    assert len(set(tasks.of("list_across"))) == 2


@pytest.mark.parametrize(("turned_off", "share"), [(0, 60), (1, 70), (2, 80), (3, 95), (4, 100)])
def test_dasks_lowest_threshold_counts(client, limit, turned_off, share):
    def check(needed, dask_worker):
        off = [f"memory_{name}_fraction" for name in ("target", "spill", "pause")][:turned_off]
        with (
            mock.patch.dict(vars(dask_worker.memory_manager), dict.fromkeys(off, False)),
            dask.config.set({"distributed.worker.memory.terminate": turned_off < 4 and 0.95}),
        ):
            _replica.require_room(needed, dask_worker)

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
    replies = client.run(_replica.require_room, 5 * USED, on_error="return")
    assert [at for at, reply in replies.items() if reply is None] == [holder]


def test_small_inputs_need_no_room(client, limit):
    limit(USED / 0.8 + 100)
    assert_local_bits(on_dask.linkage(blobs(), "ward", client=client), blobs(), "ward")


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
    monkeypatch.setattr(on_dask, "_SECONDS_PER_LOOK", 0.001)
    client.run(lambda dask_worker: dask_worker.state.log.clear())
    with pytest.warns(RuntimeWarning, match=f"left out.\nWorker .* at {small} needs") as warned:
        Z = on_dask.linkage(blobs(), "ward", client=client)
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

    monkeypatch.setattr(on_dask, "_SECONDS_PAUSED", 0)
    once(tasks, "list_across", 3, fill)
    message = r"Worker \d+ at tcp.* stays paused by Dask, since it uses [\d,]+ bytes"
    expected = (
        pytest.raises(MemoryError, match=message)
        if everyone
        else pytest.warns(RuntimeWarning, match=message)
    )
    with expected:
        assert_local_bits(on_dask.linkage(blobs(), "ward", client=client), blobs(), "ward")


def test_a_workers_machine_counts_unless_overridden(tasks, monkeypatch):
    monkeypatch.setattr(_resources, "available_memory", lambda: 1 << 20)
    monkeypatch.setattr(on_dask, "replica_bytes", lambda *_: 1 << 30)
    with pytest.raises(MemoryError, match=r"Worker 0 at tcp.* set .* AGGLO_AVAILABLE_MEMORY"):
        on_dask.linkage(blobs(), "ward")
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", "plenty")
    with pytest.raises(ValueError, match="AGGLO_AVAILABLE_MEMORY must be"):
        on_dask.linkage(blobs(), "ward")
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", "2e9")
    assert_local_bits(on_dask.linkage(blobs(), "ward"), blobs(), "ward")


# Bad requests.


@pytest.mark.parametrize(
    ("value", "metric", "message"),
    [
        (np.nan, "sqeuclidean", "row 1777 has nan"),
        (0, "cosine", "Row 1777 is all zeros"),
        (3, "correlation", "Row 1777 is constant"),
        (np.ma.masked, "cosine", "masked entries"),
    ],
)
def test_bad_rows_have_their_global_number(client, value, metric, message):
    X = np.ma.array(blobs()) if value is np.ma.masked else blobs()
    X[1777] = value
    with pytest.raises(ValueError, match=message):
        on_dask.linkage(da.from_array(X, chunks=(500, 5)), "average", metric, client=client)
    eventually(lambda: holds_nothing(client))


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (da.ones(6), ValueError, "one row for each point"),
        (np.ones((2, 2, 2)), ValueError, "one row for each point"),
        (da.ones((1, 4)), ValueError, "at least 2"),
        (da.ones((5, 4), dtype=complex), ValueError, "complex"),
        ([["a"], ["b"]], ValueError, "`X` must hold numbers"),
        (da.ones((10**9, 10**4), chunks=-1), MemoryError, "on the client"),
    ],
)
def test_bad_points(client, X, error, message):
    with pytest.raises(error, match=message):
        on_dask.linkage(X, "ward", client=client)


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        ("complete", "euclidean"),
        ("centroid", "euclidean"),
        ("average", "euclidean"),
        ("weighted", "cityblock"),
        ("ward", "cosine"),
        ("Ward", "euclidean"),
        (["ward"], "euclidean"),
        ("single", "precomputed"),
        ("single", min),
    ],
)
def test_other_requests_list_what_is_covered(method, metric):
    with pytest.raises(ValueError, match=r"ward .* single .* weighted with cosine, correlation or"):
        on_dask.linkage(blobs(), method, metric)


def test_a_cluster_is_not_a_client(cluster):
    with pytest.raises(TypeError, match="`client` must be"):
        on_dask.linkage(blobs(), "ward", client=cluster)


def test_missing_extra():
    code = "import sys; sys.modules['distributed'] = None; import agglo; agglo.distributed"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "agglo[dask]"' in result.stderr


# Without `client`.


def test_the_current_client_is_used_and_left_open(cluster, tasks):
    with Client(cluster) as client:
        on_dask.linkage(blobs(), "ward")
        assert set(tasks.of("list_across")) == set(client.nthreads())


@pytest.mark.parametrize(("method", "metric"), BOTH_DRIVERS)
def test_own_cluster_is_on_loopback_and_closed(cluster, tasks, method, metric):
    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before, during, X = listening(), set(), blobs()
    once(tasks, "list_across", 1, lambda *_: during.update(listening() - before))
    Z = on_dask.linkage(da.from_array(X, chunks=999), method, metric)
    assert_local_bits(Z, X, method, metric)
    assert {address.ip for address in during} == {"127.0.0.1"}
    eventually(lambda: listening() == before)
    with pytest.raises(ValueError, match="No global client"):
        get_client()


# A replica by itself.


def replica_for(X, method):
    screening = screening_for(Prepared(X, "euclidean"))
    return _replica.Replica(_replica.Recipe("run", method, "euclidean", screening), [X])


def test_replica_answers_only_for_the_round_asked():
    replica, slots = replica_for(blobs(), "ward"), np.arange(10, 20, dtype=np.int32)
    log = [np.array([(0, k, k + 1)], LINK) for k in range(3)]
    assert replica.search(1, 1, log[1:], "relist", slots) is None  # behind
    first = replica.search(1, 0, log[:2], "relist", slots)
    assert len(first)
    np.testing.assert_array_equal(replica.search(1, 0, log[:2], "relist", slots), first)
    last = replica.search(1, 2, log[2:], "relist", slots)
    assert replica.search(1, 0, log[:2], "relist", slots) is None  # ahead
    np.testing.assert_array_equal(replica.search(1, 3, [], "relist", slots), last)
    moved = pickle.loads(pickle.dumps(replica))
    assert moved.search(1, 3, [], "relist", slots) is None
    np.testing.assert_array_equal(moved.search(1, 0, log, "relist", slots), last)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_pair_of_blocks_gives_the_lists_of_both(threads):
    X, split = np.random.default_rng(0).standard_normal((9000, FEATURES)), 4700
    slots, bounds = np.arange(len(X), dtype=np.int32), np.full(len(X), np.inf)
    found = replica_for(X, "ward").search(threads, 0, [], "list_across", slots, bounds, split)
    squares = cdist(X[:split], X[split:], "sqeuclidean")
    keys = found["key"].reshape(len(X), -1)
    for side, exact in (keys[:split], squares), (keys[split:], squares.T):
        nearest = np.sort(exact, axis=1)[:, : keys.shape[1]]
        assert (side <= nearest).all()
        np.testing.assert_allclose(side, nearest, atol=1e-3)


def test_relaxing_can_be_repeated():
    X, sites = blobs(), np.arange(5, dtype=np.int32)
    replica, joined = replica_for(X, "single"), np.array([(-np.inf, k, -1) for k in sites], LINK)
    for _ in range(2):
        parts = [replica.search(2, 0, [joined], "relax", sites, part, 3) for part in range(3)]
        found = np.concatenate(parts)
        np.testing.assert_array_equal(found["owner"], np.arange(5, N))
        np.testing.assert_allclose(found["key"], cdist(X[:5], X[5:]).min(axis=0), rtol=1e-14)
