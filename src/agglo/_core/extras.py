"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, package: str, feature: str) -> Iterator[None]:
    """Add the install command to an ImportError."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{feature} needs {package}. Install it with: pip install "agglo[{extra}]"'
        ) from error
