"""Exact hierarchical clustering: SciPy's tree, many times faster.

``import agglo as sch`` stands in for ``scipy.cluster.hierarchy``. Each name is imported when it
is first used, so that nobody waits for SciPy, matplotlib or scikit-learn without need.
"""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "._audit": "AuditReport audit",
    "._config": "show_config",
    "._convert": "from_mlab_linkage leaves_list to_mlab_linkage to_newick to_tree",
    "._cophenetic": "cophenet cophenetic_correlation",
    "._cuts": "cut_tree fcluster fclusterdata is_isomorphic leaders",
    "._dendrogram": "dendrogram",
    "._linkage": "average centroid complete linkage median single ward weighted",
    "._ordering": "optimal_leaf_ordering",
    "._patch": "patch_scipy",
    "._pdist": "pdist",
    "._plots": "plot_cuts",
    "._statistics": "inconsistent maxRstat maxdists maxinconsts",
    "._tree": "correspond is_monotonic is_valid_linkage num_obs_linkage",
    "scipy.cluster.hierarchy": (
        "ClusterNode ClusterWarning DisjointSet is_valid_im set_link_color_palette"
    ),
    "scipy.spatial.distance": "squareform",
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
_MODULES = {"distance": "scipy.spatial.distance", "distributed": ".distributed"}

if TYPE_CHECKING:
    from scipy.cluster.hierarchy import ClusterNode as ClusterNode
    from scipy.cluster.hierarchy import ClusterWarning as ClusterWarning
    from scipy.cluster.hierarchy import DisjointSet as DisjointSet
    from scipy.cluster.hierarchy import is_valid_im as is_valid_im
    from scipy.cluster.hierarchy import set_link_color_palette as set_link_color_palette
    from scipy.spatial import distance as distance
    from scipy.spatial.distance import squareform as squareform

    from . import distributed as distributed
    from ._audit import AuditReport as AuditReport
    from ._audit import audit as audit
    from ._config import show_config as show_config
    from ._convert import from_mlab_linkage as from_mlab_linkage
    from ._convert import leaves_list as leaves_list
    from ._convert import to_mlab_linkage as to_mlab_linkage
    from ._convert import to_newick as to_newick
    from ._convert import to_tree as to_tree
    from ._cophenetic import cophenet as cophenet
    from ._cophenetic import cophenetic_correlation as cophenetic_correlation
    from ._cuts import cut_tree as cut_tree
    from ._cuts import fcluster as fcluster
    from ._cuts import fclusterdata as fclusterdata
    from ._cuts import is_isomorphic as is_isomorphic
    from ._cuts import leaders as leaders
    from ._dendrogram import dendrogram as dendrogram
    from ._estimator import AgglomerativeClustering as AgglomerativeClustering
    from ._linkage import average as average
    from ._linkage import centroid as centroid
    from ._linkage import complete as complete
    from ._linkage import linkage as linkage
    from ._linkage import median as median
    from ._linkage import single as single
    from ._linkage import ward as ward
    from ._linkage import weighted as weighted
    from ._ordering import optimal_leaf_ordering as optimal_leaf_ordering
    from ._patch import patch_scipy as patch_scipy
    from ._pdist import pdist as pdist
    from ._plots import plot_cuts as plot_cuts
    from ._statistics import inconsistent as inconsistent
    from ._statistics import maxdists as maxdists
    from ._statistics import maxinconsts as maxinconsts
    from ._statistics import maxRstat as maxRstat
    from ._tree import correspond as correspond
    from ._tree import is_monotonic as is_monotonic
    from ._tree import is_valid_linkage as is_valid_linkage
    from ._tree import num_obs_linkage as num_obs_linkage
else:
    # Names that need an extra stay out: `from agglo import *` and help() must work without it.
    __all__ = sorted(_HOMES)
    _HOMES["AgglomerativeClustering"] = "._estimator"

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            value = import_module(_MODULES[name], __name__)
        elif name in _HOMES:
            value = getattr(import_module(_HOMES[name], __name__), name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        # help() and inspect.getmembers() fetch every name listed, so list it only if it loads.
        with suppress(ImportError):
            __getattr__("AgglomerativeClustering")
        return sorted({*globals(), *__all__, "distance"})
