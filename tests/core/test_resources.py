"""Cores and memory: the defaults, refusal up front, failed allocations, and leaks."""

import gc
import os
import re
import sys
import tracemalloc
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import fresh_process
import numpy as np
import pytest
from sample_points import METHODS, PATHS, decimals, draw, gaussian
from tree_checks import assert_same_bits, forced

import agglo
from agglo._core import resources
from agglo._core.instruction_sets import kernels

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")


@pytest.fixture
def job_sizes(monkeypatch):
    sizes, job = [], kernels.Job
    monkeypatch.setattr(kernels, "Job", lambda *args: sizes.append(args[0]) or job(*args))
    return sizes


@pytest.mark.parametrize("function", [agglo.linkage, agglo.pdist])
@pytest.mark.parametrize(
    ("workers", "omp", "threads"),
    [
        *[(workers, "", 3) for workers in (None, -1)],
        *[(None, omp, threads) for omp, threads in [("2", 2), ("1,4", 1), ("64", 3), ("x", 3)]],
        (4, "1", 4),
    ],
)
def test_number_of_threads(function, workers, omp, threads, job_sizes, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    function(draw(gaussian, 3000, 32), workers=workers)
    function(draw(gaussian, 100, 32).tolist(), metric="minkowski", workers=workers)
    assert job_sizes == [threads, 1]


@linux_only
def test_affinity_limits_the_default():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert resources.usable_cores() == 1
    finally:
        os.sched_setaffinity(0, cores)


@pytest.fixture(params=["v1", "v2"])
def room_in(request, tmp_path, monkeypatch):
    """The memory available in cgroup `own`, given the (limit, usage) of each mounted group."""
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))

    def room_in(own, groups):
        for path, (limit, usage) in groups.items():
            if request.param == "v1":
                lines = f"5:cpu,cpuacct:/other\n4:memory:{own}\n0::/other\n"
                folder = tmp_path / "memory" / path
                files = {
                    "limit_in_bytes": limit or 2**63 - 4096,
                    "usage_in_bytes": usage,
                    "stat": "inactive_file 1\nactive_file 2\n"
                    "total_inactive_file 60\ntotal_active_file 40",
                }
            else:
                lines, folder = f"0::{own}\n", tmp_path / path
                stat = "anon 600\ninactive_file 60\nactive_file 40"
                files = {"max": limit or "max", "current": usage, "stat": stat}
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / f"memory.{name}").write_text(f"{content}\n")
            if own:
                (tmp_path / "own").write_text(lines)
        return resources.available_memory()

    return room_in


@pytest.mark.parametrize(
    ("own", "groups", "room"),
    [
        pytest.param("/", {"": (1000, 700)}, 400, id="container"),
        pytest.param(None, {"": (1000, 700)}, 400, id="no proc"),
        pytest.param("/docker/1f", {"": (1000, 700)}, 400, id="host's path"),
        pytest.param("/docker/1f/a", {"": (9000, 700), "a": (1000, 700)}, 400, id="inside that"),
        pytest.param("/a/b", {"a": (9000, 700), "a/b": (1000, 700)}, 400, id="own group"),
        pytest.param("/job/step/0", {"job": (1000, 700), "job/step/0": (None, 5)}, 400, id="slurm"),
        pytest.param("/a/b", {"a": (9000, 8900), "a/b": (1000, 700)}, 200, id="full parent"),
        pytest.param("/a", {"a": (None, 5), "a/b": (9, 5), "other": (9, 5)}, 10**6, id="others'"),
        pytest.param("/a", {"a": (10**7, 700)}, 10**6, id="beyond the host"),
        pytest.param("/a", {"a": (1000, 1200)}, 0, id="overdrawn"),
    ],
)
def test_the_least_room_in_the_enclosing_cgroups_counts(room_in, own, groups, room):
    assert room_in(own, groups) == room


def test_a_job_beyond_any_machine_names_the_bytes_and_the_alternatives():
    X = np.arange(5e6)[:, None]
    with pytest.raises(MemoryError, match=r"needs up to [\d,]{14,} bytes.*with a named metric"):
        agglo.linkage(X, "average", lambda u, v: abs(u - v))
    assert not agglo.explain(X, "average", "cityblock").quadratic_memory
    with pytest.raises(MemoryError, match="99,999,980,000,000 bytes"):
        agglo.pdist(X)


@pytest.mark.parametrize("value", ["inf", "64e9", "35988000"])
def test_a_wrong_refusal_is_overridden_as_its_message_says(value, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 1 << 20)
    X = draw(gaussian, 3000, 2)
    with pytest.raises(MemoryError, match="needs up to 35,988,000 bytes") as caught:
        agglo.pdist(X)
    name = re.search(r"set the environment variable (\w+) to that many bytes", str(caught.value))[1]
    monkeypatch.setenv(name, value)
    assert agglo.pdist(X).nbytes == 35_988_000


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ("35987999", MemoryError, "only 35,987,999 bytes .* from .* AGGLO_AVAILABLE_MEMORY"),
        ("0", MemoryError, "only 0 bytes"),
        *[
            (value, ValueError, f"AGGLO_AVAILABLE_MEMORY must be a number of bytes.* not '{value}'")
            for value in ("64GB", "-1", "nan")
        ],
    ],
)
def test_a_low_or_bad_override_is_named(value, error, message, monkeypatch):
    monkeypatch.setenv("AGGLO_AVAILABLE_MEMORY", value)
    with pytest.raises(error, match=message):
        agglo.pdist(draw(gaussian, 3000, 2))


WIDE = np.broadcast_to(np.arange(1.0, 10**4), (1000, 9999))


@pytest.mark.parametrize(
    "call",
    [
        partial(agglo.linkage, np.broadcast_to(1.0, 50_000 * 49_999 // 2), "ward"),
        partial(agglo.linkage, np.broadcast_to(1, 50_000 * 49_999 // 2)),
        partial(agglo.linkage, np.ones((20_000, 1)), "average", lambda u, v: 1),
        *[partial(agglo.linkage, np.ones((10**6, 1)), method) for method in METHODS],
        *[partial(call, WIDE) for call in (agglo.linkage, agglo.pdist)],
        partial(agglo.linkage, np.broadcast_to(1, WIDE.shape), metric="jaccard"),
    ],
)
def test_refusal_comes_before_the_allocation(call, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 35 << 20)
    tracemalloc.start()
    with pytest.raises(MemoryError, match=r"needs up to [\d,]+ bytes.*only 36,700,160"):
        call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 35 << 20


def calls(n):
    X = draw(decimals, n, 4, "correlation")
    y = agglo.pdist(X)
    yield partial(agglo.pdist, X, workers=2)
    for ties in "scipy", "canonical":
        for method in "single", "average", "centroid":
            yield partial(forced, y, method, ties=ties, threads=2)
        for path in PATHS:
            if path[1] in ("euclidean", "cosine") and path[0] not in ("weighted", "median"):
                yield partial(forced, X, *path, ties, threads=2)


def raise_the_cap_until_each_call_fits():
    import resource

    import psutil

    # NumPy itself crashes if an iterator gets no memory for its state or its buffers. So keep
    # those small, and leave holes in the heap that fit them but none of the arrays.
    np.setbufsize(16)
    spacers = [bytearray(4000) for _ in range(4000)]
    del spacers[::2]
    process, unlimited = psutil.Process(), resource.getrlimit(resource.RLIMIT_AS)
    for call in calls(2500):
        expected, result, room, failures = call(), None, 0, 0
        while result is None:
            resource.setrlimit(resource.RLIMIT_AS, (process.memory_info().vms + room, unlimited[1]))
            try:
                result = call()
            except MemoryError:
                failures += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, unlimited)
            room += 16384 + room // 8
        assert_same_bits(result, expected)
        print(failures)


@linux_only
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan needs address space")
def test_under_a_cap_every_failure_is_a_memory_error_and_the_next_call_works():
    code = "from core import test_resources; test_resources.raise_the_cap_until_each_call_fits()"
    # Without these, glibc would serve the calls from address space that it holds already.
    output = fresh_process.run(code, MALLOC_MMAP_THRESHOLD_="8192", MALLOC_ARENA_MAX="1")
    failures = list(map(int, output.split()))
    assert sum(count > 2 for count in failures) > 0.8 * len(failures)


def interrupt(*_):
    raise KeyboardInterrupt


def test_memory_is_flat_over_10_000_calls():
    X = draw(decimals, 40, 3)
    y = agglo.pdist(X)
    mix = [
        *calls(40),
        *[partial(agglo.linkage, given, method) for given in (X, y) for method in METHODS],
        *[partial(agglo.linkage, np.append(y[1:], np.nan), method) for method in METHODS],
        *[partial(agglo.linkage, X, method, interrupt) for method in ("single", "average")],
        partial(agglo.linkage, -y, "centroid"),
        partial(agglo.linkage, X, progress=interrupt),
        partial(agglo.linkage, np.vstack([X, -X]), "average", "braycurtis"),
    ]

    def held_after(count):
        for k in range(count):
            with suppress(ValueError, KeyboardInterrupt):
                mix[k % len(mix)]()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(X), sys.getrefcount(y)

    tracemalloc.start()
    before, after = held_after(1000), held_after(10_000)
    tracemalloc.stop()
    assert after[0] - before[0] < 50_000
    assert after[1:] == before[1:]


@pytest.mark.parametrize(("n", "d", "w"), [(15_000, 48, 2), (15_000, 300, None), (10**6, 3, None)])
@pytest.mark.parametrize("method", ["single", "centroid", "ward"])
def test_an_interrupted_call_frees_its_memory_without_the_collector(method, n, d, w):
    """In rows, the filter and the k-d tree."""
    X, reports = draw(gaussian, n, d), iter([lambda: None, interrupt])
    keywords = {"w": w and np.full(d, w), "progress": lambda *_: next(reports)()}
    agglo.linkage(X[:3000], method)  # imports what it needs
    gc.disable()
    tracemalloc.start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:  # notebooks keep the traceback, too
            agglo.linkage(X, method, workers=2, **keywords)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert caught.tb and held < 5 * n < peak
