# The public names. `__init__.py` reads this file too, so keep each import on one line.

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
from ._linkage.api import explain as explain
from ._linkage.api import linkage as linkage
from ._linkage.api import median as median
from ._linkage.api import single as single
from ._linkage.api import ward as ward
from ._linkage.api import weighted as weighted
from ._linkage.audit import AuditReport as AuditReport
from ._linkage.audit import audit as audit
from ._linkage.flat import fclusterdata as fclusterdata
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

__version__: str
