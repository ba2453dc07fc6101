"""The table of metrics."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn
lazy from difflib import get_close_matches

from .prepared import Prepared
from .recipes import (
    bitsets,
    chebyshev,
    correlation,
    cosine,
    hamming,
    haversine,
    jensenshannon,
    mahalanobis,
    minkowski,
    plain,
    seuclidean,
    share,
    spearman,
)

MetricLike = str | Callable[..., Any]
Recipe = Callable[..., Prepared]
# What the points must have for every distance to be defined.
Need = Literal["no zero row", "one zero row at most", "no constant row", "no negative", "variance"]


@dataclass(frozen=True)
class Metric:
    name: str
    # From (name, X, **keywords) to a formula and its points. `plain` and `bitsets` serve a
    # formula of the metric's own name, on numbers or on booleans.
    recipe: Recipe
    # Scaling the points by c scales the distances by c ** degree, which lets huge or tiny points
    # be brought into range. None: they are taken as they are.
    degree: int | None
    aliases: str = ""
    keywords: tuple[str, ...] = ("w",)
    needs: tuple[Need, ...] = ()
    power: int = 1  # to which it takes differences, unless `p` is given
    # The formula, if the short cut for small input may apply it to X or to its centred rows. That
    # is safe if it has no parameter, and gives NaN or infinity wherever `needs` are not met.
    short_cut: str | None = None
    omits_gaps: bool = False  # without being asked to
    ceiling: float = 0  # see Prepared

    @property
    def is_angular(self) -> bool:
        return self.recipe in (cosine, correlation, spearman)

    @property
    def scales_rows(self) -> bool:
        """Whether it divides each row by its own size."""
        return self.is_angular or self.recipe is jensenshannon

    @property
    def takes_bits(self) -> bool:
        return self.recipe in (bitsets, hamming)

    def prepare(self, X: Any, kwargs: dict[str, Any], recipe: Recipe | None = None) -> Prepared:
        """Another `recipe` may stand in for its own."""
        if kwargs and (unknown := kwargs.keys() - self.keywords):
            takes = " and ".join(f"`{keyword}`" for keyword in self.keywords) or "no keyword"
            refuse_keywords(unknown, f"The {self.name} metric takes {takes}")
        prepared = (recipe or self.recipe)(self.name, X, **kwargs)
        prepared.ceiling = self.ceiling
        return prepared


_ROWS: tuple[Need, ...] = ("no zero row",)
_PAIRS: tuple[Need, ...] = ("one zero row at most",)
_VARIED: tuple[Need, ...] = ("no constant row",)
METRICS = (
    Metric("euclidean", plain, 1, "euclid eu e l2", power=2, short_cut="euclidean"),
    Metric("sqeuclidean", plain, 2, "sqeuclid sqe", power=2, short_cut="sqeuclidean"),
    Metric("cityblock", plain, 1, "cblock cb c manhattan l1", short_cut="cityblock"),
    Metric("chebyshev", chebyshev, 1, "chebychev cheby cheb ch", short_cut="chebyshev"),
    Metric("minkowski", minkowski, 1, "mi m pnorm", ("p", "w"), power=2),
    Metric("cosine", cosine, 0, "cos", needs=_ROWS, short_cut="cosine"),
    Metric("correlation", correlation, 0, "co pearson", needs=_VARIED, short_cut="cosine"),
    Metric("spearman", spearman, 0, keywords=(), needs=_VARIED),
    Metric("seuclidean", seuclidean, 0, "se s", ("V",), ("variance",), power=2),
    Metric("mahalanobis", mahalanobis, 0, "mahal mah", ("VI",), power=2),
    Metric("braycurtis", plain, 0, needs=_PAIRS, short_cut="braycurtis"),
    Metric("canberra", plain, 0, short_cut="canberra"),
    Metric("jensenshannon", jensenshannon, 0, "js", (), ("no negative", *_ROWS)),
    Metric("hamming", hamming, None, "matching hamm ha h", short_cut="hamming"),
    Metric("jaccard", bitsets, None, "jacc ja j tanimoto", short_cut="jaccard"),
    Metric("dice", bitsets, None, needs=_PAIRS, short_cut="dice"),
    Metric("rogerstanimoto", bitsets, None, short_cut="rogerstanimoto"),
    Metric("russellrao", bitsets, None, short_cut="russellrao"),
    Metric("sokalsneath", bitsets, None, needs=_PAIRS, short_cut="sokalsneath"),
    Metric("yule", bitsets, None, short_cut="yule"),
    Metric("gower", share, None, keywords=("w", "categorical"), omits_gaps=True),
    Metric("haversine", haversine, None, keywords=("radius", "degrees")),
)
BY_NAME = {name: metric for metric in METRICS for name in (metric.name, *metric.aliases.split())}
BY_NAME["nan_euclidean"] = replace(BY_NAME["euclidean"], omits_gaps=True)
_FULL_NAMES = [  # and not those that only abbreviate one
    name for name, metric in BY_NAME.items() if name == metric.name or len(name) > 6
]
SHORT_CUT_METRICS = {
    name: (metric.short_cut, metric.recipe is correlation)
    for name, metric in BY_NAME.items()
    if metric.short_cut
}


# Where scikit-learn's single linkage has formulas of its own. It never links two empty rows, whose
# dice and sokalsneath distances are NaN, so they are farther apart than any others.
SCIKIT_LEARNS_METRICS = {
    "braycurtis": Metric("braycurtis_of_sizes", plain, 0),
    "dice": Metric("dice", bitsets, None, ceiling=math.nextafter(1, 2)),
    "sokalsneath": Metric("sokalsneath", bitsets, None, ceiling=math.nextafter(1, 2)),
}
_OTHER_KEYWORDS = {
    "sample_weight": "Weights of rows count only where clusters merge, as in `linkage` and "
    "`audit`: leave them out here.",
    "connectivity": "`agglo.linkage`, `audit` and the estimator take it.",
    "absent": 'It is for a sparse matrix with metric="precomputed", in `linkage` and `audit`.',
}


def refuse_keywords(unknown: set[str], reason: str) -> NoReturn:
    name = min(unknown)
    if name in _OTHER_KEYWORDS:
        raise TypeError(f"Unexpected keyword `{name}`. {_OTHER_KEYWORDS[name]}")
    raise TypeError(f"{reason}, not `{name}`.")


def named_metric(name: object) -> Metric:
    if isinstance(name, Metric):
        return name
    if not isinstance(name, str):
        raise TypeError(f"`metric` must be a string identifier or a function, not {name!r}.")
    if name.lower() not in BY_NAME:
        known = ", ".join(metric.name for metric in METRICS)
        nearest = get_close_matches(name.lower(), _FULL_NAMES, 1)
        guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ValueError(f"Unknown Distance Metric: {name}.{guess} Choose from {known}.")
    return BY_NAME[name.lower()]
