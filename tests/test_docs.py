import importlib
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import knntools

from support import ROOT, needs_posix, python_command

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.jit
def test_the_code_on_each_page_runs_and_its_links_exist(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
    assert [
        link for link in re.findall(r"\]\((.*?)[#)]", text) if not (page.parent / link).exists()
    ] == []


@needs_posix
@pytest.mark.jit
def test_the_shell_example_in_the_readme_runs_as_printed(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)
    assert blocks[0].startswith("python3 -m venv .venv && .venv/bin/pip install . ")
    example = "".join(block for block in blocks if "pip install" not in block)

    # What a clone has after that install: the package's files, and the command in .venv/bin only.
    shutil.copytree(ROOT / "knntools/datasets", tmp_path / "knntools/datasets")
    command = tmp_path / ".venv/bin/knntools"
    command.parent.mkdir(parents=True)
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m knntools "$@"\n')
    command.chmod(0o755)
    environment = python_command("", PATH=str(tmp_path / "nothing"))["env"]

    result = subprocess.run(
        ["/bin/sh", "-ec", example], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    header, *predictions = (tmp_path / "predictions.csv").read_text().splitlines()
    wine = knntools.datasets.load("wine")
    assert header == "prediction"
    assert sum(int(p) == y for p, y in zip(predictions, wine.y, strict=True)) > 0.9 * len(wine.y)


def test_the_manual_lists_every_public_name():
    manual = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for name in knntools.__all__:
        assert re.search(rf"`(knntools\.)?{name}\b", manual), name
        if isinstance(module := getattr(knntools, name), type(importlib)):
            (row,) = re.findall(rf"^\| `{name}` \|(.*)", manual, re.MULTILINE)
            assert sorted(re.findall(r"`(\w+)`", row)) == sorted(module.__all__)
