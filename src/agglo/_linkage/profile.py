"""Surveys points with many features: where they lie, and what would make a search slow."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Slots, largest_magnitude, row_chunks
from .._core.instruction_sets import kernels
from .._input.metrics import Prepared
from .plan import Hazards
from .ranks import Classes, equal_rows

_SAMPLE_FOR_ORIGIN = 255
_SCOUTS = 16  # points whose distances to all others are measured
_SCOUTS_TO_WARN = 3  # a smaller share of the points cannot slow the whole by much
_CROWD = 24  # neighbours that a list of candidates cannot tell apart
# Unit rows this close are one direction. Centring a row for correlation magnifies its rounding by
# the ratio of its mean to its spread, and this allows for a ratio of a few thousand.
_PARALLEL = 2.0**-40


class Screening(NamedTuple):
    origin: Floats  # amid the data, and not moved by outliers
    largest: float  # no coordinate is farther from it


def _means(prepared: Prepared, rows: slice | Slots) -> Floats:
    X: Floats = prepared.points[rows]
    return X / np.sqrt((X * X).sum(axis=1, keepdims=True)) if prepared.formula == "cosine" else X


def screening_for(prepared: Prepared) -> Screening:
    sample = _means(prepared, slice(None, None, -(-len(prepared.points) // _SAMPLE_FOR_ORIGIN)))
    largest = 1.0 if prepared.formula == "cosine" else largest_magnitude(prepared.points)
    return Screening(np.sort(sample, axis=0)[len(sample) // 2], 2 * largest)


def survey(job: kernels.Job, prepared: Prepared, distinct: Slots, origin: Floats) -> Hazards:
    """Judge by a few points' exact distances, so that every machine decides alike."""
    scouts = distinct[len(distinct) // (2 * _SCOUTS) :: -(-len(distinct) // _SCOUTS)]
    if len(distinct) <= 2 * _CROWD:
        return Hazards()
    crowd = min(len(distinct) - 1, max(_CROWD, len(distinct) // 50))
    nearest, near = np.empty((len(scouts), crowd + 1)), []
    twice = 2 if prepared.formula == "euclidean" else 4  # the others are squares
    for row, column in zip(nearest, prepared.open(job).rows(distinct, scouts).T, strict=True):
        distances = np.partition(column, crowd)
        row[:] = np.sort(distances[: crowd + 1])
        near.append(int(np.count_nonzero(distances <= twice * row[4])))
    keys = nearest**2 if prepared.formula == "euclidean" else nearest
    norms = ((_means(prepared, scouts) - origin) ** 2).sum(axis=1)
    noise = kernels.cosine_noise(prepared.points.shape[1]) * (prepared.formula == "cosine")
    blur = 2.0**-22 * (prepared.points.shape[1] + 32) * norms + 4 * noise
    crowded = keys[:, _CROWD] - keys[:, 1] <= blur
    repeated = (np.diff(nearest[:, : _CROWD + 1]) == 0).any(axis=1)
    signs = crowded, crowded & (keys[:, 1] <= 100 * blur), 1e-9 * nearest[:, -1] < noise, repeated
    tied, fine, noisy, on_grid = (bool(sign.sum() >= _SCOUTS_TO_WARN) for sign in signs)
    return Hazards(tied, fine, noisy, on_grid, sorted(near)[2 * len(near) // 3])


def parallel_rows(job: kernels.Job, prepared: Prepared) -> Classes:
    """The classes of rows whose cosine distances are all tied with 0."""
    directions = np.empty_like(prepared.points)
    for rows in row_chunks(directions):
        directions[rows] = _means(prepared, rows)
    features = directions.shape[1]
    within = math.sqrt(kernels.cosine_noise(features) / features) / 2
    classes = equal_rows(job, directions, within)
    if classes.count == len(directions):
        return classes
    # Only a crowd is worth heights rounded to 0. Classes chain, so they may be wider than a step.
    largest = np.diff(np.flatnonzero(classes.starts), append=len(directions)).max()
    later = np.flatnonzero(classes.starts == 0)
    firsts = classes.firsts().take(np.cumsum(classes.starts, dtype=np.intp).take(later) - 1)
    members = classes.order.take(later)
    if largest > _CROWD and all(
        np.abs(directions.take(members[rows], 0) - directions.take(firsts[rows], 0)).max() <= within
        for rows in row_chunks(directions[: len(later)])
    ):
        return classes
    return equal_rows(job, directions, _PARALLEL)
