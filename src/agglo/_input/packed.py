"""Fingerprints as `np.packbits` leaves them."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import as_floats, first_entry, is_sparse
from .._core.labels import Labels
from .metrics import Metric
from .points import Points, bit_keys
from .prepared import Prepared


@dataclass(slots=True)
class PackedPoints(Points):
    bits: int = 0

    def prepare(self, X: NDArray[np.uint8]) -> Prepared:
        prepared: Prepared = self.metric.prepare(X, self.kwargs, self._words)
        return prepared

    def _words(self, name: str, X: NDArray[np.uint8], w: Any = None) -> Prepared:
        if w is not None:
            raise ValueError(
                "Packed bits cannot be weighed. Leave out `packed`, and pass "
                f"`np.unpackbits(X, axis=1, count={self.bits})`."
            )
        # The order of the bits in a word changes no count.
        padded = np.pad(X, [(0, 0), (0, -X.shape[1] % 8)]) if X.shape[1] % 8 else X
        words = np.require(np.ascontiguousarray(padded).view(np.uint64), requirements="A")
        return Prepared(words, "matching" if name == "hamming" else name, parameter=self.bits)

    def sort_keys(self) -> NDArray[Any]:
        return bit_keys(self.X)


def read_packed(
    X: Any, packed: Any, metric: Metric, kwargs: dict[str, Any], labels: Labels, name: str
) -> PackedPoints:
    """`packed` is True, or the number of bits."""
    if not metric.takes_bits or is_sparse(X):
        raise ValueError(
            "`packed` is for dense rows under hamming and the boolean metrics, such as jaccard. "
            f"For others, pass `np.unpackbits({name}, axis=1)` without it."
        )
    if not isinstance(packed, Integral | np.bool_):
        raise TypeError(f"`packed` must be True, False or the number of bits, not {packed!r}.")
    bits = 8 * X.shape[1] if isinstance(packed, bool | np.bool_) else int(packed)
    if -(-bits // 8) != X.shape[1]:
        raise ValueError(f"{bits} bits do not pack into the {X.shape[1]} bytes of a row.")
    if X.dtype == bool:
        raise ValueError(f"`{name}` holds booleans, so it is not packed. Leave out `packed`.")
    if X.dtype != np.uint8:
        numbers = as_floats(X, name, labels)
        if place := first_entry(numbers, lambda some: ~np.isin(some, np.arange(256))):
            raise ValueError(
                f"Packed rows hold bytes, but {labels.entry(name, *place)} is {X[place]}. If its "
                f"words are wider, pass `{name}.view(np.uint8)`."
            )
        X = numbers.astype(np.uint8)
    spare, last = -bits % 8, int(np.bitwise_or.reduce(X[:, -1:], axis=None))
    if last % (1 << spare) and last >> (8 - spare):  # in either order of bits
        raise ValueError(f"`{name}` has bits set beyond its {bits}. Clear them, or pass True.")
    return PackedPoints(X, metric, kwargs, labels, bits=bits)
