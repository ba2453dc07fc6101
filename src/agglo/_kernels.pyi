"""The kernels of cython/kernels.pyx, for any instruction set."""

from collections.abc import Callable
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]
_Slots = NDArray[np.int32]
_Links = NDArray[np.void]

CANONICAL_TOLERANCE: float
MOST_SMALL_POINTS: int
METHODS: dict[str, int]

class DistanceOutOfRange(ArithmeticError): ...
class InputChanged(RuntimeError): ...
class TieMet(Exception): ...

class Job:
    workers: int
    def __init__(
        self, workers: int = 1, report: Callable[[float], object] | None = None
    ) -> None: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

class Distances:
    job: Job
    n: int
    checked: bool
    def rows(self, rows: ArrayLike, columns: ArrayLike) -> _Floats: ...

class Given(Distances):
    def __init__(
        self, job: Job, values: NDArray[Any], n: int, scale: float = 1, layout: str = "upper"
    ) -> None: ...

class Computed(Distances):
    def __init__(
        self,
        job: Job,
        points: NDArray[Any],
        formula: str,
        weights: _Floats | None = None,
        parameter: float = 0,
        offsets: _Floats | None = None,
        ceiling: float = 0,
    ) -> None: ...

class Called(Distances):
    def __init__(self, job: Job, function: Callable[[int, int], float], n: int) -> None: ...

class Referee:
    canonical: bool
    as_found: bool
    noise: float
    def __init__(
        self, canonical: bool, rtol: float = 0, atol: float = 0, square_tol: float = 0
    ) -> None: ...

class Twins:
    def __init__(self, job: Job, order: _Slots, starts: NDArray[np.uint8]) -> None: ...

class Frontier: ...

class DenseFrontier(Frontier):
    def __init__(self, source: Distances) -> None: ...

class BoxFrontier(Frontier):
    order: _Slots
    def __init__(self, job: Job, points: _Floats, rooted: bool) -> None: ...

class ProductFrontier(Frontier):
    def __init__(
        self,
        source: Distances,
        origin: _Floats,
        largest: float,
        noise: float,
        remote: Remote | None = None,
    ) -> None: ...

class Remote:
    def __init__(self, searches: object, fewest_pairs: float) -> None: ...

class Replica:
    def __init__(
        self, source: Distances, method: str, origin: _Floats, largest: float, noise: float
    ) -> None: ...
    def replay(self, changes: _Links) -> None: ...
    def list_within(self, slots: _Slots) -> _Links: ...
    def list_across(self, slots: _Slots, bounds: _Floats, split: int) -> _Links: ...
    def relist(self, slots: _Slots) -> _Links: ...
    def relax(self, sites: _Slots, part: int, parts: int) -> _Links: ...

class _Asymmetry(TypedDict):
    largest: float
    excess: float
    i: int
    j: int
    exact: bool

def asymmetry(job: Job, matrix: NDArray[Any], rtol: float) -> list[_Asymmetry]: ...
def condense(source: Distances, out: _Floats) -> None: ...
def plain_single_linkage(
    source: Distances, referee: Referee, order: _Slots | None = None, labels: _Slots | None = None
) -> _Floats: ...
def follows_classes(source: Distances, classes: _Slots, between: _Floats) -> bool: ...
def level_duplicates(Z: _Floats, X: _Floats) -> None: ...
def may_have_underflowed(Z: _Floats) -> bool: ...

class _Extent(TypedDict):
    largest: float
    lowest: float
    least_size: float
    constant_rows: int
    zero_rows: int

def extent(X: _Floats) -> _Extent: ...
def row_shares(X: _Floats) -> tuple[_Floats, _Floats]: ...
def pack_flags(X: NDArray[Any], words: NDArray[np.uint64]) -> bool: ...
def equal_rows(job: Job, X: _Floats, atol: float) -> tuple[_Slots, NDArray[np.uint8], int]: ...
def rank_points(job: Job, X: _Floats) -> tuple[_Slots, NDArray[np.uint8], int]: ...
def cosine_noise(features: int) -> float: ...
def row_bytes(n: int, features: int, square: bool) -> int: ...
def rows_linkage(
    source: Distances,
    method: str,
    referee: Referee,
    square: bool,
    order: _Slots | None = None,
    labels: _Slots | None = None,
) -> _Floats: ...
def single_linkage(
    frontier: Frontier,
    n: int,
    referee: Referee,
    heads: _Slots | None = None,
    twins: Twins | None = None,
    labels: _Slots | None = None,
) -> _Floats: ...
def small_linkage(y: object, method: object, metric: object, ties: object) -> _Floats | None: ...
def summary_linkage(
    source: Distances,
    method: str,
    referee: Referee,
    twins: Twins,
    labels: _Slots | None = None,
    budget: float = ...,
    screening: tuple[_Floats, float] | None = None,
    remote: Remote | None = None,
    hopeful: bool = False,
) -> _Floats: ...
def sketch_points(source: Distances) -> tuple[_Floats, NDArray[np.uint64]]: ...
def rank_by_distances(source: Distances, most_held: int = ...) -> _Slots: ...
def widened(referee: Referee, factor: float, rtol: float, atol: float) -> Referee: ...
def first_fault(
    source: Distances,
    method: str,
    children: _Slots,
    heights: _Floats,
    origins: _Slots,
    referee: Referee,
    drift: float,
    ambiguous: NDArray[np.uint8],
) -> dict[str, Any] | None: ...
