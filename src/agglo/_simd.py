"""Chooses the compiled kernels for this processor, once, at import."""

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ._cpu import variants

AVAILABLE = variants()
ACTIVE = os.environ.get("AGGLO_SIMD") or AVAILABLE[-1]
if ACTIVE not in AVAILABLE:
    raise ImportError(
        f"AGGLO_SIMD={ACTIVE!r} is not an instruction set that this machine can run; "
        f"choose from {', '.join(AVAILABLE)}."
    )


def load(name: str) -> ModuleType:
    """The module compiled from ``cython/<name>.pyx`` for the active instruction set."""
    return import_module(f"agglo._{name}_{ACTIVE.replace('-', '_')}")


if TYPE_CHECKING:
    from . import _kernels as kernels
else:
    kernels = load("kernels")
