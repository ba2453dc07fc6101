"""Reads points in whatever form they come, as the numbers that their metric works on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import (
    Floats,
    as_array,
    as_floats,
    first_entry,
    is_sparse,
    row_chunks,
)
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from . import recipes
from .gaps import GappedPoints, advice_for_gaps
from .metrics import BY_NAME, Metric, named_metric
from .packed import read_packed
from .points import Points, require_finite
from .sparse import SparsePoints, read_sparse
from .tables import Table, read_table

_RANGE_SLACK = 1 + 1e-6  # float32 rounds pi up


def is_precomputed(metric: object) -> bool:
    return isinstance(metric, str) and metric.lower() == "precomputed"


def known_metric(metric: object) -> Metric | None:
    if isinstance(metric, str):
        return BY_NAME.get(metric.lower())
    return metric if isinstance(metric, Metric) else None


def omits_gaps(metric: object, kwargs: Mapping[str, Any]) -> bool:
    """A function gets the keyword, and decides for itself."""
    if (spec := known_metric(metric)) is None:
        return False
    if "nan_policy" not in kwargs:
        return spec.omits_gaps
    if not isinstance(policy := kwargs["nan_policy"], str) or policy not in ("raise", "omit"):
        raise ValueError(f'`nan_policy` must be "raise" or "omit", not {policy!r}.')
    return policy == "omit"


def read_array(y: ArrayLike, metric: object, kwargs: Mapping[str, Any], name: str = "y") -> Any:
    """An array, a CSR array or a Table. To read that again changes nothing."""
    distances, function, spec = is_precomputed(metric), callable(metric), known_metric(metric)
    if type(y) is not np.ndarray and is_sparse(y) and not (distances or function):
        return read_sparse(y, name)
    if spec is BY_NAME["gower"]:
        return read_table(y, kwargs.get("categorical"), name)
    gaps, advice = omits_gaps(metric, kwargs), advice_for_gaps(spec)
    return as_array(y, name, distances=distances, any_values=function, gaps=gaps, advice=advice)


def points_in(
    array: Any, metric: object, kwargs: dict[str, Any], labels: Labels, name: str, copy: bool
) -> Points:
    """Unchecked points under a named metric, from the two dimensions that `read_array` gave."""
    spec, omits = named_metric(metric), omits_gaps(metric, kwargs)
    kwargs = dict(kwargs)
    kwargs.pop("nan_policy", None)
    if packed := kwargs.pop("packed", False):
        return read_packed(array.copy() if copy else array, packed, spec, kwargs, labels, name)
    if is_sparse(array):
        if omits and np.isnan(array.data).any():
            raise ValueError(f"Sparse points cannot have gaps. Pass `{name}.toarray()`.")
        return SparsePoints(array, spec, kwargs, labels)
    if isinstance(array, Table):
        kwargs.pop("categorical", None)
        X = array.scaled()
    elif spec.takes_bits and array.dtype.kind in "biu" and array.itemsize <= 4:
        return Points(array, spec, kwargs, labels)  # which need not grow 8-fold on the way to bits
    else:
        X = as_floats(array, name, labels, copy=copy, advice=advice_for_gaps(spec))
    if spec.recipe is recipes.spearman:
        X = _ranks(X)
    if omits and first_entry(X, np.isnan):
        return GappedPoints(X, spec, kwargs, labels)
    if spec.recipe is recipes.haversine:
        X = _radians(X, kwargs.pop("degrees", False), labels)
    return Points(X, spec, kwargs, labels)


def _ranks(X: Floats) -> Floats:
    ranks = np.empty(X.shape)
    for rows in row_chunks(X):
        # NumPy sorts several times as fast without NaN.
        order = np.argsort(np.fmin(X[rows], np.inf))
        kernels.ranks_in_rows(X[rows], order, ranks[rows])
    return ranks


def _radians(places: Floats, degrees: bool, labels: Labels) -> Floats:
    if places.shape[1] != 2:
        raise ValueError(
            "The haversine metric needs two columns, latitude and longitude, not "
            f"{places.shape[1]}."
        )
    require_finite(places, labels)
    radians = places * (math.pi / 180) if degrees else places
    limits = _RANGE_SLACK * np.array([math.pi / 2, 2 * math.pi])
    if place := first_entry(radians, lambda some: np.abs(some) > limits):
        row, column = place
        what = ("latitude", "longitude")[column]
        limit = (("pi / 2", "2 pi"), ("90 degrees", "360 degrees"))[bool(degrees)][column]
        advice = (
            "If the places are in degrees, pass `degrees=True`, or to the estimator "
            '`metric_params={"degrees": True}`. '
        ) * (not degrees)
        raise ValueError(
            f"Row {labels.row(row)} has the {what} {places[place]:g}, beyond {limit}. {advice}"
            "The latitude must come first."
        )
    return radians
