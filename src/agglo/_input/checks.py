"""Checks points for clustering: every distance between them must be defined and in range."""

import math
import warnings
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
lazy from scipy.cluster.hierarchy import ClusterWarning

from .._core.arrays import (
    is_sparse,
    largest_magnitude,
    row_chunks,
    row_ranges,
    row_sizes,
    take_columns,
    times_power_of_two,
)
from .._core.instruction_sets import kernels
from .._core.resources import stack_level
from .gaps import GappedPoints, advice_for_gaps
from .given import absolute_noise
from .points import SAFE_EXPONENT, Points


def check_points(points: Points) -> Points:
    """They should be a copy: the kernels trust the result, whatever other threads do."""
    X, metric, kwargs = points.X, points.metric, deepcopy(points.kwargs)
    extent = _extent(points, X)
    if extent and not math.isfinite(extent["largest"]):
        points.require_finite(advice_for_gaps(metric) * (not is_sparse(X)))
    points = replace(points, kwargs=kwargs, largest=extent["largest"] if extent else 1.0)
    # Raise now for bad keywords. None stands for the default, except as `p`.
    if any(value is not None or name not in ("w", "V", "VI") for name, value in kwargs.items()):
        points.prepare(X[:0])
    if not (metric.needs or isinstance(points, GappedPoints)) or not X.shape[1]:
        return points
    weighed = X
    if (w := kwargs.get("w")) is not None:
        weighed = take_columns(X, np.asarray(w, float) > 0)
        extent = _extent(points, weighed)
    _check_needs(points, weighed, extent)
    # A row's own scale is irrelevant to its distances, but not to its canonical rank.
    if metric.scales_rows and (
        math.frexp(extent["largest"])[1] - math.frexp(extent["least_size"])[1] > SAFE_EXPONENT
    ):
        X = times_power_of_two(X, -np.frexp(row_sizes(weighed))[1])
        return replace(points, X=X, largest=largest_magnitude(points.outline(X)))
    return points


def _extent(points: Points, X: Any) -> Any:
    return kernels.extent(points.outline(X)) if X.dtype.kind == "f" else None


def warn_if_distances(X: Any) -> None:
    if X.shape[0] != X.shape[1] or X.dtype.kind not in "fiub":
        return
    noise = max(1e-8, absolute_noise(float(X[[0]].max())))
    if is_sparse(X):  # where each point's nearest are stored, it need not be symmetric
        suspicious = X.nnz and X.min() >= 0 and X.diagonal().max() <= noise
    else:
        suspicious = np.abs(X.diagonal()).max() <= noise and all(
            X[rows].min() >= -noise and np.allclose(X[rows], X[:, rows].T, atol=noise)
            for rows in row_chunks(X)
        )
    if suspicious:
        warnings.warn(
            "The symmetric non-negative hollow observation matrix looks suspiciously like an "
            'uncondensed distance matrix. If it is one, pass metric="precomputed".',
            ClusterWarning,
            stacklevel=stack_level(),
        )


def _check_needs(points: Points, X: Any, extent: Any) -> None:
    """Refuse rows that have no distance. `extent` is that of X, or None for integers."""
    needs, refuse = points.metric.needs, partial(_refuse_rows, points)
    if isinstance(points, GappedPoints) and (empty := np.isnan(row_sizes(X))).any():
        refuse(empty, 1, "has no value")
    if "no constant row" in needs and extent["constant_rows"]:
        refuse(~np.less(*row_ranges(X).T), 1, "is constant")
    if "no negative" in needs and extent["lowest"] < 0:
        refuse(row_ranges(X)[:, 0] < 0, 1, "has a negative value")
    zero_rows = extent["zero_rows"] if extent else len(X) - np.count_nonzero(X.any(axis=1))
    if "no zero row" in needs and zero_rows:
        refuse(~(row_sizes(X) > 0), 1, "is all zeros")
    if "one zero row at most" in needs and zero_rows > 1:
        refuse(~(row_sizes(X) > 0), 2, "are all zeros")
    if "variance" in needs:
        V = points.kwargs.get("V")
        varied = np.fmin.reduce(X) < np.fmax.reduce(X) if V is None else np.asarray(V, float) > 0
        if not varied.all():
            raise ValueError(
                f"The variance of column {points.labels.column(varied.argmin())} is not positive, "
                f"so its {points.metric.name} distances are not finite values. Drop the column."
            )


def _refuse_rows(points: Points, faulty: Any, named: int, cause: str) -> NoReturn:
    rows, name_of = np.flatnonzero(faulty), points.labels.row
    which = "Row" + "s" * (named > 1) + " " + " and ".join(map(name_of, rows[:named]))
    more = f" (and {len(rows) - named} more)" if len(rows) > named else ""
    pair = ""
    if isinstance(points, GappedPoints) and named == 1 < points.n:
        pair = f" between rows {name_of(0)} and {name_of(max(int(rows[0]), 1))}"
    raise ValueError(
        f"{which}{more} {cause}, so the {points.metric.name} distance{pair} is undefined, and "
        "clustering needs finite values. Drop such rows, or use another metric."
    )
