"""The installed SciPy's and scikit-learn's tests, run against agglo."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agglo

# These expect a warning that two components are bridged, where two clusters are asked for.
NOT_ABOUT_BRIDGES = "not connectivity_fixing_non_lil and not with_2_connected_components"


@pytest.mark.parametrize(
    ("module", "selection", "at_least"),
    [
        ("scipy.cluster.hierarchy.tests.test_hierarchy", "", 90),
        ("scipy.spatial.tests.test_distance", "pdist", 100),
        ("sklearn.cluster.tests.test_hierarchical", NOT_ABOUT_BRIDGES, 70),
    ],
)
def test_upstream_suite(module, selection, at_least, tmp_path):
    # Another process and directory: the plugin patches SciPy, and their settings are not ours.
    (tmp_path / "pytest.ini").touch()
    paths = os.pathsep.join(map(str, [Path(__file__).parents[1], Path(agglo.__file__).parents[1]]))
    options = ["-q", "--tb=short", "-p", "upstream_plugin", "-c", "pytest.ini", "-k", selection]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "--pyargs", module],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= at_least
