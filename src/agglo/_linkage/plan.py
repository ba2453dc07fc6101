"""Chooses how a request is served. Only the input and the tie rule count, never the machine, so
the same input always takes the same path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .._core.arrays import Floats
from .._core.instruction_sets import kernels
from .._core.resources import Report, require_memory
from .._input.metrics import Prepared
from .._input.points import Points
from .._input.read import Source

Space = Literal["square", "rows", "boxes", "products"]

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
# Up to 32 MB, malloc uses its memory again, where more would come as fresh pages to be zeroed.
_MOST_POINTS_FOR_SQUARE = 2024
# The square computes each distance once, in full tiles. With many features that repays 160 MB.
_MOST_DEEP_POINTS_FOR_SQUARE = 4500
_DEEP = 32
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


class Hazards(NamedTuple):
    """What a survey of the points found."""

    tied: bool = False  # nearest neighbours come in crowds
    fine: bool = False  # float32 cannot resolve the gaps between neighbours
    noisy: bool = False  # SciPy's rounding would show in many heights, which are then replayed
    on_grid: bool = False  # some neighbours are exactly as near as others
    near: float = math.inf  # points within twice a neighbour's distance, which boxes must visit


def is_canonical(source: Source, ties: str) -> bool:
    if ties not in ("auto", "scipy", "canonical"):
        raise ValueError(f'`ties` must be "auto", "scipy" or "canonical", not {ties!r}.')
    if ties == "auto":
        return isinstance(source, Points) and source.n > MOST_POINTS_FOR_SCIPY_TIES
    return ties == "canonical"


def possible_spaces(source: Source, method: str) -> set[Space]:
    """The spaces that give the right tree, at whatever speed."""
    return _linear_spaces(source, method) | ({"rows"} if method == "single" else {"rows", "square"})


def _linear_spaces(source: Source, method: str) -> set[Space]:
    if not isinstance(source, Points) or callable(source.metric) or not source.X.shape[1]:
        return set()
    prepared = source.prepared
    formula = prepared.formula if prepared.weights is None else "weighted " + prepared.formula
    if method == "single" and formula == "cosine":
        return {"products"}
    if (
        (method == "single" and formula in ("euclidean", "sqeuclidean"))
        or (method in GEOMETRIC and formula == "euclidean")
        or (method in ("average", "weighted") and formula in ("cosine", "sqeuclidean"))
    ):
        return {"boxes", "products"}
    return {"boxes"} if method in ("complete", "average") and formula == "euclidean" else set()


def choose_space(points: Points, request: Request, distinct: int = 0) -> Space:
    """Single linkage depends on the number of `distinct` points, if that is known."""
    (n, features), method = points.X.shape, request.method
    if request.space:
        return request.space
    # Summaries round heights differently from the square, which the short cut always uses.
    if n <= kernels.MOST_SMALL_POINTS or not (possible := _linear_spaces(points, method)):
        return by_distances(points, request)
    # The thresholds are where the times cross. A search visits about this many boxes, at worst:
    corners = 2 ** min(features, 40)
    # Under canonical ties equal points merge at no cost in boxes, which so pay sooner.
    replays = not request.canonical
    for_products: float = _MOST_POINTS_FOR_SQUARE + 1
    if "products" not in possible:
        for_boxes = min(500 + 600 * replays + 50 * corners, _MOST_POINTS_FOR_ROWS)
        for_products = math.inf
        possible = possible if features <= _MOST_FEATURES_FOR_MEMBERS else set()
    elif method == "single":
        plain = is_plain_single(points, distinct)
        n, for_boxes = distinct or n, 600 + 12 * corners if plain else 8 * corners
        for_products = min(3500, 100_000 // features + 500) if features > 10 else 10_000
    elif method in ("centroid", "median"):
        for_boxes = 400 + (max(12 * corners, 170 * features) if replays else 4 * corners)
        for_products = for_products if features >= _DEEP else 3000 if replays else 5000
    else:
        for_boxes = 400 + max(4 * corners, 110 * features * replays)
        for_products = 3000 if replays and method == "ward" else for_products
    if "boxes" in possible and n >= for_boxes:
        return "boxes"
    return "products" if n >= for_products else by_distances(points, request)


def by_distances(source: Source, request: Request) -> Space:
    """The space that works on SciPy's own distances."""
    deep = _computed_features(source) >= _DEEP
    most = _MOST_DEEP_POINTS_FOR_SQUARE if deep else _MOST_POINTS_FOR_SQUARE
    return "square" if source.n <= most and request.method != "single" else "rows"


def _computed_features(source: Source) -> int:
    """The doubles of each point that the kernels compute distances from."""
    if isinstance(source, Points) and not callable(source.metric):
        return int(source.prepared.points.shape[1])
    return 0


def needs_survey(points: Points, space: Space, request: Request) -> bool:
    doubtful = (
        space == "boxes"
        and points.X.shape[1] in _DOUBTFUL_FEATURES
        and request.method != "single"
        and "products" in _linear_spaces(points, request.method)
    )
    return not request.space and (space == "products" or doubtful)


def after_survey(
    points: Points, space: Space, request: Request, distinct: int, found: Hazards
) -> Space:
    """The space for points with these hazards, in place of the first choice."""
    n, features = points.X.shape
    if request.method == "single":
        return "rows" if found.fine else "products"
    if found.tied or found.fine or found.noisy:
        if space == "products" and (
            (found.tied and n <= _MOST_POINTS_FOR_ROWS)
            or (found.noisy and not request.canonical and n <= MOST_POINTS_FOR_SCIPY_TIES)
        ):
            return by_distances(points, request)
        return "boxes" if found.fine else space
    if request.remote is not None:  # both give the same tree, and other machines favour products
        return space
    # Boxes win where the points lie near a surface of few dimensions, or in separate groups. The
    # costs are microseconds a point, fitted to several kinds of data.
    by_boxes = 2 + features / 8 + found.near * features / 1400
    by_products = 5.5 + distinct / 1400
    if request.canonical != (request.method in ("centroid", "median")):
        by_products *= 0.5  # rounds search in full tiles, and the heap is dearer in boxes
    return "boxes" if features in _DOUBTFUL_FEATURES and by_boxes < by_products else "products"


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


def require_summaries(points: Points, space: Space, request: Request) -> None:
    n, features = points.X.shape
    by_heap = request.method in ("centroid", "median") and not request.canonical
    each = 400 + 32 * features if space == "boxes" else 700 + (13 if by_heap else 9) * features
    require_memory(n * each, f"{request.method.capitalize()} linkage of {n:,} points")


def require_rows(source: Source, space: Space, method: str, besides: int = 0) -> None:
    """Refuse now if the distance rows might not fit."""
    require_memory(
        kernels.row_bytes(source.n, _computed_features(source), space == "square") + besides,
        f"{method.capitalize()} linkage of {source.n:,} points from rows of distances",
        f"From points, these need only linear memory: {LINEAR_MEMORY}. Points with very many "
        'ties also need ties="canonical" for that.',
    )
