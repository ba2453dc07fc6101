"""Every function that takes Z checks it, and takes it as users hold it."""

import numpy as np
import pandas as pd
import pytest
from sample_trees import assorted, chain, points
from scipy.cluster import hierarchy

import agglo

X = points(0, 6, tied=False)
GOOD = hierarchy.linkage(X, "average")
R = hierarchy.inconsistent(GOOD)
CALLS = {
    "correspond": lambda Z: agglo.correspond(Z, np.ones(15)),
    "dendrogram": lambda Z: agglo.dendrogram(Z, no_plot=True),
    "fcluster": lambda Z: agglo.fcluster(Z, 3, "maxclust"),
    "inconsistent": agglo.inconsistent,
    "is_monotonic": agglo.is_monotonic,
    "leaders": lambda Z: agglo.leaders(Z, np.arange(6)),
    "leaves_list": agglo.leaves_list,
    "maxdists": agglo.maxdists,
    "maxinconsts": lambda Z: agglo.maxinconsts(Z, R),
    "maxRstat": lambda Z: agglo.maxRstat(Z, R, 1),
    "num_obs_linkage": agglo.num_obs_linkage,
    "to_mlab_linkage": agglo.to_mlab_linkage,
}
CALLS_THAT_CHECK_SIZES = {
    "cophenet": agglo.cophenet,
    "cophenetic_correlation": lambda Z: agglo.cophenetic_correlation(Z, X),
    "cut_tree": agglo.cut_tree,
    "optimal_leaf_ordering": lambda Z: agglo.optimal_leaf_ordering(Z, X),
    "to_newick": agglo.to_newick,
    "to_tree": lambda Z: agglo.to_tree(Z).pre_order(),
}
CALLS |= CALLS_THAT_CHECK_SIZES


def spoiled(row, column, value):
    Z = GOOD.copy()
    Z[row, column] = value
    return Z


MALFORMED = [
    (spoiled(2, 0, -1), "negative indices: -1, in row 2"),
    (spoiled(2, 0, -np.inf), "negative indices"),
    (spoiled(2, 1, 8), "before it is formed: 8, in row 2"),
    (spoiled(2, 1, 2.0**32), "before it is formed"),
    (spoiled(2, 1, np.nan), "not whole numbers"),
    (spoiled(2, 1, 0.5), "not whole numbers"),
    (spoiled(2, 1, GOOD[0, 0]), "more than once"),
    (spoiled(2, 1, GOOD[2, 0]), "more than once"),
    (spoiled(1, 2, np.nan), "NaN distance, in row 1"),
    (spoiled(1, 2, -0.01), "negative distances: -0.01, in row 1"),
    (spoiled(1, 3, -2), "negative counts"),
    (spoiled(1, 3, 7), "excessive"),
    (np.array([[5.0, 7, -1, 9]]), "before it is formed"),
    (GOOD[:, :3], "4 columns"),
    (GOOD.ravel(), "two-dimensional"),
    (GOOD[:0], "at least two observations"),
    (np.ma.masked_greater(GOOD, 8), "masked"),
]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_malformed_trees_are_refused_by_name(call):
    for Z, fault in [*MALFORMED, (GOOD + 0j, "complex")]:
        with pytest.raises(ValueError, match=fault):
            call(Z)


def test_is_valid_linkage_returns_warns_or_raises():
    assert all(agglo.is_valid_linkage(Z) for Z in assorted())
    for Z, fault in [*MALFORMED, (spoiled(0, 3, 3), "count of 3 in row 0")]:
        assert not agglo.is_valid_linkage(Z)
        with pytest.warns(agglo.ClusterWarning, match=fault):
            agglo.is_valid_linkage(Z, warning=True)
        with pytest.raises(ValueError, match=fault):
            agglo.is_valid_linkage(Z, throw=True)
    with pytest.raises(TypeError, match="doubles"):
        agglo.is_valid_linkage(GOOD.astype(int), throw=True)


@pytest.mark.parametrize("name", CALLS)
def test_made_up_sizes_are_refused_only_where_scipy_needs_them(name):
    Z = spoiled(slice(None), 3, 2)
    if name in CALLS_THAT_CHECK_SIZES:
        with pytest.raises(ValueError, match="count of 2"):
            CALLS[name](Z)
    else:
        np.testing.assert_equal(CALLS[name](Z), CALLS[name](GOOD))


@pytest.mark.parametrize("noise", [-2e-16, -5e-7])
@pytest.mark.parametrize("name", CALLS)
def test_rounding_noise_below_zero_is_zero(name, noise):
    result, expected = CALLS[name](spoiled(0, 2, noise)), CALLS[name](spoiled(0, 2, 0))
    if name == "optimal_leaf_ordering":
        expected[0, 2] = noise
    np.testing.assert_equal(result, expected)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_any_container_gives_the_same_result(call):
    Z = spoiled(slice(None), 2, np.arange(1, 6))
    frozen = Z.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"." + Z.tobytes(), offset=1).reshape(Z.shape)
    casts = [Z.astype(dtype) for dtype in ("f4", ">f8", int, object)]
    for held in [*casts, Z.tolist(), pd.DataFrame(Z), np.asfortranarray(Z), frozen, unaligned]:
        np.testing.assert_equal(call(held), call(Z))
    np.testing.assert_array_equal(Z, frozen)


def test_random_damage_is_refused_or_leaves_a_tree():
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(500):
        Z = spoiled(rng.integers(5, size=2), rng.integers(2, size=2), rng.integers(-1, 12, size=2))
        if hierarchy.is_valid_linkage(Z):
            assert sorted(agglo.leaves_list(Z)) == list(range(6))
        else:
            refused += 1
            with pytest.raises(ValueError, match="Linkage 'Z'"):
                agglo.leaves_list(Z)
    assert 0 < refused < 500


def test_small_questions_agree_with_scipy():
    for Z in assorted():
        assert agglo.is_monotonic(Z) == hierarchy.is_monotonic(Z)
        assert agglo.num_obs_linkage(Z) == len(Z) + 1
        assert agglo.correspond(Z, np.ones(21)) == (len(Z) == 6)
    for Y in ([], np.ones(4), np.ones((3, 1))):
        with pytest.raises(ValueError, match="distances in one dimension"):
            agglo.correspond(chain(3), Y)
