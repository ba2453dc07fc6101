"""Times Higra on the edges in a file. A script, since Higra may need another Python than agglo."""

import sys
import time

import higra
import numpy as np

if __name__ == "__main__":
    path, method = sys.argv[1:]
    given = np.load(path)
    graph = higra.UndirectedGraph(int(given["n"]))
    graph.add_edges(given["lows"], given["highs"])
    link, y, times = getattr(higra, f"binary_partition_tree_{method}_linkage"), given["y"], []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        link(graph, y)
        times.append(time.perf_counter() - start)
    print(min(times))
