"""Time agglo.distributed on two single-threaded workers beside the local call on two threads.

python benchmarks/on_dask.py [--tiny] [small] [large] [estimate]
"""

import argparse
import time
from collections import Counter
from unittest.mock import patch

import numpy as np
from distributed import Client, LocalCluster

import agglo
import agglo.distributed as on_dask

CASES = [("ward", "euclidean"), ("average", "cosine"), ("single", "cosine")]
SIZES = {"small": (40_000, 256), "large": (100_000, 384), "estimate": (40_000, 384)}
TINY = (2_500, 256)
# The machines of the estimate.
THREADS, BYTES_PER_SECOND = 16, 1.25e9


def embeddings(n, features):
    """Overlapping topics, in directions of falling variance, as in sentence embeddings."""
    rng = np.random.default_rng(0)
    topics = rng.standard_normal((n // 100, features), np.float32)
    X = rng.standard_normal((n, features), np.float32)
    X += 0.7 * topics[rng.integers(len(topics), size=n)]
    return X / np.sqrt(np.arange(8, features + 8, dtype=np.float32))


def measure(client, X, method, metric):
    """Both times, and what crossed between client and cluster."""
    tally = Counter()

    class Counted(on_dask._Searches):
        def _spread(self, changes, pieces):
            tally.update(rounds=1, changes=changes.nbytes)
            wall, cpu = time.perf_counter(), time.process_time()
            for share, found in super()._spread(changes, pieces):
                tally.update(
                    waiting=time.perf_counter() - wall,
                    scheduling=time.process_time() - cpu,  # the scheduler is in this process
                    answers=found.nbytes,
                )
                yield share, found
                wall, cpu = time.perf_counter(), time.process_time()

    def submit(function, *arguments, submit=client.submit, **options):
        size = sum(getattr(argument, "nbytes", 0) for argument in arguments)
        if function is on_dask.search:
            tally.update(tasks=1, queries=size, logs=sum(links.nbytes for links in arguments[3]))
        else:
            tally.update(points=size)
        return submit(function, *arguments, **options)

    start = time.perf_counter()
    expected = agglo.linkage(X, method, metric, ties="canonical", workers=2)
    tally["local"] = time.perf_counter() - start
    with patch.object(on_dask, "_Searches", Counted), patch.object(client, "submit", submit):
        start = time.perf_counter()
        Z = on_dask.linkage(X, method, metric, client=client)
        tally["dask"] = time.perf_counter() - start
    assert Z.tobytes() == expected.tobytes()
    tally["serial"] = tally["dask"] - tally["waiting"]
    return tally


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(client, X):
    print(f"\n{len(X):,} x {X.shape[1]}\n")
    names = "Case,Local s,Dask s,Ratio,Rounds,Tasks,Points MB,Out MB,Back MB,Client s,Client share"
    row(*names.split(","))
    row(*["---"] * len(names.split(",")))
    tallies = {}
    for method, metric in CASES:
        case = f"{method}, {metric}"
        t = tallies[case] = measure(client, X, method, metric)
        row(
            case,
            *(f"{value:.2f}" for value in (t["local"], t["dask"], t["dask"] / t["local"])),
            t["rounds"],
            t["tasks"],
            *(f"{b / 1e6:.1f}" for b in (t["points"], t["queries"] + t["logs"], t["answers"])),
            f"{t['serial']:.2f}",
            f"{t['serial'] / t['dask']:.0%}",
        )
    return tallies


def estimate(t, n, growth, machines, single):
    """Seconds of each part, from a run in which every search left the client."""
    work = 2 * max(t["local"] - t["serial"], 0) * growth**2  # in seconds of one core
    # Single linkage needs a round for each topic, and scans every point in each, at about 2 ns.
    rounds = t["rounds"] * (growth if single else 1)
    scans = 2e-9 * n * rounds if single else 0
    # A round uses the machines that repay their task, and a task lasts at most 4 s.
    per_task = t["scheduling"] / t["tasks"]
    machines = min(machines, int((work / rounds / THREADS / per_task) ** 0.5) + 1)
    tasks = machines * rounds + work / (4 * THREADS)
    # The points go client, scheduler, one worker, the others. Changes and queries go to everyone.
    traffic = 3 * t["points"] + machines * (t["changes"] + t["queries"] / 2) + t["answers"]
    return (
        work / (machines * THREADS),
        t["serial"] * growth + scans,
        tasks * per_task,
        traffic * growth / BYTES_PER_SECOND,
    )


def estimates(client, X):
    with patch.multiple(on_dask, _LEAST_WORK=1, _TASKS_PER_WORKER=1):
        tallies = table(client, X)
    print(f"\nEstimate, in seconds, for machines of {THREADS} cores\n")
    row("Case", "Points", "Machines", "Searching", "Client", "Scheduling", "Network", "Total")
    row(*["---"] * 8)
    for case, tally in tallies.items():
        for n in (1_000_000, 10_000_000):
            for machines in (8, 64):
                parts = estimate(tally, n, n / len(X), machines, case.startswith("single"))
                rounded = (f"{float(f'{part:.2g}'):,.0f}" for part in (*parts, sum(parts)))
                row(case, f"{n:,}", machines, *rounded)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(SIZES), default=list(SIZES))
    parser.add_argument("--tiny", action="store_true", help="check that it runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(SIZES):
        parser.error(f"unknown part: {min(unknown)}")
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        with patch.multiple(on_dask, _LEAST_WORK=1e6, _TASK_WORK=1e4):  # imports are not timed
            measure(client, embeddings(*TINY), *CASES[0])
        for part in options.parts:
            X = embeddings(*(TINY if options.tiny else SIZES[part]))
            (estimates if part == "estimate" else table)(client, X)


if __name__ == "__main__":
    main()
