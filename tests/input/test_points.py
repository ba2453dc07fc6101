"""Points whose distances are undefined, out of range, or distances themselves."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_points import COMBINATIONS, METHODS, METRICS, PATHS, decimals, draw, gaussian
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from tree_checks import SCIPY_IS_THE_REFERENCE, assert_same_bits, assert_same_tree, forced

from agglo import ClusterWarning, fclusterdata, linkage

pytestmark = pytest.mark.filterwarnings("error")
both_rules = pytest.mark.parametrize("ties", ["scipy", "canonical"])
X = np.abs(draw(gaussian, 40, 4))


def with_rows(rows, values):
    changed = X.copy()
    changed[rows] = values
    return changed


def refused_before_any_work(message, *args, **kwargs):
    reports = []
    with pytest.raises(ValueError, match=message):
        linkage(*args, progress=lambda *report: reports.append(report), **kwargs)
    assert not reports


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("metric", METRICS)
def test_non_finite_values(metric, value):
    bad = with_rows((17, 2), value)
    refused_before_any_work(f"row 17 has {value} in column 2. Impute", bad, "average", metric)


@pytest.mark.parametrize("method", METHODS)
def test_non_finite_values_in_a_small_clean_array(method):
    for value in np.nan, np.inf:
        for place in (0, 0), (39, 3):
            with pytest.raises(ValueError, match=f"row {place[0]} has"):
                linkage(with_rows(place, value), method)


@both_rules
@pytest.mark.parametrize(
    ("metric", "bad", "kwargs", "message"),
    [
        ("cosine", with_rows(5, 0), {}, "Row 5 is all zeros.*cosine.*Drop"),
        ("cosine", with_rows([5, 8, 9], 0), {}, r"Row 5 \(and 2 more\)"),
        ("cosine", with_rows(5, [1, 0, 0, 0]), {"w": [0, 1, 1, 1]}, "Row 5 is all zeros"),
        ("correlation", with_rows(6, 0.1), {}, "Row 6 is constant.*correlation.*Drop"),
        ("jensenshannon", with_rows(7, 0), {}, "Row 7 is all zeros"),
        ("jensenshannon", with_rows((7, 1), -1), {}, "Row 7 has a negative value"),
        *[
            (metric, with_rows([3, 9], 0), {}, "Rows 3 and 9 are all zeros")
            for metric in ("braycurtis", "dice", "sokalsneath")
        ],
        ("seuclidean", X * [1, 1, 0, 1] + 0.1, {}, "variance of column 2"),
        ("seuclidean", X, {"V": [1, 0, 1, 1]}, "variance of column 1"),
        ("minkowski", X, {"p": 0}, "p > 0"),
    ],
)
def test_undefined_distances(metric, bad, kwargs, message, ties):
    refused_before_any_work(message, bad, "average", metric, ties=ties, **kwargs)


@pytest.mark.parametrize("metric", ["braycurtis", "dice", "sokalsneath"])
def test_one_zero_row_has_distances(metric):
    points = with_rows(3, 0)
    expected = hierarchy.linkage(points if metric == "braycurtis" else points > 0, metric=metric)
    assert_same_tree(linkage(points, metric=metric), expected)


@both_rules
@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("n", [40, 700])
def test_a_pair_with_no_distance_is_named_by_its_input_rows(n, method, ties):
    points = np.abs(draw(decimals, n, 2)) + 1
    points[[11, 30]] = [[9, 8], [-9, -8]]
    with pytest.raises(ValueError, match="inf between rows 11 and 30"):
        linkage(points, method, "braycurtis", ties=ties)


@both_rules
@pytest.mark.parametrize(
    ("method", "metric"), [c for c in COMBINATIONS if METRICS[c[1]].degree is not None]
)
def test_extreme_magnitudes(method, metric, ties):
    points, degree = draw(decimals, 50, 4, metric), METRICS[metric].degree
    Z = linkage(points, method, metric, ties=ties)
    for exponent in -1000, -664, -520, -180, 180, 520, 664, 1015:
        if degree == 2:
            exponent //= 2  # the heights must fit
        expected = Z.copy()
        expected[:, 2] = np.ldexp(Z[:, 2], degree * exponent)
        assert_same_bits(linkage(np.ldexp(points, exponent), method, metric, ties=ties), expected)


@both_rules
@pytest.mark.parametrize(("method", "metric", "index"), PATHS)
def test_magnitudes_beyond_float32_in_every_index(method, metric, index, ties):
    points = draw(decimals, 450, 4, metric)
    Z = forced(points, method, metric, index, ties)
    for exponent in -480, -190, -70, 70, 190, 480:
        scaled = forced(np.ldexp(points, exponent), method, metric, index, ties)
        scaled[:, 2] = np.ldexp(scaled[:, 2], -exponent * METRICS[metric].degree)
        assert_same_bits(scaled, Z)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize(
    ("metric", "kwargs"),
    [
        *[("minkowski", {"p": p}) for p in (0.5, 3, 20, np.inf)],
        ("seuclidean", {"V": [1, 2, 3, 4]}),
        ("mahalanobis", {"VI": np.eye(4) + 1}),
        (lambda u, v: np.abs(u - v).max(), {}),
    ],
)
def test_extreme_magnitudes_with_keywords(metric, kwargs, scale):
    expected = hierarchy.linkage(pdist(X, metric, **kwargs), "average") * [1, 1, scale, 1]
    assert_same_tree(linkage(scale * X, "average", metric, **kwargs), expected)


@pytest.mark.parametrize("metric", ["cosine", "correlation", "jensenshannon"])
def test_rows_of_very_different_magnitudes(metric):
    scaled = np.ldexp(X, np.linspace(-1000, 1000, 40, dtype=int)[:, None])
    assert_same_bits(linkage(scaled, "average", metric), linkage(X, "average", metric))


@pytest.mark.parametrize("method", METHODS)
def test_a_huge_value_leaves_the_rest_exact_or_is_refused(method):
    expected = linkage(with_rows((0, 0), 1e9), method)[:-1]
    assert_same_tree(linkage(with_rows((0, 0), 1e180), method)[:-1], expected)
    with pytest.raises(ValueError, match=r"cannot hold that for both .* and 1e\+300"):
        linkage(with_rows((0, 0), 1e300), method)


def test_powers_that_float64_cannot_hold():
    with pytest.raises(ValueError, match="power 2000"):
        linkage(X, metric="minkowski", p=2000)
    with pytest.raises(ValueError, match="Scale the data down"):
        linkage(1e200 * X, metric="sqeuclidean")


@pytest.mark.parametrize(("method", "metric", "index"), [p for p in PATHS if "euclid" in p[1]])
def test_an_offset_that_rounds_nothing_changes_nothing(method, metric, index):
    far = draw(gaussian, 450, 3) + 1e9
    assert_same_bits(forced(far, method, metric, index), forced(far - 1e9, method, metric, index))


@both_rules
@pytest.mark.parametrize("method", METHODS)
def test_no_features(method, ties):
    for n in 3, 700:
        assert_array_equal(linkage(np.empty((n, 0)), method, ties=ties)[:, 2], np.zeros(n - 1))


def test_a_square_matrix_stays_observations_with_a_warning():
    E = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    for matrix in squareform(pdist(X)), 1 - E @ E.T:
        with pytest.warns(ClusterWarning, match='suspiciously.*metric="precomputed"') as caught:
            Z = linkage(matrix, "average")
        assert [warning.filename for warning in caught] == [__file__]
        assert_same_tree(Z, hierarchy.linkage(pdist(matrix), "average"))
    assert ClusterWarning is hierarchy.ClusterWarning


def test_other_square_matrices_raise_no_warning():
    distances = squareform(pdist(X))
    for matrix in X[:4], distances + 1, -distances, np.triu(distances):
        assert len(linkage(matrix)) == len(matrix) - 1


@both_rules
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize(("n", "d"), [(40, 7), (1000, 384), (1200, 4), (1100, 40)])
def test_equal_rows_merge_at_exactly_0(n, d, method, metric, ties):
    x = draw(gaussian, n, d)
    Z = linkage(np.r_[x, x], method, metric, ties=ties)
    assert np.count_nonzero(Z[:, 2] == 0) == n
    if ties == "scipy" and SCIPY_IS_THE_REFERENCE:
        assert_same_tree(Z, hierarchy.linkage(np.r_[x, x], method, metric))


@both_rules
@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_equal_rows_that_meet_through_parallel_ones(method, ties):
    for n in 200, 900:
        counts = np.random.default_rng(n).integers(1, 9, (n, 3))
        Z = linkage(counts, method, "cosine", ties=ties)
        labels = hierarchy.fcluster(Z, 0, "distance")
        assert hierarchy.is_monotonic(Z)
        assert len(np.unique(np.c_[counts, labels], axis=0)) == len(np.unique(counts, axis=0))


@pytest.mark.parametrize(("n", "d"), [(40, 3), (3000, 3), (5400, 12)])
@pytest.mark.parametrize("weight", [1e-320, 1e308])
def test_weights_that_leave_a_row_no_length(n, d, weight):
    points = draw(gaussian, n, d)
    points[0] = np.eye(d)[-1]
    with pytest.raises(ValueError, match=r"squares of row 0.*nearer to 1"):
        linkage(points, "average", "cosine", w=[*np.ones(d - 1), weight], workers=2)


def test_fclusterdata_under_ward_and_cosine():
    x = draw(gaussian, 100, 9)
    assert fclusterdata(np.r_[x, x], 0, "distance", "cosine", method="ward").max() == 100
    with pytest.raises(ValueError, match="row 3 has nan"):
        fclusterdata(with_rows(3, np.nan), 0, "distance", "cosine", method="ward")
