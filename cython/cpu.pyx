"""Asks the processor which kernels it can run. Always compiled for the baseline."""
from core.vector cimport VARIANTS, agglo_level


def variants():
    """The names of the usable instruction sets, slowest first."""
    return VARIANTS.decode().split()[:agglo_level() + 1]
