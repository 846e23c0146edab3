import re
from functools import partial

import pytest
from matplotlib import image

from knntools import DNetKNN, TabularKNNClassifier
from knntools.cli import _demo

from support import run_python


@pytest.mark.jit
def test_the_demo_reports_the_errors_and_draws(run, monkeypatch):
    monkeypatch.setattr(_demo, "DNetKNN", partial(DNetKNN, pretrain_epochs=20, epochs=2))
    monkeypatch.setattr(
        _demo, "TabularKNNClassifier", partial(TabularKNNClassifier, n_estimators=1, max_iter=5)
    )
    folds = _demo._test_sets
    monkeypatch.setattr(_demo, "_test_sets", lambda *args: folds(*args)[:2])
    printed = run("demo")
    plain, deep, tabular = map(float, re.findall(r"([\d.]+)%", printed.out))
    assert 0.5 < plain < 2
    assert 0 < deep < 3
    assert 0 < tabular < 5
    assert len(printed.err.splitlines()) < 10
    assert image.imread("knntools-digits.png").std() > 0


def test_help_does_not_wait_for_numpy():
    printed = run_python("""
        import runpy, sys
        sys.modules["numpy"] = None
        sys.argv = ["knntools", "--help"]
        runpy.run_module("knntools", run_name="__main__")
    """)
    assert "demo" in printed
