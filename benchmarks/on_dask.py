"""Time agglo.distributed on two single-threaded workers beside the local call on two threads.

python benchmarks/on_dask.py [--tiny] [small] [large] [general]
"""

import argparse
import time
from collections import Counter
from unittest.mock import patch

import numpy as np
from distributed import Client, LocalCluster

import agglo
import agglo.distributed
from agglo.distributed import _searches

CASES = [("ward", "euclidean"), ("average", "cosine"), ("single", "cosine")]
PARTS = {
    "small": ((40_000, 256), CASES),
    "large": ((100_000, 384), CASES),
    "general": ((40_000, 128), [("complete", "cityblock"), ("average", "euclidean")]),
}
TINY = (2_500, 256)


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

    class Counted(_searches.Searches):
        def _spread(self, changes, pieces):
            tally.update(rounds=1)
            start = time.perf_counter()
            for share, found in super()._spread(changes, pieces):
                tally.update(waiting=time.perf_counter() - start, answers=found.nbytes)
                yield share, found
                start = time.perf_counter()

    def submit(function, *arguments, submit=client.submit, **options):
        size = sum(getattr(argument, "nbytes", 0) for argument in arguments)
        if function is _searches.search:
            tally.update(tasks=1, queries=size, logs=sum(links.nbytes for links in arguments[3]))
        else:
            tally.update(points=size)
        return submit(function, *arguments, **options)

    start = time.perf_counter()
    expected = agglo.linkage(X, method, metric, ties="canonical", workers=2)
    tally["local"] = time.perf_counter() - start
    with patch("agglo.distributed.Searches", Counted), patch.object(client, "submit", submit):
        start = time.perf_counter()
        Z = agglo.distributed.linkage(X, method, metric, client=client)
        tally["dask"] = time.perf_counter() - start
    assert Z.tobytes() == expected.tobytes()
    tally["serial"] = tally["dask"] - tally["waiting"]
    return tally


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(client, X, cases):
    print(f"\n{len(X):,} x {X.shape[1]}\n")
    names = "Case,Local s,Dask s,Ratio,Rounds,Tasks,Points MB,Out MB,Back MB,Client s,Client share"
    row(*names.split(","))
    row(*["---"] * len(names.split(",")))
    for method, metric in cases:
        t = measure(client, X, method, metric)
        row(
            f"{method}, {metric}",
            *(f"{value:.2f}" for value in (t["local"], t["dask"], t["dask"] / t["local"])),
            t["rounds"],
            t["tasks"],
            *(f"{b / 1e6:.1f}" for b in (t["points"], t["queries"] + t["logs"], t["answers"])),
            f"{t['serial']:.2f}",
            f"{t['serial'] / t['dask']:.0%}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(PARTS), default=list(PARTS))
    parser.add_argument("--tiny", action="store_true", help="check that it runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown part: {min(unknown)}")
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        with patch.multiple(_searches, _LEAST_WORK=1e6, _TASK_WORK=1e4):  # imports are not timed
            measure(client, embeddings(*TINY), *CASES[0])
        for part in options.parts:
            shape, cases = PARTS[part]
            table(client, embeddings(*(TINY if options.tiny else shape)), cases)


if __name__ == "__main__":
    main()
