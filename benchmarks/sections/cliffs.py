"""Random awkward data beside Gaussian noise of its shape, to find where agglo stalls."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

import agglo
from harness.awkwardness import KINDS
from harness.checks import check_sample
from harness.inputs import GEOMETRIC, METHODS
from harness.results import Row
from harness.settings import size
from harness.timing import best_of, pass_seconds

_FEATURES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 384)
_FEWEST, MOST_POINTS = 10_000, 300_000
_ONCE_ABOVE_SECONDS = 0.5
_MANY_FEATURES = 32
_ANGULAR = ("cosine", "correlation")
_METRICS = ("euclidean", "euclidean", "sqeuclidean", "cityblock", *_ANGULAR)
_TIMES_ORDINARY, _PASSES = 5, 3
_GIVEN_UP_AT = 4  # times what is allowed, and a second


@dataclass(frozen=True)
class Case:
    kind: object
    method: str
    metric: str
    n: int
    d: int
    ties: str

    def __str__(self):
        kind = self.kind.__name__.replace("_", " ")
        return f"{self.method}/{self.metric}, {kind} {self.n:,} x {self.d}, {self.ties} ties"


def draw(rng, max_n):
    """`max_n` limits only the cases whose time is quadratic."""
    method = str(rng.choice(METHODS))
    metric = "euclidean" if method in GEOMETRIC else str(rng.choice(_METRICS))
    d = rng.choice([d for d in _FEATURES if d >= 6 * (metric in _ANGULAR)])
    ties = str(rng.choice(["auto", "auto", "canonical"]))
    noise = np.random.default_rng(0).normal(size=(_FEWEST, d))
    if d <= 8 and agglo.explain(noise, method, metric).index == "k-d tree":
        max_n = size(MOST_POINTS)
    n = round(np.exp(rng.uniform(*np.log([min(size(_FEWEST), max_n), max_n]))))
    return Case(KINDS[rng.integers(len(KINDS))], method, metric, n, int(d), ties)


def measure(case, rng):
    X = case.kind(rng, case.n, case.d)
    link = partial(agglo.linkage, method=case.method, metric=case.metric, ties=case.ties)
    ordinary, _ = best_of(partial(link, rng.normal(size=X.shape)), once_above=_ONCE_ABOVE_SECONDS)
    limits = [("agglo, noise", ordinary, _TIMES_ORDINARY)]
    if case.d >= _MANY_FEATURES or case.metric in _ANGULAR:
        limits.append(("a pass", pass_seconds(X, case.metric, 3000), _PASSES))
    peer, theirs, within = max(limits, key=lambda limit: limit[1] * limit[2])
    patience, reports = 1 + _GIVEN_UP_AT * within * theirs, []

    def report(done, total):
        reports.append(time.perf_counter())
        if done < total and reports[-1] - reports[0] > patience:
            raise TimeoutError(f"given up at {done / total:.0%}")

    def call():
        reports.clear()
        return link(X, progress=report)

    try:
        ours, Z = best_of(call, once_above=_ONCE_ABOVE_SECONDS)
    except TimeoutError as error:
        return Row(patience, str(error), peer, theirs, within=within)
    checked = check_sample(Z, X, case.method, case.metric, case.ties)
    silence = np.diff(reports).max()  # Ctrl-C is looked for whenever progress is reported
    return Row(ours, f"{checked}; silent for {silence:.2f} s", peer, theirs, within=within)
