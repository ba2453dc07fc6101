"""The cost of canonical ties, and of an audit."""

from functools import partial
from itertools import product

from scipy.cluster import hierarchy

import agglo
from harness.checks import check_tree
from harness.inputs import KINDS, METHODS, data
from harness.peers import matrix_bytes
from harness.results import Row
from harness.timing import best_of


def canonical():
    """Canonical ties beside SciPy's rule"""

    def measure(source, form, method):
        y = source.X if form == "points" else source.condensed
        theirs, _ = best_of(partial(agglo.linkage, y, method, ties="scipy"))
        ours, Z = best_of(partial(agglo.linkage, y, method, ties="canonical"))
        checked = check_tree(Z, y, method, ties="canonical")
        within = 1.2 if form == "points" else 2
        return Row(ours, checked, 'agglo, ties="scipy"', theirs, within=within)

    for form, n, d, methods in [
        ("condensed", 10_000, 10, ("single", "complete", "average", "centroid", "ward")),
        ("points", 10_000, 64, METHODS),
        ("points", 50_000, 2, ("single", "centroid", "ward")),
    ]:
        for kind, method in product(KINDS, methods):
            source = data(kind, n, d)
            yield f"{method}, {form}, {source}", partial(measure, source, form, method)


def audit():
    """An audit of SciPy's tree, beside building it"""

    def measure(source, form, method):
        y = source.X if form == "points" else source.condensed
        theirs, Z = best_of(partial(hierarchy.linkage, y, method), 2 * matrix_bytes(source.n))
        ours, report = best_of(partial(agglo.audit, Z, y, method))
        assert report.valid, report
        Z[0, 2] += 1e-3
        assert agglo.audit(Z, y, method).row == 0
        return Row(ours, "a right and a wrong tree", "SciPy's linkage", theirs, faster=1)

    for form, kind, methods in [
        ("condensed", "continuous", ("single", "average", "centroid")),
        ("condensed", "tied", ("single", "complete", "median", "ward")),
        ("points", "tied", ("single", "ward")),
    ]:
        source = data(kind, 10_000, 10)
        for method in methods:
            yield f"{method}, {form}, {source}", partial(measure, source, form, method)
