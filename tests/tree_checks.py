"""What the promises demand of a linkage matrix, and a way to force the path that builds it."""

import math
import platform
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_points import METRICS
from scipy.cluster import hierarchy
from scipy.spatial import distance

import agglo
from agglo._core.instruction_sets import kernels
from agglo._input.read import read_input
from agglo._input.weights import weighed
from agglo._linkage.plan import make_plan, plan_for, possible_indexes
from agglo._linkage.profile import Profile
from agglo._linkage.run import Request, cluster

# SciPy's other builds round differently, and so break ties differently.
SCIPY_IS_THE_REFERENCE = sys.platform == "linux" and platform.machine() == "x86_64"
needs_reference_scipy = pytest.mark.skipif(
    not SCIPY_IS_THE_REFERENCE, reason="agglo follows SciPy's x86-64 Linux wheel"
)


def indexes_for(y, method, metric="euclidean", **kwargs):
    profile = Profile(kernels.Job(), read_input(y, metric, kwargs), method, canonical=False)
    return sorted(possible_indexes(profile))


def forced(
    y,
    method,
    metric="euclidean",
    index=None,
    ties="scipy",
    threads=1,
    report=None,
    budget=math.inf,
    rows=12,
    listed=8,
    max_distance=None,
    sample_weight=None,
    in_bytes=False,
    **kw,
):
    """`linkage` in this index and on this many threads, however small the input. It hands over to
    the next index only after a `budget`, or a tie in a speculative run. Rows and lists get room
    for about so many `rows`, and lists of the length `listed`. The filter starts `in_bytes` if
    asked, whatever the processor."""

    def adjusted(plan):
        if plan.row_budget:  # so small that rows come and go, and lists run out
            plan = replace(plan, row_budget=8 * rows * plan.n, listed=listed)
        fallback = plan.fallback and adjusted(plan.fallback)
        return replace(plan, budget=budget if plan.index == index else math.inf, fallback=fallback)

    def planner(profile):
        assert index in possible_indexes(profile)
        plan = plan_for(profile, index)
        if in_bytes:
            profile.frame = profile.frame._replace(in_bytes=True)
        if (index, plan.driver) == ("filter", "heap"):
            plan = replace(plan, driver="speculative", duplicates="merged", fallback=plan)
        return adjusted(plan)

    request = Request(method, ties == "canonical", threads, report, max_distance=max_distance)
    return cluster(
        weighed(read_input(y, metric, kw, endless=max_distance is not None), sample_weight),
        request,
        planner if index else make_plan,
    )


def reference_pdist(X, metric, **kwargs):
    """SciPy's `pdist`, through the tests' own formula if SciPy lacks the metric."""
    return distance.pdist(X, getattr(METRICS.get(metric), "formula", None) or metric, **kwargs)


def scipy_distances(X, metric, **kwargs):
    """SciPy's `pdist`, but for the two faults in it that agglo does not copy."""
    y = reference_pdist(X != 0 if metric == "dice" else X, metric, **kwargs)
    return np.nan_to_num(y) if metric == "jensenshannon" else y


def scipy_tree(X, method, metric="euclidean", **kwargs):
    """SciPy's tree, but with equal rows joined at 0 where its cosines leave an ulp of 1."""
    Z = hierarchy.linkage(scipy_distances(X, metric, **kwargs), method)
    if metric in ("cosine", "correlation"):
        names = np.unique(X, axis=0, return_inverse=True)[1].reshape(-1, 1)
        level = hierarchy.cophenet(Z)[distance.pdist(names) == 0].max(initial=0)
        Z[Z[:, 2] <= level, 2] = 0
    return Z


def assert_tree_of_distances(y, method, metric, **keywords):
    """Each general index gives SciPy's tree of `pdist`'s distances; and under canonical ties, one
    valid tree. Returns that."""
    expected = hierarchy.linkage(agglo.pdist(y, metric, **keywords), method)
    canonical = agglo.linkage(y, method, metric, ties="canonical", **keywords)
    for index in ("matrix", "rows", "lists")[: 2 if method == "single" else 3]:
        assert_same_tree(forced(y, method, metric, index, threads=2, **keywords), expected)
        assert_same_bits(forced(y, method, metric, index, "canonical", 2, **keywords), canonical)
    assert agglo.audit(canonical, y, method, metric, **keywords)
    return canonical


def assert_same_bits(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def assert_same_tree(Z, expected, noise=0):
    """The same merges, heights within rounding, and equal heights wherever they are expected."""
    assert_array_equal(Z[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    heights = expected[:, 2]
    assert_allclose(Z[:, 2], heights, rtol=1e-9, atol=1e-13 * np.abs(heights).max() + noise)
    order = np.argsort(heights)
    tied = np.diff(heights[order]) == 0
    assert not np.diff(Z[order, 2])[tied].any(), "heights that should be equal differ"


def assert_well_formed(Z, n, monotone=False):
    assert (Z.shape, Z.dtype, Z.flags.c_contiguous) == ((n - 1, 4), np.float64, True)
    children = Z[:, :2].astype(int)
    assert_array_equal(np.sort(Z[:, :2], axis=None), np.arange(2 * n - 2))
    assert (children.max(axis=1) < n + np.arange(n - 1)).all()
    assert_array_equal(np.append(np.ones(n), Z[:, 3])[children].sum(axis=1), Z[:, 3])
    assert np.isfinite(Z[:, 2]).all()
    assert not (monotone and (np.diff(Z[:, 2]) < 0).any())


def named_by_value(Z, X):
    """Z with each leaf replaced by its row's place among the distinct rows of X."""
    names = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    names = np.append(names, np.arange(len(X), 2 * len(X) - 1))
    return np.column_stack([names[Z[:, :2].astype(int)], Z[:, 2:]])


def assert_invariant(run, X, metric, rng, scale=0.99, shift=32.0):
    """`run` gives one tree for X and for its rows shuffled, scaled and, if it may, shifted."""
    Z, shuffled = run(X), X[rng.permutation(len(X))]
    expected = named_by_value(Z, X)
    if metric not in ("seuclidean", "mahalanobis"):  # NumPy sums their variances in row order
        assert_same_bits(named_by_value(run(shuffled), shuffled), expected)
    if METRICS[metric].degree is None:
        return Z
    # The move can make rows equal that were an ulp apart, and equal rows are interchangeable.
    shift *= METRICS[metric].ignores_shifts
    expected, shuffled = named_by_value(Z, scale * X + shift), scale * shuffled + shift
    moved = named_by_value(run(shuffled), shuffled)
    assert_array_equal(moved[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    noise = 1e-7 if metric == "jensenshannon" else 1e-13  # the root of a rounding error
    heights = moved[:, 2] / scale ** METRICS[metric].degree
    assert_allclose(heights, Z[:, 2], rtol=1e-9, atol=noise)
    assert_array_equal(np.diff(moved[:, 2]) == 0, np.diff(Z[:, 2]) == 0)
    return Z
