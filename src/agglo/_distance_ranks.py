"""Orders points that have no coordinates by their distances to one another.

Points are ranked by their sorted distances, lexicographically. Those still tied are compared by
their sorted distances to each class of that ranking, and so on until no class splits: colour
refinement (Weisfeiler and Leman 1968). A round looks only at the pieces that the round before
split off, leaving out the largest, as in Hopcroft (1971); so all rounds together read
O(n^2 log n) distances. Most data needs none: the start of each sorted row settles it.
"""

import random
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, Slots
from ._simd import kernels
from ._ties import RELATIVE_TOLERANCE

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Two mutual neighbours share their least distance, and float32 makes chance ties in the next.
_LEAST_DISTANCES = 4
# Each run costs a scan of the row. Ten tell apart nearly all distinct rows of integer data.
_RUNS = 10
# Whole sorted rows are held for this share of the points: an eighth of the condensed size.
_SHARE_HELD = 1 / 16
_FEWEST_HELD = 1 << 14  # entries; less is not worth a NumPy call
_MOST_HELD = 1 << 23  # entries; sorting more would keep Ctrl-C waiting


class _Ranking:
    """Points in order, in classes that are tied so far. A place is an index into `order`."""

    def __init__(self, job: kernels.Job, points: Indices) -> None:
        self.job = job
        self.order = points.astype(np.int32)
        self.starts = np.zeros(len(points), np.uint8)  # by place: whether a class begins there
        self.starts[0] = 1

    def tied(self) -> Flags:
        """By place: whether its class has another member."""
        joined = self.starts == 0
        joined[:-1] |= joined[1:]
        return joined

    def spans(self, first: int, end: int, longer_than: int) -> list[tuple[int, int]]:
        """The first and end places of the long classes between these places."""
        edges = np.append(first + np.flatnonzero(self.starts[first:end]), end)
        return [(edges[k], edges[k + 1]) for k in np.flatnonzero(np.diff(edges) > longer_than)]

    def split(self, places: Indices, keys: Floats) -> Indices:
        """Split the whole classes at `places` by a row of keys each. Returns how those moved."""
        moved, starts = np.arange(len(places), dtype=np.int32), self.starts[places]
        exact = np.zeros(keys.shape[1])
        kernels.refine_order(self.job, keys, moved, starts, exact, RELATIVE_TOLERANCE)
        # NumPy crashes if it has no memory to widen 32-bit indices by itself.
        indices = moved.astype(np.intp)
        self.order[places], self.starts[places] = self.order[places[indices]], starts
        return indices

    def ranks(self, originals: Indices) -> Indices:
        """By point: the number of its original's class."""
        ranks = np.empty(len(originals), np.intp)
        ranks.put(self.order, self.starts.astype(np.intp).cumsum() - 1)
        return ranks[originals]


def rank_by_distances(source: kernels.Distances) -> Slots:
    """The points from the lowest rank to the highest; those that stay tied, in input order."""
    least, hashes = kernels.sketch_points(source, min(_LEAST_DISTANCES, source.n - 1))
    # Nothing can tell the copies of a point apart, so the first stands for them all.
    _, firsts, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    originals = firsts[copy_of]
    ranking = _Ranking(source.job, np.sort(firsts))
    ranking.split(np.arange(len(firsts)), least.take(ranking.order, axis=0))

    unsettled = _split_by_runs(source, ranking)
    before = np.zeros(source.n, np.intp)
    _split_by_rows(source, ranking, unsettled, np.arange(source.n), np.array([source.n]))
    ranks = ranking.ranks(originals)
    while (tied := ranking.tied()).any() and ranks.max() > before.max():
        _split_by_rows(source, ranking, tied, *_new_classes(before, ranks))
        before, ranks = ranks, ranking.ranks(originals)
    return np.argsort(ranks, kind="stable").astype(np.int32)


def _split_by_runs(source: kernels.Distances, ranking: _Ranking) -> Flags:
    """Split by the first distinct distances and their counts. Marks the ties that more may end."""
    unsettled = ranking.tied()
    if len(places := np.flatnonzero(unsettled)):
        tied = ranking.order[places]
        # Neighbouring rows are read together, and without gaps in about half the time.
        points = np.arange(source.n, dtype=np.int32) if 2 * len(tied) > source.n else np.sort(tied)
        keys = kernels.first_runs(source, points, _RUNS, RELATIVE_TOLERANCE)
        keys = keys[np.searchsorted(points, tied)]
        unsettled[places] = keys[ranking.split(places, keys), -1] > 0
    return unsettled & ranking.tied()


def _new_classes(before: Indices, ranks: Indices) -> tuple[Indices, Indices]:
    """The members and sizes of the pieces into which classes split, by size and then by rank.

    The largest piece of each is left out: distances to it follow from those to the others.
    """
    sizes = np.bincount(ranks)
    parents = np.empty_like(sizes)
    parents[ranks] = before
    pieces = np.flatnonzero(np.bincount(parents)[parents] > 1)
    pieces = pieces[np.lexsort((-sizes[pieces], parents[pieces]))]
    chosen = np.zeros(len(sizes), bool)
    chosen[pieces[1:]] = np.diff(parents[pieces]) == 0
    members = np.flatnonzero(chosen[ranks])
    members = members[np.lexsort((ranks[members], sizes[ranks[members]]))]
    return members, np.sort(sizes[chosen])


def _split_by_rows(
    source: kernels.Distances,
    ranking: _Ranking,
    unsettled: Flags,
    columns: Indices,
    sizes: Indices,
) -> None:
    """Split the marked classes by their sorted distances to each group of `columns` in turn."""
    groups = list(zip(*np.unique(sizes, return_counts=True), strict=True))

    def signatures(points: Slots) -> Floats:
        rows: Floats = source.rows(points, columns)
        end = 0
        for size, count in groups:  # groups of one size are sorted in one call
            first, end = end, end + size * count
            rows[:, first:end].reshape(len(rows), count, size).sort()
        return rows

    entries = min(max(int(_SHARE_HELD * source.n**2), _FEWEST_HELD), _MOST_HELD)
    held = max(entries // len(columns), 2)
    _split_large_classes(ranking, unsettled, signatures, held)
    places = np.flatnonzero(unsettled & ranking.tied())
    edges = np.append(np.flatnonzero(ranking.starts[places]), len(places))
    first = 0
    while first < len(places):
        end = edges[np.searchsorted(edges, first + held, "right") - 1]
        ranking.split(places[first:end], signatures(ranking.order[places[first:end]]))
        first = end


def _split_large_classes(
    ranking: _Ranking, unsettled: Flags, signatures: Callable[[Slots], Floats], held: int
) -> None:
    """Quicksort classes whose signatures cannot be held at once, until they can or are equal."""
    waiting = ranking.spans(0, len(ranking.order), held)
    pivots = random.Random(0)  # any fixed place is the worst for some sorted lattice
    while waiting:
        first, end = waiting.pop()
        if not unsettled[first]:
            continue
        points = ranking.order[first:end]
        (pivot,) = signatures(points[[int(pivots.random() * len(points))]])
        keys = np.concatenate(
            [
                kernels.departures(signatures(points[k : k + held]), pivot, RELATIVE_TOLERANCE)
                for k in range(0, len(points), held)
            ]
        )
        unsettled[first:end] = keys[ranking.split(np.arange(first, end), keys), 0] != 0
        waiting += ranking.spans(first, end, held)
