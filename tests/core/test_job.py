"""One call among others: threads, forks, progress reports and Ctrl-C."""

import multiprocessing
import os
import re
import signal
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import fresh_process
import numpy as np
import psutil
import pytest
from sample_points import METHODS, decimals, draw, gaussian
from tree_checks import assert_same_bits, forced

import agglo
from agglo._core.instruction_sets import kernels
from agglo._input.prepared import Prepared

X = draw(decimals, 2500, 3)
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def long_call(name):
    """A call that would take several seconds or more, whatever the machine."""
    if name == "pdist":
        return partial(agglo.pdist, draw(gaussian, 3000, 400), "minkowski", p=3)
    if name == "function":
        return partial(agglo.linkage, X, "average", lambda u, v: np.abs(u - v).sum())
    method, index, ties = name.split()
    if index == "given":  # one value, repeated without memory
        return partial(agglo.linkage, np.broadcast_to(1.0, 200_000 * 199_999 // 2), method)
    n, d = {"rows": (5000, 2000), "filter": (200_000, 30)}.get(index, (200_000, 12))
    index = index.replace("tree", "k-d tree")
    points = np.random.default_rng(0).random((n, d))
    if index == "rows":
        return partial(agglo.linkage, points, method, "minkowski", ties=ties, p=3)

    def call(workers, progress=None):
        report = progress and (lambda share: progress(int(share * (n - 1)), n - 1))
        return forced(points, method, "euclidean", index, ties, workers, report)

    return call


LONG_CALLS = [
    *("pdist", "function", "single given scipy", "single rows scipy", "complete rows canonical"),
    *("single tree scipy", "ward tree scipy", "ward tree canonical", "centroid tree scipy"),
    *("average members canonical", "single filter canonical", "ward filter scipy"),
    *("ward filter canonical", "median filter canonical", "average lists scipy"),
]


def thread_ids():
    return {thread.id for thread in psutil.Process().threads()}


def assert_threads_end(before):
    deadline = time.monotonic() + 10
    while thread_ids() - before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not thread_ids() - before


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c(name, workers):
    """The signal comes from a Python thread, which also shows that the GIL is released."""
    call, before = long_call(name), thread_ids()
    timer = threading.Timer(0.15, signal.raise_signal, [signal.SIGINT])
    start = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call(workers=workers)
    finally:
        timer.cancel()
    assert time.monotonic() - start < 3
    assert_threads_end(before)


@pytest.mark.parametrize("name", LONG_CALLS)
def test_progress_reports_during_the_work_and_can_end_it(name):
    callers = []

    def progress(done, total):
        assert 0 <= done < total
        callers.append(threading.get_ident())
        if len(callers) == 3:
            raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        long_call(name)(workers=2, progress=progress)
    assert callers == [threading.get_ident()] * 3


@pytest.mark.parametrize("method", [*METHODS, "pdist"])
def test_progress_runs_from_nothing_to_all(method):
    reports = []
    call = agglo.pdist if method == "pdist" else partial(agglo.linkage, method=method)
    result = call(X, progress=lambda done, total: reports.append((done, total)))
    assert_same_bits(result, call(X))
    assert (reports[0], reports[-1]) == ((0, len(result)), (len(result), len(result)))
    assert reports == sorted(reports)


def test_progress_bar(capsys):
    agglo.linkage(X[:50])
    assert capsys.readouterr() == ("", "")
    agglo.linkage(X[:50], progress=True)
    assert "49/49" in capsys.readouterr().err
    agglo.pdist(X[:10], progress=True)
    assert "45/45" in capsys.readouterr().err


@pytest.mark.skipif(FREE_THREADED, reason="has no GIL to release")
def test_python_threads_run_between_the_polls_of_a_call():
    ticks, seen, stop = [], [], threading.Event()

    def tick():
        while not stop.wait(0.001):
            ticks.append(None)

    def progress(done, total):
        seen.append(len(ticks))
        if len(seen) == 10:
            raise LookupError

    call, ticker = long_call("ward tree scipy"), threading.Thread(target=tick)
    ticker.start()
    with pytest.raises(LookupError):
        call(workers=1, progress=progress)
    stop.set()
    ticker.join()
    assert seen[-1] - seen[1] > 2 * len(seen)  # a held GIL would allow one tick a poll


def all_trees(workers):
    inputs = X, agglo.pdist(X), draw(decimals, 2100, 12)
    return np.vstack([agglo.linkage(y, m, workers=workers) for y in inputs for m in METHODS])


@pytest.fixture(scope="module")
def expected():
    return all_trees(1)


@pytest.mark.parametrize("workers", [None, -1, 2, np.int64(5), 1000])
def test_workers_change_nothing_and_end_with_the_call(workers, expected):
    before = thread_ids()
    assert_same_bits(all_trees(workers), expected)
    assert_threads_end(before)


def test_calls_from_several_threads(expected):
    with ThreadPoolExecutor(4) as pool:
        for trees in pool.map(all_trees, [1, 2, 2, None]):
            assert_same_bits(trees, expected)


def test_calls_from_within_a_call():
    inner, small = [], X[:12]

    def metric(u, v):
        return agglo.linkage([u, v], "ward")[0, 2]

    assert_same_bits(agglo.linkage(small, "average", metric), agglo.linkage(small, "average"))

    def progress(done, total):
        inner.append(agglo.linkage(X, "average", workers=2))
        if len(inner) == 3:
            raise LookupError

    with pytest.raises(LookupError):
        long_call("ward filter scipy")(workers=2, progress=progress)
    assert_same_bits(inner[-1], agglo.linkage(X, "average"))


@pytest.mark.skipif(sys.platform != "linux" or not hasattr(os, "fork"), reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_of_a_parent_that_used_threads(expected):
    from sklearn.cluster import KMeans

    KMeans(3, n_init=1).fit(X)  # leaves OpenMP in a state that hangs its users after a fork
    agglo.linkage(X, "average", workers=2)
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_same_bits(all_trees(2), expected), daemon=True)
    child.start()
    child.join(300)
    assert child.exitcode == 0


def test_a_helper_can_fail_while_the_caller_holds_the_gil():
    code = """
        import faulthandler, numpy as np, pytest
        from agglo._core.instruction_sets import kernels
        from agglo._input.prepared import Prepared

        faulthandler.dump_traceback_later(60, exit=True)
        X = np.ones((5400, 12))
        X[64::64] = 0  # each strip of rows but the caller's first
        for _ in range(300):
            with kernels.Job(2) as job, pytest.raises(kernels.DistanceOutOfRange) as caught:
                source = Prepared(X, "cosine").open(job)
                kernels.between(source, np.arange(5400), np.arange(1, 16))
        print(caught.value.args[2])
    """
    assert fresh_process.run(code) == "nan\n"


@pytest.mark.skipif(not FREE_THREADED, reason="needs free-threaded Python")
def test_free_threaded_python_stays_so():
    code = "import sys, agglo; agglo.fcluster(agglo.linkage([1]), 1); print(sys._is_gil_enabled())"
    assert fresh_process.run(code, PYTHON_GIL="") == "False\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads the kernel's counts of each thread")
def test_helpers_last_for_the_job_and_park():
    def switches():
        status = Path(f"/proc/self/task/{helper}/status").read_text()
        return re.findall(r"State.*|.*ctxt_switches.*", status)

    def parked():
        before = switches()
        time.sleep(0.05)
        return switches() == before and "sleeping" in before[0]

    before, everyone = thread_ids(), np.arange(len(X))
    with kernels.Job(2) as job:
        source = Prepared(X, "euclidean").open(job)
        kernels.between(source, [0, 1], [2])
        assert thread_ids() <= before  # that work repays no thread
        first = kernels.between(source, everyone, everyone)
        (helper,) = thread_ids() - before
        assert any(parked() for _ in range(200))
        assert_same_bits(kernels.between(source, everyone, everyone), first)
        assert thread_ids() - before == {helper}
    assert_threads_end(before)
