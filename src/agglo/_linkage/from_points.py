"""Puts points in rank order, groups the equal ones, and hands them to the chosen space."""

import math
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._core.arrays import Floats, Slots, in_true_unit
from .._core.instruction_sets import kernels
from .._core.resources import require_memory
from .._input.given import GivenDistances
from .._input.metrics import Prepared
from .._input.points import Points
from . import plan as _plan
from .profile import Screening, parallel_rows, screening_for, survey
from .ranks import Classes, equal_rows, rank_points
from .ties import cosine_error, referee_for, replaying_referee


def from_points(job: kernels.Job, points: Points, request: _plan.Request) -> Floats:
    run = _Run(job, points, request)
    space = _plan.choose_space(run.points, request)
    try:
        if request.method == "single":
            return run.single(space)
        if callable(points.metric):
            return run.stored(space)
        return run.summaries(space) if space in ("boxes", "products") else run.rows(space)
    except kernels.DistanceOutOfRange as error:
        *pair, distance = error.args
        for rows in (run.heads, run.order):
            pair = pair if rows is None else sorted(rows[pair].tolist())
        raise points.undefined_distance(pair[0], pair[1], distance) from None


class _Run:
    def __init__(self, job: kernels.Job, points: Points, request: _plan.Request) -> None:
        self.job, self.points, self.request = job, points, request
        self.referee = referee_for(points, request)
        self.order: Slots | None = None  # the input row of each slot
        self.heads: Slots | None = None  # the slot of each point that the kernels see
        self.classes: Classes | None = None
        if request.canonical:
            require_memory(points.X.nbytes + 32 * points.n, "Sorting the points")
            ranked = rank_points(job, points.sort_keys())
            self.order, self.points = ranked.order, points.reordered(ranked.order)
            self.classes = ranked._replace(order=np.arange(points.n, dtype=np.int32))

    def rows(self, space: _plan.Space) -> Floats:
        _plan.require_rows(self.points, space, self.request.method)
        return self._rows(self.points.open(self.job), space)

    def _rows(self, source: kernels.Distances, space: _plan.Space) -> Floats:
        method, square = self.request.method, space == "square"
        return kernels.rows_linkage(source, method, self.referee, square, None, self.order)

    def stored(self, space: _plan.Space) -> Floats:
        """Rows ask for some pairs twice, and a user's function is called once for each."""
        n = self.points.n
        _plan.require_rows(self.points, space, self.request.method, besides=4 * n * n)
        given = GivenDistances(np.empty(n * (n - 1) // 2), n)
        kernels.condense(self.points.open(self.job), given.values)
        given = given.in_safe_range()
        return in_true_unit(self._rows(given.open(self.job), space), given.exponent)

    def single(self, space: _plan.Space) -> Floats:
        job, points, twins = self.job, self.points, None
        plain = space == "rows" and _plan.is_plain_single(points)
        if plain and (callable(points.metric) or points.n < _plan.FEWEST_POINTS_TO_GROUP):
            return self._plain_single()
        prepared = points.prepared
        require_memory(3 * prepared.points.nbytes + 300 * points.n, "Single linkage")
        classes = self.classes
        # Jensen-Shannon's rounding follows the order of the pair, so no row can stand for another.
        if classes is None and prepared.formula != "jensenshannon":
            classes = equal_rows(job, prepared.points)
        if classes is not None:
            if self.request.remote is None:
                space = _plan.choose_space(points, self.request, classes.count)
            space = self._reconsider(space, classes)[0]
        if space == "rows" and _plan.is_plain_single(points, classes.count if classes else 0):
            return self._plain_single()
        if classes is not None and classes.count < points.n:
            self.heads, twins = np.sort(classes.firsts()), classes.twins(job)
            prepared = prepared.rows(self.heads)
        frontier = self._frontier(prepared, space)
        return kernels.single_linkage(
            frontier, points.n, self.referee, self.heads, twins, self.order
        )

    def _plain_single(self) -> Floats:
        source = self.points.open(self.job)
        return kernels.plain_single_linkage(source, self.referee, None, self.order)

    def _frontier(self, prepared: Prepared, space: _plan.Space) -> kernels.Frontier:
        if space == "boxes":
            boxes = kernels.BoxFrontier(self.job, prepared.points, prepared.formula == "euclidean")
            # Not heads[order]: NumPy crashes if it has no memory to widen 32-bit indices.
            self.heads = boxes.order if self.heads is None else self.heads.take(boxes.order)
            return boxes
        source = prepared.open(self.job)
        if space == "rows":
            return kernels.DenseFrontier(source)
        screening, remote = self._products(prepared)
        return kernels.ProductFrontier(source, *screening, cosine_error(prepared), remote)

    @cached_property
    def screening(self) -> Screening:
        return screening_for(self.points.prepared)

    def _products(self, prepared: Prepared) -> tuple[Screening, kernels.Remote | None]:
        remote = self.request.remote
        return self.screening, None if remote is None else remote(prepared, self.screening)

    def _reconsider(
        self, space: _plan.Space, classes: Classes
    ) -> tuple[_plan.Space, _plan.Hazards]:
        if not _plan.needs_survey(self.points, space, self.request):
            return space, _plan.Hazards()
        found = survey(self.job, self.points.prepared, classes.firsts(), self.screening.origin)
        return _plan.after_survey(self.points, space, self.request, classes.count, found), found

    def summaries(self, planned: _plan.Space) -> Floats:
        job, request, prepared = self.job, self.request, self.points.prepared
        referee, classes = self.referee, self.classes
        _plan.require_summaries(self.points, planned, request)
        if classes is None:
            referee, classes = replaying_referee(prepared), equal_rows(job, prepared.points)
        elif prepared.formula == "cosine":
            classes = parallel_rows(job, prepared)
        space, hazards = self._reconsider(planned, classes)
        if space not in ("boxes", "products"):
            return self.rows(space)
        if space != planned:
            _plan.require_summaries(self.points, space, request)
        n, features = prepared.points.shape
        budget = math.inf if request.space else _plan.replay_budget(n, features)
        run = partial(self._by_summaries, referee, classes, budget)
        if space == "boxes":
            return run(job)
        for hopeful in _plan.attempts_by_products(n, features, request, hazards.on_grid):
            if not hopeful:
                return run(job, *self._products(prepared))
            with suppress(kernels.TieMet), kernels.Job(job.workers, request.report) as own:
                return run(own, *self._products(prepared), True)
        return self.rows(_plan.by_distances(self.points, request))

    def _by_summaries(
        self,
        referee: kernels.Referee,
        classes: Classes,
        budget: float,
        job: kernels.Job,
        *products: Any,
    ) -> Floats:
        source, twins = self.points.prepared.open(job), classes.twins(job)
        return kernels.summary_linkage(
            source, self.request.method, referee, twins, self.order, budget, *products
        )
