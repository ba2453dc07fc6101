"""Exact hierarchical clustering: SciPy's tree, many times faster.

``import agglo as sch`` stands in for ``scipy.cluster.hierarchy``. Each name is imported when it
is first used, so that nobody waits for SciPy, matplotlib or scikit-learn without need.
"""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "._linkage.audit": "AuditReport audit",
    "._core.config": "show_config",
    "._tree.convert": "from_mlab_linkage leaves_list to_mlab_linkage to_newick to_tree",
    "._tree.cophenetic": "cophenet cophenetic_correlation",
    "._tree.cuts": "cut_tree fcluster fclusterdata is_isomorphic leaders",
    "._plot.dendrogram": "dendrogram",
    "._linkage.api": "average centroid complete linkage median single ward weighted",
    "._tree.ordering": "optimal_leaf_ordering",
    "._compat.patch": "patch_scipy",
    "._input.pdist": "pdist",
    "._plot.drawing": "plot_cuts",
    "._tree.statistics": "inconsistent maxRstat maxdists maxinconsts",
    "._tree.read": "correspond is_monotonic is_valid_linkage num_obs_linkage",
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
    from ._compat.estimator import AgglomerativeClustering as AgglomerativeClustering
    from ._compat.patch import patch_scipy as patch_scipy
    from ._core.config import show_config as show_config
    from ._input.pdist import pdist as pdist
    from ._linkage.api import average as average
    from ._linkage.api import centroid as centroid
    from ._linkage.api import complete as complete
    from ._linkage.api import linkage as linkage
    from ._linkage.api import median as median
    from ._linkage.api import single as single
    from ._linkage.api import ward as ward
    from ._linkage.api import weighted as weighted
    from ._linkage.audit import AuditReport as AuditReport
    from ._linkage.audit import audit as audit
    from ._plot.dendrogram import dendrogram as dendrogram
    from ._plot.drawing import plot_cuts as plot_cuts
    from ._tree.convert import from_mlab_linkage as from_mlab_linkage
    from ._tree.convert import leaves_list as leaves_list
    from ._tree.convert import to_mlab_linkage as to_mlab_linkage
    from ._tree.convert import to_newick as to_newick
    from ._tree.convert import to_tree as to_tree
    from ._tree.cophenetic import cophenet as cophenet
    from ._tree.cophenetic import cophenetic_correlation as cophenetic_correlation
    from ._tree.cuts import cut_tree as cut_tree
    from ._tree.cuts import fcluster as fcluster
    from ._tree.cuts import fclusterdata as fclusterdata
    from ._tree.cuts import is_isomorphic as is_isomorphic
    from ._tree.cuts import leaders as leaders
    from ._tree.ordering import optimal_leaf_ordering as optimal_leaf_ordering
    from ._tree.read import correspond as correspond
    from ._tree.read import is_monotonic as is_monotonic
    from ._tree.read import is_valid_linkage as is_valid_linkage
    from ._tree.read import num_obs_linkage as num_obs_linkage
    from ._tree.statistics import inconsistent as inconsistent
    from ._tree.statistics import maxdists as maxdists
    from ._tree.statistics import maxinconsts as maxinconsts
    from ._tree.statistics import maxRstat as maxRstat
else:
    # Names that need an extra stay out: `from agglo import *` and help() must work without it.
    __all__ = sorted(_HOMES)
    _HOMES["AgglomerativeClustering"] = "._compat.estimator"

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
