"""Exact hierarchical clustering: SciPy's tree, many times faster.

``import agglo as sch`` stands in for ``scipy.cluster.hierarchy``. Each name is imported when it
is first used, so that nobody waits for SciPy, matplotlib or scikit-learn without need.
"""

import os
from contextlib import suppress
from importlib import import_module

__version__ = "0.1.0"

# The stub lists the public names, in lines of the form "from home import name as name". Splitting
# them is quicker than importing a parser.
with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _stub:
    _HOMES = {words[3]: words[1] for words in map(str.split, _stub) if words[:1] == ["from"]}

# Modules stay out, and names that need an extra: `from agglo import *` must work without it.
__all__ = sorted(_HOMES.keys() - {"AgglomerativeClustering", "distance", "distributed"})


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _HOMES[name] == ".":
        return import_module(f".{name}", __name__)
    value = globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    # help() and inspect.getmembers() fetch every name listed, so list it only if it loads.
    with suppress(ImportError):
        __getattr__("AgglomerativeClustering")
    return sorted({*globals(), *__all__, "distance"})
