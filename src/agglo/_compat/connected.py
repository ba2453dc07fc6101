"""The estimator's tree under `connectivity`."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics.pairwise import PAIRED_DISTANCES, paired_distances

from .._core.arrays import Floats, Slots, row_chunks
from .._core.instruction_sets import kernels
from .._core.labels import Labels
from .._core.resources import require_memory, stack_level, thread_count
from .._core.types import Method
from .._input.graphs import Graph
from .._input.points import Points
from .._input.read import BLOCK_ENTRIES, Source, open_unchecked, opened, read_input
from .._input.weights import weighed
from .._linkage import tuning
from .._linkage.call import Input
from .._linkage.on_graph import cluster_on_graph
from .._linkage.run import Request
from .trees import Fitted, read_samples

_ALONG_EDGES = ("single", "complete", "average")  # scikit-learn looks at no other pair
_SAFE_EXPONENT = 50  # of coordinates whose squares it can add up in float32


def connected_tree(
    X: Any,
    weights: Floats | None,
    method: Method,
    metric: Any,
    keywords: dict[str, Any],
    workers: int | None,
    labels: Labels,
    graph: Graph,
    n_clusters: int | None,
) -> Fitted:
    """Here a function as the metric takes two rows, as in scikit-learn."""
    read = read_input if callable(metric) else read_samples
    source = weighed(read(X, metric, keywords, workers, labels), weights)
    threads = thread_count(workers, source.cost)
    links = coo_array((np.ones(len(graph.rows), bool), (graph.rows, graph.columns)), (graph.n,) * 2)
    components, component_of = connected_components(links, directed=False)
    if n_clusters is not None and n_clusters < components:
        warnings.warn(
            f"The number of connected components of the connectivity matrix is {components}, but "
            f"n_clusters is {n_clusters}. Each two are bridged at their closest samples.",
            stacklevel=stack_level(),
        )
        graph = _bridged(graph, source, component_of, threads)
    data = Input(source, graph)
    if method in _ALONG_EDGES:
        plain = (
            type(source) is Points
            and metric in PAIRED_DISTANCES
            and not keywords
            and abs(math.frexp(source.largest)[1]) < _SAFE_EXPONENT
        )
        edges = _measured(graph, source, X if plain else None, metric)
        data = Input(edges, edges)
    request = Request(method, False, threads, as_found=method == "single")
    Z = cluster_on_graph(data, request, as_scikit_learn=True)
    children = Z[:, :2].astype(np.intp)
    Z[:, :2].sort(axis=1)
    return Fitted(Z, children, int(components))


def _measured(graph: Graph, source: Source, X: Any, metric: Any) -> Graph:
    """If X is given, by scikit-learn's own function, whose roundings decide its ties."""
    with kernels.Job() as job:
        edges = graph.open(job)
        lows, highs, values = edges.lows, edges.highs, edges.values
        if X is not None:
            for some in row_chunks(np.broadcast_to(0.0, (len(lows), X.shape[1]))):
                values[some] = paired_distances(
                    X.take(lows[some], 0), X.take(highs[some], 0), metric=metric
                )
        else:
            source = source.in_safe_range()
            with opened(source, job, checked=True) as distances:
                edges.measure(distances)
            values = np.ldexp(values, -source.exponent)
    return Graph(graph.n, lows, highs, values, sample_weight=source.sample_weight)


def _bridged(graph: Graph, source: Source, component_of: Slots, threads: int) -> Graph:
    """With an edge between the closest samples of each two components: the first, if tied."""
    order = np.argsort(component_of, kind="stable")
    starts = np.searchsorted(component_of[order], np.arange(component_of.max() + 2))
    count = len(starts) - 1
    require_memory(
        tuning.GRAPH_BYTES[2] * count**2 // 2,
        f"Bridging {count:,} components",
        "Connect the graph, or ask for as many clusters.",
    )
    rows: list[Any] = [graph.rows]
    columns: list[Any] = [graph.columns]
    with kernels.Job(threads) as job, open_unchecked(source, job) as distances:
        for k in range(1, count):
            own, earlier = order[starts[k] : starts[k + 1]], order[: starts[k]]
            least, nearest = np.full(len(earlier), np.inf), np.full(len(earlier), own[0])
            for some in np.array_split(
                own, min(len(own), 1 + len(own) * len(earlier) // BLOCK_ENTRIES)
            ):
                block = kernels.between(distances, some, earlier)
                nearest = np.where(
                    (low := block.min(axis=0)) < least, some[block.argmin(0)], nearest
                )
                least = np.minimum(least, low)
            best = np.lexsort((nearest, least, component_of[earlier]))[starts[:k]]
            rows.append(nearest[best])
            columns.append(earlier[best])
    return replace(
        graph,
        rows=np.concatenate(rows, dtype=np.int32),
        columns=np.concatenate(columns, dtype=np.int32),
    )
