"""The tables. A section yields (case, measure), where `measure()` returns a Row; the first line of
its docstring is its title. Nothing slow happens before `measure` is called."""

from functools import partial

import numpy as np

from . import (
    awkward,
    callers,
    cliffs,
    clusters,
    cores,
    drop_in,
    forms,
    general,
    graphs,
    large,
    memory,
    sweep,
    ties,
    workflow,
)

DEFAULT = {
    "condensed": drop_in.condensed,
    "points": drop_in.points,
    "pdist": drop_in.distances,
    "small": drop_in.small,
    "memory": memory.memory,
    "canonical": ties.canonical,
    "audit": ties.audit,
    "low-dimensional": large.low_dimensional,
    "embeddings": large.embeddings,
    "large-embeddings": large.large_embeddings,
    "awkward": awkward.awkward,
    "growth": awkward.growth,
    "callers": callers.callers,
    "cores": cores.cores,
    "workflow": workflow.workflow,
    "estimator": workflow.estimator,
    "forms": forms.forms,
    "clusters": clusters.clusters,
}
# Run only by name: sections that take very long, and a survey without goals.
SECTIONS = DEFAULT | {"general": general.general, "graphs": graphs.graphs, "trees": workflow.trees}
# Likewise: modules that draw and measure random cases, with their default size and title.
RANDOM = {
    "sweep": (sweep, 10_000, "Random cases beside the fastest peer, worst first"),
    "cliffs": (cliffs, cliffs.MOST_POINTS, "Random awkward data beside noise, worst first"),
}


def random_cases(section, seed, cases, max_n):
    for number in range(cases):
        rng = np.random.default_rng([seed, number])  # so that a case can be run alone
        case = section.draw(rng, max_n)
        yield f"#{number}: {case}", partial(section.measure, case, rng)
