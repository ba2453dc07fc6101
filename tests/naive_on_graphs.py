"""The greedy algorithm on a graph, from the definitions, and some graphs to try it on."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from naive import METRICS, between
from scipy import sparse


def greedy_on_graph(n, method, touch, distance, canonical_order=None):
    """The merges. `touch` and `distance` take two clusters, as {member: weight}.

    Ties go to the lowest (higher number, lower number); or given the points by rank, to the lowest
    (lower rank, higher rank).
    """
    live, Z = {point: {point: Fraction(1)} for point in range(n)}, []
    rank = {point: k for k, point in enumerate(canonical_order or range(n))}
    known = {}
    while True:
        for a, b in combinations(live, 2):
            if (a, b) not in known:
                known[a, b] = distance(live[a], live[b]) if touch(live[a], live[b]) else None
        pairs = [
            (known[a, b], sorted((rank[a], rank[b])) if canonical_order else (b, a), a, b)
            for a, b in combinations(live, 2)
            if known[a, b] is not None
        ]
        if not pairs:
            return np.array(Z, float).reshape(-1, 4)
        value, _, a, b = min(pairs)
        union = live.pop(a) | live.pop(b)
        halved = method in ("weighted", "median")
        node = n + len(Z)
        live[node] = {k: w / 2 if halved else Fraction(1, len(union)) for k, w in union.items()}
        rank[node] = max(rank[a], rank[b])
        Z.append(
            [*(sorted((a, b), key=rank.get) if canonical_order else (a, b)), value, len(union)]
        )


def greedy_connected(X, graph, method, metric="euclidean", canonical=False):
    rows = [tuple(map(Fraction, row)) for row in X.tolist()]
    apart = [[METRICS[metric](u, v) for v in rows] for u in rows]
    linked = (graph + graph.T).toarray() != 0
    Z = greedy_on_graph(
        len(X),
        method,
        lambda A, B: linked[np.ix_(list(A), list(B))].any(),
        lambda A, B: between(A, B, method, rows, apart),
        sorted(range(len(X)), key=rows.__getitem__) if canonical else None,
    )
    Z[:, 2] **= 0.5 if metric == "euclidean" else 1
    return Z


def random_graph(n, degree, seed=0):
    """Directed, with loops, and often in several components."""
    return sparse.random_array((n, n), density=min(degree / n / 2, 1), rng=seed, format="csr")


def hubs(n, seed=0):
    """Each point has two edges, mostly to the first few."""
    targets = (n * np.random.default_rng(seed).random(2 * n) ** 5).astype(int)
    return sparse.csr_array((np.ones(2 * n), (np.arange(n).repeat(2), targets)), (n, n))
