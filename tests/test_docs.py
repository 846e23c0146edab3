import importlib
import re

import pytest

import knntools

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.jit
def test_the_code_on_each_page_runs_and_its_links_exist(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})
    assert [
        link for link in re.findall(r"\]\((.*?)\)", text) if not (page.parent / link).exists()
    ] == []


def test_the_manual_lists_every_public_name():
    manual = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    for name in knntools.__all__:
        assert re.search(rf"`(knntools\.)?{name}\b", manual), name
        if isinstance(module := getattr(knntools, name), type(importlib)):
            (row,) = re.findall(rf"^\| `{name}` \|(.*)", manual, re.MULTILINE)
            assert sorted(re.findall(r"`(\w+)`", row)) == sorted(module.__all__)
