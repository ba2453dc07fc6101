"""Puts agglo's functions in SciPy's namespace, for libraries that call SciPy themselves."""

import threading
from types import ModuleType
from typing import Self

import agglo

_lock = threading.Lock()
_active: list["Patch"] = []
_originals: dict[tuple[ModuleType, str], object] = {}


class Patch:
    """What `patch_scipy` returns. Call `undo`, or use it in a ``with`` statement."""

    def __init__(self, targets: set[tuple[ModuleType, str]]) -> None:
        self._targets = targets
        # Importing all first means that a failed import leaves SciPy as it was.
        replacements = {target: getattr(agglo, target[1]) for target in targets}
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


def patch_scipy(*, pdist: bool = False) -> Patch:
    """Make ``scipy.cluster.hierarchy`` run agglo's functions, in the whole process.

    This reaches every library that looks them up when it calls them, as scikit-learn and seaborn
    do. A name bound earlier by ``from scipy.cluster.hierarchy import linkage`` stays SciPy's.

    Parameters
    ----------
    pdist : bool, default False
        Also replace ``scipy.spatial.distance.pdist``, which serves much besides clustering.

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
    ...     hierarchy.linkage is agglo.linkage
    True
    """
    from scipy.cluster import hierarchy
    from scipy.spatial import distance

    targets = {(hierarchy, name) for name in hierarchy.__all__ if hasattr(agglo, name)}
    if pdist:
        targets.add((distance, "pdist"))
    return Patch(targets)
