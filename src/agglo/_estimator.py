"""Where pickles from 0.1.0 look for this class."""

from ._compat.estimator import AgglomerativeClustering as AgglomerativeClustering
