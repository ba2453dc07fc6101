"""The filter in bytes changes no bit. A processor without their instructions emulates them."""

import numpy as np
import pytest
from sample_points import AWKWARD, LINEAR_PATHS, below_float32, draw, gaussian, repeats
from tree_checks import assert_same_bits, forced

FILTERED = [
    *[path for path in LINEAR_PATHS if path[2] == "filter" and path[1] != "correlation"],
    ("complete", "euclidean", "filtered lists"),
]


def check(X, *path, ties="canonical"):
    Z = forced(X, *path, ties, threads=2, in_bytes=True)
    assert_same_bits(Z, forced(X, *path, ties))


@pytest.mark.parametrize("ties", ["scipy", "canonical"])
@pytest.mark.parametrize(("method", "metric", "index"), FILTERED)
def test_every_filtered_path(method, metric, index, ties):
    for shape, d in (gaussian, 70), (repeats, 17), *((shape, 9) for shape in AWKWARD):
        check(draw(shape, 200, d, metric), method, metric, index, ties=ties)


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("large", [0, 30, 1e4])
def test_a_feature_that_leaves_few_steps_to_the_others(method, large):
    """Rounding then loses most of what decides, and only each row's own rest keeps the bound."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)) @ rng.normal(size=(3, 40))
    X[:, 0] += large * rng.integers(-1, 2, len(X))
    check(X, method, "euclidean", "filter")


@pytest.mark.parametrize("method", ["single", "ward"])
def test_tight_groups_drop_the_bytes_on_the_way(method):
    rng = np.random.default_rng(0)
    X = 1000 * rng.normal(size=(3, 16))[rng.integers(3, size=2500)] + rng.normal(size=(2500, 16))
    check(X, method, "euclidean", "filter")
    check(draw(below_float32, 900, 16), method, "euclidean", "filter")


@pytest.mark.parametrize("features", [1 << 16, (1 << 16) + 1])
def test_the_largest_products_that_32_bits_must_hold(features):
    rng = np.random.default_rng(0)
    signs = np.where(np.arange(41) % 2, 1.0, -1.0)[:, None] * rng.uniform(1, 2, (41, 1))
    signs[0] = 0
    check(signs * np.ones(features), "ward", "euclidean", "filter")
