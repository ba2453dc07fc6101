# The formulas that Computed knows.

cdef enum Metric:
    EUCLIDEAN
    SQEUCLIDEAN
    CITYBLOCK
    CHEBYSHEV
    MINKOWSKI
    COSINE
    SEUCLIDEAN
    MAHALANOBIS
    BRAYCURTIS
    BRAYCURTIS_OF_SIZES  # scikit-learn's, which divides by the sum of |u| + |v|
    CANBERRA
    JENSENSHANNON
    HAMMING
    # On flags: packed bits, or zeros and ones if there are weights.
    MATCHING
    JACCARD
    DICE
    ROGERSTANIMOTO
    RUSSELLRAO
    SOKALSNEATH
    YULE

FORMULAS = {
    "euclidean": EUCLIDEAN, "sqeuclidean": SQEUCLIDEAN, "cityblock": CITYBLOCK,
    "chebyshev": CHEBYSHEV, "minkowski": MINKOWSKI, "cosine": COSINE, "seuclidean": SEUCLIDEAN,
    "mahalanobis": MAHALANOBIS, "braycurtis": BRAYCURTIS, "canberra": CANBERRA,
    "jensenshannon": JENSENSHANNON, "hamming": HAMMING, "matching": MATCHING, "jaccard": JACCARD,
    "dice": DICE, "rogerstanimoto": ROGERSTANIMOTO, "russellrao": RUSSELLRAO,
    "sokalsneath": SOKALSNEATH, "yule": YULE, "braycurtis of sizes": BRAYCURTIS_OF_SIZES,
}
