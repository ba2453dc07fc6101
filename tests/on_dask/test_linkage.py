"""agglo.distributed.linkage against the local call, and what it accepts."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, get_client
from on_dask.support import (
    BOTH_DRIVERS,
    FEATURES,
    N,
    assert_local_bits,
    blobs,
    eventually,
    holds_nothing,
    later_search,
    once,
)
from scipy import sparse
from scipy.cluster import hierarchy
from tree_checks import assert_same_bits

import agglo
from agglo._linkage import tuning
from agglo.distributed import _searches, linkage

COVERED = [("ward", "euclidean"), ("single", "euclidean")] + [
    (method, metric)
    for method in ("single", "average", "weighted")
    for metric in ("cosine", "correlation", "sqeuclidean")
]


def tied():
    """Small integers, with one row in six a duplicate."""
    X = np.round(blobs(1) / 1.5).astype(np.int16)
    X[::6] = X[1::6]
    return X


@pytest.mark.parametrize(("method", "metric"), COVERED)
@pytest.mark.parametrize("points", [blobs, tied])
def test_same_bits_as_the_local_call(client, tasks, points, method, metric):
    X = points()
    Z = linkage(X, method, metric, client=client)
    assert_local_bits(Z, X, method, metric)
    assert len(set(tasks.of("list_across"))) == 2
    assert tasks.of(later_search(method))
    if points is blobs:
        expected = hierarchy.linkage(X, method, metric)
        np.testing.assert_allclose(hierarchy.cophenet(Z), hierarchy.cophenet(expected), rtol=1e-9)


@pytest.mark.parametrize(
    ("method", "metric", "keywords"),
    [
        ("average", "euclidean", {}),
        ("complete", "correlation", {}),
        ("weighted", "cityblock", {"w": np.arange(FEATURES)}),
        ("ward", "euclidean", {"w": np.arange(FEATURES)}),
        ("average", "jaccard", {}),
        ("complete", "jensenshannon", {}),
        ("average", "seuclidean", {"max_distance": 1.5}),
    ],
)
def test_rows_and_lists(client, tasks, monkeypatch, method, metric, keywords):
    monkeypatch.setattr(tuning, "ROW_BUDGET", (0, 400))
    monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", 0)
    monkeypatch.setattr(tuning, "MOST_POINTS_FOR_MATRIX", 0)
    X = (tied() > 0 if metric == "jaccard" else np.abs(tied()))[:1200]
    Z = linkage(X, method, metric, client=client, **keywords)
    assert_same_bits(Z, agglo.linkage(X, method, metric, ties="canonical", **keywords))
    assert len(set(tasks.of("list_across"))) == 2
    assert tasks.of("measure") or "max_distance" in keywords


@pytest.mark.parametrize(
    ("y", "method", "metric", "keywords"),
    [
        (sparse.csr_array(np.maximum(tied(), 0)), "ward", "euclidean", {"sample_weight": 0.3}),
        (sparse.csr_array(tied()), "single", "correlation", {}),
        (np.ma.masked_equal(tied(), 5), "average", "spearman", {"nan_policy": "omit"}),
        (np.ma.masked_equal(tied(), 5), "complete", "correlation", {"nan_policy": "omit"}),
        (tied(), "average", "gower", {"categorical": [0]}),
        (tied()[:, :2], "average", "haversine", {"degrees": True}),
        (np.packbits(tied() > 0, axis=1), "complete", "tanimoto", {"packed": True}),
    ],
)
def test_every_form(client, tasks, monkeypatch, y, method, metric, keywords):
    monkeypatch.setattr(tuning, "ROW_BUDGET", (0, 1000))
    for threshold in "POINTS_FOR_LISTS", "MOST_POINTS_FOR_MATRIX", "MOST_DEEP_POINTS_FOR_MATRIX":
        monkeypatch.setattr(tuning, threshold, 0)
    monkeypatch.setattr(tuning, "MOST_POINTS_FOR_PLAIN_PRIM", 0)
    y = y[:500]
    chunks = da.from_array(y, chunks=(200, 7), asarray=False)
    Z = linkage(chunks, method, metric, client=client, **keywords)
    assert_same_bits(Z, agglo.linkage(y, method, metric, ties="canonical", **keywords))
    assert tasks or method == "single"


def test_weights_in_the_filter(client, tasks):
    X, weights = blobs(), 1 + np.arange(N) % 7
    Z = linkage(X, "ward", client=client, sample_weight=weights)
    assert_same_bits(Z, agglo.ward(X, ties="canonical", sample_weight=weights))
    assert tasks.of("relist")


def test_rows_and_lists_that_invert(client, tasks, monkeypatch):
    monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", 0)
    monkeypatch.setattr(tuning, "MOST_DEEP_POINTS_FOR_MATRIX", 0)
    monkeypatch.setattr(tuning, "MOST_POINTS_FOR_MATRIX", 0)
    X, w = tied()[:600], np.arange(FEATURES)
    Z = linkage(X, "median", client=client, w=w)
    assert_same_bits(Z, agglo.linkage(X, "median", ties="canonical", w=w))
    assert tasks.of("measure")


def test_workers_follow_a_hand_over(client, tasks, monkeypatch):
    monkeypatch.setattr(tuning, "ROW_BUDGET", (0, 400))
    monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", 0)
    monkeypatch.setattr(tuning, "ROW_COST", 0)
    monkeypatch.setattr(tuning, "ROW_COST_PER_FEATURE", 0)
    monkeypatch.setattr(tuning, "MOST_LISTED_TIES", N)
    X = np.block([[blobs(), np.zeros((N, 150))], [np.zeros((150, FEATURES)), 99 * np.eye(150)]])
    X = np.r_[X, np.zeros((1, X.shape[1]))]
    monkeypatch.setattr(tuning, "MOST_DEEP_POINTS_FOR_MATRIX", 0)
    assert agglo.explain(X, "ward", ties="canonical").index == "filter"
    assert_local_bits(linkage(X, "ward", client=client), X, "ward")
    assert tasks.of("measure")


def test_a_distance_that_a_worker_finds_undefined(client, tasks, monkeypatch):
    monkeypatch.setattr(tuning, "ROW_BUDGET", (0, 400))
    monkeypatch.setattr(tuning, "POINTS_FOR_LISTS", 0)
    X = blobs()
    X[700] = -X[20]
    with pytest.raises(ValueError, match=r"\b20\b.*\b700\b"):
        linkage(X, "average", "braycurtis", client=client)
    assert tasks


@pytest.mark.parametrize("method", ["centroid", "median"])
def test_methods_that_invert(client, tasks, method):
    X = np.random.default_rng(0).normal(size=(5000, 40))
    assert_local_bits(linkage(X, method, client=client), X, method)
    assert tasks


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize(
    "change",
    [lambda X: X * 1e200, lambda X: X * 1e-200, lambda X: X + 1e9, lambda X: X[np.arange(N) % 3]],
    ids=["huge", "tiny", "offset", "three distinct rows"],
)
def test_awkward_points(client, tasks, monkeypatch, change, method):
    X = change(blobs())
    if len(np.unique(X, axis=0)) == 3:
        monkeypatch.setattr(_searches, "_LEAST_WORK", 1)  # more pieces wanted than there are rows
        monkeypatch.setattr(tuning, "MOST_SMALL_POINTS", 2)
    assert_local_bits(linkage(X, method, client=client), X, method)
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
    assert_local_bits(linkage(hold(X), "ward", client=client), X, "ward")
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
def test_rows_and_kd_trees_stay_on_the_client(client, tasks, shape, method, metric):
    X = np.random.default_rng(0).integers(1, 30, shape)
    assert_local_bits(linkage(X, method, metric, client=client), X, method, metric)
    assert not tasks


def test_calls_share_a_cluster(client, tasks):
    with ThreadPoolExecutor() as pool:
        trees = pool.map(lambda seed: linkage(blobs(seed), "ward", client=client), range(3))
    for seed, Z in enumerate(trees):
        assert_local_bits(Z, blobs(seed), "ward")


def test_the_client_keeps_its_threads(client, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as starting a LocalCluster leaves it
    monkeypatch.setattr(agglo.distributed, "cluster", lambda points, request: request.threads)
    assert linkage(blobs(), "ward", client=client) >= min(2, joblib.cpu_count())


def test_progress(client, tasks):
    seen = []
    tasks.then = lambda _: time.sleep(0.05 * (len(tasks) < 6))
    linkage(blobs(), "ward", client=client, progress=lambda *report: seen.append(report))
    assert (seen[0], seen[-1]) == ((0, N - 1), (N - 1, N - 1))
    assert seen == sorted(seen)
    assert any(0 < done < N // 2 for done, _ in seen)  # within the first pass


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
        linkage(da.from_array(X, chunks=(500, 5)), "average", metric, client=client)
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
        linkage(X, "ward", client=client)


@pytest.mark.parametrize(
    ("method", "metric", "message"),
    [
        ("ward", "cosine", "Euclidean"),
        ("Ward", "euclidean", "Invalid method"),
        ("single", "precomputed", "agglo.linkage takes"),
        ("single", min, "agglo.linkage takes"),
    ],
)
def test_bad_requests(method, metric, message):
    with pytest.raises(ValueError, match=message):
        linkage(blobs(), method, metric)


def test_a_cluster_is_not_a_client(cluster):
    with pytest.raises(TypeError, match="`client` must be"):
        linkage(blobs(), "ward", client=cluster)


def test_missing_extra():
    code = "import sys; sys.modules['distributed'] = None; import agglo; agglo.distributed"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "agglo[dask]"' in result.stderr


# Without `client`.


def test_the_current_client_is_used_and_left_open(cluster, tasks):
    with Client(cluster) as client:
        linkage(blobs(), "ward")
        assert set(tasks.of("list_across")) == set(client.nthreads())


@pytest.mark.parametrize(("method", "metric"), BOTH_DRIVERS)
def test_own_cluster_is_on_loopback_and_closed(cluster, tasks, method, metric):
    def listening():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before, during, X = listening(), set(), blobs()
    once(tasks, "list_across", 1, lambda *_: during.update(listening() - before))
    Z = linkage(da.from_array(X, chunks=999), method, metric)
    assert_local_bits(Z, X, method, metric)
    assert {address.ip for address in during} == {"127.0.0.1"}
    eventually(lambda: listening() == before)
    with pytest.raises(ValueError, match="No global client"):
        get_client()
