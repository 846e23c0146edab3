"""The public names, their signatures and docstrings, and the order of the layers."""

import ast
import inspect
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import knntools

from support import ROOT, each

# A module may import from its own layer and from those after it.
LAYERS = [
    ["__main__", "cli", "plot", "_load", "_audit"],
    ["models"],
    ["_base"],
    ["_prepare"],
    ["_training"],
    ["losses"],
    ["rbm", "network", "optimize", "subsets", "affinities", "metrics"],
    ["_decisions"],
    ["neighbors"],
    ["io", "datasets"],
    ["kernels"],
    ["_utils", "_version"],
]
CLASSES = [getattr(knntools, name) for name in knntools.__all__ if name[0].isupper()]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "knntools").rglob("*.py")
}


def layer(module):
    return next(i for i, names in enumerate(LAYERS) if module.split(".")[1] in names)


def imports():
    """Pairs of a module of the package and a module, or a name in one, that it imports."""
    for module, path in FILES.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name(
                    "." * node.level + (node.module or ""), module.rsplit(".", 1)[0]
                )
                yield from ((module, f"{base}.{alias.name}") for alias in node.names)


def inner_imports():
    """Pairs of files of the package."""
    for module, target in imports():
        parent = target.rpartition(".")[0]
        names = target, f"{target}.__init__", parent, f"{parent}.__init__"
        if target.startswith("knntools."):
            yield module, next(name for name in names if name in FILES)


def test_imports_point_down_the_layers():
    pairs = [pair for pair in inner_imports() if pair[0] != "knntools.__init__"]
    assert len(pairs) > 100
    assert [(module, target) for module, target in pairs if layer(target) < layer(module)] == []


def test_imports_make_no_circle():
    graph = TopologicalSorter()
    for module, target in inner_imports():
        graph.add(module, target)
    order = list(graph.static_order())  # raises CycleError if there is one
    assert order.index("knntools.network") < order.index("knntools.models._dnet.__init__")


@each(CLASSES)
def test_an_estimator_has_its_own_fit_and_few_classes_above_it(cls):
    assert "fit" in vars(cls)
    assert len(cls.__mro__[1:-1]) <= 6


def test_each_class_has_a_name_of_its_own():
    names = Counter(
        node.name
        for module, path in FILES.items()
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef) and ".cuda." not in module
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_boundary_knows_the_devices_and_only_plot_draws():
    for module, target in imports():
        if re.match(r"numba|knntools\.kernels\.(cpu|cuda)", target):
            assert module.startswith("knntools.kernels."), (module, target)
        if target.startswith("matplotlib"):
            assert layer(module) == 0, (module, target)


def signatures(name, thing):
    if inspect.ismodule(thing):
        for member in thing.__all__:
            yield from signatures(f"{name}.{member}", getattr(thing, member))
    elif isinstance(thing, property):
        yield name
    elif callable(thing):
        parameters = inspect.signature(thing).parameters.values()
        bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
        yield f"{name}{inspect.Signature(bare)}"
        for member in dir(thing) if inspect.isclass(thing) else []:
            if not member.startswith("_"):
                yield from signatures(f"{name}.{member}", getattr(thing, member))


def public_api():
    return [line for name in knntools.__all__ for line in signatures(name, getattr(knntools, name))]


def test_the_public_api_is_the_one_that_is_pinned():
    """A line of the file may gain a keyword argument with a default. It may never lose one."""
    assert public_api() == Path(__file__).with_name("public_api.txt").read_text().splitlines()


def test_the_manual_names_every_public_method():
    manual = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = {line.partition("(")[0].split(".")[-1] for line in public_api()}
    assert {name for name in names if not re.search(rf"`[\w.]*\b{name}\b", manual)} == set()


def test_every_public_name_has_numpydoc():
    validate = pytest.importorskip("numpydoc.validate").validate
    # We allow a summary on the first line, named or unnamed returns, and no "See Also".
    style = {"ES01", "GL01", "GL02", "RT02", "SA01"}
    faults = []
    for line in public_api():
        name, is_callable, _ = line.partition("(")
        report = validate(f"knntools.{name}")
        excused = style if is_callable else style | {"EX01"}
        faults += [(name, *error) for error in report["errors"] if error[0] not in excused]
        if "docs/" in report["docstring"]:
            faults.append((name, "refers to docs/, which is not installed"))
    assert not faults, "\n".join(map(str, faults))
