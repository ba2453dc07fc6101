import re
import subprocess
import sys
from pathlib import Path

import pytest

import agglo

# A call, a right choice for it and a wrong one.
CHOICES = [
    ("linkage(Z, {!r})", "ward", "wrad"),
    ("linkage(Z, ties={!r})", "scipy", "spicy"),
    ("ward(Z, ties={!r})", "scipy", "spicy"),
    ("audit(Z, Z, {!r})", "ward", "wrad"),
    ("distributed.linkage(Z, {!r})", "ward", "wrad"),
    ("fcluster(Z, 2, {!r})", "maxclust", "maxclusters"),
    ("fclusterdata(Z, 2, {!r})", "maxclust", "maxclusters"),
    ("fclusterdata(Z, 2, {!r})", "distance", "monocrit"),
    ("fclusterdata(Z, 2, method={!r})", "ward", "wrad"),
    ("dendrogram(Z, orientation={!r})", "top", "up"),
    ("dendrogram(Z, truncate_mode={!r})", "lastp", "last"),
    ("dendrogram(Z, color_threshold={!r})", "default", "auto"),
    ("dendrogram(Z, count_sort={!r})", "ascending", "up"),
    ("dendrogram(Z, distance_sort={!r})", True, "descendent"),
    ("AgglomerativeClustering(linkage={!r})", "ward", "wrad"),
    ("AgglomerativeClustering(compute_full_tree={!r})", "auto", "yes"),
]
RESULTS = {
    "to_tree(Z).dist": "float",
    "to_tree(Z, rd=True)[1][0].id": "int",
    "cophenet(Z)": "NDArray[np.float64]",
    "cophenet(Z, [1.0])": "tuple[np.float64, NDArray[np.float64]]",
}
HEADER = """
from typing import assert_type
import numpy as np
from numpy.typing import NDArray
import agglo
Z = np.zeros((1, 4))
"""


def test_mypy_rejects_wrong_choices_and_sees_the_results(tmp_path):
    pytest.importorskip("mypy")
    right = [f"agglo.{call.format(choice)}" for call, choice, _ in CHOICES]
    right += [f"assert_type(agglo.{call}, {result})" for call, result in RESULTS.items()]
    wrong = [f"agglo.{call.format(choice)}" for call, _, choice in CHOICES]
    lines = [*HEADER.splitlines(), *right, *wrong]
    (tmp_path / "snippet.py").write_text("\n".join(lines))
    # Linked, because mypy refuses site-packages as a search path.
    (tmp_path / "agglo").symlink_to(Path(agglo.__file__).parent, target_is_directory=True)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "snippet.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    rejected = re.findall(r"snippet.py:(\d+): error", run.stdout)
    assert [lines[int(number) - 1] for number in rejected] == wrong, run.stdout + run.stderr
