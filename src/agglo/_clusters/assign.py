"""The clusters that new points would join."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Floats, as_array, as_floats, first_entry, row_chunks
from .._core.labels import Labels
from .._core.resources import Progress
from .._core.types import Method
from .._input.forms import is_precomputed
from .._input.metrics import MetricLike, refuse_keywords
from .._input.points import Points
from .._input.read import Source, read_input
from .._input.subsets import subset, with_new_points, with_own_spread
from .._input.weights import read_weights
from .._linkage.api import tree_of
from .._linkage.call import check_method, for_method
from .._linkage.plan import GEOMETRIC
from .._tree.labels import NO_CLUSTER, Clusters, LabelArray, grouped, read_clusters
from .._tree.read import depths
from .cut import forgiving
from .measure import Members, Rule, first_least, measuring, members_of, without_spreads

_RULES: dict[str, Rule] = {
    "single": "least",
    "complete": "greatest",
    "average": "mean",
    "weighted": "mean",
    **dict.fromkeys(GEOMETRIC, "squares"),
}
WITHOUT_OLD_DISTANCES = ("single", "complete", "average")  # those among the members do not count
_BY_HALVES = ("weighted", "median")  # in which the two parts of a union weigh alike


def assign(
    X_new: ArrayLike,
    X: ArrayLike | None,
    labels: ArrayLike,
    method: Method,
    metric: MetricLike = "euclidean",
    *,
    max_distance: float | None = None,
    sample_weight: ArrayLike | None = None,
    workers: int | None = None,
    progress: Progress = False,
    **metric_kwargs: Any,
) -> LabelArray:
    """Find the cluster that each new point would join, by the method's own distance.

    Each point is judged alone, and the clusters do not change. What a metric takes from the data,
    such as variances and Gower's ranges, comes from `X`.

    Parameters
    ----------
    X_new : array_like of shape (m, d)
        The new points. With ``metric="precomputed"``: their distances to the old ones, (m, n).
    X : array_like of shape (n, d)
        The points that were clustered. With ``metric="precomputed"``: their distances, or None
        under single, complete and average linkage.
    labels : array_like of int, shape (n,)
        The cluster of each of those, or -1 for none.
    method, metric, sample_weight, workers, progress, **metric_kwargs
        As the clusters were made with; see `linkage`. A new point has the weight 1. Weighted and
        median linkage depend on each cluster's own tree, so they build that again.
    max_distance : float, optional
        A point that is farther than this from every cluster gets -1. Rounding is forgiven.

    Returns
    -------
    ndarray of int64, shape (m,)
        Labels from `labels`. Among clusters that are equally near but for rounding, the lowest.

    Examples
    --------
    >>> import agglo
    >>> X, labels = [[0], [1], [10], [12]], [0, 0, 1, 1]
    >>> agglo.assign([[2], [9], [50]], X, labels, "average", max_distance=5).tolist()
    [0, 1, -1]
    """
    limit = math.inf if max_distance is None else forgiving(max_distance, "max_distance")
    source = _read_old(X, method, metric, metric_kwargs, sample_weight, workers)
    n = source.n if source else np.size(labels)
    clusters = read_clusters(labels, n)
    if not len(clusters.names):
        raise ValueError("There is no cluster to join: every label is -1.")
    masses = np.ones(n) if sample_weight is None else read_weights(sample_weight, n)
    rule, own = _RULES[method], clusters.members
    weights = (
        _halves(source, clusters, method, workers) if source and method in _BY_HALVES else masses
    )
    members = members_of(own, clusters.numbers[own], weights[own])
    if isinstance(source, Points):
        assert X is not None
        both = with_new_points(source, X, X_new, metric, metric_kwargs)
        parts = _from_points(both, n, members, rule, workers, progress)
    else:
        parts = _from_distances(X_new, n, source, members, rule, workers)
    found = [np.empty(0, np.int64)]
    for distances in parts:
        if method == "ward":
            distances *= np.sqrt(2 / (1 + 1 / members.totals(masses[own])))[:, None]
        nearest = clusters.names[first_least(distances)]
        found.append(np.where(distances.min(axis=0) <= limit, nearest, NO_CLUSTER))
    return np.concatenate(found)


def _read_old(
    X: Any,
    method: str,
    metric: MetricLike,
    kwargs: dict[str, Any],
    weights: Any,
    workers: int | None,
) -> Source | None:
    check_method(method)
    if X is None and is_precomputed(metric) and method in WITHOUT_OLD_DISTANCES:
        if kwargs:
            refuse_keywords(set(kwargs), "`X_new` holds distances, so the metric takes no keyword")
        return None
    if X is None:
        raise ValueError(f"`X` is needed for {method} linkage under the metric {metric!r}.")
    source = for_method(read_input(X, metric, kwargs, workers), method, weights)
    if not (isinstance(source, Points) or is_precomputed(metric)):
        raise ValueError(
            '`X` is flat. If it holds condensed distances, pass metric="precomputed"; '
            "for points with one feature, pass `np.reshape(X, (-1, 1))`."
        )
    return with_own_spread(source)


def _halves(source: Source, clusters: Clusters, method: Method, workers: int | None) -> Floats:
    """Each member's share, which halves at each merge of its cluster's own tree."""
    shares = np.ones(source.n)
    for rows in clusters.each():
        if (size := len(rows)) > 2:
            Z = tree_of(subset(source, rows.astype(np.intp), workers), method, "auto", workers)
            shares[rows] = np.ldexp(1.0, np.negative(depths(Z[:, :2].astype(int))[:size]))
    return shares


def _from_points(
    both: Points, n: int, members: Members, rule: Rule, workers: int | None, progress: Progress
) -> Iterator[Floats]:
    """By cluster and point, for one part of the new points after another."""
    with measuring(both, workers, progress) as ruler:
        measure = ruler.to_centres if rule == "squares" else partial(ruler.to_clusters, rule=rule)
        for _, found in measure(members, np.arange(n, both.n, dtype=np.int32)):
            yield np.ldexp(found, -ruler.exponent)


def _from_distances(
    X_new: ArrayLike,
    n: int,
    source: Source | None,
    members: Members,
    rule: Rule,
    workers: int | None,
) -> Iterator[Floats]:
    given = as_array(X_new, "X_new")
    if given.ndim != 2 or given.shape[1] != n:
        raise ValueError(
            f'With metric="precomputed", `X_new` must have a row for each new point, with its '
            f"distances to the {n} old ones, but its shape is {given.shape}."
        )
    exponent, spreads = 0, None
    if source and rule == "squares":
        with measuring(source, workers, False) as ruler:
            exponent, spreads = ruler.exponent, ruler.spreads(members)
    order, starts = grouped(members.labels, members.clusters)
    combine = {"least": np.minimum, "greatest": np.maximum}.get(rule, np.add)
    for rows in row_chunks(given):
        some = as_floats(given[rows], "X_new")
        if place := first_entry(some, lambda values: ~np.isfinite(values)):
            entry = Labels(X_new).entry("X_new", rows.start + place[0], place[1])
            raise ValueError(f"The distances must be finite, but {entry} is {some[place]}.")
        some = some[:, members.points[order].astype(np.intp)]
        if spreads is not None:
            some = np.square(np.ldexp(some, exponent))
        if combine is np.add:
            some *= members.shares[order]
        found = combine.reduceat(some, starts, axis=1).T
        yield found if spreads is None else np.ldexp(without_spreads(found, spreads), -exponent)
