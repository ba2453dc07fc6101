"""Weights of rows, which stand for so many copies of each."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core.arrays import Floats, as_array, as_floats
from .._core.labels import Labels
from . import recipes
from .given import GivenDistances
from .graphs import Graph
from .points import Points

_WIDEST_RATIO = 1e18  # the filter holds their inverses in float32


def read_weights(sample_weight: Any, n: int, zeros: bool = False) -> Floats:
    """A copy. One number stands for all."""
    given, labels = as_array(sample_weight, "sample_weight"), Labels(sample_weight)
    if given.shape not in ((), (n,)):
        raise ValueError(
            f"`sample_weight` must have one entry for each of the {n} observations, but its shape "
            f"is {given.shape}."
        )
    weights = as_floats(np.broadcast_to(given, n), "sample_weight", labels, copy=True)
    if not (allowed := np.isfinite(weights) & (weights >= 0 if zeros else weights > 0)).all():
        k = int(allowed.argmin())
        raise ValueError(
            f"Weights must be finite and {'not negative' if zeros else 'positive'}, but "
            f"{labels.entry('sample_weight', k)} is {weights[k]:g}. Mend it, or drop its row."
        )
    if not weights.any():
        raise ValueError("All sample weights are zero: at least one must be non-zero.")
    lightest, heaviest = weights.min(where=weights > 0, initial=np.inf), weights.max()
    if heaviest / _WIDEST_RATIO > lightest:
        raise ValueError(
            f"Weights may differ by a factor of {_WIDEST_RATIO:g}, but `sample_weight` has both "
            f"{lightest:g} and {heaviest:g}. Clip them."
        )
    return weights


def weighed[S: (Points, GivenDistances, Points | GivenDistances, Graph)](
    source: S, sample_weight: Any
) -> S:
    if sample_weight is None:
        return source
    weights = read_weights(sample_weight, source.n)
    if isinstance(source, Points) and (name := source.default_spread) and (weights != 1).any():
        if not weights.sum() > 1:
            raise ValueError(
                "Weights count as copies of their rows, and a variance needs more than one in "
                f"all. Scale `sample_weight` up, or pass `{name}`."
            )
        source = replace(source, kwargs={name: recipes.spread_of(name, source.X, weights)})
    return replace(source, sample_weight=weights)
