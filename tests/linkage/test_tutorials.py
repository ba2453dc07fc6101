"""The results that public tutorials print."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import agglo

CASES = json.loads((Path(__file__).parents[1] / "data" / "tutorial-results.json").read_text())
DATA = {
    "sklearn.datasets.load_iris().data": load_iris().data,
    "np.random.RandomState(123).randint(0, 3, (100, 4))": (
        np.random.RandomState(123).randint(0, 3, (100, 4))
    ),
}


def estimator(X, linkage, metric="euclidean"):
    model = agglo.AgglomerativeClustering(2, linkage=linkage, metric=metric, compute_distances=True)
    model.fit(X)
    return {"labels": model.labels_, "children": model.children_, "distances": model.distances_}


def bray_curtis(X):
    Z = agglo.linkage(X, "average", "braycurtis")
    return {
        "cut_below_0_05": agglo.cut_tree(Z, height=0.05).ravel(),
        "cut_into_5": agglo.cut_tree(Z, n_clusters=5).ravel(),
    }


def ward(X):
    return {
        "fcluster_maxclust_3": agglo.fcluster(agglo.linkage(X, "ward"), 3, "maxclust"),
        "estimator_labels_3": agglo.AgglomerativeClustering(3).fit_predict(X),
    }


def rescaled(X):
    results = {}
    for suffix, scale in [("", 1), ("_scaled", 0.99)]:
        Z = agglo.linkage(scale * X, "average")
        results[f"leaves{suffix}"] = agglo.dendrogram(Z, no_plot=True)["leaves"]
        results[f"fcluster_maxclust_5{suffix}"] = agglo.fcluster(Z, 5, "maxclust")
    return results


SCRIPTS = {
    "six points, Ward": lambda X: estimator(X, "ward"),
    "six points, Manhattan, average": lambda X: estimator(X, "average", "manhattan"),
    "six points, Manhattan, single": lambda X: estimator(X, "single", "manhattan"),
    "six points, Manhattan, complete": lambda X: estimator(X, "complete", "manhattan"),
    "eleven points, single": lambda X: {"Z": agglo.linkage(X, "single")},
    "iris, Bray-Curtis, average": bray_curtis,
    "iris, Ward": ward,
    "small integers, average": rescaled,
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_tutorial(case):
    results = SCRIPTS[case["name"]](DATA[case["X"]] if isinstance(case["X"], str) else case["X"])
    for key in case.keys() - {"name", "X", "call"}:
        assert_allclose(results[key], case[key], rtol=0, atol=5e-9, err_msg=key)  # 8 decimals
