"""Exact hierarchical clustering: SciPy's tree, many times faster."""
