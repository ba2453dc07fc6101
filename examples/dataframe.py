"""From a DataFrame to labels, a truncated dendrogram and a scatter plot, saved as clusters.png.

Usage: python dataframe.py [number of clusters]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_hex
from sklearn.datasets import load_wine

import agglo

n_clusters = int(sys.argv[1]) if len(sys.argv) > 1 else 3

wines = load_wine(as_frame=True).data
standardised = (wines - wines.mean()) / wines.std()

Z = agglo.linkage(standardised, "ward")
wines["cluster"] = agglo.fcluster(Z, n_clusters, "maxclust")
print(wines.groupby("cluster")[["alcohol", "flavanoids", "color_intensity"]].mean().round(2))
print(f"cophenetic correlation {agglo.cophenetic_correlation(Z, standardised):.2f}")

# The dendrogram's own palette skips clusters that are drawn as one tip, so give each node of the
# tree its cluster's colour. Merges between clusters are black.
palette = plt.colormaps["tab10"].colors
if n_clusters > len(palette):
    palette = plt.colormaps["turbo"](np.linspace(0.05, 0.95, n_clusters))
colours = [to_hex(palette[cluster - 1]) for cluster in wines["cluster"]]
for left, right in Z[:, :2].astype(int):
    colours.append(colours[left] if colours[left] == colours[right] else "black")

figure, (tree, scatter) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
tips = max(12, 2 * n_clusters)
drawn = agglo.dendrogram(Z, tips, "lastp", link_color_func=lambda node: colours[node], ax=tree)
# A cluster drawn as one tip has no link to show its colour, so mark the tips too.
tip_colours = [colours[node] for node in drawn["leaves"]]
places = tree.get_xticks()
tree.scatter(places, np.zeros(len(places)), color=tip_colours, clip_on=False, zorder=3)
tree.set(xlabel="(wines in the branch), or one wine's row", ylabel="Ward distance")
for cluster, group in wines.groupby("cluster"):
    colour = colours[group.index[0]]
    scatter.scatter(group["alcohol"], group["flavanoids"], color=colour, label=cluster)
scatter.set(xlabel="alcohol", ylabel="flavanoids")
if n_clusters <= 15:  # a longer legend would not fit
    figure.legend(title="cluster", loc="outside right upper")
figure.savefig("clusters.png")
