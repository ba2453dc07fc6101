"""Asks the processor which kernels it can run. Always compiled for the baseline."""
from core.vector cimport agglo_level


def variants():
    """The names of the usable instruction sets, slowest first."""
    return ("baseline", "x86-64-v3", "x86-64-v4")[:agglo_level() + 1]
