import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_trees import assorted, chain
from scipy.cluster import hierarchy

import agglo


@pytest.mark.parametrize("depth", [0, 1, 2, 3.0, 7, 1000])
def test_inconsistent_has_scipys_values(depth):
    for Z in assorted():
        R = agglo.inconsistent(Z, depth)
        expected = hierarchy.inconsistent(Z, depth)
        assert_array_equal(R, expected)


@pytest.mark.parametrize("scale", [2.0**700, 2.0**-700])
def test_inconsistent_at_extreme_scales(scale):
    Z = chain(9)
    R = agglo.inconsistent(Z * [1, 1, scale, 1], 3)
    assert_array_equal(R, agglo.inconsistent(Z, 3) * [scale, scale, 1, 1])


def test_maxima_have_scipys_values():
    for Z in assorted():
        R = hierarchy.inconsistent(Z)
        assert_array_equal(agglo.maxdists(Z), hierarchy.maxdists(Z))
        assert_array_equal(agglo.maxinconsts(Z, R), hierarchy.maxinconsts(Z, R))
        for column in range(4):
            assert_array_equal(agglo.maxRstat(Z, R, column), hierarchy.maxRstat(Z, R, column))


def test_bad_arguments():
    Z = chain(5)
    R = agglo.inconsistent(Z)
    for depth in (-1, 1.5, np.nan):
        with pytest.raises(ValueError, match="nonnegative integer"):
            agglo.inconsistent(Z, depth)
    for bad, fault in [(R[1:], "shape"), (-R, "negative"), (R * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=fault):
            agglo.maxinconsts(Z, bad)
    with pytest.raises(ValueError, match="column"):
        agglo.maxRstat(Z, R, 4)
    with pytest.raises(TypeError, match="integer"):
        agglo.maxRstat(Z, R, 1.0)
