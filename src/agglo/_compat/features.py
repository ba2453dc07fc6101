"""The scikit-learn transformer that merges features."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.extras import needs_extra
from .._core.labels import UNLABELLED
from .._core.types import Method, Ties

with needs_extra("sklearn", "scikit-learn", "agglo.FeatureAgglomeration"):
    from sklearn.cluster import FeatureAgglomeration as Original
    from sklearn.utils.validation import validate_data

from .estimator import AgglomerativeClustering


class FeatureAgglomeration(Original, AgglomerativeClustering):
    """scikit-learn's `FeatureAgglomeration`, on agglo's `AgglomerativeClustering`.

    Parameters
    ----------
    pooling_func : callable, default numpy.mean
        Reduces the features of a cluster to one, given ``axis=1``.
    n_clusters, metric, memory, connectivity, compute_full_tree, linkage, distance_threshold, \
compute_distances, metric_params, ties, n_jobs
        As for `AgglomerativeClustering`, whose attributes it has too. Its samples are the features.

    Examples
    --------
    >>> from agglo import FeatureAgglomeration
    >>> FeatureAgglomeration(2).fit_transform([[0, 1, 8], [2, 3, 9]])
    array([[0.5, 8. ],
           [2.5, 9. ]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Original._parameter_constraints,
        **AgglomerativeClustering._parameter_constraints,
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str | Callable[..., ArrayLike] = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: Literal["auto"] | bool = "auto",
        linkage: Method = "ward",
        pooling_func: Callable[..., Any] = np.mean,
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        metric_params: dict[str, Any] | None = None,
        ties: Ties = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.pooling_func = pooling_func
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.metric_params = metric_params
        self.ties = ties
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:  # type: ignore[override]
        """Cluster the columns of X, of shape (n_samples, n_features). `y` is ignored."""
        self._validate_params()
        self._fit_samples(validate_data(self, X, ensure_min_features=2).T, None, UNLABELLED)
        self._n_features_out = self.n_clusters_
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = False
        return tags
