"""Checks distances that the user supplies, without copying them."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_floats, first_non_finite, largest_magnitude
from ._resources import thread_count
from ._simd import kernels

# What float32 arithmetic does to a matrix of distances, with room to spare.
RELATIVE_NOISE = 1e-5
# Distances from products, such as sqrt(u.u + v.v - 2 u.v), leave the root of that on the diagonal.
_DIAGONAL_NOISE = 2e-3


@dataclass(frozen=True)
class GivenDistances:
    values: NDArray[Any]  # float32 or float64; condensed or square
    n: int
    layout: str = "upper"  # see kernels.Given
    exponent: int = 0  # the kernels read the values times 2 ** exponent

    @property
    def cost(self) -> float:
        """Rough nanoseconds to go through all distances."""
        return self.n**2

    def open(self, job: kernels.Job) -> kernels.Distances:
        return kernels.Given(job, self.values, self.n, 2.0**self.exponent, self.layout)

    def safe_exponent(self) -> int:
        """The scaling that leaves the most room below the largest distance without overflow."""
        largest = largest_magnitude(self.values)
        if not math.isfinite(largest):
            _refuse_non_finite(self.values, self.n)
        return min(460 - math.frexp(largest)[1], 1000)


def _readable(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype in (np.float32, np.float64) and array.flags.aligned:
        return array
    return as_floats(array, "y")


def read_condensed(array: NDArray[Any]) -> GivenDistances:
    n = math.isqrt(2 * len(array)) + 1
    if n * (n - 1) != 2 * len(array):
        raise ValueError(
            "Length n of condensed distance matrix 'y' must be a binomial coefficient, "
            f"k (k - 1) / 2 for k observations, but it is {len(array)}. For observations with "
            "one feature, pass `y.reshape(-1, 1)`."
        )
    return GivenDistances(_readable(array), n)


def read_square(array: NDArray[Any], workers: int | None) -> GivenDistances:
    n = len(array)
    if array.shape != (n, n):
        raise ValueError(
            f'metric="precomputed" needs a square matrix, but `y` has shape {array.shape}.'
        )
    noise = max(RELATIVE_NOISE, 2e-3 * (array.dtype == np.float16))
    matrix = _readable(array)
    with kernels.Job(thread_count(workers, n * n)) as job:
        strips = kernels.asymmetry(job, matrix, noise)
    worst = max(strips, key=lambda strip: strip["excess"])
    i, j = worst["i"], worst["j"]
    if not np.isfinite([matrix[i, j], matrix[j, i]]).all():
        _refuse_non_finite(matrix, n)
    largest = max(strip["largest"] for strip in strips)
    if worst["excess"] > absolute_noise(largest, noise):
        raise ValueError(
            f"The precomputed matrix is not symmetric: y[{i}, {j}] is {matrix[i, j]}, but "
            f"y[{j}, {i}] is {matrix[j, i]}. If that is intended, pass `(y + y.T) / 2`."
        )
    i = int(np.abs(matrix.diagonal()).argmax())
    if abs(matrix[i, i]) > max(absolute_noise(largest, noise), _DIAGONAL_NOISE * largest):
        raise ValueError(
            f"The precomputed matrix must have a zero diagonal, but y[{i}, {i}] is "
            f"{matrix[i, i]}. If it holds similarities, turn them into distances, as in `1 - y`."
        )
    if not all(strip["exact"] for strip in strips):
        return GivenDistances(matrix, n)
    by_columns = abs(matrix.strides[0]) < abs(matrix.strides[1])
    return GivenDistances(matrix.T if by_columns else matrix, n, "rows")


def absolute_noise(largest: float, relative: float = RELATIVE_NOISE) -> float:
    """The rounding error of a distance near 0, in a matrix whose largest entry is `largest`."""
    # One minus a similarity has the error of a number near 1, however small the distances are.
    return max(0.1 * relative * largest, min(relative, 0.01 * largest))


def _refuse_non_finite(values: NDArray[Any], n: int) -> NoReturn:
    where = first_non_finite(values)
    if values.ndim == 1:
        from_end = len(values) - where[0]
        i = n - 1 - (math.isqrt(8 * from_end - 7) + 1) // 2
        j = n - from_end + (n - 1 - i) * (n - 2 - i) // 2
    else:
        i, j = where
    raise ValueError(
        "The distance matrix must contain only finite values, but "
        f"y[{', '.join(map(str, where))}], between observations {i} and {j}, is {values[where]}. "
        "Replace it, or drop one of the two."
    )
