"""The tables. A section yields (case, measure), where `measure()` returns a Row; the first line of
its docstring is its title. Nothing slow happens before `measure` is called."""

from . import awkward, callers, drop_in, general, large, memory, ties, workflow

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
    "workflow": workflow.workflow,
    "estimator": workflow.estimator,
}
# Run only by name: a section that takes hours, and a survey without goals.
SECTIONS = DEFAULT | {"general": general.general, "trees": workflow.trees}
