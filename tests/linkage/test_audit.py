"""`audit`, against a replay on a full matrix that looks at every pair in every row."""

import _thread
import time

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from agglo import AuditReport, audit, linkage
from agglo._core import resources

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
every_method = pytest.mark.parametrize("method", METHODS)


class Clusters:
    """Euclidean clusters whose distances come from each method's definition, with no update."""

    def __init__(self, X, method):
        self.X, self.method, self.D = np.asarray(X, float), method, squareform(pdist(X))
        self.live = {k: {k: 1.0} for k in range(len(X))}  # members, weighted by halving
        self.distances = {(a, b): self.D[a, b] for b in range(len(X)) for a in range(b)}

    def between(self, a, b):
        (A, u), (B, v) = ((list(c), np.array(list(c.values()))) for c in (a, b))
        if self.method not in ("weighted", "median"):
            u, v = np.full(len(A), 1 / len(A)), np.full(len(B), 1 / len(B))
        block, gap = self.D[np.ix_(A, B)], np.linalg.norm(u @ self.X[A] - v @ self.X[B])
        return {
            "single": block.min(),
            "complete": block.max(),
            "average": u @ block @ v,
            "weighted": u @ block @ v,
            "ward": gap * np.sqrt(2 * len(A) * len(B) / (len(A) + len(B))),
        }.get(self.method, gap)

    def merge(self, a, b):
        node = max(self.live) + 1
        union = {k: w / 2 for k, w in (self.live.pop(a) | self.live.pop(b)).items()}
        self.distances = {p: d for p, d in self.distances.items() if not {a, b} & set(p)}
        self.distances |= {(c, node): self.between(self.live[c], union) for c in self.live}
        self.live[node] = union
        return len(union)

    def all_equal(self, nodes):
        return not np.ptp(self.X[[k for node in nodes for k in self.live[node]]], axis=0).any()


def naive_audit(Z, X, method):
    clusters, ambiguous = Clusters(X, method), []
    for row, (a, b) in enumerate(np.sort(Z[:, :2]).astype(int).tolist()):
        own = clusters.distances[a, b]
        if own > min(clusters.distances.values()) + 1e-10 or abs(own - Z[row, 2]) > 1e-10:
            return row, ambiguous
        if any(
            len({a, b, *pair}) == 3 and d <= own + 1e-10 and not clusters.all_equal({a, b, *pair})
            for pair, d in clusters.distances.items()
        ):
            ambiguous.append(row)
        clusters.merge(a, b)
    return None, ambiguous


def greedy_tree(X, method, rng, wrong_row=None):
    """Breaks ties and orders children at random, and passes over the closest in `wrong_row`."""
    clusters, Z = Clusters(X, method), []
    for row in range(len(X) - 1):
        pairs, distances = list(clusters.distances), np.array(list(clusters.distances.values()))
        if row == wrong_row:
            distances[distances <= distances.min() + 1e-10] = 1e9
        pair = pairs[rng.choice(np.flatnonzero(distances <= distances.min() + 1e-12))]
        Z.append([*rng.permutation(pair), clusters.distances[pair], clusters.merge(*pair)])
    return np.array(Z)


def tied(n, seed=0, features=4):
    return np.random.default_rng(seed).integers(0, 3, (n, features)).astype(float)


def continuous(n, seed=0, features=3):
    return np.random.default_rng(seed).normal(size=(n, features))


def outcome(report):
    assert report.valid == bool(report) == (report.row is None) == (report.reason is None)
    return report.row, report.ambiguous


@every_method
@pytest.mark.parametrize("data", [tied, continuous])
def test_agrees_with_the_naive_replay_on_right_and_wrong_trees(method, data):
    rng = np.random.default_rng(0)
    for seed in range(12):
        X = data(24, seed, 2 + seed % 3)
        wrong_row = None if seed < 4 else int(rng.integers(20))
        Z = greedy_tree(X, method, rng, wrong_row)
        expected = naive_audit(Z, X, method)
        assert expected[0] == wrong_row
        assert outcome(audit(Z, X, method)) == expected
        assert outcome(audit(Z, pdist(X), method)) == expected
        assert outcome(audit(Z, squareform(pdist(X)), method, "precomputed")) == expected


@every_method
def test_trees_of_the_other_methods_fail_in_the_right_row(method):
    X = continuous(30)
    for other in set(METHODS) - {method}:
        Z = hierarchy.linkage(X, other)
        expected = naive_audit(Z, X, method)
        assert expected[0] is not None
        assert outcome(audit(Z, X, method)) == expected


@every_method
@pytest.mark.parametrize("data", [tied, continuous])
def test_large_trees_of_scipy_and_agglo_are_valid_for_any_workers(method, data):
    X = 0.1 * data(1500, features=6)
    y = pdist(X)
    for Z in (hierarchy.linkage(y, method), linkage(X, method, ties="canonical")):
        report = audit(Z, X, method, workers=1)
        assert report.valid
        assert bool(report.ambiguous) == (data is tied)
        assert audit(Z, X, method, workers=3) == audit(Z, y, method, workers=2) == report
        Z[1400, 2] *= 1 + 1e-8
        assert audit(Z, y, method).row == 1400


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
@pytest.mark.parametrize("offset", [0, 1e4, 1e9])
def test_rounding_of_centroids_is_no_fault(method, offset):
    for X in (0.1 * tied(40, features=2) + offset, continuous(40) + offset):
        clusters, Z = Clusters(X, method), []
        while clusters.distances:
            pair = min(clusters.distances, key=clusters.distances.get)
            Z.append([*pair, clusters.distances[pair], clusters.merge(*pair)])
        assert audit(Z, X, method).valid
        Z[-1][2] *= 1.001
        assert audit(Z, X, method).row == 38


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "median"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_trees_of_fastcluster_are_valid(method, offset):
    fastcluster = pytest.importorskip("fastcluster")
    for X in (0.1 * tied(900, features=2) + offset, continuous(900) + offset):
        assert audit(fastcluster.linkage_vector(X, method), X, method).valid
        assert audit(fastcluster.linkage(X, method), X, method).valid


def test_a_huge_constant_column_excuses_nothing():
    X = np.c_[continuous(20), np.full(20, 1e15)]
    Z = hierarchy.linkage(X, "ward")
    assert audit(Z, X, "ward").valid
    Z[5, 2] *= 1.001
    assert audit(Z, X, "ward").row == 5


@every_method
@pytest.mark.parametrize("step", [0.3e-10, 0.9e-10, 1.1e-10])
def test_canonical_trees_of_ladders_are_valid(method, step):
    y = 1 + step * np.random.default_rng(0).integers(0, 40, 80 * 79 // 2)
    assert audit(linkage(y, method, ties="canonical"), y, method).valid


def test_inversions_are_valid_only_in_their_turn():
    X = [[0, 0], [1, 0], [0.5, 0.9], [10, 0], [10, 1.01]]
    Z = np.array([[0, 1, 1, 2], [2, 5, 0.9, 3], [3, 4, 1.01, 2], [6, 7, 0, 5]])
    Z[3, 2] = np.hypot(9.5, 0.205)
    assert audit(Z, X, "centroid").valid
    assert audit(Z[[0, 2, 1, 3]], X, "centroid").reason == (
        "Row 1 joins clusters 3 and 4, 1.01 apart, but 2 and 5 are only 0.9 apart."
    )


@every_method
def test_ties_that_change_no_cluster_are_not_ambiguous(method):
    # Repeated points, and two pairs that are equally close but share nothing.
    X = np.c_[[0] * 5 + [100, 101, 300, 301] + [1000] * 3]
    for y in (X, pdist(X)):
        assert outcome(audit(hierarchy.linkage(X, method), y, method)) == (None, [])


def test_repeated_rows_need_not_be_exactly_zero_apart():
    X = np.array([[1, 1]] * 3 + [[1, 0]])
    for metric in ("cosine", "russellrao"):
        Z = hierarchy.linkage(X, "average", metric)
        assert outcome(audit(Z, X, "average", metric)) == (None, [])
    y = pdist(X, "cosine")
    assert outcome(audit(hierarchy.linkage(y, "average"), y, "average")) == (None, [])


@pytest.mark.parametrize("y", [[1.0, 1, 1], [0.0, 0, 1]])
def test_ties_among_unequal_rows_of_distances_are_ambiguous(y):
    assert outcome(audit(hierarchy.linkage(y, "average"), y, "average")) == (None, [0])


@pytest.mark.parametrize(
    ("metric", "kwargs"),
    [
        ("cosine", {}),
        ("correlation", {}),
        ("jaccard", {}),
        ("minkowski", {"p": 3}),
        ("cityblock", {"w": [1, 2, 3, 4, 5]}),
        (lambda u, v, power: np.abs(u - v).sum() ** power, {"power": 0.5}),
    ],
)
def test_metrics_and_their_keywords(metric, kwargs):
    X = tied(80, features=5)
    X = X[np.ptp(X, axis=1) > 0]
    Z = hierarchy.linkage(pdist(X, metric, **kwargs).clip(0), "average")
    assert audit(Z, X, "average", metric, **kwargs).valid
    assert not audit(Z, X, "average").valid


@every_method
@pytest.mark.parametrize("scale", [1e-300, 1e-200, 1e200, 1e300])
def test_extreme_magnitudes(method, scale):
    X = tied(40)
    Z = hierarchy.linkage(X, method)
    expected = naive_audit(Z, X, method)
    Z[:, 2] *= scale
    for y in (scale * X, scale * pdist(X)):
        assert outcome(audit(Z, y, method)) == expected
        assert audit(Z * [1, 1, 0, 1], y, method).row == np.flatnonzero(Z[:, 2])[0]


def test_float32_trees():
    X = continuous(50)
    Z = hierarchy.linkage(X, "average").astype(np.float32)
    assert audit(Z, X, "average").valid
    assert not audit(Z.astype(float), X, "average").valid
    assert audit(Z.astype(float), X, "average", rtol=1e-5).valid


def test_data_as_users_hold_it_is_left_unchanged():
    X = tied(30)
    Z = hierarchy.linkage(X, "ward")
    X.flags.writeable = Z.flags.writeable = False
    expected = audit(Z, X, "ward")
    assert audit(Z.tolist(), X.astype(int).tolist(), "ward") == expected
    assert audit(pd.DataFrame(Z), pd.DataFrame(X), "ward") == expected
    assert audit(np.asfortranarray(Z), np.asfortranarray(X, np.float32), "ward") == expected


def test_reports_read_well():
    X = np.c_[[0, 1, 2, 9]]
    Z = hierarchy.linkage(X, "average")
    assert isinstance(report := audit(Z, X, "average"), AuditReport)
    assert str(report) == (
        "Valid average linkage of 4 observations: every merge joins a closest pair at the stated "
        "height.\nA tie-break decided 1 of the 3 merges (row 0); another could give other clusters."
    )
    assert repr(audit([[0, 1, 1 + 2e-8, 2]], [1.0], "single")) == (
        "Not a valid single linkage of 2 observations. Row 0 states a height of 1.00000002, but "
        "clusters 0 and 1 are 1 apart."
    )
    assert str(audit([[1, 0, 1, 2]], [1.0], "ward")).endswith("No merge hangs on a tie-break.")
    line = np.c_[range(2000)]
    assert len(str(audit(linkage(line), line, "single"))) < 250


@pytest.mark.parametrize(
    "Z",
    [
        [],
        [0, 1, 1, 2],
        [[0, 1, 1], [2, 3, 2]],
        [[0, 1, 1, 2]],
        [[0, 0, 1, 2], [2, 3, 2, 3]],
        [[0, 1, 1, 2], [1, 3, 2, 3]],
        [[0, 3, 1, 2], [1, 2, 2, 3]],
        [[0, -1, 1, 2], [2, 3, 2, 3]],
        [[0, 1.5, 1, 2], [2, 3, 2, 3]],
        [[0, 1, np.nan, 2], [2, 3, 2, 3]],
        [[0, 1, -1, 2], [2, 3, 2, 3]],
        [[0, 1, 1, 2], [2, 3, 2, 2]],
    ],
)
def test_malformed_trees_are_refused(Z):
    with pytest.raises(ValueError, match=r"Linkage|leaves"):
        audit(Z, [[0], [1], [3]], "single")


@pytest.mark.parametrize(
    ("y", "method", "kwargs", "message"),
    [
        ([1.0], "Ward", {}, "Invalid method"),
        ([np.nan], "single", {}, "observations 0 and 1"),
        ([[0], [np.inf]], "single", {}, "row 1"),
        ([[0], [1]], "ward", {"metric": "cityblock"}, "Euclidean"),
        ([[0], [1]], "single", {"metric": lambda u, v: np.nan}, "observations 0 and 1"),
        ([1.0], "single", {"rtol": -1}, "rtol"),
        ([1.0], "single", {"workers": 0}, "workers"),
    ],
)
def test_bad_arguments_are_refused(y, method, kwargs, message):
    with pytest.raises(ValueError, match=message):
        audit([[0, 1, 1, 2]], y, method, **kwargs)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize("ties", ["scipy", "canonical"])
@pytest.mark.parametrize("shift", [0, -9])
def test_negative_distances_give_negative_heights_that_are_checked(method, ties, shift):
    rng = np.random.default_rng(0)
    for y in (rng.normal(size=435) + shift, rng.integers(-3, 4, 435) + shift):
        Z = linkage(y, method, ties=ties)
        assert Z[0, 2] < 0
        assert audit(Z, y, method).valid
        D = squareform(y)
        assert audit(Z, np.c_[:30], method, lambda u, v, D=D: D[int(u[0]), int(v[0])]).valid
        Z[0, 2] *= 2
        assert audit(Z, y, method).row == 0


def chain(n):
    """Points on a line, and their single linkage."""
    rows = np.arange(n - 1)
    return np.c_[rows + 1, np.r_[0, n + rows[:-1]], np.ones(n - 1), rows + 2], np.c_[range(n)]


def test_too_little_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 1 << 20)
    with pytest.raises(MemoryError, match="Auditing a tree of 30,000"):
        audit(*chain(30_000), "single")


def test_progress_rises_to_the_total():
    calls = []
    audit(*chain(500), "single", progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 499), (499, 499))


def test_ctrl_c_stops_the_replay():
    calls = []

    def metric(u, v):
        calls.append(None)
        if len(calls) == 1000:
            _thread.interrupt_main()
        time.sleep(0)
        return abs(u - v)[0]

    with pytest.raises(KeyboardInterrupt):
        audit(*chain(2000), "single", metric)
    assert len(calls) < 2000 * 1999 // 2
