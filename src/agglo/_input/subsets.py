"""Some of the observations, or more of them, under the metric that all of one set define."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from .._core.arrays import first_entry, is_sparse, take_rows
from .._core.instruction_sets import kernels
from .._core.labels import Labels, column_names
from .._core.resources import require_memory, thread_count
from . import recipes
from .checks import check_points
from .forms import known_metric, points_in, read_array
from .functions import rows_for_a_function
from .gaps import GappedPoints
from .given import GivenDistances
from .metrics import BY_NAME, MetricLike
from .points import Points
from .read import Source, open_unchecked
from .tables import read_table, table_shape


def with_own_spread[S: Source](source: S) -> S:
    """With the default `V` or `VI` spelled out, so that it stays when the points change."""
    if isinstance(source, Points) and (name := source.default_spread):
        spread = (
            recipes.spread_of(name, source.X, np.ones(source.n))
            if isinstance(source, GappedPoints)
            else source.prepared.weights
        )
        return replace(source, kwargs={name: spread})
    return source


def subset(source: Source, rows: NDArray[np.intp], workers: int | None) -> Source:
    weights = None if source.sample_weight is None else source.sample_weight[rows]
    if isinstance(source, Points):
        labels = source.labels._replace(order=rows)
        return replace(source, X=take_rows(source.X, rows), labels=labels, sample_weight=weights)
    require_memory(8 * len(rows) ** 2, f"Holding the distances of {len(rows):,} observations")
    with (
        kernels.Job(thread_count(workers, source.cost)) as job,
        open_unchecked(source, job) as distances,
    ):
        matrix = kernels.between(distances, rows, rows)
    if first_entry(matrix, lambda some: ~np.isfinite(some)):
        source.largest()  # which refuses it by its place among all
    return GivenDistances(matrix, len(rows), "symmetric", sample_weight=weights)


class _StackedLabels(Labels):
    """Its data are the old rows, the new rows and the number of the old ones."""

    def row(self, i: Any) -> str:
        old, new, n = self.data
        return Labels(old).row(i) + " of X" if i < n else Labels(new).row(i - n) + " of X_new"

    def column(self, j: Any) -> str:
        return Labels(self.data[0]).column(j)

    def entry(self, name: str, i: int, j: int | None = None) -> str:
        _, new, n = self.data
        return Labels(new).entry("X_new", i - n, j)


def with_new_points(
    points: Points, X: Any, X_new: Any, metric: MetricLike, kwargs: dict[str, Any]
) -> Points:
    """The points that were read from X, and then those of X_new."""
    gower = known_metric(metric) is BY_NAME["gower"]
    old, new = (
        (X, X_new)
        if gower
        else (read_array(X, metric, kwargs), read_array(X_new, metric, kwargs, "X_new"))
    )
    shape, columns = table_shape(new, "X_new") if gower else np.shape(new), points.X.shape[1]
    if shape[1:] != (columns,):
        raise ValueError(
            f"`X_new` must have a row for each point, with the {columns} columns of `X`, but "
            f"its shape is {shape}." + " For one point, pass `[X_new]`." * (len(shape) == 1)
        )
    if (names := column_names(X)) and column_names(X_new) not in ([], names):
        raise ValueError(
            f"`X_new` must have the columns of `X` in their order, {names}, not "
            f"{column_names(X_new)}. Pass `X_new[list(X.columns)]`."
        )
    if gower:
        both: Any = read_table(old, kwargs.get("categorical"), "X", new)
    elif is_sparse(old) or is_sparse(new):
        both = sparse.vstack([sparse.csr_array(part) for part in (old, new)], "csr", float)
    else:
        both = np.concatenate([old, new])
    labels = _StackedLabels((X, X_new, points.n))
    if callable(metric):
        return Points(rows_for_a_function(both, labels), metric, kwargs, labels)
    kwargs = kwargs | with_own_spread(points).kwargs
    return check_points(points_in(both, metric, kwargs, labels, "X_new", copy=False))
