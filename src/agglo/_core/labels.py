"""Names rows and columns in messages: by number, and by label if the data came in a table."""

import sys
from typing import Any, NamedTuple, SupportsInt


class Labels(NamedTuple):
    data: Any = None  # as the user passed it
    order: Any = None  # if not None: by row, its number there

    def row(self, i: SupportsInt) -> str:
        return f"{i}{self._remark(int(i), None)}"

    def pair(self, i: int, j: int) -> str:
        """Two rows, such as ``3 and 5``."""
        return " and ".join(
            map(self.row, sorted((i, j) if self.order is None else self.order[[i, j]]))
        )

    def column(self, j: SupportsInt) -> str:
        return f"{j}{self._remark(None, int(j))}"

    def entry(self, name: str, i: int, j: int | None = None) -> str:
        """Such as ``y[3, 1] (index 'ada', column 'age')``."""
        return f"{name}[{i}{'' if j is None else f', {j}'}]{self._remark(i, j)}"

    def _remark(self, i: int | None, j: int | None) -> str:
        found = []
        if i is not None and _is(self.data, "pandas", "DataFrame", "Series"):
            found.append(f"index {self.data.index[i : i + 1].tolist()[0]!r}")
        if j is not None and (names := column_names(self.data)):
            found.append(f"{'named' if i is None else 'column'} {names[j]!r}")
        return f" ({', '.join(found)})" if found else ""


UNLABELLED = Labels()


def is_frame(data: object) -> bool:
    return _is(data, "pandas", "DataFrame")


def column_names(data: Any) -> list[Any]:
    """Empty, unless it is a table."""
    if is_frame(data) or _is(data, "polars", "DataFrame"):
        return list(data.columns)
    if _is(data, "pyarrow", "Table", "RecordBatch"):
        return list(data.column_names)
    return list(getattr(getattr(data, "dtype", None), "names", None) or ())


def _is(data: object, library: str, *kinds: str) -> bool:
    """Without importing the library: if `data` is its own, somebody has."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(data, getattr(module, kind)) for kind in kinds)
