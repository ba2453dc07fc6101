"""From a DataFrame to labels, a truncated dendrogram and a scatter plot, saved as clusters.png."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

import agglo

wines = load_wine(as_frame=True).data
standardised = (wines - wines.mean()) / wines.std()

Z = agglo.linkage(standardised, "ward")
threshold = Z[-3:-1, 2].mean()  # between the merges that leave three clusters and two
wines["cluster"] = agglo.fcluster(Z, threshold, "distance")
print(wines.groupby("cluster")[["alcohol", "flavanoids", "color_intensity"]].mean().round(2))
print(f"cophenetic correlation {agglo.cophenetic_correlation(Z, standardised):.2f}")

figure, (tree, scatter) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
agglo.dendrogram(Z, 12, "lastp", color_threshold=threshold, leaf_font_size=10, ax=tree)
tree.axhline(threshold, color="grey", linestyle="--")
tree.set(xlabel="(wines in the branch)", ylabel="Ward distance")
for cluster, group in wines.groupby("cluster"):
    scatter.scatter(group["alcohol"], group["flavanoids"], color=f"C{cluster}", label=cluster)
scatter.set(xlabel="alcohol", ylabel="flavanoids")
scatter.legend(title="cluster")
figure.savefig("clusters.png")
