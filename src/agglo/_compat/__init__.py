"""scikit-learn's estimator, and the patch for SciPy."""
