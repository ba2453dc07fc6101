import runpy
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from sample_trees import members

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("clusters", [1, 4, 15])
def test_branches_have_the_colours_of_their_points(clusters, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["dataframe.py", str(clusters)])
    pyplot.switch_backend("agg")
    names = runpy.run_path(str(EXAMPLES / "dataframe.py"))
    pyplot.close("all")
    assert "cophenetic correlation 0.66" in capsys.readouterr().out
    assert (tmp_path / "clusters.png").stat().st_size > 10_000

    Z, drawn, labels = names["Z"], names["drawn"], names["wines"]["cluster"]
    palette = {
        int(dots.get_label()): to_hex(dots.get_facecolor()[0])
        for dots in names["scatter"].collections
    }
    assert len(set(palette.values())) == clusters
    below = [{palette[labels[leaf]] for leaf in leaves} for leaves in members(Z)]
    tips = names["tree"].collections[-1].get_facecolor()
    assert [{to_hex(tip)} for tip in tips] == [below[node] for node in drawn["leaves"]]
    for (_, height, _, _), colour in zip(drawn["dcoord"], drawn["color_list"], strict=True):
        expected = below[len(labels) + Z[:, 2].tolist().index(height)]
        assert {colour} == (expected if len(expected) == 1 else {"black"})
