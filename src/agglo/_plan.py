"""Chooses how a request is served. Only its method, metric, size and tie rule count, never the
machine, so the same input always takes the same path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ._arrays import Floats
from ._inputs import Source
from ._metrics import Prepared
from ._points import Points
from ._resources import Report, require_memory
from ._simd import kernels

Space = Literal["rows", "boxes", "products"]

GEOMETRIC = ("ward", "centroid", "median")
MOST_POINTS_FOR_SCIPY_TIES = 50_000  # SciPy itself needs 20 GB here
LINEAR_MEMORY = (
    "single with any metric; ward, centroid and median; average and weighted with cosine, "
    "correlation or sqeuclidean; complete and average with euclidean at up to 10 features "
    "(all but single without weights)"
)

_MOST_POINTS_FOR_PLAIN_PRIM = 2000
FEWEST_POINTS_TO_GROUP = 700  # single linkage: with fewer, finding the equal ones does not pay
_CACHE_BYTES = 1 << 19  # of points that one thread reads again for every row
_MOST_FEATURES_FOR_MEMBERS = 10
_FEWEST_POINTS_FOR_PRODUCTS = 2025  # but for single linkage; a square matrix is faster below
_DOUBTFUL_FEATURES = range(9, 33)  # boxes or products, depending on how the points spread
_MOST_POINTS_FOR_ROWS = 12_000  # where there is a choice: rows then take about 200 MB


@dataclass(frozen=True)
class Request:
    method: str
    canonical: bool
    threads: int
    report: Report | None = None
    space: Space | None = None  # in place of the planner's choice
    prim_order: bool = False  # single linkage: column 0 holds the child that was reached first
    # Given the points and their screening, somewhere else to run large searches by products.
    remote: Callable[[Prepared, tuple[Floats, float]], kernels.Remote] | None = None


def is_canonical(source: Source, ties: str) -> bool:
    if ties not in ("auto", "scipy", "canonical"):
        raise ValueError(f'`ties` must be "auto", "scipy" or "canonical", not {ties!r}.')
    if ties == "auto":
        return isinstance(source, Points) and source.n > MOST_POINTS_FOR_SCIPY_TIES
    return ties == "canonical"


def possible_spaces(source: Source, method: str) -> set[Space]:
    """The spaces that give the right tree, at whatever speed."""
    if not isinstance(source, Points) or callable(source.metric) or not source.X.shape[1]:
        return {"rows"}
    prepared = source.prepared
    formula = prepared.formula if prepared.weights is None else "weighted " + prepared.formula
    if method == "single" and formula == "cosine":
        return {"rows", "products"}
    if (
        (method == "single" and formula in ("euclidean", "sqeuclidean"))
        or (method in GEOMETRIC and formula == "euclidean")
        or (method in ("average", "weighted") and formula in ("cosine", "sqeuclidean"))
    ):
        return {"rows", "boxes", "products"}
    if method in ("complete", "average") and formula == "euclidean":
        return {"rows", "boxes"}
    return {"rows"}


def choose_space(source: Source, method: str, canonical: bool, distinct: int = 0) -> Space:
    """Single linkage depends on the number of `distinct` points, if that is known."""
    possible = possible_spaces(source, method)
    if not isinstance(source, Points) or possible == {"rows"}:
        return "rows"
    # The thresholds are where the times cross on Gaussian data, the worst case for boxes.
    n, features = source.X.shape
    corners = 2 ** min(features, 40)  # a search visits about this many boxes
    if "products" not in possible:
        fewest = min(500 + 50 * corners, _MOST_POINTS_FOR_ROWS)
        return "boxes" if features <= _MOST_FEATURES_FOR_MEMBERS and n >= fewest else "rows"
    if method == "single":
        plain = is_plain_single(source, distinct)
        n, for_boxes = distinct or n, 600 + 12 * corners if plain else 8 * corners
        for_products = min(3500, 100_000 // features + 500) if features > 10 else 10_000
    elif method in ("centroid", "median"):
        for_boxes, for_products = 400 + 12 * corners, _FEWEST_POINTS_FOR_PRODUCTS
        for_products = for_products if features >= 32 else 5000 if canonical else 3000
    else:
        for_boxes, for_products = 400 + 4 * corners, _FEWEST_POINTS_FOR_PRODUCTS
        for_products = for_products if canonical or method != "ward" else 3000
    if "boxes" in possible and n >= for_boxes:
        return "boxes"
    return "products" if n >= for_products else "rows"


def needs_survey(space: Space, features: int, request: Request) -> bool:
    doubtful = space == "boxes" and features in _DOUBTFUL_FEATURES and request.method != "single"
    return not request.space and (space == "products" or doubtful)


def in_place_of_products(n: int, request: Request, tied: bool, fine: bool, noisy: bool) -> Space:
    """The space for points with these hazards; see _terrain.Hazards."""
    if request.method == "single":
        return "rows" if fine else "products"
    if (tied and n <= _MOST_POINTS_FOR_ROWS) or (
        noisy and not request.canonical and n <= MOST_POINTS_FOR_SCIPY_TIES
    ):
        return "rows"
    return "boxes" if fine else "products"


def boxes_or_products(n: int, features: int, request: Request, near: float) -> Space:
    """For n distinct points. Boxes win where they lie near a surface of few dimensions, or in
    separate groups. The costs are microseconds a point, fitted to several kinds of data."""
    if features not in _DOUBTFUL_FEATURES or request.method == "single":
        return "products"
    by_boxes = 2 + features / 8 + near * features / 1400
    by_products = 5.5 + n / 1400
    if request.canonical != (request.method in ("centroid", "median")):
        by_products *= 0.5  # rounds search in full tiles, and the heap is dearer in boxes
    return "boxes" if by_boxes < by_products else "products"


def attempts_by_products(n: int, features: int, request: Request, on_grid: bool) -> list[bool]:
    """Whether each attempt in turn is hopeful: that is, does without SciPy's heap and fails at the
    first tie. With many features that is twice as fast. Rows follow if every attempt fails."""
    if request.canonical or request.method not in ("centroid", "median"):
        return [False]
    if request.space:
        return [True, False]
    if features < 24:
        return [False]
    attempts = [] if on_grid and features <= 128 else [True]
    # Here one cluster tends to take in point after point, and each tie replays all of it.
    if request.method == "centroid" and n <= 2 * _MOST_POINTS_FOR_ROWS:
        return attempts
    return [*attempts, False]


def replay_budget(n: int, features: int) -> float:
    """Rough nanoseconds of replaying SciPy's arithmetic after which rows are the faster way."""
    if n > MOST_POINTS_FOR_SCIPY_TIES:
        return math.inf
    if n > _MOST_POINTS_FOR_ROWS and features <= _MOST_FEATURES_FOR_MEMBERS:
        return 4.0 * n * n  # worth a few times the rows' time, to save their memory
    return n * n * (1 + features / 100)


def is_plain_single(source: Source, distinct: int = 0) -> bool:
    """Whether single linkage from rows does better without lists of neighbours, and without
    treating equal points as one."""
    if 0 < distinct < 0.7 * source.n:
        return False
    if not isinstance(source, Points):
        return source.n <= _MOST_POINTS_FOR_PLAIN_PRIM
    return callable(source.metric) or (
        source.n <= _MOST_POINTS_FOR_PLAIN_PRIM and source.prepared.points.nbytes <= _CACHE_BYTES
    )


def summary_bytes(n: int, features: int, space: Space, request: Request) -> int:
    if space == "boxes":
        return n * (400 + 32 * features)
    by_heap = request.method in ("centroid", "median") and not request.canonical
    return n * (700 + (13 if by_heap else 9) * features)


def require_rows(n: int, features: int, method: str, besides: int = 0) -> None:
    """Refuse now if the distance rows might not fit; `features` is 0 for given distances."""
    require_memory(
        kernels.row_bytes(n, features) + besides,
        f"{method.capitalize()} linkage of {n:,} points from rows of distances",
        f"From points, these need only linear memory: {LINEAR_MEMORY}. Points with very many "
        'ties also need ties="canonical" for that.',
    )
