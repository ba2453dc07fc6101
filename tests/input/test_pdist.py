"""`pdist` against SciPy's, for every metric and for odd input."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_points import METRICS, binary, decimals, draw, gaussian, integers
from scipy.spatial import distance
from tree_checks import SCIPY_IS_THE_REFERENCE, assert_same_bits, reference_pdist, scipy_distances

from agglo import pdist

ALIASES = {
    "euclidean": "euclid eu e l2",
    "sqeuclidean": "sqeuclid sqe",
    "cityblock": "cblock cb c manhattan l1",
    "chebyshev": "chebychev cheby cheb ch",
    "minkowski": "mi m pnorm",
    "cosine": "cos",
    "correlation": "co pearson",
    "seuclidean": "se s",
    "mahalanobis": "mahal mah",
    "jensenshannon": "js",
    "hamming": "matching hamm ha h",
    "jaccard": "jacc ja j tanimoto",
}
UNWEIGHTED = [metric for metric in METRICS if not METRICS[metric].weighted]
X = draw(decimals, 12, 5)


def assert_as_scipy(actual, expected):
    if SCIPY_IS_THE_REFERENCE:
        assert_same_bits(actual, expected)
    else:
        assert_allclose(actual**2, expected**2, rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("metric", METRICS)
def test_bits_are_scipys(metric):
    for shape in gaussian, decimals, integers, binary:
        for n, d in (2, 1), (7, 2), (19, 3), (37, 8), (70, 17), (67, 64), (90, 65), (140, 131):
            points = draw(shape, n, d + (metric == "correlation"), metric)
            assert_as_scipy(pdist(points, metric), scipy_distances(points, metric))


@pytest.mark.parametrize("metric", METRICS)
def test_many_blocks_on_any_number_of_threads(metric):
    points = draw(integers, 1500, 6 if metric in ("mahalanobis", "jensenshannon") else 21, metric)
    y = pdist(points, metric, workers=1)
    assert_as_scipy(y, scipy_distances(points, metric))
    assert_same_bits(pdist(points, metric, workers=3), y)


@pytest.mark.parametrize("metric", [metric for metric in METRICS if metric not in UNWEIGHTED])
def test_weights(metric):
    w = np.random.default_rng(0).random(9) * (np.arange(9) != 4)
    for shape in [binary] if METRICS[metric].boolean else [binary, decimals]:
        points = draw(shape, 30, 9, metric)
        compare = assert_as_scipy if metric.endswith("euclidean") else assert_allclose
        noise = {} if metric.endswith("euclidean") else {"rtol": 1e-13, "atol": 1e-15}
        compare(pdist(points, metric, w=w), reference_pdist(points, metric, w=w), **noise)
    assert_same_bits(pdist(points, metric, w=None), pdist(points, metric))


@pytest.mark.parametrize(
    ("metric", "kwargs"),
    [
        *[("minkowski", {"p": p}) for p in (0.5, 1, 2, np.int8(3), np.float32(7.5), np.inf)],
        *[("minkowski", {"p": p, "w": [1, 0, 2, 0.5, 3]}) for p in (1, 2, 3, np.inf)],
        ("seuclidean", {"V": [1, 2, 3, 0.1, 5]}),
        ("mahalanobis", {"VI": np.triu(np.ones((5, 5))) + np.eye(5)}),
    ],
)
def test_other_keywords(metric, kwargs):
    assert_as_scipy(pdist(X, metric, **kwargs), distance.pdist(X, metric, **kwargs))


@pytest.mark.parametrize("metric", METRICS)
def test_aliases_in_any_case(metric):
    for name in metric.title(), *ALIASES.get(metric, "").upper().split():
        assert_same_bits(pdist(X, name), pdist(X, metric))


@pytest.mark.filterwarnings("error::RuntimeWarning:agglo")
@pytest.mark.parametrize("metric", METRICS)
def test_undefined_distances_are_scipys(metric):
    points = draw(binary, 12, 4)
    points[:3] = [[0], [0], [1]]
    if metric == "jensenshannon":  # SciPy makes up a number for a row with NaN
        points[3, 1] = -1
        assert np.isnan(pdist([[1, np.nan], [1, 2]], metric))
    elif metric not in ("dice", "mahalanobis"):
        points[3:6, 1] = np.nan, np.inf, -1
    with np.errstate(all="ignore"):
        expected = reference_pdist(points, metric)
    assert_allclose(pdist(points, metric), expected, atol=1e-15)


@pytest.mark.parametrize("metric", [metric for metric in METRICS if metric != "mahalanobis"])
def test_no_pairs(metric):
    for n in 0, 1:
        assert_same_bits(pdist(np.ones((n, 3)), metric), np.empty(0))


def test_no_columns():
    assert_array_equal(pdist(np.ones((3, 0))), [0, 0, 0])
    assert_array_equal(pdist(np.ones((3, 0)), "hamming"), [np.nan] * 3)


def test_counts_are_flags_to_dice_and_jaccard():
    assert pdist([[2, 0, 3], [2, 5, 1]], "dice") == 0.2
    assert pdist([[1, 2], [2, 1]], "jaccard") == 0


def test_jensenshannon_of_proportional_rows_is_never_nan():
    y = pdist(np.outer(np.arange(1, 30) / 7, [0.1, 0.7, 0.3, 1.9]), "jensenshannon")
    assert ((y >= 0) & (y < 1e-7)).all()


@pytest.mark.parametrize(
    ("metric", "kwargs", "error", "message"),
    [
        *[(m, {}, ValueError, "Unknown Distance Metric") for m in ("precomputed", "kulczynski1")],
        (3, {}, TypeError, "string identifier or a function"),
        ("euclidean", {"p": 2}, TypeError, "takes `w`, not `p`"),
        *[(metric, {"w": np.ones(5)}, TypeError, "not `w`") for metric in UNWEIGHTED],
        ("cityblock", {"w": [1, 1, 1, 1, -1]}, ValueError, "non-negative"),
        ("cosine", {"w": [1, 1, 1, 1, np.nan]}, ValueError, "finite"),
        ("jaccard", {"w": [1, 1]}, ValueError, "each of the 5 features"),
        *[("minkowski", {"p": p}, ValueError, "p > 0") for p in (0, -1, -np.inf, np.nan)],
        *[("minkowski", {"p": p}, TypeError, "real number") for p in (None, "3", [1, 2])],
        ("seuclidean", {"V": np.ones(4)}, ValueError, "`V` must be a vector"),
        ("mahalanobis", {"VI": np.eye(4)}, ValueError, r"shape \(5, 5\)"),
    ],
)
def test_bad_metrics(metric, kwargs, error, message):
    with pytest.raises(error, match=message):
        pdist(X, metric, **kwargs)


def test_singular_covariance():
    with pytest.raises(ValueError, match="at least 6 observations"):
        pdist(X[:5], "mahalanobis")
    with pytest.raises(np.linalg.LinAlgError, match="columns that are constant"):
        pdist(X * [1, 1, 0, 1, 1], "mahalanobis")


@pytest.mark.parametrize("points", [X[0], X[None], 1.0])
def test_only_matrices(points):
    with pytest.raises(ValueError, match="A 2-dimensional array must be passed"):
        pdist(points)


def test_out():
    out = np.full(68, -1.0)
    inner = out[1:-1]
    assert pdist(X, out=inner) is inner
    assert_array_equal(out, [-1, *pdist(X), -1])


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.empty(65), "shape"),
        (np.empty(66, np.float16), "dtype"),
        (np.empty(132)[::2], "contiguous"),
        (np.frombuffer(bytes(8 * 66)), "writeable"),
    ],
)
def test_bad_out(out, message):
    with pytest.raises(ValueError, match=message):
        pdist(X, out=out)


def test_out_must_be_an_array_apart_from_the_points():
    with pytest.raises(TypeError, match="NumPy array"):
        pdist(X, out=[0.0] * 66)
    points = np.ones((12, 6))
    with pytest.raises(ValueError, match="overlap"):
        pdist(points, out=points.ravel()[:66])


def test_a_function_gets_each_pair_once_with_its_dtype_and_keywords():
    words, seen = np.array([["a" * k] for k in range(1, 80)]), []

    def gap(u, v, unit):
        seen.append((len(u[0]), len(v[0])))
        return unit * (len(v[0]) - len(u[0]))

    assert_array_equal(pdist(words, gap, unit=2, workers=2), 2 * pdist(np.arange(79)[:, None]))
    assert len(set(seen)) == len(seen) == math.comb(79, 2)


def test_a_function_named_like_a_metric_gets_its_rows_uncast():
    def dice(u, v):
        return u[0] * v[0]

    assert pdist([[2], [3]], dice) == 6


@pytest.mark.parametrize("metric", [metric for metric in METRICS if not METRICS[metric].formula])
def test_scipys_own_functions(metric):
    points, function = draw(integers, 12, 4, metric), getattr(distance, metric)
    assert_allclose(pdist(points, function), distance.pdist(points, function), atol=1e-15)


@pytest.mark.parametrize(("result", "error"), [([1, 2], ValueError), (1j, TypeError)])
def test_a_function_must_return_a_number(result, error):
    with pytest.raises(error, match="must return one real number"):
        pdist(X, lambda u, v: result)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "f8"])
@pytest.mark.parametrize("features", [7, 8, 63, 64, 77])
def test_every_entry_that_is_not_zero_is_a_flag(dtype, features):
    X = np.random.default_rng(0).choice([0, 0, 1, 2, 128, 255], (9, features)).astype(dtype)
    assert_array_equal(pdist(X, "jaccard"), distance.pdist(X != 0, "jaccard"))
    for column in range(features):  # one count among flags must be seen wherever it stands
        Y = np.ones((2, features), dtype)
        Y[1, column] = 2
        assert_array_equal(pdist(Y, "hamming"), distance.pdist(Y.astype(float), "hamming"))


def test_a_long_covariance_gives_the_same_bits_and_errors(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 6))
    expected = pdist(X, "mahalanobis")
    monkeypatch.setattr("agglo._input.recipes._BRIEF_COVARIANCE", 0)
    assert_same_bits(pdist(X, "mahalanobis"), expected)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        pdist(X * [0, 1, 1, 1, 1, 1], "mahalanobis")


@pytest.mark.parametrize("w", [None, [1, 2, 3]])
def test_a_constant_row_has_no_correlation(w):
    rows = [[0.1] * 3, [0, 1, 2], [0.7] * 3, [2, 1, 0]]
    assert pdist(rows, "correlation", w=w) == pytest.approx([*[np.nan] * 4, 2, np.nan], nan_ok=True)
    assert np.isnan(pdist([[0.1, 0.1, 0.1, 5], [0, 1, 2, 3]], "correlation", w=[1, 1, 1, 0])).all()


def test_float32_out_is_the_float64_result_rounded():
    points = np.random.default_rng(0).normal(size=(700, 5))
    out = np.empty(700 * 699 // 2, np.float32)
    assert pdist(points, "cosine", out=out) is out
    assert np.array_equal(out, pdist(points, "cosine").astype(np.float32))


@pytest.mark.parametrize(
    ("typed", "meant"), [("euclidian", "euclidean"), ("Spearmanr", "spearman"), ("gowers", "gower")]
)
def test_the_nearest_name_is_suggested(typed, meant):
    with pytest.raises(ValueError, match=f"Did you mean '{meant}'"):
        pdist(X, typed)
