"""Draws random calls of linkage, and checks each against SciPy or the canonical promises.

    python tests/fuzz.py --cases 1000 --seed 0

A failure prints its number; ``--first NUMBER --cases 1`` with the same seed runs it alone.
"""

import argparse
import sys
import time
import traceback
import warnings
from dataclasses import dataclass, field

import numpy as np
import sample_points as samples
import tree_checks as checks
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import agglo

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda y: np.repeat(y, 2, axis=-1)[..., ::2],
    "reversed": lambda y: np.flip(np.flip(y).copy()),
    "swapped": lambda y: y.astype(y.dtype.newbyteorder()),
}
# Scaling these rounds their smallest distances by more than the canonical tolerance.
BEYOND_THE_TOLERANCE = ("offset", "nearly_parallel", "below_float32", "growing_gaps", "outliers")


@dataclass
class Case:
    method: str
    metric: str
    shape: str
    n: int
    d: int
    dtype: str
    layout: str
    interface: str
    ties: str
    workers: int
    planned: bool
    kwargs: dict = field(default_factory=dict)
    index: str | None = None


def draw_case(rng, largest):
    def pick(*options):
        return options[rng.integers(len(options))]

    method, metric, _ = pick(*samples.PATHS)
    if rng.random() < 0.4:
        method, metric = pick(*samples.COMBINATIONS)
    planned = rng.random() < 1 / 3  # above the short cut for small input, and with nothing forced
    fewest, most = (513, largest) if planned else (2, largest if rng.random() < 0.1 else 500)
    n = round(np.exp(rng.uniform(np.log(fewest), np.log(most))))
    d = int(np.exp(rng.uniform(0, np.log(pick(6, 6, 30, 150))))) + (metric == "correlation")
    if metric == "mahalanobis":
        d = min(d, 12, n - 1)
    case = Case(
        method,
        metric,
        pick(*samples.SHAPES, *samples.TIED).__name__,
        n,
        d,
        dtype=pick("float64", "float64", "float32"),
        layout=pick("C", "C", *LAYOUTS),
        interface=pick("points", "points", "points", "condensed", "precomputed"),
        ties=pick("scipy", "scipy", "canonical"),
        workers=pick(1, 1, 2, 3),
        planned=planned,
    )
    if case.shape in ("offset", "below_float32") or metric == "mahalanobis":
        case.dtype = "float64"  # float32 would flatten their rows or columns
    if metric == "minkowski":
        case.kwargs["p"] = pick(0.5, 1, 2, 3, np.inf)
    if metric in ("euclidean", "cityblock", "chebyshev", "hamming") and rng.random() < 0.1:
        case.kwargs["w"] = (rng.integers(1, 4, d) / 2).tolist()
    return case


def check(case, rng):
    method, metric, kwargs = case.method, case.metric, case.kwargs
    X = samples.draw(getattr(samples, case.shape), case.n, case.d, metric, rng.integers(2**32))
    if metric == "mahalanobis" and np.linalg.matrix_rank(X - X.mean(axis=0)) < case.d:
        X += rng.normal(size=X.shape)  # it has no inverse covariance
    if case.interface == "points":
        y = X.astype(case.dtype)
        if metric == "correlation" and not np.ptp(y, axis=1).all():  # the cast made a row constant
            y = X
        X = y.astype(float)
    else:
        distances = checks.scipy_distances(X, metric, **kwargs).astype(case.dtype)
        y = distances if case.interface == "condensed" else squareform(distances)
        metric, kwargs = "precomputed", {}
    if not case.planned:
        case.index = rng.choice([None, *checks.indexes_for(y, method, metric, **kwargs)])

    def run(y, workers=case.workers):
        y = LAYOUTS[case.layout](y)
        if case.index is None:
            return agglo.linkage(y, method, metric, ties=case.ties, workers=workers, **kwargs)
        return checks.forced(y, method, metric, case.index, case.ties, workers, **kwargs)

    Z = run(y)
    checks.assert_well_formed(Z, case.n, monotone=method in samples.REDUCIBLE)
    if case.workers > 1:
        checks.assert_same_bits(run(y, workers=1), Z)
    if case.ties == "scipy":
        if case.interface == "points":
            checks.assert_same_tree(Z, checks.scipy_tree(X, method, metric, **kwargs))
        else:
            checks.assert_same_bits(Z, hierarchy.linkage(distances, method))
        return
    report = agglo.audit(Z, y, method, metric, **kwargs)
    assert report.valid, report
    if case.interface == "points":
        rounds = case.dtype == "float64" and case.shape not in BEYOND_THE_TOLERANCE
        scale = np.exp(rng.uniform(-5, 5)) if rounds else 2.0 ** rng.integers(-9, 9)
        checks.assert_invariant(run, X, metric, rng, scale, rounds * scale * rng.normal())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--largest", type=int, default=6000, help="the most points in a case")
    options = parser.parse_args()
    if not checks.SCIPY_IS_THE_REFERENCE:
        parser.error("this needs SciPy's x86-64 Linux wheel, whose rounding agglo follows")
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", hierarchy.ClusterWarning)
    failures, start = 0, time.perf_counter()
    for number in range(options.first, options.first + options.cases):
        rng = np.random.default_rng([options.seed, number])
        case = draw_case(rng, options.largest)
        try:
            check(case, rng)
        except Exception as error:
            if options.cases == 1:
                traceback.print_exc()
            failures += 1
            reason = " ".join(repr(error).replace("\\n", " ").split())[:160]
            print(f"{number}: {case}\n    {reason}", flush=True)
    print(f"{failures} of {options.cases} cases failed, in {time.perf_counter() - start:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
