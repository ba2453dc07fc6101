"""The choices on the command line that every section follows."""

from pathlib import Path

tiny = False
embeddings: Path | None = None
points_2d: Path | None = None
higra_python: Path | None = None


def size(n):
    """`n`, or in a tiny run a small number. Sizes keep their order, so every branch still runs."""
    return min(n, 40 + n // 1000) if tiny else n
