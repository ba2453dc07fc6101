"""SciPy's tree on scikit-learn's digits, then Ward on every pixel of a photograph."""

import time
import timeit

import numpy as np
from scipy.cluster import hierarchy
from sklearn.datasets import load_digits, load_sample_image

import agglo


def milliseconds(linkage, X):
    return 1e3 * min(timeit.repeat(lambda: linkage(X, "ward"), number=1, repeat=5))


digits = load_digits().data  # small integers, so many distances are tied
ours, theirs = agglo.linkage(digits, "ward"), hierarchy.linkage(digits, "ward")
np.testing.assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-9)
print(f"Ward on {len(digits):,} handwritten digits: the same merges and heights as SciPy.")
print(f"  agglo {milliseconds(agglo.linkage, digits):6.1f} ms")
print(f"  SciPy {milliseconds(hierarchy.linkage, digits):6.1f} ms")

pixels = load_sample_image("china.jpg").reshape(-1, 3)
n = len(pixels)
start = time.perf_counter()
Z = agglo.linkage(pixels, "ward")
print(f"\nWard on all {n:,} pixels of china.jpg: {time.perf_counter() - start:.2f} s.")
print(f"SciPy's distance matrix alone would take {8 * n * (n - 1) / 2 / 1e9:.0f} GB.")
print("Cut into six clusters, the photograph's colours are:")
labels = agglo.fcluster(Z, 6, "maxclust")
for label in np.unique(labels):
    members = pixels[labels == label]
    colour = members.mean(axis=0).round().astype(np.uint8).tobytes().hex()
    print(f"  #{colour} {len(members) / n:4.0%}")
