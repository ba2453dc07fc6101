"""Chooses the compiled kernels for this processor, once, at import."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .._cpu import variants


def _module(variant: str) -> str:
    return f"agglo._kernels_{variant.replace('-', '_')}"


AVAILABLE = [variant for variant in variants() if find_spec(_module(variant))]
if not AVAILABLE:
    raise ImportError(
        f"This build of agglo has no kernels for {' or '.join(variants())}, which this machine "
        "can run. Build it without AGGLO_VARIANTS."
    )
ACTIVE = os.environ.get("AGGLO_SIMD") or AVAILABLE[-1]
if ACTIVE not in AVAILABLE:
    raise ImportError(
        f"AGGLO_SIMD={ACTIVE!r} is not an instruction set that was built and that this machine "
        f"can run; choose from {', '.join(AVAILABLE)}."
    )

if TYPE_CHECKING:
    from .. import _kernels as kernels
else:
    kernels = import_module(_module(ACTIVE))
