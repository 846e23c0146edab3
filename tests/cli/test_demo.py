import re
from pathlib import Path

import pytest
from matplotlib import image

from support import run_python


@pytest.mark.jit
def test_the_demo_shows_that_learning_matters_and_draws(run):
    printed = run("demo")
    plain, deep, flat = map(float, re.findall(r"([\d.]+)%", printed.out))
    assert plain > 25
    assert deep < 5
    assert flat < 12
    assert len(printed.err.splitlines()) < 10
    assert image.imread("knntools-digits.png").std() > 0
    assert Path("knntools-digits.html").stat().st_size > 50_000


def test_help_does_not_wait_for_numpy():
    printed = run_python("""
        import runpy, sys
        sys.modules["numpy"] = None
        sys.argv = ["knntools", "--help"]
        runpy.run_module("knntools", run_name="__main__")
    """)
    assert "demo" in printed
