"""Peak memory beyond the input."""

from functools import partial
from itertools import product

from harness.checks import check_tree
from harness.inputs import KINDS, METHODS, data
from harness.isolated import run_isolated
from harness.peers import matrix_bytes
from harness.results import Row


def _measure(source, form, method, name, limit):
    y = source.X if form == "points" else source.condensed
    run = run_isolated(y, method)
    return Row(run.peak, check_tree(run.Z, y, method), name, limit, within=1, unit="bytes")


def memory():
    """Peak memory beyond the input"""
    for form, kind, d, methods in [
        ("condensed", "continuous", 10, METHODS),
        ("condensed", "tied", 10, ("single", "average", "centroid")),
        *product(["points"], KINDS, [64], [("single", "complete", "centroid", "ward")]),
        ("points", "continuous", 384, ("single", "average", "ward")),
    ]:
        source = data(kind, 10_000, d)
        for method in methods:
            limit = "half the condensed size", matrix_bytes(source.n) / 2
            if method == "single":  # linear: room for one copy of the points, and bookkeeping
                each = 1000 + 8 * d * (form == "points")
                limit = f"{each:,} bytes a point", each * source.n
            yield f"{method}, {form}, {source}", partial(_measure, source, form, method, *limit)
    for kind in KINDS:
        source = data(kind, 1_000_000, 2)
        limit = "300 bytes a point", 300 * source.n
        yield f"ward, points, {source}", partial(_measure, source, "points", "ward", *limit)
