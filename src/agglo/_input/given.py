"""Checks distances that the user supplies, without copying them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import as_floats, row_chunks
from .._core.instruction_sets import kernels
from .._core.labels import UNLABELLED, Labels
from .._core.resources import thread_count

# What float32 arithmetic does to a matrix of distances, with room to spare.
RELATIVE_NOISE = 1e-5
# Distances from products, such as sqrt(u.u + v.v - 2 u.v), leave the root of that on the diagonal.
_DIAGONAL_NOISE = 2e-3

_SAFE_EXPONENT = 460
BEYOND_SAFE_RANGE = 2.0 ** (_SAFE_EXPONENT + 5)  # and yet a distance that the kernels take

_IF_INFINITE = (
    " If it means that they never join, pass `max_distance=np.inf` to `linkage`, with single, "
    "complete, average or weighted linkage."
)

# Where a square matrix has its distances. If it is "noisy", its triangles differ by rounding.
Layout = Literal["upper", "lower", "symmetric", "noisy"]


@dataclass(frozen=True)
class GivenDistances:
    values: NDArray[Any]  # float32 or float64; condensed or square
    n: int
    layout: Layout = "upper"
    labels: Labels = UNLABELLED
    name: str = "y"
    exponent: int = 0  # the kernels read the values times 2 ** exponent
    endless: bool = False  # whether a distance may be inf
    sample_weight: NDArray[np.float64] | None = None

    @property
    def cost(self) -> float:
        """Rough nanoseconds to go through all distances."""
        return self.n**2

    def open(
        self, job: kernels.Job, canonical: bool = False, infinity: float = 0
    ) -> kernels.Distances:
        """Once in the safe range, an `infinity` may be given, which is read in place of inf."""
        values, reading = self.values.T if self.layout == "lower" else self.values, "upper"
        if self.layout == "symmetric":
            by_columns = abs(values.strides[0]) < abs(values.strides[1])
            values, reading = values.T if by_columns else values, "rows"
        elif self.layout == "noisy" and canonical:
            reading = "mean"  # the order of the rows must not choose between the triangles
        return kernels.Given(
            job, values, self.n, 2.0**self.exponent, reading, infinity if self.endless else 0
        )

    def in_safe_range(self) -> GivenDistances:
        """Scaled to leave the most room below the largest distance without overflow."""
        return replace(self, exponent=min(_SAFE_EXPONENT - math.frexp(self.largest())[1], 1000))

    def largest(self) -> float:
        """Of the absolute values, which must be finite or else inf where that is allowed."""
        largest = 0.0
        for start, entries in self._chunks():
            chunk = np.where(entries == np.inf, 0, entries) if self.endless else entries
            if not math.isfinite(size := max(chunk.max(), -chunk.min())):
                self.refuse_non_finite(*_first(~np.isfinite(chunk), start))
            largest = max(largest, float(size))
        return largest

    def check_squares(self, heights: NDArray[Any], method: str) -> None:
        """After a method that squares the distances, among which the least merges first."""
        if heights[0] < 0:
            self.refuse_negative(method)
        if (
            self.exponent < 0
            and (positive := heights[heights > 0]).size
            and (positive.min() < 2.0 ** (-511 - self.exponent))
        ):
            raise ValueError(
                "This method squares the distances, and the finite values of float64 cannot hold "
                f"the squares of both {positive.min():.3g} and {positive.max():.3g}. Clip the "
                "largest."
            )

    def refuse_negative(self, method: str) -> None:
        floor = -absolute_noise(self.largest())
        for start, chunk in self._chunks():
            if chunk.min() < floor:
                raise ValueError(
                    f"The {method} method squares the distances, so none may be negative, but "
                    f"{self._describe(*_first(chunk < floor, start))}. Use single, complete, "
                    "average or weighted linkage, which take any numbers. If that is rounding, "
                    "pass `np.maximum(y, 0)`."
                )

    def refuse_non_finite(self, *where: int) -> NoReturn:
        raise ValueError(
            f"The distance matrix must contain only finite values, but {self._describe(*where)}. "
            "Replace it, or drop one of the two."
            + _IF_INFINITE
            * (self.values[where] == np.inf).item()
        )

    def _chunks(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """Some rows at a time, after the first one's number, with 0 where no distance is."""
        for rows in row_chunks(self.values):
            chunk, start = self.values[rows], rows.start
            if chunk.ndim == 2:
                lower = self.layout == "lower"
                chunk = np.tril(chunk, start - 1) if lower else np.triu(chunk, start + 1)
            yield start, chunk

    def _describe(self, *where: int) -> str:
        if self.values.ndim == 1:
            n, from_end = self.n, len(self.values) - where[0]
            i = n - 1 - (math.isqrt(8 * from_end - 7) + 1) // 2
            j = n - from_end + (n - 1 - i) * (n - 2 - i) // 2
        else:
            i, j = where
        entry = self.labels.entry(self.name, *where)
        return f"{entry}, between observations {i} and {j}, is {self.values[where]}"


def _first(found: NDArray[np.bool_], start: int) -> list[int]:
    first, *others = map(int, np.unravel_index(found.argmax(), found.shape))
    return [start + first, *others]


def _readable(array: NDArray[Any], name: str, labels: Labels) -> NDArray[Any]:
    if array.dtype in (np.float32, np.float64) and array.flags.aligned:
        return array
    return as_floats(array, name, labels)


def read_condensed(array: NDArray[Any], labels: Labels, endless: bool) -> GivenDistances:
    n = math.isqrt(2 * len(array)) + 1
    if n * (n - 1) != 2 * len(array):
        raise ValueError(
            "Length n of condensed distance matrix 'y' must be a binomial coefficient, "
            f"k (k - 1) / 2 for k observations, but it is {len(array)}. For observations with "
            "one feature, pass `np.reshape(np.asarray(y), (-1, 1))`."
        )
    return GivenDistances(_readable(array, "y", labels), n, labels=labels, endless=endless)


def read_square(
    array: NDArray[Any], labels: Labels, workers: int | None, endless: bool
) -> GivenDistances:
    """A matrix with a zero diagonal, that is symmetric or has an empty triangle."""
    n = len(array)
    if array.shape != (n, n):
        raise ValueError(
            f'metric="precomputed" needs a square matrix, but `y` has shape {array.shape}.'
        )
    noise = max(RELATIVE_NOISE, 2e-3 * (array.dtype == np.float16))
    matrix = _readable(array, "y", labels)
    given = GivenDistances(matrix, n, labels=labels, endless=endless)
    given, largest, asymmetric = _examine(given, noise, workers)
    if asymmetric:
        i, j = asymmetric
        raise ValueError(
            f"The precomputed matrix is not symmetric: {labels.entry('y', i, j)} is "
            f"{matrix[i, j]}, but y[{j}, {i}] is {matrix[j, i]}. To read one triangle, pass "
            "`np.triu(y)` or `np.tril(y)`; for the mean of both, `(y + y.T) / 2`."
        )
    diagonal = np.fmax(np.abs(matrix.diagonal()), 0)  # NaN becomes 0
    if diagonal[i := int(diagonal.argmax())] and not largest:
        largest = given.largest()
    if diagonal[i] > max(absolute_noise(largest, noise), _DIAGONAL_NOISE * largest):
        raise ValueError(
            f"The precomputed matrix must have a zero diagonal, but {labels.entry('y', i, i)} is "
            f"{matrix[i, i]}. {_advice_on_the_diagonal(given)}"
        )
    return given


def read_upper(array: NDArray[Any], labels: Labels, workers: int | None) -> GivenDistances:
    """A square matrix as scikit-learn reads it: by its upper triangle, unless that is empty."""
    matrix = _readable(array, "X", labels)
    given = GivenDistances(matrix, len(matrix), labels=labels, name="X")
    given = _examine(given, RELATIVE_NOISE, workers)[0]
    if _holds_similarities(matrix):
        raise ValueError(
            "The matrix must hold distances, but each row has its largest entry on the diagonal, "
            f"as similarities do. {_advice_on_the_diagonal(given)}"
        )
    return replace(given, layout="upper") if given.layout == "noisy" else given


def _advice_on_the_diagonal(given: GivenDistances) -> str:
    y, diagonal = given.name, given.values.diagonal()
    if not _holds_similarities(given.values):
        return (
            f"If the rest are distances, pass `np.where(np.eye(len({y})), 0, {y})`. If they are "
            "similarities, turn them into distances first."
        )
    if given.layout in ("symmetric", "noisy") and np.allclose(diagonal, 1, atol=RELATIVE_NOISE):
        distances = f"1 - {y}"
    else:
        half = "np.tril({}, -1)" if given.layout == "lower" else "np.triu({}, 1)"
        distances = half.format(f"np.nanmax({y}) - {y}")
    return (
        f"If it holds similarities, turn them into distances, as in `{distances}`. If it holds "
        f"distances, pass `np.where(np.eye(len({y})), np.nan, {y})`."
    )


def _holds_similarities(matrix: NDArray[Any]) -> bool:
    """Whether each row has its largest entry on the diagonal, and the matrix is not constant."""
    diagonal = matrix.diagonal()
    size = float(np.abs(diagonal).max())
    if not np.isfinite(size):
        return size > 0 and bool((diagonal == np.inf).all())
    ceiling, lowest = diagonal + RELATIVE_NOISE * size, np.inf
    for rows in [slice(1), *row_chunks(matrix)]:  # the first row alone clears most matrices
        if (matrix[rows] > ceiling[rows, None]).any():
            return False
        lowest = min(lowest, np.fmin.reduce(matrix[rows], axis=None))
    return bool(diagonal.max() - lowest > RELATIVE_NOISE * (size or 1))


def _examine(
    given: GivenDistances, noise: float, workers: int | None
) -> tuple[GivenDistances, float, tuple[int, int] | None]:
    """The matrix with its layout, its largest distance if seen, and an asymmetric entry."""
    matrix = given.values
    for filler in np.nan, 0:
        for layout, other in ("upper", matrix.T), ("lower", matrix):
            if _is_empty_above(other, filler):
                given = replace(given, layout=layout)  # type: ignore[arg-type]
                return given, 0.0, None
    with kernels.Job(thread_count(workers, given.cost)) as job:
        strips = kernels.asymmetry(job, matrix, noise, given.endless)
    worst = max(strips, key=lambda strip: strip["excess"])
    i, j = worst["i"], worst["j"]
    for where in (i, j), (j, i):
        allowed = np.isfinite(matrix[where]) or (given.endless and matrix[where] > 0)
        if i != j and not allowed:
            given.refuse_non_finite(*where)
    largest = max(strip["largest"] for strip in strips)
    given = replace(given, layout="symmetric" if all(s["exact"] for s in strips) else "noisy")
    return (
        given,
        largest,
        None if worst["excess"] <= absolute_noise(largest, noise) < np.inf else (i, j),
    )


def _is_empty_above(matrix: NDArray[Any], filler: float) -> bool:
    def filled(entries: NDArray[Any]) -> NDArray[np.bool_]:
        return entries != 0 if filler == 0 else entries == entries

    return not filled(matrix[0, 1:]).any() and not any(
        np.triu(filled(matrix[rows, rows.start :]), 1).any() for rows in row_chunks(matrix)
    )


def absolute_noise(largest: float, relative: float = RELATIVE_NOISE) -> float:
    """The rounding error of a distance near 0, in a matrix whose largest entry is `largest`."""
    # One minus a similarity has the error of a number near 1, however small the distances are.
    return max(0.1 * relative * largest, min(relative, 0.01 * largest))
