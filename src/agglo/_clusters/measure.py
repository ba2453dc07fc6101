"""Distances from observations to clusters, in linear memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from .._core.arrays import Floats, Slots, row_chunks, take_rows
from .._core.instruction_sets import kernels
from .._core.resources import Progress, reporting, thread_count
from .._input.points import Points
from .._input.prepared import Prepared
from .._input.read import Source, opened
from .._tree.labels import grouped
from .cut import ROUNDING

Rule = Literal["least", "greatest", "mean", "squares"]

_RESULTS_PER_POINT = 128  # held at a time: 1 kB, and enough to score 128 clusters in one pass
_FEWEST_RESULTS = 1 << 20


class Members(NamedTuple):
    """Clusters, none of them empty."""

    points: Slots
    labels: Slots  # by member, from 0
    shares: Floats  # by member: its weight in the mean of its cluster
    clusters: int

    def totals(self, values: Floats) -> Floats:
        """By cluster, the sum of the members' values."""
        return np.asarray(np.bincount(self.labels, values, self.clusters))


def members_of(
    points: NDArray[np.integer], labels: Slots, weights: Floats | None = None
) -> Members:
    """The labels, and perhaps the weights, are by member."""
    weights = np.ones(len(points)) if weights is None else weights
    totals = np.bincount(labels, weights)
    shares = weights / totals[labels]
    return Members(points.astype(np.int32), labels.astype(np.int32), shares, len(totals))


def one_cluster(points: NDArray[np.integer], weights: Floats | None = None) -> Members:
    return members_of(points, np.zeros(len(points), np.int32), weights)


def first_least(values: Floats) -> NDArray[np.intp]:
    """Along the first axis, the first that is the least but for rounding."""
    least = values.min(axis=0)
    return np.asarray((values <= least + ROUNDING * np.abs(least)).argmax(axis=0))


def without_spreads(squares: Floats, spreads: Floats) -> Floats:
    """From the mean squares of the distances to clusters, the distances to their centres."""
    return np.sqrt(np.maximum(squares - spreads[:, None], 0))


class Centres(NamedTuple):
    """Where a distance is a multiple of a squared length, its mean over a cluster follows from the
    cluster's centre and spread, without any pair."""

    means: Floats
    spreads: Floats


class Ruler:
    """Its distances are the user's times 2 ** exponent."""

    def __init__(self, source: Source, distances: kernels.Distances) -> None:
        self.distances, self.job, self.exponent = distances, distances.job, source.exponent
        self.prepared: Prepared | None = None  # if clusters have centres
        if isinstance(source, Points) and not callable(source.metric):
            self.prepared = source.prepared if source.prepared.are_coordinates else None

    def points_at_once(self, members: Members) -> int:
        return max(_RESULTS_PER_POINT * self.distances.n, _FEWEST_RESULTS) // members.clusters

    def to_clusters(
        self, members: Members, points: Slots, rule: Rule = "mean"
    ) -> Iterator[tuple[slice, Floats]]:
        """For one part of the points after another, their distances by cluster and point."""
        centres = self._centres(members) if rule == "mean" and self._is_a_square else None
        for part in self._parts(members, points):
            if centres:
                yield part, self._by_centres(centres, points[part]) + centres.spreads[:, None]
            else:
                yield part, kernels.to_clusters(self.distances, *members, points[part], rule)

    def to_centres(self, members: Members, points: Slots) -> Iterator[tuple[slice, Floats]]:
        """`to_clusters`, for the distances to their centres, were the metric Euclidean."""
        if self.prepared and self.prepared.formula == "euclidean":
            centres = self._centres(members)
            for part in self._parts(members, points):
                yield part, np.sqrt(self._by_centres(centres, points[part]))
        else:
            spreads = self.spreads(members)
            for part, squares in self.to_clusters(members, points, "squares"):
                yield part, without_spreads(squares, spreads)

    def _parts(self, members: Members, points: Slots) -> Iterator[slice]:
        step = self.points_at_once(members)
        for start in range(0, len(points), step):
            if len(points) > step:
                self.job.begin(start / len(points), min(step, len(points) - start) / len(points))
            yield slice(start, start + step)

    def among(self, members: Members) -> Iterator[tuple[slice, Floats]]:
        """`to_clusters` for the members themselves, which must weigh alike."""
        if self._is_a_square or members.clusters > _RESULTS_PER_POINT:
            return self.to_clusters(members, members.points)
        sums = kernels.sums_among(self.distances, members.points, members.labels, members.clusters)
        sums /= np.bincount(members.labels)[:, None]
        return iter([(slice(None), sums)])

    def within(self, members: Members, rule: Rule = "mean") -> Floats:
        """For each member of one cluster, its distance to that."""
        parts = (
            self.among(members)
            if rule == "mean"
            else self.to_clusters(members, members.points, rule)
        )
        return np.concatenate([distances[0] for _, distances in parts])

    def spreads(self, members: Members) -> Floats:
        """By cluster, the mean square of the distances to its centre, were they Euclidean."""
        spreads = np.empty(members.clusters)
        for k, own in enumerate(np.split(*grouped(members.labels, members.clusters))[1:]):
            cluster = one_cluster(members.points[own], members.shares[own])
            spreads[k] = (cluster.shares * self.within(cluster, "squares")).sum() / 2
        return spreads

    @property
    def _is_a_square(self) -> bool:
        return self.prepared is not None and self.prepared.formula in ("sqeuclidean", "cosine")

    @cached_property
    def _places(self) -> Floats:
        """Points whose squared lengths apart are the distances, or their squares."""
        assert self.prepared is not None
        X: Floats = self.prepared.points
        places = np.empty_like(X)
        origin = np.median(X[:: 1 + len(X) // 100], axis=0)
        for rows in row_chunks(X):
            if self.prepared.formula == "cosine":
                places[rows] = X[rows] / np.sqrt(2 * np.square(X[rows]).sum(axis=1, keepdims=True))
            else:
                places[rows] = X[rows] - origin
        return places

    def _centres(self, members: Members) -> Centres:
        """Each from one of its members, so that equal points have their own place and no spread."""
        labels, count = members.labels.astype(np.intp), len(members.points)
        anchors = np.empty(members.clusters, np.intp)
        anchors[labels] = members.points
        means, gaps = self._places[anchors], take_rows(self._places, members.points)
        for some in row_chunks(gaps):
            gaps[some] -= means[labels[some]]
        offsets = csr_array((members.shares, (labels, np.arange(count)))) @ gaps
        squares = np.empty(count)
        for some in row_chunks(gaps):
            squares[some] = np.square(gaps[some] - offsets[labels[some]]).sum(axis=1)
        return Centres(means + offsets, members.totals(members.shares * squares))

    def _by_centres(self, centres: Centres, points: Slots) -> Floats:
        count = len(centres.means)
        both = np.concatenate([centres.means, self._places.take(points, axis=0)])
        squares = Prepared(both, "sqeuclidean").open(self.job)
        return kernels.between(squares, np.arange(count), np.arange(count, len(both)))


@contextmanager
def measuring(source: Source, workers: int | None, progress: Progress) -> Iterator[Ruler]:
    source = source.in_safe_range()
    with (
        reporting(progress, source.n, "row") as report,
        kernels.Job(thread_count(workers, source.cost), report) as job,
        opened(source, job, checked=True) as distances,
    ):
        yield Ruler(source, distances)
