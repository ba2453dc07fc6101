"""The best time of a few back-to-back calls."""

import time
from functools import partial

import numpy as np

import agglo

from . import settings

ONCE_ABOVE_SECONDS = 5
TWICE_ABOVE_SECONDS = 1
LEAST_SECONDS = 0.1  # a quick call is repeated for this long


def best_of(call, allocates=0, once_above=ONCE_ABOVE_SECONDS):
    """The least seconds that `call` takes, and its result.

    A virtual machine can be many times slower at the first touch of a page that its host has
    taken back. Repeats hide that. For a call that may run only once, `allocates` bytes are
    touched and freed just before it.
    """
    np.ones(allocates, np.uint8)
    best, runs, began = np.inf, 0, time.perf_counter()
    while True:
        start = time.perf_counter()
        result = call()
        stop = time.perf_counter()
        best, runs = min(best, stop - start), runs + 1
        wanted = 1 if best > once_above else 2 if best > TWICE_ABOVE_SECONDS else 3
        if settings.tiny or (runs >= wanted and stop - began > LEAST_SECONDS):
            return best, result
        del result


def pass_seconds(X, metric, points=15_000):
    """The time of `agglo.pdist` for all pairs, scaled from that of so many points."""
    some = X[: settings.size(points)]
    seconds, _ = best_of(partial(agglo.pdist, some, metric, out=agglo.pdist(some, metric)))
    return seconds * (len(X) / len(some)) ** 2
