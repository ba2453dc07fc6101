"""Reports how agglo runs on this machine."""

import platform
from importlib.metadata import version

from .. import __version__
from .instruction_sets import ACTIVE, AVAILABLE
from .resources import usable_cores


def show_config() -> None:
    """Print the version, the instruction set in use and the default number of threads.

    Set the environment variable ``AGGLO_SIMD`` before the import to use another of the listed
    instruction sets. They all give the same results.
    """
    print(f"agglo {__version__}")
    print(f"instruction set: {ACTIVE} (available: {', '.join(AVAILABLE)})")
    print(f"default workers: {usable_cores()}")
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"NumPy {version('numpy')}, SciPy {version('scipy')}")
