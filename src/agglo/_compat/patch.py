"""Puts agglo's functions in SciPy's namespace, for libraries that call SciPy themselves."""

import threading
from types import ModuleType
from typing import Self

lazy from scipy.cluster import hierarchy
lazy from scipy.spatial import distance

import agglo

lazy from . import stand_ins

_lock = threading.Lock()
_active: list[Patch] = []
_originals: dict[tuple[ModuleType, str], object] = {}


class Patch:
    """What `patch_scipy` returns. Call `undo`, or use it in a ``with`` statement."""

    def __init__(
        self, replacements: dict[tuple[ModuleType, str], object], optimal_ordering: bool
    ) -> None:
        self._targets = set(replacements)
        self._optimal_ordering = optimal_ordering
        with _lock:
            _active.append(self)
            for (module, name), replacement in replacements.items():
                _originals.setdefault((module, name), getattr(module, name))
                setattr(module, name, replacement)

    def undo(self) -> None:
        """Give SciPy its functions back, unless another patch still holds them."""
        with _lock:
            if self in _active:
                _active.remove(self)
                for target in self._targets.difference(*(patch._targets for patch in _active)):
                    setattr(*target, _originals.pop(target))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def wants_optimal_ordering() -> bool:
    """Asked at each call, so that the choice also reaches names that were bound earlier."""
    with _lock:
        return any(patch._optimal_ordering for patch in _active)


def patch_scipy(*, pdist: bool = False, optimal_ordering: bool = False) -> Patch:
    """Make ``scipy.cluster.hierarchy`` run on agglo, in the whole process.

    The functions keep SciPy's arguments and its usable answers, such as its ties at any size and
    its leaf order.

    This reaches every library that looks them up when it calls them, as scikit-learn and seaborn
    do. A name bound earlier by ``from scipy.cluster.hierarchy import linkage`` stays SciPy's.

    Parameters
    ----------
    pdist : bool, default False
        Also replace ``scipy.spatial.distance.pdist``, which serves much besides clustering.
    optimal_ordering : bool, default False
        Where a leaf order is asked for, give agglo's. It is the true optimum and is found
        sooner, but it often differs from SciPy's.

    Returns
    -------
    Patch
        The patch holds from this call until its ``undo()``, or the end of its ``with`` block.
        Patches may overlap; SciPy is restored when the last one ends.

    Examples
    --------
    >>> import agglo
    >>> from scipy.cluster import hierarchy
    >>> with agglo.patch_scipy():
    ...     hierarchy.linkage([[0], [1], [5]], "average")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    # Importing all first means that a failed import leaves SciPy as it was.
    replacements: dict[tuple[ModuleType, str], object] = {
        (hierarchy, name): getattr(stand_ins, name, getattr(agglo, name))
        for name in hierarchy.__all__
        if hasattr(agglo, name)
    }
    if pdist:
        replacements[distance, "pdist"] = stand_ins.pdist
    return Patch(replacements, optimal_ordering)
