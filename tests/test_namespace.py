import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.spatial.distance
from scipy.cluster import hierarchy

import agglo


def run(*arguments, cwd=None):
    environment = os.environ | {"PYTHONPATH": str(Path(agglo.__file__).parents[1])}
    finished = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=environment | {"MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.mark.parametrize("name", sorted(set(hierarchy.__all__) - {"ClusterWarning"}))
def test_scipys_names_take_scipys_arguments(name):
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]

    assert name in agglo.__all__
    assert positional(getattr(agglo, name)) == positional(getattr(hierarchy, name))


def test_other_names():
    assert agglo.ClusterWarning is hierarchy.ClusterWarning
    assert agglo.distance is scipy.spatial.distance
    assert agglo.squareform is scipy.spatial.distance.squareform
    assert set(agglo.__all__) <= set(dir(agglo))
    assert not hasattr(agglo, "kmeans")


def test_import_loads_nothing_heavy():
    script = "import sys, agglo; agglo.fcluster([[0, 1, 1, 2]], 1); print(*sys.modules)"
    assert not {"scipy", "matplotlib", "sklearn", "dask"} & set(run("-c", script).split())


def test_dir_lists_the_estimator_before_its_first_use():
    assert "AgglomerativeClustering" in run("-c", "import agglo; print(*dir(agglo))").split()


@pytest.mark.parametrize(
    "missing", ["sklearn", "sklearn.utils.validation"], ids=["absent", "unfit"]
)
def test_introspection_needs_no_scikit_learn(missing):
    script = f"""
import inspect, pydoc, sys
sys.modules[{missing!r}] = None
import agglo
from agglo import *
assert "fclusterdata(" in pydoc.render_doc(agglo, renderer=pydoc.plaintext)
print(*dict(inspect.getmembers(agglo)))
"""
    assert {"linkage", "AgglomerativeClustering"} & set(run("-c", script).split()) == {"linkage"}


def test_a_missing_extra_names_the_install_command():
    script = """
import sys
sys.modules.update(sklearn=None, matplotlib=None)
import agglo
Z = [[0, 1, 1, 2]]
print(agglo.dendrogram(Z, no_plot=True)["leaves"])
for use in "agglo.dendrogram(Z)", "agglo.plot_cuts(Z)", "agglo.AgglomerativeClustering":
    try:
        eval(use)
    except ImportError as error:
        print(str(error).partition(": ")[2])
"""
    commands = [f'pip install "agglo[{extra}]"' for extra in ("plot", "plot", "sklearn")]
    assert run("-c", script).splitlines() == ["[0, 1]", *commands]


def test_pickles_from_the_first_release_find_their_classes():
    for module, name in ("_estimator", "AgglomerativeClustering"), ("_audit", "AuditReport"):
        assert pickle.loads(f"cagglo.{module}\n{name}\n.".encode()) is getattr(agglo, name)
