"""Ranks of given distances, against colour refinement written out on Python lists."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform

from agglo import linkage
from agglo._core.instruction_sets import kernels
from agglo._input.read import read_input

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def ranked(y, workers=1, **limits):
    with kernels.Job(workers) as job:
        return kernels.rank_by_distances(read_input(y, "precomputed", {}).open(job), **limits)


def numbered(keys):
    number = {key: k for k, key in enumerate(sorted(set(keys)))}
    return [number[key] for key in keys]


def naive_ranks(D):
    """Exact ranks by sorted rows, and then refined by every point's rank until stable."""
    rows = D.tolist()
    first = ranks = numbered([tuple(sorted(row[:i] + row[i + 1 :])) for i, row in enumerate(rows)])
    while True:
        keys = [(ranks[i], *sorted(zip(ranks, row, strict=True))) for i, row in enumerate(rows)]
        if (finer := numbered(keys)) == ranks:
            return np.array(first), np.array(ranks)
        ranks = finer


def graph(n, edges):
    """Distance 1 along an edge, and 2 elsewhere."""
    D = 2 - 2 * np.eye(n)
    for i, j in edges:
        D[i, j] = D[j, i] = 1
    return D


def cycle(points):
    return zip(points, np.roll(points, 1), strict=True)


def square(X, metric="sqeuclidean"):
    return squareform(pdist(X, metric))


def lattice(*sides):
    return np.array(list(itertools.product(*map(range, sides))), float)


def samples():
    rng = np.random.default_rng(0)
    half = rng.integers(1, 1000, (90, 2))
    steps = np.arange(170)
    yield "continuous", square(rng.normal(size=(300, 3)))
    yield "repeats", square(rng.integers(0, 3, (300, 4)))
    yield "integers", square(rng.integers(0, 3, (300, 7)))
    yield "bits", square(rng.integers(0, 2, (200, 12)), "cityblock")
    yield "negative", squareform(rng.integers(-2, 2, 60 * 59 // 2)).astype(float)
    yield "lattice", square(lattice(19, 17))
    yield "long line", square(lattice(290))
    yield "line and stray", square(np.vstack([lattice(200), [[1000]]]))
    yield "mirrored", square(np.vstack([half, -half, half[:9], -half[:9]]))
    yield "ring", np.minimum((steps[:, None] - steps) % 170, (steps - steps[:, None]) % 170) * 1.0
    yield "all equal", 1 - np.eye(150)
    yield "path", graph(151, zip(range(150), range(1, 151), strict=True))
    yield "tree", graph(260, [(k, rng.integers(k)) for k in range(1, 260)])
    yield "sparse", graph(200, rng.permuted(np.tile(np.arange(200), (300, 1)), axis=1)[:, :2])
    yield "regular", graph(140, [*cycle(range(140)), *((k, k + 70) for k in range(70))])
    for n in (2, 3, 4, 5, 9):
        yield f"{n} points", squareform(rng.integers(1, 3, n * (n - 1) // 2)).astype(float)


SAMPLES = dict(samples())


@pytest.fixture(params=["usual", "scarce"])
def memory(request):
    """With room for two rows only, every class goes through the quicksort."""
    return {"most_held": 1} if request.param == "scarce" else {}


@pytest.mark.parametrize("name", SAMPLES)
def test_ranks_follow_sorted_rows_then_refinement_then_input_order(name, memory):
    D = SAMPLES[name]
    first, stable = naive_ranks(D)
    order = ranked(squareform(D), **memory)
    assert order.dtype == np.int32
    assert sorted(order) == list(range(len(D)))
    assert (np.diff(first[order]) >= 0).all()
    same_class = np.diff(stable[order]) == 0
    assert (~same_class).sum() == stable.max()
    assert (np.diff(order)[same_class] > 0).all()


@pytest.mark.parametrize("name", SAMPLES)
def test_order_unit_and_rounding_noise_decide_nothing(name, memory):
    D = SAMPLES[name]
    _, stable = naive_ranks(D)
    expected = stable[ranked(squareform(D))]
    rng = np.random.default_rng(1)
    for scale, noise in ((1, 0), (0.99, 0), (1e-7 / 3, 1e-14), (7e40, 1e-14)):
        p = rng.permutation(len(D))
        y = scale * squareform(D[np.ix_(p, p)])
        y *= 1 + noise * rng.uniform(-1, 1, len(y))
        assert_array_equal(stable[p[ranked(y, **memory)]], expected)


@pytest.mark.parametrize("name", ["continuous", "repeats", "integers", "lattice", "tree"])
def test_layout_and_workers_decide_nothing(name):
    D = SAMPLES[name].astype(np.float32)
    y = squareform(D)
    expected = ranked(y.astype(float))
    for other in (y, D, np.asfortranarray(D), np.repeat(y, 2)[::2]):
        for workers in (1, 3):
            assert_array_equal(ranked(other, workers), expected)


def test_ladders_around_the_tolerance_end_in_one_order_for_any_workers(memory):
    rng = np.random.default_rng(2)
    for step in (0.3e-10, 0.9e-10, 1.1e-10):
        y = 1 + step * rng.integers(0, 30, 200 * 199 // 2)
        order = ranked(y, **memory)
        assert sorted(order) == list(range(200))
        assert_array_equal(ranked(y, 3, **memory), order)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_canonical_tree_of_given_distances_ignores_order_and_unit(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (100, 4))
    kind = np.unique(X, axis=0, return_inverse=True)[1]  # equal rows are interchangeable
    nodes = np.arange(100, 199)
    Z = linkage(pdist(X), method, ties="canonical")
    p = rng.permutation(100)
    other = linkage(pdist(0.99 * X[p] + 32), method, ties="canonical")
    assert_array_equal(
        np.append(kind[p], nodes)[other[:, :2].astype(int)],
        np.append(kind, nodes)[Z[:, :2].astype(int)],
    )
    assert_allclose(other[:, 2], 0.99 * Z[:, 2], rtol=1e-9)


def test_mirror_images_fall_back_to_input_order():
    # The ends of three evenly spaced points look alike, so the first listed joins the middle.
    for x in ([0, 1, 2], [2, 1, 0]):
        Z = linkage(pdist(np.c_[x]), "average", ties="canonical")
        assert sorted(Z[0, :2]) == [0, 1]


def test_regular_graphs_fall_back_to_input_order_though_their_points_differ():
    D = graph(7, [*cycle([0, 1, 2]), *cycle([3, 4, 5, 6])])
    assert_array_equal(ranked(D), range(7))
    assert_array_equal(ranked(D[::-1, ::-1]), range(7))


def test_memory_stays_well_under_the_condensed_size():
    y = pdist(lattice(40, 40))
    tracemalloc.start()
    try:
        ranked(y, 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < y.nbytes / 4
