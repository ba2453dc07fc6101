"""The scikit-learn estimator."""

import heapq
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arrays import Floats, as_array, as_floats, gaps_in, is_sparse, sparse_advice
from .._core.extras import needs_extra
from .._core.instruction_sets import kernels
from .._core.labels import UNLABELLED, Labels, is_frame
from .._core.resources import thread_count, usable_cores
from .._core.types import Method, Ties
from .._input.forms import known_metric, omits_gaps, read_array
from .._input.gaps import advice_for_gaps
from .._input.given import GivenDistances, read_upper
from .._input.metrics import BY_NAME, SCIKIT_LEARNS_METRICS, named_metric, refuse_keywords
from .._input.points import require_finite
from .._input.read import BLOCK_ENTRIES, Source, open_unchecked, read_input
from .._input.weights import read_weights, weighed
from .._linkage.api import METHODS, euclidean_advice, is_canonical, short_cut
from .._linkage.plan import GEOMETRIC
from .._linkage.run import Request, cluster

with needs_extra("sklearn", "scikit-learn", "agglo.AgglomerativeClustering"):
    from sklearn.cluster import AgglomerativeClustering as Original
    from sklearn.utils._param_validation import StrOptions
    from sklearn.utils.validation import check_memory, validate_data

_ORIGINAL_METHODS = {"single", "complete", "average", "ward"}
# For single linkage under these metrics, scikit-learn runs its own Prim's algorithm, and leaves
# each pair of children in the order found. Its label numbers follow from that order.
_PRIM_METRICS = {
    *("braycurtis", "canberra", "chebyshev", "cityblock", "dice", "euclidean", "hamming"),
    *("haversine", "jaccard", "l1", "l2", "manhattan", "minkowski"),
    *("rogerstanimoto", "russellrao", "sokalsneath"),
}
_PASS_THE_MATRIX = 'To apply its formula all the same, pass `metric(X)` with metric="precomputed".'
_FITTED = ("children_", "labels_", "n_clusters_", "n_connected_components_", "n_leaves_")


class AgglomerativeClustering(Original):
    """scikit-learn's agglomerative clustering, on agglo's `linkage`.

    Parameters
    ----------
    n_clusters : int or None, default 2
        The number of clusters. It must be None if `distance_threshold` is given.
    metric : str or callable, default "euclidean"
        Any name that `linkage` takes; ``"precomputed"`` for a square matrix, of which the upper
        triangle is read unless it is empty; or a function from the whole of X to such a matrix.
        Ward, centroid and median take Euclidean or precomputed distances.
    memory : str or joblib.Memory, optional
        Where to cache the tree.
    connectivity : array_like, sparse matrix or callable, optional
        Which samples are neighbours. With this, scikit-learn's own code does the work, at its
        own speed and for its four linkages only.
    compute_full_tree : "auto" or bool, default "auto"
        Whether to go on past `n_clusters`. It matters only with `connectivity`.
    linkage : {"ward", "complete", "average", "single", "weighted", "centroid", "median"}
        The method; ``"ward"`` by default.
    distance_threshold : float, optional
        Make one cluster, plus one for each merge at or above this height.
    compute_distances : bool, default False
        Set `distances_` even without a threshold.
    nan_policy : {"raise", "omit"}, default "raise"
        With ``"omit"``, each pair is compared on the columns that both have. ``"gower"`` and
        ``"nan_euclidean"`` always do that.
    metric_params : dict, optional
        The metric's keywords, as for `linkage`: ``{"degrees": True}``, say.
    ties : {"auto", "scipy", "canonical"}, default "auto"
        As for `linkage`. SciPy's rule gives scikit-learn's results.
    n_jobs : int, optional
        The number of threads. None and -1 use every available core, -2 all but one, and so on.
        The result does not depend on it.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each sample, counted from 0.
    children_ : ndarray of shape (n_samples - 1, 2)
        The two nodes that each merge joins.
    distances_ : ndarray of shape (n_samples - 1,)
        The heights; set only with `distance_threshold` or `compute_distances`.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The tree, for `dendrogram` and `fcluster`. It is absent if `connectivity` is given and
        the tree stops early.
    n_clusters_, n_leaves_, n_connected_components_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from agglo import AgglomerativeClustering
    >>> AgglomerativeClustering(2).fit_predict([[0], [1], [10], [12]]).tolist()
    [1, 1, 0, 0]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Original._parameter_constraints,
        "linkage": [StrOptions(set(METHODS))],
        "metric": [*Original._parameter_constraints["metric"], StrOptions(set(BY_NAME))],
        "nan_policy": [StrOptions({"raise", "omit"})],
        "metric_params": [dict, None],
        "ties": [StrOptions({"auto", "scipy", "canonical"})],
        "n_jobs": [Integral, None],
    }
    # For estimators that were pickled without them.
    nan_policy: Literal["raise", "omit"] = "raise"
    metric_params: dict[str, Any] | None = None

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str | Callable[..., ArrayLike] = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: Literal["auto"] | bool = "auto",
        linkage: Method = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        nan_policy: Literal["raise", "omit"] = "raise",
        metric_params: dict[str, Any] | None = None,
        ties: Ties = "auto",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_clusters,
            metric=metric,
            memory=memory,
            connectivity=connectivity,
            compute_full_tree=compute_full_tree,
            linkage=linkage,
            distance_threshold=distance_threshold,
            compute_distances=compute_distances,
        )
        self.nan_policy = nan_policy
        self.metric_params = metric_params
        self.ties = ties
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_features) or (n_samples, n_samples)
            The samples, which may be sparse; or with ``metric="precomputed"``, their distances.
        y : ignored
        sample_weight : array_like of shape (n_samples,), optional
            As for `linkage`. A sample of weight 0 counts as a copy of the nearest other one, and
            so moves no cluster.

        Returns
        -------
        self
        """
        self._validate_params()
        samples, labels = self._samples(X), Labels(X)
        for earlier_result in ("distances_", "linkage_matrix_"):
            self.__dict__.pop(earlier_result, None)
        if self.connectivity is None:
            heights = self._fit_freely(samples, sample_weight, labels)
        else:
            heights = self._fit_with_connectivity(samples, sample_weight, labels)
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = heights
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.intp]:
        """`fit`, and return `labels_`."""
        return self.fit(X, y, sample_weight).labels_

    def _keywords(self) -> dict[str, Any]:
        return (
            {"nan_policy": "omit"}
            if self.nan_policy == "omit" and not callable(self.metric)
            else {}
        ) | (self.metric_params or {})

    def _samples(self, X: Any) -> Any:
        """scikit-learn's check of an array outlasts clustering 200 samples, so it is kept for
        input that it might convert or refuse."""
        if self.metric == "precomputed" and is_sparse(X):
            raise TypeError(sparse_advice(X, "X", distances=True))
        if omits_gaps(self.metric, self._keywords()) or (
            is_sparse(X) and not callable(self.metric)
        ):
            points = read_array(X, self.metric, self._keywords(), "X")
            if points.ndim != 2 or points.shape[0] < 2 or not points.shape[1]:
                validate_data(self, np.zeros(points.shape), ensure_min_samples=2)  # for its error
            validate_data(self, X, skip_check_array=True)
            return points
        advice = advice_for_gaps(known_metric(self.metric))
        if isinstance(X, np.ma.MaskedArray):
            X = as_array(X, "X", advice=advice)
        if len(getattr(X, "shape", ())) == 1 and (stacked := as_array(X, "X")).ndim == 2:
            X = stacked
        array = X
        if is_frame(X) and not callable(self.metric):
            array = as_array(X, "X", distances=self.metric == "precomputed")
            array = (
                as_floats(array, "X", Labels(X), advice=advice) if array.dtype == object else array
            )
        elif getattr(X, "dtype", None) == "O" and gaps_in(np.asarray(X)).any():
            array = as_floats(np.asarray(X), "X", advice=advice)  # which names pandas' NA
        if _is_plain(array):
            validate_data(self, X, skip_check_array=True)
        else:
            array = validate_data(self, X, ensure_min_samples=2, ensure_all_finite=False)
        return np.asarray(array)

    def _fit_freely(self, X: Any, sample_weight: Any, labels: Labels) -> Floats:
        n = X.shape[0]
        weights = None if sample_weight is None else read_weights(sample_weight, n, zeros=True)
        self._check_choices(n if weights is None else int(np.count_nonzero(weights)), is_sparse(X))
        build = _build_tree
        if self.memory is not None:
            build = check_memory(self.memory).cache(build, ignore=["workers", "labels"])
        Z, self.children_ = build(
            X,
            weights,
            self.linkage,
            self.metric,
            self._keywords(),
            self.ties,
            self._workers(),
            labels,
        )
        heights = Z[:, 2].copy()
        self.linkage_matrix_, self.n_leaves_, self.n_connected_components_ = Z, n, 1
        self.n_clusters_ = self.n_clusters or 1 + int((heights >= self.distance_threshold).sum())
        self.labels_ = _labels(self.children_, self.n_clusters_)
        return heights

    def _check_choices(self, n_samples: int, sparse: bool) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("Exactly one of n_clusters and distance_threshold must be None.")
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if there is a distance_threshold.")
        if self.n_clusters is not None and self.n_clusters > n_samples:
            raise ValueError(
                f"Cannot extract more clusters than samples: n_clusters is {self.n_clusters}, "
                f"but X has {n_samples} samples."
            )
        euclidean = self.metric == "precomputed" or (
            not callable(self.metric) and named_metric(self.metric).name == "euclidean"
        )
        if self.linkage in GEOMETRIC and not euclidean:
            advice = euclidean_advice(self.metric, "X", sparse, self.nan_policy == "omit")
            raise ValueError(
                f"{self.linkage.capitalize()} can only work with euclidean distances: the metric "
                f"must be 'euclidean', 'l2' or 'precomputed', not {self.metric!r}. "
                + (_PASS_THE_MATRIX if callable(self.metric) else advice)
            )

    def _workers(self) -> int | None:
        if self.n_jobs == 0:
            raise ValueError("n_jobs must not be 0; None uses every available core.")
        if self.n_jobs is not None and self.n_jobs < -1:
            return max(1, usable_cores() + 1 + self.n_jobs)
        return self.n_jobs

    def _fit_with_connectivity(self, X: Any, sample_weight: Any, labels: Labels) -> Floats:
        if sample_weight is not None or self._keywords() or not isinstance(X, np.ndarray):
            raise ValueError(
                "With `connectivity`, scikit-learn builds the tree. It takes dense numbers only, "
                "without `sample_weight`, `nan_policy` or `metric_params`."
            )
        if self.linkage not in _ORIGINAL_METHODS or self.ties == "canonical":
            raise ValueError(
                "With `connectivity`, scikit-learn builds the tree. It has no ties='canonical', "
                f"and only the linkages {sorted(_ORIGINAL_METHODS)}."
            )
        if self.metric == "precomputed":
            X = _both_triangles(_read_matrix(X, len(X), labels, self._workers()))
        else:
            require_finite(as_floats(X, "X"), labels)
        parameters = {name: getattr(self, name) for name in Original().get_params()}
        fitted = Original(**parameters | {"compute_distances": True}).fit(X)
        for name in _FITTED:
            setattr(self, name, getattr(fitted, name))
        if len(fitted.children_) == len(X) - 1:
            sizes = _bare_tree(fitted.children_).sizes[len(X) :]
            self.linkage_matrix_ = np.column_stack([fitted.children_, fitted.distances_, sizes])
        return fitted.distances_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = (
            isinstance(self.metric, str)
            and self.connectivity is None
            and not tags.input_tags.pairwise
        )
        tags.input_tags.allow_nan = omits_gaps(self.metric, self._keywords())
        return tags


def _is_plain(X: Any) -> bool:
    return (
        type(X) in (np.ndarray, np.memmap)
        and X.ndim == 2
        and X.size >= len(X) >= 2
        and X.dtype.kind in "fiub"
    )


def _read_matrix(
    matrix: NDArray[Any], n: int, labels: Labels, workers: int | None
) -> GivenDistances:
    if matrix.shape != (n, n):
        raise ValueError(
            f"Distance matrix should be square, got matrix of shape {matrix.shape} for {n} samples."
        )
    return read_upper(matrix, labels, workers)


def _both_triangles(given: GivenDistances) -> NDArray[Any]:
    """With `connectivity`, scikit-learn reads either, and refuses NaN on the diagonal."""
    matrix = given.values
    if given.layout == "symmetric" and not np.isnan(matrix.diagonal()).any():
        return matrix
    half = np.tril(matrix, -1) if given.layout == "lower" else np.triu(matrix, 1)
    return half + half.T


def _read(
    X: Any, metric: Any, keywords: dict[str, Any], workers: int | None, labels: Labels
) -> Source:
    if callable(metric):
        return _read_matrix(np.asarray(metric(X, **keywords)), len(X), UNLABELLED, workers)
    if metric != "precomputed":
        return read_input(X, metric, keywords, workers, labels)
    if keywords:
        refuse_keywords(set(keywords), "X holds distances, so the metric takes no keyword")
    return _read_matrix(X, len(X), labels, workers)


def _without_zeros(X: Any, weights: Floats, read: Callable[[Any], Source]) -> tuple[Source, Floats]:
    """Each sample of weight 0 becomes a copy of the nearest other one, and shares its weight."""
    source, stand_in = read(X), np.arange(len(weights))
    if weights.all():
        return source, weights
    kept, dropped = np.flatnonzero(weights), np.flatnonzero(weights == 0)
    with (
        kernels.Job(thread_count(None, source.cost)) as job,
        open_unchecked(source, job) as distances,
    ):
        for some in np.array_split(dropped, 1 + len(dropped) * len(kept) // BLOCK_ENTRIES):
            apart = np.nan_to_num(kernels.between(distances, some, kept), nan=np.inf)
            stand_in[some] = kept[apart.argmin(axis=1)]
        if isinstance(source, GivenDistances):
            source = GivenDistances(kernels.between(distances, stand_in, stand_in), source.n)
        else:
            source = read(X[stand_in])
    return source, (weights / np.bincount(stand_in, minlength=source.n).clip(1))[stand_in]


def _build_tree(
    X: Any,
    weights: Floats | None,
    method: Method,
    metric: Any,
    keywords: dict[str, Any],
    ties: Ties,
    workers: int | None,
    labels: Labels,
) -> tuple[Floats, NDArray[np.intp]]:
    """Z, and its children in scikit-learn's order."""
    own_prim = method == "single" and isinstance(metric, str) and metric in _PRIM_METRICS
    ordinary = not (own_prim or keywords) and weights is None and metric != "precomputed"
    if ordinary and (Z := short_cut(X, method, metric, ties)) is not None:
        return Z, Z[:, :2].astype(np.intp)
    metric = SCIKIT_LEARNS_METRICS.get(metric, metric) if own_prim else metric
    read = partial(_read, metric=metric, keywords=keywords, workers=workers, labels=labels)
    source = read(X) if weights is None else weighed(*_without_zeros(X, weights, read))
    canonical, threads = is_canonical(source, ties), thread_count(workers, source.cost)
    Z = cluster(source, Request(method, canonical, threads, as_found=own_prim and not canonical))
    children = Z[:, :2].astype(np.intp)
    if not canonical:
        Z[:, :2].sort(axis=1)
    return Z, children


def _bare_tree(children: NDArray[np.intp]) -> kernels.Tree:
    Z = np.zeros((len(children), 4))
    Z[:, :2] = children
    return kernels.Tree(Z)


def _labels(children: NDArray[np.intp], n_clusters: int) -> NDArray[np.intp]:
    """Undo the last merges. scikit-learn numbers each cluster by its place in this very heap."""
    n = len(children) + 1
    heap = [-(2 * n - 2)]
    for first, second in children[:-n_clusters:-1].tolist():
        heapq.heappush(heap, -first)
        heapq.heappushpop(heap, -second)
    label_of_node = np.empty(2 * n - 1, np.intp)
    label_of_node[np.negative(heap)] = np.arange(n_clusters)
    tops = kernels.cluster_tops(_bare_tree(children), np.arange(n - 1) < n - n_clusters)
    return label_of_node.take(tops[:n])
