"""A worker's state by itself."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from on_dask.support import FEATURES, N, blobs
from scipy.spatial.distance import cdist

import agglo
from agglo._input.prepared import Prepared
from agglo._linkage.profile import frame_for
from agglo.distributed import _worker

LINK = np.dtype([("key", "f8"), ("owner", "i4"), ("other", "i4")])


def state_for(X, method):
    prepared = Prepared(X, "euclidean")
    plan = replace(agglo.explain(X, method), index="filter")
    return _worker.WorkerState(
        _worker.Recipe("run", plan, prepared, None, frame_for(prepared)), [X]
    )


def test_state_answers_only_for_the_round_asked():
    state, slots = state_for(blobs(), "ward"), np.arange(10, 20, dtype=np.int32)
    log = [np.array([(0, k, k + 1)], LINK) for k in range(3)]
    assert state.search(1, 1, log[1:], "relist", slots) is None  # behind
    first = state.search(1, 0, log[:2], "relist", slots)
    assert len(first)
    np.testing.assert_array_equal(state.search(1, 0, log[:2], "relist", slots), first)
    last = state.search(1, 2, log[2:], "relist", slots)
    assert state.search(1, 0, log[:2], "relist", slots) is None  # ahead
    np.testing.assert_array_equal(state.search(1, 3, [], "relist", slots), last)
    moved = pickle.loads(pickle.dumps(state))
    assert moved.search(1, 3, [], "relist", slots) is None
    np.testing.assert_array_equal(moved.search(1, 0, log, "relist", slots), last)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_pair_of_blocks_gives_the_lists_of_both(threads):
    X, split = np.random.default_rng(0).standard_normal((9000, FEATURES)), 4700
    slots, bounds = np.arange(len(X), dtype=np.int32), np.full(len(X), np.inf)
    found = state_for(X, "ward").search(threads, 0, [], "list_across", slots, bounds, split)
    squares = cdist(X[:split], X[split:], "sqeuclidean")
    keys = found["key"].reshape(len(X), -1)
    for side, exact in (keys[:split], squares), (keys[split:], squares.T):
        nearest = np.sort(exact, axis=1)[:, : keys.shape[1]]
        assert (side <= nearest).all()
        np.testing.assert_allclose(side, nearest, atol=1e-3)


def test_relaxing_can_be_repeated():
    X, points = blobs(), np.arange(5, dtype=np.int32)
    state, joined = state_for(X, "single"), np.array([(-np.inf, k, -1) for k in points], LINK)
    for _ in range(2):
        parts = [state.search(2, 0, [joined], "relax", points, part, 3) for part in range(3)]
        found = np.concatenate(parts)
        np.testing.assert_array_equal(found["owner"], np.arange(5, N))
        np.testing.assert_allclose(found["key"], cdist(X[:5], X[5:]).min(axis=0), rtol=1e-14)
