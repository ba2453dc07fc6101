"""Data that defeats naive trees and searches, and how its cost grows."""

from functools import cache, lru_cache, partial
from itertools import product

import agglo
from harness.checks import check_sample
from harness.inputs import EMBEDDING_FEATURES, Data, data
from harness.isolated import run_isolated
from harness.results import Row
from harness.timing import best_of

_FEATURES = {
    "sorted": 2,
    "lattice": 2,
    "all equal": 2,
    "pixels": 3,
    "growing gaps": 2,
    "far outliers": 2,
    "offset by 1e9": 2,
}


def awkward():
    """Awkward data beside ordinary data of its size"""

    @cache
    def ordinary_seconds(source, method, metric):
        return best_of(partial(agglo.linkage, source.X, method, metric))[0]

    def measure(source, method, metric):
        kind = "synthetic embeddings" if source.d == EMBEDDING_FEATURES else "continuous"
        theirs = ordinary_seconds(source._replace(kind=kind), method, metric)
        ours, Z = best_of(partial(agglo.linkage, source.X, method, metric))
        checked = check_sample(Z, source.X, method, metric)
        return Row(ours, checked, f"agglo, {kind}", theirs, within=5)

    # One size for each side of the switch from SciPy's ties to canonical ones.
    cases = [
        (data(kind, n, d), method, "euclidean")
        for n, methods in [
            (20_000, ("single", "average", "centroid", "ward")),
            (100_000, ("single", "centroid", "ward")),
        ]
        for (kind, d), method in product(_FEATURES.items(), methods)
    ]
    for kind in ("nearly parallel", "all equal", "far outliers", "offset by 1e9"):
        source = data(kind, 10_000, EMBEDDING_FEATURES)
        cases.append((source, "ward", "euclidean"))
        if kind in ("nearly parallel", "all equal"):
            cases += [(source, "average", "cosine"), (source, "single", "cosine")]
    for source, method, metric in cases:
        yield f"{method}/{metric}, {source}", partial(measure, source, method, metric)


def growth():
    """Ten times the size, under canonical ties"""

    @lru_cache(maxsize=1)
    def runs(source, method, metric):
        tenth = Data(source.kind, source.n // 10, source.d)
        small, large = (
            run_isolated(each.X, method, metric, ties="canonical", repeat=True)
            for each in (tenth, source)
        )
        checked = check_sample(large.Z, source.X, method, metric)
        peer = f"agglo, {tenth.n:,} points"
        return {
            "time": Row(large.seconds, checked, peer, small.seconds),
            "memory": Row(large.peak, checked, peer, small.peak, unit="bytes"),
        }

    def measure(what, *request):
        return runs(*request)[what]

    kinds = {"continuous": 2} | _FEATURES
    cases = [(data(kind, 200_000, d), "ward", "euclidean") for kind, d in kinds.items()]
    cases += [
        (data("continuous", 200_000, 2), method, "euclidean") for method in ("single", "centroid")
    ]
    cases += [
        (data(kind, 20_000, EMBEDDING_FEATURES), "average", "cosine")
        for kind in ("synthetic embeddings", "nearly parallel")
    ]
    for (source, method, metric), what in product(cases, ("time", "memory")):
        yield f"{method}/{metric}, {source}, {what}", partial(measure, what, source, method, metric)
