"""A user's function as the metric."""

from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import as_floats
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from . import recipes
from .metrics import BY_NAME


def rows_for_a_function(array: NDArray[Any], labels: Labels) -> NDArray[Any]:
    """Numbers become float64, as in SciPy's `linkage`, unless that would round integers such as
    hashes. Anything else stays as it is."""
    if array.dtype == object:
        kinds = set(map(type, array.flat))
        numeric = all(issubclass(kind, Real | Decimal | np.bool_ | None) for kind in kinds)
    elif array.dtype.kind in "iu":
        numeric = int(array.min(initial=0)) >= -(2**53) and int(array.max(initial=0)) <= 2**53
    else:
        numeric = array.dtype.kind in "fbmM"
    return as_floats(array, "y", labels, copy=True) if numeric else array.copy()


def open_callable(
    job: kernels.Job, X: NDArray[Any], function: Callable[..., Any], kwargs: dict[str, Any]
) -> kernels.Distances:
    if str(getattr(function, "__module__", "")).startswith("scipy.spatial") and (
        metric := BY_NAME.get(function.__name__)
    ):
        # SciPy's own functions expect these casts and defaults from their caller.
        X = X != 0 if metric.recipe is recipes.bitsets else as_floats(X, "X")
        for name in {"V", "VI"}.intersection(metric.keywords):
            kwargs = kwargs | {name: metric.prepare(X, kwargs).weights}
    # The rows are views, so a function that wrote to them would change the user's data.
    rows = list(X.copy())
    value = np.empty(1)

    def distance(i: int, j: int) -> float:
        result = function(rows[i], rows[j], **kwargs)
        try:
            value[:] = result  # NumPy's idea of a number; None is NaN
        except (TypeError, ValueError) as error:
            message = f"The metric function must return one real number, not {result!r}."
            raise type(error)(message) from None
        return value.item()

    return kernels.Called(job, distance, len(X))
