"""Chooses how a tree is built. Whatever can change a bit follows from the input alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from .._core.instruction_sets import kernels
from .._core.resources import has_memory, usable_memory
from . import tuning
from .profile import Profile

Index = Literal[
    "matrix", "rows", "lists", "filtered lists", "k-d tree", "members", "filter",
    "stored edges", "touching centroids", "touching sums", "touching points",
]  # fmt: skip
Driver = Literal[
    "chain", "rounds", "heap", "closest pair", "speculative", "prim", "plain prim",
    "oldest pair", "kruskal",
]  # fmt: skip
TieBreaker = Literal["exact", "replay", "none", "ranks", "numbers", "edges"]
Duplicates = Literal["ordinary", "merged", "hidden", "linked", "grouped"]

GEOMETRIC = ("ward", "centroid", "median")
_INVERTING = ("centroid", "median")
_BY_CENTROIDS = ("k-d tree", "members", "filter")  # the others have SciPy's own distances
_WITH_LISTS = ("lists", "filtered lists")
_WORDS = {
    "matrix": "a matrix of all distances",
    "rows": "rows of distances",
    "lists": "lists of neighbours and a budget of rows",
    "filtered lists": "lists of neighbours from a float32 filter, and a budget of rows",
    "k-d tree": "a k-d tree",
    "members": "a k-d tree, with distances from the clusters' members",
    "filter": "a float32 dot-product filter",
    "stored edges": "a graph of the stored distances",
    "touching centroids": "a graph, with distances from centroids",
    "touching sums": "a graph, with distances from sums",
    "touching points": "a graph, with distances from the clusters' points",
    "oldest pair": "the closest pair first",
    "kruskal": "Kruskal's spanning tree",
    "numbers": "the lowest cluster numbers",
    "edges": "the first edge",
    "chain": "the nearest-neighbour chain",
    "rounds": "rounds of reciprocal nearest neighbours",
    "heap": "SciPy's heap of nearest neighbours",
    "closest pair": "the closest pair first",
    "speculative": "the closest pair first, as long as nothing is tied",
    "prim": "Prim's spanning tree, with lists of neighbours",
    "plain prim": "Prim's spanning tree",
    "exact": "SciPy's, from its own distances",
    "replay": "SciPy's, by replaying its arithmetic where it decides",
    "none": "SciPy's, by its chain if there are any",
    "ranks": "canonical",
}


@dataclass(frozen=True, repr=False)
class Plan:
    """How `linkage` builds a tree; see `explain`."""

    method: str
    n: int
    features: int  # the doubles that a distance is computed from; 0 if given, or by a function
    index: Index
    driver: Driver
    tie_breaker: TieBreaker
    duplicates: Duplicates
    profile_memory: int  # the most bytes that were needed to get here
    run_memory: int  # and that running the plan adds
    budget: float = math.inf  # rough nanoseconds of unusual work, after which `fallback` goes on
    row_budget: int = 0  # bytes, if there are lists beside the rows
    listed: int = 0  # the length of those lists
    rescaled: bool = False  # whether given distances are first brought into a safe range
    ordering_memory: int = 0  # what the optimal order of the leaves takes afterwards
    fallback: Plan | None = None
    lean: Plan | None = None  # the same bits in the least memory

    def with_fallbacks(self) -> Iterator[Plan]:
        yield self
        if self.fallback:
            yield from self.fallback.with_fallbacks()

    def fitted(self) -> Plan:
        """This plan, or as many rows as there is room for."""
        if not self.lean or has_memory(self.run_memory):
            return self
        lean = self.lean
        spare = int(min(max(usable_memory() - lean.run_memory, 0), _row_budget(self.n)) * 0.75)
        return replace(lean, row_budget=lean.row_budget + spare, run_memory=lean.run_memory + spare)

    @property
    def least_memory(self) -> int:
        """The bytes with which the run is sure to end."""
        return max((plan.lean or plan).run_memory for plan in self.with_fallbacks())

    @property
    def memory(self) -> int:
        """The most bytes beyond the input, unless the fallback takes over."""
        return self.profile_memory + self.run_memory

    @property
    def by_centroids(self) -> bool:
        return self.index in _BY_CENTROIDS

    @property
    def stops_early(self) -> bool:
        """Whether a chain or rounds leave out the merges above `max_distance`.

        That changes the order of the others, which decides SciPy's ties and how sums are rounded.
        """
        large = self.n > tuning.MOST_POINTS_FOR_ROWS
        return self.tie_breaker == "ranks" and (self.method == "complete" or large)

    @property
    def filters(self) -> bool:
        return self.index in ("filter", "filtered lists")

    @property
    def quadratic_memory(self) -> bool:
        return self.index in ("matrix", "rows") and self.method != "single"

    def __repr__(self) -> str:
        lines = [
            f"{self.method.capitalize()} linkage of n = {self.n:,} observations",
            f"Algorithm: {_WORDS[self.driver]}, on {_WORDS[self.index]}",
            f"Ties: {_WORDS[self.tie_breaker]}",
            f"Memory: {self._memory()}",
            f"Time grows as: {self._time()}",
        ]
        *_, last = self.with_fallbacks()
        if last.index != self.index:
            lines.append(f"If that gets slow: {_WORDS[last.index]}, in {last._memory()}")
        if self.ordering_memory:
            lines.append(f"Leaf order: {self.ordering_memory / 1e6:,.0f} MB, and n^3 time at most")
        return "\n".join(lines)

    def _time(self) -> str:
        if self.index in ("stored edges", "touching centroids", "touching sums"):
            return "about the edges times log n, and more with hubs"
        if self.index == "k-d tree" and self.features < tuning.DOUBTFUL_FEATURES.start:
            return "about n log n"
        if self.index in ("k-d tree", "members"):
            return "between n log n and n^2 d, by how the points spread"
        return "n^2 d, in float32" if self.index == "filter" else "n^2 distances"

    def _memory(self) -> str:
        growth = "quadratic" if self.quadratic_memory else "linear"
        return f"up to {math.ceil(self.memory / 1e6):,} MB, {growth} in n"


def make_plan(profile: Profile) -> Plan:
    plan = plan_for(profile, _choose_index(profile))
    if (plan.index, plan.driver) == ("k-d tree", "chain") and _may_be_untied(profile):
        return replace(
            plan, driver="rounds", tie_breaker="none", duplicates="ordinary", fallback=plan
        )
    deep = plan.features >= tuning.FEATURES_TO_SPECULATE
    if not (deep and (plan.index, plan.driver) == ("filter", "heap") and plan.fallback):
        return plan
    # Under centroid one cluster tends to take in point after point, and a tie replays all of it.
    surely = plan if profile.method == "median" else plan.fallback
    if profile.spread.on_grid:
        return surely
    return replace(plan, driver="speculative", duplicates="merged", fallback=surely)


def _may_be_untied(profile: Profile) -> bool:
    """And at so few features that no hand-over is likely."""
    few = profile.features < tuning.DOUBTFUL_FEATURES.start
    return few and profile.distinct == profile.n <= tuning.MOST_UNTIED_POINTS


def possible_indexes(profile: Profile) -> set[Index]:
    """Those that give the right tree, at whatever speed."""
    method = profile.method
    indexes: set[Index] = {"rows", "matrix"}
    if not profile.features:
        return indexes
    formula = profile.prepared.formula
    indexes |= _lists_for(profile)
    if not profile.prepared.are_coordinates:
        return indexes
    if (
        (formula == "euclidean" and method in ("single", *GEOMETRIC))
        or (formula == "sqeuclidean" and method in ("single", "average", "weighted"))
        or (formula == "cosine" and method in ("average", "weighted"))
    ):
        indexes |= {"k-d tree", "filter"}
    elif formula == "cosine" and method == "single":
        indexes.add("filter")
    elif formula == "euclidean" and method in ("complete", "average"):
        indexes.add("members")
    return indexes


def _lists_for(profile: Profile) -> set[Index]:
    if not profile.features or profile.method == "single":
        return set()
    by_products = profile.prepared.formula in ("euclidean", "sqeuclidean", "cosine")
    plain = profile.prepared.are_coordinates and not profile.weighs_distances
    return {"lists", "filtered lists"} if by_products and plain else {"lists"}


def _row_budget(n: int) -> int:
    return tuning.ROW_BUDGET[0] + tuning.ROW_BUDGET[1] * n


def _listing_index(profile: Profile) -> Index:
    pays = "filtered lists" in _lists_for(profile) and profile.features >= tuning.DEEP
    return "filtered lists" if pays and profile.spread.blurred < tuning.BLURRED_LISTS else "lists"


def index_of_rows(profile: Profile) -> Index:
    """Rows for every union, or for some. Lists make rows in batches, and eight sparse ones take
    hardly longer than one."""
    hub = profile.method == "centroid" and profile.features >= tuning.FEATURES_FOR_HUB_LISTS
    pays = profile.sparse or profile.n >= (
        tuning.MOST_DEEP_POINTS_FOR_MATRIX if hub else tuning.POINTS_FOR_LISTS
    )
    return _listing_index(profile) if pays and _lists_for(profile) else "rows"


def _general_index(profile: Profile) -> Index:
    """One that serves every distance."""
    if profile.method == "single":  # wide points are read once, into less memory than they take
        wide = (
            profile.n <= profile.features
            and profile.n**2 * profile.features > tuning.MOST_SMALL_WORK
        )
        return "matrix" if wide else "rows"
    deep = profile.sparse or profile.features >= tuning.DEEP
    most = tuning.MOST_DEEP_POINTS_FOR_MATRIX if deep else tuning.MOST_POINTS_FOR_MATRIX
    return "matrix" if profile.n <= most else index_of_rows(profile)


def _choose_index(profile: Profile) -> Index:
    n, features, method = profile.n, profile.features, profile.method
    possible, general = possible_indexes(profile), _general_index(profile)
    if n <= tuning.MOST_SMALL_POINTS or possible.isdisjoint(_BY_CENTROIDS):
        return general
    if "members" in possible:
        return "members" if _members_pay(profile) else general
    if method == "single":
        return _index_for_prim(profile, "k-d tree" in possible) or general
    replayed = tuning.HEAP if method in _INVERTING else tuning.CHAIN
    if n >= _points_for_tree(tuning.CANONICAL if profile.canonical else replayed, features):
        doubtful = features in tuning.DOUBTFUL_FEATURES
        return _index_for_spread(profile) if doubtful else "k-d tree"
    return _index_for_spread(profile) if n > tuning.MOST_POINTS_FOR_MATRIX else general


def _members_pay(profile: Profile) -> bool:
    n, features = profile.n, profile.features
    if features not in tuning.DOUBTFUL_FOR_MEMBERS:
        crossover = tuning.MEMBERS if profile.canonical else tuning.REPLAYED_MEMBERS
        few = features < tuning.DOUBTFUL_FOR_MEMBERS.start
        return few and n >= _points_for_tree(crossover, features)
    if n <= tuning.MOST_POINTS_FOR_MATRIX:
        return False
    near = min(profile.spread.near, profile.distinct)
    return tuning.PAIRS_PER_NEAR_POINT * near * profile.distinct < n * n


def _index_for_prim(profile: Profile, tree_is_possible: bool) -> Index | None:
    n, features = profile.distinct, profile.features
    filter_pays = n > tuning.MOST_SMALL_POINTS and n * features >= tuning.COORDINATES_FOR_FILTER
    if tree_is_possible and (
        _tree_beats_filter(profile)
        if filter_pays and features in tuning.DOUBTFUL_FEATURES
        else n >= _points_for_tree(tuning.PRIM, features)
    ):
        return "k-d tree"
    return "filter" if filter_pays and profile.spread.blurred < tuning.BLURRED_LISTS else None


def _points_for_tree(crossover: tuning.Crossover, features: int) -> int:
    leaves = 1 << min(features, 40)  # more than there can be points
    return crossover.fixed + max(crossover.per_leaf * leaves, crossover.per_feature * features)


def _index_for_spread(profile: Profile) -> Index:
    """A guess that spares a hand-over, and that the plan's budget keeps from doing much harm."""
    spread = profile.spread
    if not profile.canonical and (spread.noisy or spread.ties > tuning.MOST_REPLAYED_TIES):
        return _general_index(profile)
    if profile.features in tuning.DOUBTFUL_FEATURES and _tree_beats_filter(profile):
        return "k-d tree"
    crowded = spread.blurred > tuning.BLURRED or spread.ties > tuning.MOST_LISTED_TIES
    return _general_index(profile) if crowded else "filter"


def _tree_beats_filter(profile: Profile) -> bool:
    read = (profile.spread.near + tuning.POINTS_ON_THE_WAY) * profile.features * profile.n
    return tuning.COST_OF_A_FEATURE * read < _cost_of_filter(profile)


def _cost_of_filter(profile: Profile) -> float:
    """It halves where batches fill its tiles, or where the heap makes the k-d tree dear."""
    halved = profile.method == "single" or profile.canonical != (profile.method in _INVERTING)
    pairs = profile.n * (profile.distinct + tuning.COST_OF_A_LIST)
    return tuning.COST_OF_A_FEATURE * pairs / (1 + halved)


def plan_for(profile: Profile, index: Index) -> Plan:
    """The plan that suits this index, with those that follow if it fails."""
    plan = _plain_plan(profile, index)
    if profile.given:  # the kernels check each distance as they read it, which saves a pass
        return replace(plan, fallback=replace(plan, rescaled=True))
    if not plan.by_centroids:
        if not _lists_for(profile):
            return plan
        listing = index if index in _WITH_LISTS else "lists"
        return replace(plan, lean=_plain_plan(profile, listing, lean=True))
    if profile.method == "single":
        return plan
    if index == "k-d tree" and plan.features >= tuning.DOUBTFUL_FEATURES.start:
        overrun = tuning.HEAP_OVERRUN if plan.driver == "heap" else tuning.OVERRUN
        budget = overrun * _cost_of_filter(profile)
        return replace(plan, budget=budget, fallback=plan_for(profile, "filter"))
    # Few features leave room for few ties, unless the tolerance is absolute.
    if index != "filter" and plan.tie_breaker != "replay" and profile.prepared.formula != "cosine":
        return plan
    cost = (tuning.ROW_COST + tuning.ROW_COST_PER_FEATURE * plan.features) * plan.n**2
    return replace(plan, budget=cost, fallback=plan_for(profile, _general_index(profile)))


def _plain_plan(profile: Profile, index: Index, *, lean: bool = False) -> Plan:
    n, features, method, canonical = profile.n, profile.features, profile.method, profile.canonical
    driver, by_centroids = _driver(profile, index), index in _BY_CENTROIDS
    # A minimum or a maximum has no rounding to replay.
    replays = by_centroids and not canonical and method not in ("single", "complete")
    duplicates: Duplicates = "ordinary"
    if driver == "prim" and profile.distinct < n:
        duplicates = "grouped"
    elif by_centroids and method != "single":
        duplicates = "merged" if canonical else "linked" if driver == "heap" else "hidden"
    tie_breaker: TieBreaker = "ranks" if canonical else "replay" if replays else "exact"
    listed = row_budget = 0
    if index in _WITH_LISTS:
        listed = max(tuning.LISTED_FOR_ROWS[: 1 if lean else 1 + n // tuning.POINTS_PER_LENGTH])
        row_budget = tuning.FEWEST_ROWS * 8 * n if lean else _row_budget(n)
    beside = row_budget + tuning.LISTED_BYTES * listed * n
    memory = profile.memory, _memory(profile, index, driver) + beside
    parts = index, driver, tie_breaker, duplicates
    return Plan(method, n, features, *parts, *memory, row_budget=row_budget, listed=listed)


def _driver(profile: Profile, index: Index) -> Driver:
    if profile.method in _INVERTING:
        return "closest pair" if profile.canonical else "heap"
    if profile.method != "single":
        return "rounds" if profile.canonical and index in ("k-d tree", "filter") else "chain"
    few = (
        profile.n <= tuning.MOST_POINTS_FOR_PLAIN_PRIM
        and 8 * profile.n * profile.features <= tuning.PLAIN_PRIM_BYTES
    )
    if few and profile.features and profile.n > tuning.MOST_SMALL_POINTS:
        few = 2 * profile.distinct > profile.n  # or else grouping saves three quarters of the pairs
    # Lists ask for some pairs twice, and a user's function is called once for each.
    plain = index == "matrix" or (index == "rows" and (few or profile.called))
    return "plain prim" if plain else "prim"


def _memory(profile: Profile, index: Index, driver: Driver) -> int:
    n, features = profile.n, profile.features
    more = kernels.ranking_bytes(n) if profile.given and profile.canonical else 0
    if index in _WITH_LISTS:
        sizes = tuning.LIST_BYTES
    elif profile.method == "single":
        sizes = tuning.TREE_PRIM_BYTES if index == "k-d tree" else tuning.PRIM_BYTES
        if profile.given and driver == "prim" and profile.duplicates:
            more += 8 * profile.distinct**2
        more += 4 * n * n * (index == "matrix")
    elif index in ("matrix", "rows"):
        stored = 4 * n * n if profile.called else more
        return kernels.row_bytes(n, features, index == "matrix") + stored
    elif index == "filter":
        sizes = tuning.HEAP_FILTER_BYTES if driver == "heap" else tuning.FILTER_BYTES
    else:
        sizes = tuning.TREE_BYTES
    return n * (sizes[0] + sizes[1] * features) + more
