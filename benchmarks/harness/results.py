"""A measured row, its Markdown, and the results file."""

import json
import platform
from dataclasses import asdict, dataclass
from importlib.metadata import version

HEADER = (
    "| Case | agglo | Beside | | Ratio | Goal | Met | Checked by |\n"
    "|---|--:|---|--:|--:|--:|---|---|"
)
_SCALES = {
    "seconds": ((1, "s"), (1e-3, "ms"), (1e-6, "us")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")),
}
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "fastcluster", "quitefastmst")


@dataclass
class Row:
    """agglo's cost beside a peer's or a limit, which it should beat `faster` times, or exceed at
    most `within` times."""

    ours: float
    checked: str
    peer: str = ""
    theirs: float | None = None
    faster: float | None = None
    within: float | None = None
    unit: str = "seconds"
    case: str = ""

    @property
    def speedup(self):
        return self.theirs / self.ours

    @property
    def margin(self):
        """At least 1 if the goal is met, and None without a goal."""
        if self.faster:
            return self.speedup / self.faster
        return self.speedup * self.within if self.within else None

    def __str__(self):
        theirs = ratio = goal = met = ""
        if self.theirs:
            theirs = self._amount(self.theirs)
            as_cost = self.within or self.unit == "bytes" or self.peer.startswith("agglo")
            ratio = f"{1 / self.speedup:,.2f}x cost" if as_cost else f"{self.speedup:,.2f}x speed"
        if self.margin:
            goal = f">= {self.faster:g}x" if self.faster else f"<= {self.within:g}x"
            met = "yes" if self.margin >= 1 else "**no**"
        cells = self.case, self._amount(self.ours), self.peer, theirs, ratio, goal, met
        return f"| {' | '.join(cells)} | {self.checked} |"

    def _amount(self, value):
        scales = _SCALES[self.unit]
        scale, unit = next((step for step in scales if value >= step[0]), scales[-1])
        return f"{value / scale:.{2 if value < 10 * scale else 1}f} {unit}"


def tally(rows):
    margins = [row.margin for row in rows if row.margin]
    return f"Goals met: {sum(margin >= 1 for margin in margins)} of {len(margins)}."


def machine():
    import agglo
    from agglo._core.instruction_sets import ACTIVE
    from agglo._core.resources import usable_cores

    return (
        f"agglo {agglo.__version__} ({ACTIVE}), {usable_cores()} cores, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    )


def load(path):
    """Each section's `title`, `machine` and `rows`, by its name."""
    sections = json.loads(path.read_text())
    for section in sections.values():
        section["rows"] = [Row(**row) for row in section["rows"]]
    return sections


def save(path, name, section, keep=lambda row: False):
    """Replace one section, except for those of its stored rows that `keep` accepts."""
    sections = load(path) if path.exists() else {}
    fresh = {row.case: row for row in section["rows"]}
    stored = sections[name]["rows"] if name in sections else []
    rows = {row.case: row for row in stored if row.case in fresh or keep(row)} | fresh
    sections[name] = section | {"rows": list(rows.values())}
    path.write_text(json.dumps(sections, indent=1, default=asdict) + "\n")
