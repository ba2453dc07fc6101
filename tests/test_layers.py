"""The kernels' files share one namespace, so only this holds them to their layers."""

import re
from pathlib import Path

import pytest

CYTHON = Path(__file__).parents[1] / "cython"
LAYERS = ["core", "distances", "ties", "indexes", "drivers", "trees", "entry"]
EVERYWHERE = "core/vector.pxd"  # through the prelude
NAME = r"[A-Za-z_]\w*"


def definitions(code):
    """The names that a file adds to the module."""
    patterns = [
        rf"^(?:cp?def (?:class|struct|enum)|class|ctypedef fused) ({NAME})",
        rf"^(?:cp?def|def) (?!class )[^=\n(]*?({NAME})\(",
        rf"^ctypedef .*?\(\*({NAME})\)",
        r"(?:^|^cdef \w+ |^cdef .*, )([A-Z][A-Z_0-9]+) = ",
    ]
    names = {name for pattern in patterns for name in re.findall(pattern, code, re.M)}
    for members in re.findall(r"^cp?def enum.*\n((?: .*\n)+)", code, re.M):
        names.update(re.findall(rf"^    ({NAME})", members, re.M))
    return names


def uses(code):
    """Its bare names, other than where it declares a method or cimports."""
    code = re.sub(r"(?m)^from .* cimport (\([^)]*\)|.*)", "", code)
    code = re.sub(rf"(?m)^( +c?def [^=\n(]*?){NAME}\((?=self)", r"\1(", code)
    return set(re.findall(rf"(?<![.\w]){NAME}", code))


def cimports(code):
    statements = re.findall(r"(?m)^from (?!libc|cpython)\S+ cimport (\([^)]*\)|.*)", code)
    return set(re.findall(NAME, " ".join(statements)))


def faults(sources, included):
    """`sources` has each file's text by its path, and `included` the order of the .pxi files."""
    code = {
        path: re.sub(r'(?s)""".*?"""|"[^"\n]*"|#[^\n]*', "", text) for path, text in sources.items()
    }
    layer = {path: LAYERS.index(path.split("/")[0]) for path in code}
    if sorted(included, key=layer.get) != included:
        yield "the files are not included layer by layer"
    yield from (f"{p} is not included" for p in code if p.endswith(".pxi") and p not in included)
    homes = {name: path for path in code if path != EVERYWHERE for name in definitions(code[path])}
    for path in code:
        used, cimported = uses(code[path]), cimports(code[path])
        yield from (f"{path} cimports {name} for nothing" for name in cimported - used)
        for name in sorted(used & homes.keys() - definitions(code[path])):
            home = homes[name]
            if home.endswith(".pxi"):
                if path not in included[included.index(home) :]:
                    yield f"{path} uses {name} from {home}, which comes later"
            elif layer[home] > layer[path]:
                yield f"{path} uses {name} from {home}, which is in a higher layer"
            elif name not in cimported:
                yield f"{path} uses {name} from {home} without cimporting it"


def test_the_kernels_keep_to_their_layers():
    sources = {
        p.relative_to(CYTHON).as_posix(): p.read_text() for p in CYTHON.glob("*/**/*.px[id]")
    }
    included = re.findall(r'(?m)^include "(.*)"', (CYTHON / "kernels.pyx").read_text())
    assert len(included) > 50
    assert list(faults(sources, included)) == []


@pytest.mark.parametrize(
    ("first", "fault"),
    [
        ("cdef int early():\n    return late()\n", "core/b.pxi, which comes later"),
        ("cdef int early():\n    return LIMIT\n", "without cimporting it"),
        ("from core.c cimport LIMIT\n", "for nothing"),
        ("from ties.d cimport Rank\ncdef Rank best\n", "in a higher layer"),
    ],
)
def test_a_breach_is_found(first, fault):
    sources = {
        "core/a.pxi": first,
        "core/b.pxi": "cdef int late():\n    return early()\n",
        "core/c.pxd": "cdef enum:\n    LIMIT = 3\n",
        "ties/d.pxd": "cdef struct Rank:\n    int place\n",
    }
    (found,) = faults(sources, ["core/a.pxi", "core/b.pxi"])
    assert fault in found
