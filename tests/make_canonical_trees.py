"""Stores the canonical trees of the stored inputs: ``python tests/make_canonical_trees.py``.

Run it only to change the canonical rule on purpose. Each tree is audited before it is stored.
"""

from pathlib import Path

import numpy as np

import agglo

SCIPY_TREES = Path(__file__).parent / "data" / "scipy-1.17.1-x86_64.npz"
CANONICAL_TREES = SCIPY_TREES.with_name("canonical-trees.npz")
METRICS = ("euclidean", "sqeuclidean", "cityblock", "cosine", "jaccard")


def main():
    stored, trees = np.load(SCIPY_TREES), {}
    for key in stored:
        name, metric, method = [*key.split("/"), None][:3]
        if metric in METRICS and method != "pdist":
            inputs = {key: stored[f"{name}/X"]}
            if metric == "euclidean":
                inputs[f"{name}/condensed/{method}"] = agglo.pdist(inputs[key])
            for label, y in inputs.items():
                trees[label] = agglo.linkage(y, method, metric, ties="canonical")
                assert agglo.audit(trees[label], y, method, metric).valid, label
    np.savez_compressed(CANONICAL_TREES, **trees)


if __name__ == "__main__":
    main()
