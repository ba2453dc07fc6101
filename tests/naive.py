"""The greedy algorithm: search all pairs, merge the closest, repeat."""

import math
from fractions import Fraction
from itertools import combinations

import numpy as np
from sample_points import GEOMETRIC
from scipy.spatial.distance import cdist


def _square(u, v):
    return sum((a - b) ** 2 for a, b in zip(u, v, strict=True))


METRICS = {
    "euclidean": _square,  # the root is taken of the heights, so not for average or weighted
    "sqeuclidean": _square,
    "cityblock": lambda u, v: sum(abs(a - b) for a, b in zip(u, v, strict=True)),
    "chebyshev": lambda u, v: max(abs(a - b) for a, b in zip(u, v, strict=True)),
    "hamming": lambda u, v: Fraction(sum(a != b for a, b in zip(u, v, strict=True)), len(u)),
    "jaccard": lambda u, v: Fraction(
        sum(bool(a) != bool(b) for a, b in zip(u, v, strict=True)),
        max(1, sum(bool(a or b) for a, b in zip(u, v, strict=True))),
    ),
}


def between(A, B, method, rows, apart):
    """From the method's definition, with no update formula. A cluster is {member: weight}."""
    if method in GEOMETRIC:
        a, b = ([sum(w * rows[i][k] for i, w in C.items()) for k in range(len(rows[0]))]
                for C in (A, B))  # fmt: skip
        factor = Fraction(2 * len(A) * len(B), len(A) + len(B)) if method == "ward" else 1
        return factor * _square(a, b)
    if method in ("single", "complete"):
        return (min if method == "single" else max)(apart[i][j] for i in A for j in B)
    return sum(A[i] * B[j] * apart[i][j] for i in A for j in B)


def greedy_linkage(X, method, metric="euclidean"):
    """The canonical tree, in exact fractions. A cluster ranks as its largest member."""
    rows = [tuple(map(Fraction, row)) for row in X.tolist()]
    apart = [[METRICS[metric](u, v) for v in rows] for u in rows]
    node = sorted(range(len(rows)), key=rows.__getitem__)
    live = {rank: {point: Fraction(1)} for rank, point in enumerate(node)}
    pairs = {
        (x, y): between(live[x], live[y], method, rows, apart) for x, y in combinations(live, 2)
    }
    Z = []
    while pairs:
        value, (x, y) = min((value, pair) for pair, value in pairs.items())
        A, B = live.pop(x), live.pop(y)
        if method in ("weighted", "median"):
            union = {point: weight / 2 for point, weight in (A | B).items()}
        else:
            union = dict.fromkeys(A | B, Fraction(1, len(A) + len(B)))
        height = math.sqrt(value) if metric == "euclidean" else float(value)
        Z.append([node[x], node[y], height, len(union)])
        pairs = {pair: value for pair, value in pairs.items() if x not in pair}
        for z, other in live.items():
            pairs[min(y, z), max(y, z)] = between(union, other, method, rows, apart)
        live[y], node[y] = union, len(rows) + len(Z) - 1
    return np.array(Z, float)


def assert_greedy(Z, X, method):
    """Each row of Z joins the closest two clusters, by Lance and Williams's Euclidean updates."""
    n, power = len(X), 2 if method in GEOMETRIC else 1
    apart, sizes, slots = cdist(X, X) ** power, np.ones(n), list(range(n))
    np.fill_diagonal(apart, np.inf)
    for first, second, height, _ in Z:
        x, y = slots[int(first)], slots[int(second)]
        a, b, c, nx, ny = apart[x], apart[y], apart[x, y], sizes[x], sizes[y]
        np.testing.assert_allclose([c, apart.min()], height**power, rtol=1e-9)
        share = 0.5 if method in ("weighted", "median") else nx / (nx + ny)
        if method in ("single", "complete"):
            union = (np.minimum if method == "single" else np.maximum)(a, b)
        elif method == "ward":
            union = ((nx + sizes) * a + (ny + sizes) * b - sizes * c) / (nx + ny + sizes)
        else:
            union = share * a + (1 - share) * b - (power - 1) * share * (1 - share) * c
        apart[y] = apart[:, y] = union
        apart[x] = apart[:, x] = apart[y, y] = np.inf
        sizes[y] += nx
        slots.append(y)
