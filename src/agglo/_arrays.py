"""Turns what users hold into NumPy arrays, or says why it cannot."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Slots = NDArray[np.int32]

# Enough to make a NumPy call worth its overhead, and little enough to answer Ctrl-C between two.
_ENTRIES_AT_ONCE = 1 << 21


def as_array(data: ArrayLike, name: str) -> NDArray[Any]:
    """`data` as a plain array of any dtype, refusing what a conversion would silently lose."""
    if type(data) is not np.ndarray:
        sparse, masked = sys.modules.get("scipy.sparse"), sys.modules.get("numpy.ma")
        if sparse and sparse.issparse(data):
            raise ValueError(
                f"`{name}` is a sparse matrix. A 2-dimensional array must be passed: "
                f"use `{name}.toarray()`."
            )
        rows = data if isinstance(data, list | tuple) else [data]
        if masked and any(isinstance(row, masked.MaskedArray) and row.mask.any() for row in rows):
            raise ValueError(
                f"`{name}` has masked entries, and a distance to a missing value is undefined. "
                "Fill them in, or drop their rows."
            )
    array = np.asarray(data)
    if array.dtype.kind == "c":
        error = TypeError if isinstance(data, list | tuple) else ValueError
        raise error(
            f"`{name}` holds complex numbers. Pass their real and imaginary parts as separate "
            "columns, or their absolute values."
        )
    return array


def as_floats(array: NDArray[Any], name: str) -> Floats:
    """A C-ordered, aligned float64 array; the same object if it is one already."""
    if array.dtype == np.float64 and array.flags.c_contiguous and array.flags.aligned:
        return array
    floats = np.empty(array.shape)
    try:
        with np.errstate(over="ignore"):
            for rows in row_chunks(array):
                floats[rows] = array[rows]
    except (TypeError, ValueError) as error:
        raise type(error)(f"`{name}` must hold numbers only, with none missing: {error}") from None
    return floats


def row_chunks(array: NDArray[Any]) -> list[slice]:
    """Slices of the first axis, for work on a large array that Ctrl-C can interrupt."""
    step = max(1, _ENTRIES_AT_ONCE * len(array) // max(array.size, 1))
    return [slice(start, start + step) for start in range(0, len(array), step)]


def take_rows(array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    """``array[rows]``, interruptibly."""
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    for chunk in row_chunks(taken):
        np.take(array, rows[chunk], axis=0, out=taken[chunk], mode="clip")
    return taken


def largest_magnitude(array: NDArray[Any]) -> float:
    """The largest absolute value: NaN if any value is, and 0 if there is none."""
    if not array.size:
        return 0.0
    ends = [end for rows in row_chunks(array) for end in (array[rows].max(), -array[rows].min())]
    return float(np.max(ends))


def first_non_finite(array: NDArray[Any]) -> tuple[int, ...]:
    """The index of the first NaN or infinity; there must be one."""
    rows = next(rows for rows in row_chunks(array) if not np.isfinite(array[rows]).all())
    first, *others = np.argwhere(~np.isfinite(array[rows]))[0].tolist()
    return (rows.start + first, *others)


def in_true_unit(Z: Floats, exponent: int) -> Floats:
    """Undo, in place, a scaling of the distances by 2 ** exponent."""
    if exponent:
        with np.errstate(over="ignore", under="ignore"):
            Z[:, 2] = np.ldexp(Z[:, 2], -exponent)
        if np.isinf(Z[:, 2]).any():
            raise ValueError(
                "The tallest merge is beyond the finite values of float64. Scale the data down."
            )
    return Z
