"""Points with missing values, of which each pair uses the columns that both have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import (
    Floats,
    first_entry,
    row_chunks,
    row_ranges,
    row_sizes,
    times_power_of_two,
)
from .._core.instruction_sets import kernels
from . import recipes
from .metrics import Metric, Recipe
from .points import Points, bit_keys, refuse_non_finite
from .prepared import Prepared

_ROW_EXPONENT = 200  # see cython/distances/gaps.pxi
_MOST_RANKED = 1 << 21  # columns, so that the sums of squared ranks fit in 63 bits


@dataclass(slots=True)
class GappedPoints(Points):
    """NaN marks the gaps."""

    def __post_init__(self) -> None:
        if self.metric.recipe not in _RECIPES:
            raise ValueError(
                f"The {self.metric.name} metric has no meaning on a part of the columns, so it "
                "cannot leave out gaps. Impute them, or drop their rows."
            )

    def prepare(self, X: Floats) -> Prepared:
        prepared: Prepared = self.metric.prepare(X, self.kwargs, _RECIPES[self.metric.recipe])
        if prepared.formula == "spearman":
            return prepared
        values, gaps, totals = prepared.points, np.isnan(prepared.points), []
        if self.is_angular:
            values[values == kernels.GAP_IN_COSINES] = 0
            values[gaps] = kernels.GAP_IN_COSINES
            totals = [values.sum(axis=1), (values * values).sum(axis=1)]
        points = np.column_stack([values, recipes.as_bitsets(gaps)[0].view(float), *totals])
        counts = gaps.sum(axis=1, dtype=float)
        return replace(prepared, points=points, offsets=counts, with_gaps=values.shape[1])

    def outline(self, X: Floats) -> Floats:
        return np.nan_to_num(row_ranges(X), posinf=np.inf, neginf=-np.inf)

    def require_finite(self, advice: str) -> None:
        if place := first_entry(self.X, np.isinf):
            refuse_non_finite(self.X[place], place, self.labels, advice)

    def sort_keys(self) -> NDArray[Any]:
        """A gap counts as its column's largest value, and then as above it."""
        gaps = np.isnan(self.X)
        filled = np.where(gaps, np.fmax.reduce(self.X, initial=-self.largest), self.X)
        return np.hstack([filled, bit_keys(np.packbits(gaps, axis=1))])

    def _require_directions(self) -> None:
        """Weights stay apart from the rows here."""

    def undefined_distance(self, i: int, j: int, distance: float) -> ValueError:
        if not np.isnan(distance):
            return super().undefined_distance(i, j, distance)
        needs = self.metric.needs
        other = (
            ", or one has no variance in those that they share"
            if "no constant row" in needs
            else ", or only zeros in those that they share" * (needs not in ((), ("variance",)))
        )
        return ValueError(
            f"Rows {self.labels.pair(i, j)} have no column in common{other}, "
            f"so their {self.metric.name} distance is undefined. Drop one of them, or impute."
        )


def advice_for_gaps(metric: Metric | None) -> str:
    """A sentence to end an error with, if it would help."""
    advice = ' To compare points on the columns that both have, pass `nan_policy="omit"`.'
    return advice * (metric is not None and metric.recipe in _RECIPES)


def _cosine(name: str, X: Floats, w: Any = None) -> Prepared:
    """Each row gets a size at which no product of two sums of squares overflows."""
    weights = recipes.column_weights(w, X.shape[1])
    if weights is not None:
        weights = np.ldexp(weights, -np.frexp(weights.max())[1])
        X = np.where(weights > 0, X, np.nan)
    return Prepared(times_power_of_two(X, _ROW_EXPONENT - np.frexp(row_sizes(X))[1]), name, weights)


def _correlation(name: str, X: Floats, w: Any = None) -> Prepared:
    """Rows are centred on their medians, which stay near the mean of most parts of them."""
    prepared = _cosine(name, X, w)
    for rows in row_chunks(X):
        some = prepared.points[rows]
        middles = np.count_nonzero(~np.isnan(some), axis=1, keepdims=True) // 2
        some -= np.take_along_axis(np.sort(some), middles, axis=1)
    return prepared


def _spearman(name: str, ranks: Floats) -> Prepared:
    if (features := ranks.shape[1]) > _MOST_RANKED:
        raise ValueError(f"With gaps, {name} takes {_MOST_RANKED:,} columns, not {features:,}.")
    return Prepared(np.nan_to_num(ranks, nan=features).astype(np.int32), name)


@recipes.quietly
def _seuclidean(name: str, X: Floats, V: Any = None) -> Prepared:
    V = recipes.spread_of("V", X, np.ones(len(X))) if V is None else V
    return Prepared(X / np.sqrt(recipes.by_column(V, "V", X.shape[1])), "euclidean")


def _sets(name: str, X: Floats, w: Any = None) -> Prepared:
    return recipes.plain(name, np.abs(np.sign(X)), w)


_RECIPES: dict[Recipe, Recipe] = {
    **{same: same for same in (recipes.plain, recipes.chebyshev, recipes.minkowski, recipes.share)},
    recipes.hamming: recipes.plain,
    recipes.bitsets: _sets,
    recipes.cosine: _cosine,
    recipes.correlation: _correlation,
    recipes.spearman: _spearman,
    recipes.seuclidean: _seuclidean,
}
