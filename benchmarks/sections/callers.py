"""Many callers at once, where agglo's own threads find no idle core."""

from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np

import agglo
from harness.checks import check_tree
from harness.inputs import data
from harness.results import Row
from harness.timing import best_of

CALLERS = 8
_request = None  # given to each caller once, so that sending it is not timed


def _receive(*request):
    global _request
    _request = request


def _call(workers):
    return agglo.linkage(*_request, workers=workers)


def _measure(executor, source, form, method, metric):
    request = source.X if form == "points" else source.condensed, method, metric
    with executor(CALLERS, initializer=_receive, initargs=request) as pool:

        def all_call(workers):
            return list(pool.map(_call, [workers] * CALLERS))

        all_call(None)  # starts the pool
        theirs, alone = best_of(partial(all_call, 1))
        ours, trees = best_of(partial(all_call, None))
    assert all(np.array_equal(Z, trees[0]) for Z in trees + alone), "the trees differ"
    return Row(ours, check_tree(trees[0], *request), "agglo, workers=1", theirs, within=1.2)


def callers():
    """Eight callers at once, with the default `workers`"""
    for pool, executor in (("threads", ThreadPoolExecutor), ("processes", ProcessPoolExecutor)):
        for source, form, method, metric in [
            (data("tied", 1000, 10), "points", "complete", "euclidean"),
            (data("continuous", 4000, 10), "condensed", "average", "euclidean"),
            (data("tied", 4000, 10), "condensed", "single", "euclidean"),
            (data("continuous", 3000, 64), "points", "centroid", "euclidean"),
            (data("synthetic embeddings", 3000, 384), "points", "average", "cosine"),
            (data("continuous", 60_000, 2), "points", "ward", "euclidean"),
        ]:
            measure = partial(_measure, executor, source, form, method, metric)
            yield f"{pool}, {method}/{metric}, {form}, {source}", measure
