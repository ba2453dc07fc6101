"""Condensed and square distances: what is accepted, what is refused, and extreme magnitudes."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sample_points import GEOMETRIC, METHODS, draw, gaussian, integers
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from tree_checks import assert_same_bits, assert_same_tree, assert_well_formed

from agglo import AgglomerativeClustering, audit, linkage

pytestmark = pytest.mark.filterwarnings("error")
every_method = pytest.mark.parametrize("method", METHODS)
both_rules = pytest.mark.parametrize("ties", ["scipy", "canonical"])
X = draw(gaussian, 70, 24)
Y = pdist(X)


@pytest.mark.parametrize("metric", ["nonsense", None, "cosine", "precomputed"])
def test_the_metric_is_ignored(metric):
    assert_same_bits(linkage(Y, "ward", metric), linkage(Y, "ward"))


def test_metric_keywords_are_refused():
    with pytest.raises(TypeError, match="`p`"):
        linkage(Y, metric="minkowski", p=3)


@pytest.mark.parametrize("length", [2, 4, 5, 7, 4951])
def test_wrong_length(length):
    with pytest.raises(ValueError, match=rf"binomial coefficient.*it is {length}\b"):
        linkage(np.ones(length))


@both_rules
@every_method
def test_a_non_finite_distance_is_found_wherever_it_is(method, ties):
    for place, (i, j) in enumerate(combinations(range(19), 2)):
        y = pdist(X[:19]).astype([np.float32, np.float64][place % 2])
        y[place] = [np.nan, np.inf, -np.inf][place % 3]
        for given in y, squareform(y):
            with pytest.raises(ValueError, match=f"finite values.*observations {i} and {j},"):
                linkage(given, method, "precomputed", ties=ties)


@every_method
def test_a_non_finite_distance_met_by_any_thread(method):
    y = pdist(draw(gaussian, 2000, 3))
    for place in 0, len(y) // 2, len(y) - 1:
        bad = y.copy()
        bad[place] = np.nan
        with pytest.raises(ValueError, match=rf"y\[{place}\]"):
            linkage(bad, method, workers=2)


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
def test_negative_distances(method):
    expected = hierarchy.linkage(Y - 6, method)
    assert_same_tree(linkage(Y - 6, method), expected)
    assert_well_formed(linkage(Y - 6, method, ties="canonical"), 70, monotone=True)


@pytest.mark.parametrize("method", GEOMETRIC)
def test_distances_that_would_give_a_nan_height(method):
    with pytest.raises(ValueError, match="none may be negative"):
        linkage([0, 0, -1], method)


@both_rules
@pytest.mark.parametrize("method", GEOMETRIC)
def test_methods_that_square_refuse_negative_distances(method, ties):
    with pytest.raises(ValueError, match=r"none may be negative, but y\[0\].*is -1.0"):
        linkage([-1.0, -2, -3], method, ties=ties)
    for n in 70, 700, 2100:
        y = pdist(draw(gaussian, n, 24))
        y[1234] = -1e-16  # as one minus a cosine can be
        Z = linkage(y, method, ties=ties)
        assert Z[0, 2] == -1e-16
        y[1234] = -0.01
        for call in partial(linkage, ties=ties), partial(audit, Z):
            with pytest.raises(ValueError, match=r"none may be negative, but y\[1234\]"):
                call(y, method)


def triangles(square):
    """The matrix as programs write it: one triangle or both, with 0 or NaN for the rest."""
    below = np.tri(len(square), k=-1, dtype=bool)
    for kept in below, below.T, below | below.T:
        for rest in 0, np.nan:
            for diagonal in 0, np.nan:
                matrix = np.where(kept, square, rest)
                np.fill_diagonal(matrix, diagonal)
                yield matrix


@both_rules
@every_method
def test_one_triangle_is_enough(method, ties):
    for y in (
        [0.1, 0.5, 0.9, 0.6, 0.8, 0.3],
        [1.0],
        [0.0] * 3,
        1e-300 * Y,
        pdist(draw(integers, 600, 3)),
    ):
        expected = linkage(y, method, ties=ties)
        model = AgglomerativeClustering(metric="precomputed", linkage=method, ties=ties)
        for matrix in triangles(squareform(y)):
            assert_same_bits(linkage(matrix, method, "precomputed", ties=ties), expected)
            assert_same_bits(model.fit(matrix).linkage_matrix_, expected)
            assert audit(expected, matrix, method, "precomputed").valid


def test_the_heights_of_a_lower_triangle():
    matrix = np.tril(squareform([0.1, 0.5, 0.9, 0.6, 0.8, 0.3]))
    for y in matrix, pd.DataFrame(matrix, dtype="Float64").replace(0, pd.NA):
        assert linkage(y, "average", "precomputed")[:, 2] == pytest.approx([0.1, 0.3, 0.7])


@both_rules
@pytest.mark.parametrize("method", GEOMETRIC)
def test_no_call_returns_an_invalid_tree(method, ties):
    rng, outcomes = np.random.default_rng(0), set()
    for n in list(range(3, 13)) * 20:
        try:
            Z = linkage(rng.integers(-2, 9, n * (n - 1) // 2), method, ties=ties)
        except ValueError as error:
            assert "none may be negative" in str(error)
            outcomes.add("refused")
        else:
            assert_well_formed(Z, n)
            outcomes.add("valid")
    assert outcomes == {"refused", "valid"}


@both_rules
@every_method
@pytest.mark.parametrize("exponent", [-1000, -664, -520, 520, 664, 1015])
def test_extreme_magnitudes(method, ties, exponent):
    for y in Y, pdist(draw(integers, 60, 3)):
        expected = linkage(y, method, ties=ties)
        expected[:, 2] = np.ldexp(expected[:, 2], exponent)
        assert_same_bits(linkage(np.ldexp(y, exponent), method, ties=ties), expected)


@every_method
def test_a_huge_distance_that_stands_for_never(method):
    def with_outcast(far):
        return squareform(np.pad(squareform(Y), (0, 1), constant_values=far), checks=False)

    expected = linkage(with_outcast(1e9), method)[:-1]
    assert_same_bits(linkage(with_outcast(1e250), method)[:-1], expected)
    if method in GEOMETRIC:
        with pytest.raises(ValueError, match="squares of both"):
            linkage(with_outcast(1e300), method)
    else:
        assert_same_bits(linkage(with_outcast(np.finfo(float).max / 2), method)[:-1], expected)


def test_a_height_beyond_float64():
    with pytest.raises(ValueError, match="Scale the data down"):
        linkage([1, 1.7e308, 1.7e308], "ward")


def noisy_matrices():
    E = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
    squares = (E * E).sum(axis=1)
    yield 1 - np.corrcoef(X)
    yield 1 - E @ E.T.copy()
    yield np.sqrt(np.abs(squares[:, None] - 2 * E @ E.T + squares))
    yield squareform(Y) * (1 + 1e-7 * draw(gaussian, 70, 70))


@every_method
def test_precomputed_tolerates_rounding_noise(method):
    for matrix in noisy_matrices():
        expected = linkage(squareform(matrix, checks=False), method)
        assert_same_bits(linkage(matrix, method, "Precomputed"), expected)


@pytest.mark.parametrize(("i", "j"), [(0, 1), (3, 69), (65, 68)])
def test_precomputed_names_an_asymmetric_entry(i, j):
    for entry in (i, j), (j, i):
        matrix = squareform(Y)
        matrix[entry] *= 1.001
        with pytest.raises(ValueError, match=rf"not symmetric: y\[{i}, {j}\] is .* y\[{j}, {i}\]"):
            linkage(matrix, metric="precomputed")


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (X, r"square matrix.*\(70, 24\)"),
        (np.corrcoef(X), "zero diagonal.*similarities"),
        (squareform(Y) + np.diag([np.inf] * 70), "zero diagonal"),
        (np.tril(np.corrcoef(X)), "zero diagonal.*similarities"),
        (np.full((3, 3), np.nan), "finite values"),
        (np.tril(squareform(Y)) + np.diag([np.nan], -69), r"y\[69, 0\], between"),
        (squareform(Y) + np.tril(np.full((70, 70), np.inf), -69), "observations 69 and 0"),
        (1e-12 * (np.triu(squareform(Y)) + squareform(Y)), "not symmetric"),
        (np.zeros((1, 1)), "at least 2"),
    ],
)
def test_precomputed_refuses(matrix, message):
    with pytest.raises(ValueError, match=message):
        linkage(matrix, metric="precomputed")


@both_rules
def test_single_linkage_of_crowds_of_copies(ties):
    rng = np.random.default_rng(0)
    X = np.r_[rng.integers(0, 3, (2300, 3)), rng.integers(0, 30, (100, 3))][rng.permutation(2400)]
    y = pdist(X)
    Z = linkage(y, ties=ties)
    assert audit(Z, y, "single").valid
    if ties == "scipy":
        assert np.array_equal(Z, linkage(X, ties=ties))
    else:
        shuffled = X[rng.permutation(len(X))]
        assert np.array_equal(Z[:, 2:], linkage(pdist(shuffled), ties=ties)[:, 2:])


def test_points_that_only_look_like_copies():
    """Two points at distance 0 are not equal if any third one tells them apart."""
    X = np.random.default_rng(0).integers(0, 3, (2400, 2))
    square = squareform(pdist(X))
    i, j = 2398, np.flatnonzero(square[2398] > 2)[-1]
    square[i, j] = square[j, i] = 0.5
    y = squareform(square)
    assert_same_bits(linkage(y), hierarchy.linkage(y))
