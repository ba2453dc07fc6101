"""The fixed choices of the public functions, so that a type checker catches a misspelt one."""

from typing import Literal

Method = Literal["single", "complete", "average", "weighted", "centroid", "median", "ward"]
Ties = Literal["auto", "scipy", "canonical"]

DataCriterion = Literal["inconsistent", "distance", "maxclust"]
Criterion = Literal[DataCriterion, "monocrit", "maxclust_monocrit"]

Orientation = Literal["top", "bottom", "left", "right"]
TruncateMode = Literal["lastp", "level", "mtica", "none"]
ChildOrder = bool | Literal["ascending", "descending"]
