"""What a second core gains, and what predicts the gain of many: the share of the time that lies
outside parallel sections, and how long those are."""

from functools import lru_cache, partial
from unittest import mock

import numpy as np

import agglo
from agglo._core.instruction_sets import kernels
from harness.inputs import data, embeddings
from harness.results import Row
from harness.timing import best_of

_MOST_SECTIONS = 1 << 22
_SERIAL = ("centroid", "median")  # each of whose merges waits for the one before


def _with_sections(call):
    """The result, and the seconds of each parallel section."""
    seconds, jobs, new_job = np.empty(_MOST_SECTIONS), [], kernels.Job

    def timed_job(*arguments):
        jobs.append(job := new_job(*arguments))
        job.time_sections(seconds)
        return job

    with mock.patch.object(kernels, "Job", timed_job):
        result = call()
    return result, seconds[: jobs[0].sections if jobs else 0]  # the short cut has no threads


@lru_cache(maxsize=4)
def _run(source, method, metric, workers):
    """The seconds, Z, and the seconds of the sections."""
    call = partial(agglo.linkage, source.X, method, metric, workers=workers)
    seconds, (Z, sections) = best_of(partial(_with_sections, call), once_above=0)
    if workers > 1:
        assert Z.tobytes() == _run(source, method, metric, 1)[1].tobytes(), "other bits"
    return seconds, Z, sections


def _gain(*case):
    goal = None if case[1] in _SERIAL else 1.7
    return Row(_run(*case, 2)[0], "the same bits", "one worker", _run(*case, 1)[0], goal)


def _serial(*case):
    seconds, _, sections = _run(*case, 2)
    lengths = np.sort(np.append(sections, 0))
    by_time = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
    checked = f"median section {1e3 * np.median(lengths):.3g} ms, or {1e3 * by_time:.3g} by time"
    goal = None if case[1] in _SERIAL else 0.1
    return Row(seconds - sections.sum(), checked, "agglo on one", _run(*case, 1)[0], within=goal)


def _crowded(*case):
    return Row(_run(*case, 32)[0], "the same bits", "two workers", _run(*case, 2)[0], within=1.3)


def cores():
    """Threads"""
    cases = [
        *[(data("noise", 10**6, 2), m, "euclidean") for m in ("ward", "single", "centroid")],
        *[(data("continuous", 50_000, 8), m, "euclidean") for m in ("ward", "average", "complete")],
        *[(data("continuous", 100_000, 8), m, "euclidean") for m in ("average", "complete")],
        (embeddings(20_000), "average", "cosine"),
        (embeddings(20_000), "centroid", "euclidean"),
    ]
    measures = {"two workers": _gain, "outside sections": _serial, "32 workers": _crowded}
    for source, method, metric in cases:
        for name, measure in measures.items():
            yield f"{method}/{metric}, {source}, {name}", partial(measure, source, method, metric)
