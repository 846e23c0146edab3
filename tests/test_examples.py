import re
import runpy

import matplotlib.pyplot as plt
import pytest

from support import ROOT, needs_data, run_python

pytestmark = pytest.mark.jit
TUTORIALS = sorted(ROOT.glob("examples/tutorials/*.py"))


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_each_tutorial_ends_in_a_picture(path, tmp_path, monkeypatch):
    shown = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    runpy.run_path(str(path))
    plt.close("all")
    assert [all(ax.has_data() for ax in figure.axes) for figure in shown] == [True]
    assert len(list(tmp_path.glob("*.png"))) == 1
    assert path.name in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_dask_example_on_a_local_cluster(tmp_path):
    script = str(ROOT / "examples/dask_cluster.py")
    printed = run_python(f"import runpy; runpy.run_path({script!r}, run_name='__main__')", tmp_path)
    accuracy, difference = re.findall(r"(?:accuracy|within) (\S+)", printed)
    assert float(accuracy) > 0.85
    assert float(difference) < 1e-9
    assert "(17970, 10)" in printed


@needs_data
def test_the_intents_example():
    script = str(ROOT / "examples/intents.py")
    printed = run_python(f"""
        import runpy, sys
        sys.modules["sentence_transformers"] = None
        runpy.run_path({script!r}, run_name="__main__")
    """)
    known, unknown, refused, added = map(float, re.findall(r"([\d.]+)%", printed))
    assert known > 85
    assert unknown > 3 * refused
    assert added > 50


def test_the_matching_example(capsys):
    runpy.run_path(str(ROOT / "examples/match_products.py"))
    before, after = map(int, re.findall(r"(\d+)%", capsys.readouterr().out))
    assert before + 3 < after > 97
