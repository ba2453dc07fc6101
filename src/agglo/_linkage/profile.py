"""What the planner may know of the input. Each part is worked out when it is first asked for.

Only exact distances count, so that every machine decides alike.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import (
    ENTRIES_AT_ONCE,
    Floats,
    Slots,
    as_floats,
    bytes_in,
    largest_magnitude,
    row_chunks,
    width_of,
)
from .._core.instruction_sets import kernels
from .._core.resources import require_memory
from .._input.given import GivenDistances
from .._input.graphs import Graph
from .._input.points import Points
from .._input.prepared import Prepared
from .._input.read import Source
from .._input.sparse import SparsePoints
from . import tuning
from .unit import Unit

_WEIGHED = ("average", "centroid", "ward")  # copies of a row change nothing in the other methods


class Classes(NamedTuple):
    """Rows in order, in classes of equal ones."""

    order: Slots
    starts: NDArray[np.uint8]  # by place in the order: whether a class begins there
    distinct: int

    def firsts(self) -> Slots:
        return self.order[self.starts.view(bool)]


class Frame(NamedTuple):
    """Where the dot-product filter puts its float32 coordinates."""

    origin: Floats  # amid the data, and not moved by outliers
    largest: float  # no coordinate is farther from it
    in_bytes: bool = False  # whether to filter in bytes first, even where that is slower


class Spread(NamedTuple):
    """What a sample of the points shows."""

    ties: int = 0  # how many neighbours are commonly tied for nearest
    blurred: float = 0  # the share of the points that float32 cannot tell from the nearest
    noisy: bool = False  # SciPy's rounding would show in many heights, which are then replayed
    on_grid: bool = False  # some neighbours are exactly as near as others
    near: float = math.inf  # points within twice a neighbour's distance, which a k-d tree visits


class Profile:
    """Under canonical ties, `source` has the points in the order of their ranks."""

    def __init__(
        self, job: kernels.Job, source: Source | Graph, method: str, canonical: bool
    ) -> None:
        self.job, self.method, self.canonical, self.n = job, method, canonical, source.n
        self.source = source = source.in_safe_range() if isinstance(source, Points) else source
        self.ranked: Classes | None = None
        self.key_bytes = 0
        if canonical and isinstance(source, Points):
            require_memory(bytes_in(source.X) + 32 * source.n, "Sorting the points")
            keys = as_floats(source.sort_keys(), "y")
            self.ranked, self.key_bytes = Classes(*kernels.rank_points(job, keys)), keys.nbytes
            del keys
            if (weights := source.sample_weight) is not None:  # they order equal points
                order = self.ranked.order
                order[:] = order[np.lexsort((weights[order], np.cumsum(self.ranked.starts)))]
            self.source = source.reordered(self.ranked.order)
        self.given = isinstance(source, GivenDistances)
        self.called = isinstance(source, Points) and callable(source.metric)
        self.features = (
            width_of(self.prepared.points) if isinstance(source, Points) and not self.called else 0
        )
        self.sparse = isinstance(source, SparsePoints)
        self.masses: Floats | None = None  # the weights over a power of 4, so that none is above 1
        self.mass_exponent = 0
        if (weights := self.source.sample_weight) is not None and method in _WEIGHED:
            self.mass_exponent = -math.frexp(math.nextafter(weights.max(), 0))[1] // 2
            self.masses = np.ldexp(weights, 2 * self.mass_exponent)

    @cached_property
    def prepared(self) -> Prepared:
        assert isinstance(self.source, Points)
        prepared = self.source.prepared
        return replace(prepared, formula="euclidean") if self.radius else prepared

    @property
    def radius(self) -> float:
        """If not 0, chords stand for arcs: only their order counts, and a k-d tree takes them."""
        source = self.source
        if not isinstance(source, Points) or self.called or source.metric.name != "haversine":
            return 0
        return source.prepared.parameter * (self.method in ("single", "complete"))

    @property
    def weighs_distances(self) -> bool:
        """Whether that between two points depends on their masses."""
        return self.masses is not None and self.method == "ward"

    def open(self) -> kernels.Distances:
        """The distances as they are: those that are given must be in the safe range."""
        assert not isinstance(self.source, Graph)
        if isinstance(self.source, GivenDistances):
            return self.source.open(self.job, infinity=math.inf)
        return self.source.open(self.job) if self.called else self.prepared.open(self.job)

    def weigh(self, distances: kernels.Distances) -> kernels.Distances:
        if self.masses is not None:
            distances.weigh(self.masses, self.weighs_distances)
        return distances

    def unit(self, exponent: int) -> Unit:
        """Of the heights, where the distances are the user's times 2 ** exponent."""
        return Unit(exponent + self.mass_exponent * self.weighs_distances, self.radius)

    @property
    def memory(self) -> int:
        """The most bytes that checking, sorting and preparing the points take."""
        if not isinstance(self.source, Points):
            return 0
        X, held = self.source.X, bytes_in(self.source.X)
        prepared = 0 if self.called or self.prepared.points is X else bytes_in(self.prepared.points)
        ranking = max(self.key_bytes, self.canonical * held) * (1 + self.source.is_angular)
        chunks = 2 * X.dtype.itemsize * min(X.size, ENTRIES_AT_ONCE)
        return int(held + prepared + ranking + chunks + 64 * self.n)

    @cached_property
    def duplicates(self) -> Classes | None:
        """The classes of points that are interchangeable, if that is known."""
        if isinstance(self.source, GivenDistances):
            return _equal_by_distances(self.job, self.source, self.canonical)
        assert isinstance(self.source, Points)
        if self.ranked is None:
            # Jensen-Shannon's rounding follows the order of the pair, so no row stands for another.
            if self.prepared.formula == "jensenshannon":
                return None
            keys = self.prepared.points if type(self.source) is Points else self.source.sort_keys()
            return equal_rows(self.job, np.c_[keys, self.masses] if self.weighs_distances else keys)
        if self.prepared.formula == "cosine" and self.method != "single":
            return _parallel_rows(self.job, self.prepared)
        return self.ranked._replace(order=np.arange(self.n, dtype=np.int32))

    @property
    def distinct(self) -> int:
        return self.duplicates.distinct if self.duplicates else self.n

    @cached_property
    def frame(self) -> Frame:
        return frame_for(self.prepared)

    @cached_property
    def spread(self) -> Spread:
        if not self.duplicates or self.distinct <= 2 * tuning.LISTED:
            return Spread()
        return _sample(self.job, self.prepared, self.duplicates.firsts(), self.frame.origin)


def equal_rows(job: kernels.Job, X: NDArray[Any], atol: float = 0) -> Classes:
    """Each class is in input order."""
    if X.dtype == np.uint64:  # bitsets: float64 holds half a word exactly
        X = X.view(np.uint32)
    return Classes(*kernels.equal_rows(job, as_floats(X, "y"), atol))


def _means(prepared: Prepared, rows: slice | Slots) -> Floats:
    X: Floats = prepared.points[rows]
    return X / np.sqrt((X * X).sum(axis=1, keepdims=True)) if prepared.formula == "cosine" else X


def frame_for(prepared: Prepared) -> Frame:
    step = math.ceil(len(prepared.points) / tuning.SAMPLE_FOR_ORIGIN)
    sample = _means(prepared, slice(None, None, step))
    largest = 1.0 if prepared.formula == "cosine" else largest_magnitude(prepared.points)
    medians = [np.sort(sample.T[some])[:, len(sample) // 2] for some in row_chunks(sample.T)]
    return Frame(np.concatenate(medians), 2 * largest)


def _sample(job: kernels.Job, prepared: Prepared, unique: Slots, origin: Floats) -> Spread:
    count, features = len(unique), prepared.points.shape[1]
    sample = unique[count // (2 * tuning.SAMPLED) :: math.ceil(count / tuning.SAMPLED)]
    keys = np.ascontiguousarray(kernels.between(prepared.open(job), unique, sample).T)
    if prepared.formula == "euclidean":  # the others are squares already
        keys *= keys
    far = max(tuning.LISTED, count // tuning.FAR_SHARE)
    nearest = np.sort(np.partition(keys, far)[:, : far + 1])
    norms = ((_means(prepared, sample) - origin) ** 2).sum(axis=1)
    noise = kernels.cosine_noise(features) * (prepared.formula == "cosine")
    blur = 2.0**-22 * (features + 32) * norms + 4 * noise  # the filter's bound on its error

    def within(limits: Floats) -> NDArray[np.intp]:
        return np.sort(np.count_nonzero(keys <= limits[:, None], axis=1)) - 1

    def common(signs: NDArray[np.bool_] | np.bool_) -> bool:
        return bool(signs.sum() >= tuning.SAMPLED_TO_WARN)

    ties = within(nearest[:, 1] * (1 + kernels.CANONICAL_TOLERANCE) + noise)
    return Spread(
        ties=int(ties[-tuning.SAMPLED_TO_WARN]),
        blurred=float(within(nearest[:, 1] + blur).mean() / count),
        noisy=common(1e-9 * nearest[:, far] < noise),  # beyond the promised accuracy
        on_grid=common((np.diff(nearest[:, : tuning.LISTED + 1]) == 0).any(axis=1)),
        near=int(within(4 * nearest[:, tuning.NEIGHBOUR])[2 * len(sample) // 3]),
    )


def _parallel_rows(job: kernels.Job, prepared: Prepared) -> Classes:
    """The classes of rows whose cosine distances are all tied with 0."""
    require_memory(prepared.points.nbytes, "Finding the parallel rows")
    directions = np.empty_like(prepared.points)
    for rows in row_chunks(directions):
        directions[rows] = _means(prepared, rows)
    features = directions.shape[1]
    within = math.sqrt(kernels.cosine_noise(features) / features) / 2
    classes = equal_rows(job, directions, within)
    if classes.distinct == len(directions):
        return classes
    # Only a crowd is worth heights rounded to 0. Classes chain, so they may be wider than a step.
    largest = np.diff(np.flatnonzero(classes.starts), append=len(directions)).max()
    later = np.flatnonzero(classes.starts == 0)
    firsts = classes.firsts().take(np.cumsum(classes.starts, dtype=np.intp).take(later) - 1)
    members = classes.order.take(later)
    if largest > tuning.LISTED and all(
        np.abs(directions.take(members[rows], 0) - directions.take(firsts[rows], 0)).max() <= within
        for rows in row_chunks(directions[: len(later)])
    ):
        return classes
    return equal_rows(job, directions, tuning.PARALLEL)


def _equal_by_distances(job: kernels.Job, given: GivenDistances, canonical: bool) -> Classes | None:
    """The classes of equal points, if they are few and would overflow the lists of neighbours.

    Single linkage would otherwise read every point's whole row, half of it down a column.
    """
    source, everyone = given.open(job, canonical), np.arange(given.n)
    source.checked = False
    zeros = (kernels.between(source, everyone[:: given.n // 4], everyone) == 0).sum(axis=1)
    if np.median(zeros) < max(tuning.FEWEST_IN_CLASS, given.n / tuning.MOST_CLASSES):
        return None
    classes, firsts = np.full(given.n, -1, np.int32), list[int]()
    while (rest := np.flatnonzero(classes < 0)).size:
        if len(firsts) == tuning.MOST_CLASSES:
            return None
        classes[rest[kernels.between(source, rest[:1], rest)[0] == 0]] = len(firsts)
        firsts.append(int(rest[0]))
    if not kernels.follows_classes(source, classes, kernels.between(source, firsts, firsts)):
        return None
    return equal_rows(job, classes[:, None])
