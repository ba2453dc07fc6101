"""Any metric in linear memory, in passes: the time that `agglo.pdist` takes for all pairs."""

from functools import cache, lru_cache, partial
from itertools import product

import numpy as np
from scipy.spatial.distance import pdist

import agglo
from harness.checks import audited, check_tree
from harness.inputs import data
from harness.isolated import run_isolated
from harness.results import Row
from harness.settings import size
from harness.timing import best_of, pass_seconds

_FINGERPRINTS = "synthetic molecules", 2048, "average", "jaccard", 3
_CASES = [  # and the passes allowed
    ("synthetic embeddings", 384, "average", "euclidean", 3),
    ("synthetic embeddings", 384, "complete", "cosine", 2),
    _FINGERPRINTS,
    ("synthetic molecules", 2048, "complete", "jaccard", 3.5),
    ("continuous", 64, "weighted", "cityblock", 3),
    ("noise", 64, "average", "euclidean", 5),
]


@cache
def _pass_seconds(source, metric):
    return pass_seconds(source.X, metric)


@lru_cache(maxsize=1)
def _checked_run(source, method, metric):
    run = run_isolated(source.X, method, metric)
    return run, check_tree(run.Z, source.X, method, metric)


def _time(source, method, metric, passes):
    run, checked = _checked_run(source, method, metric)
    return Row(run.seconds, checked, "a pass", _pass_seconds(source, metric), within=passes)


def _memory(source, method, metric):
    run, checked = _checked_run(source, method, metric)
    held = source.X.size / 8 if source.X.dtype == bool else 8 * source.X.size
    limit = 3 * held + 3000 * source.n + 600e6
    return Row(run.peak, checked, "3x the points + 3 kB each + 600 MB", limit, None, 1, "bytes")


def _low_merges(source, method, metric, limit):
    seconds, Z = best_of(partial(agglo.linkage, source.X, method, metric, max_distance=limit))
    checked = audited(Z, source.X, method, metric, max_distance=limit)
    checked += f"; {np.isfinite(Z[:, 2]).mean():.0%} of the merges"
    return Row(seconds, checked, "a pass", _pass_seconds(source, metric), within=1.3)


def _single(source):
    some = source.X[: size(1500)]
    theirs = best_of(partial(pdist, some, "jaccard"))[0] * (source.n / len(some)) ** 2
    ours, Z = best_of(partial(agglo.linkage, source.X, "single", "jaccard"))
    checked = check_tree(Z, source.X, "single", "jaccard")
    return Row(ours, checked, "SciPy's pdist, scaled", theirs, 1500)


def general():
    """Rows and lists"""
    runs = [*product((30_000, 100_000, 300_000), _CASES), (500_000, _FINGERPRINTS)]
    for n, (kind, d, method, metric, passes) in runs:
        source = data(kind, n, d)
        case = f"{method}/{metric}, {source}"
        yield f"{case}, time", partial(_time, source, method, metric, passes)
        yield f"{case}, memory", partial(_memory, source, method, metric)
    source = data("synthetic molecules", 50_000, 2048)
    case = f"average/jaccard up to 0.3, {source}"
    yield case, partial(_low_merges, source, "average", "jaccard", 0.3)
    yield f"single/jaccard, {source}", partial(_single, source)
