"""The public names and signatures, and the order of the layers."""

import ast
import inspect
import re
from importlib.util import resolve_name
from pathlib import Path

import knntools

from support import ROOT

# A module may import from its own layer and from those after it. The rest are the mathematics.
LAYERS = [
    ["__main__", "cli", "plot"],
    ["io", "datasets"],
    ["models"],
    ["mathematics"],
    ["kernels"],
    ["_utils", "_version"],
]
MODEL_FILES = {"knntools.io._model_file", "knntools.io._columns"}


def layer(module):
    name = module.split(".")[1]
    return next((i for i, names in enumerate(LAYERS) if name in names), 3)


def imports():
    """Pairs of a module of the package and a module, or a name in one, that it imports."""
    for path in (ROOT / "knntools").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name(
                    "." * node.level + (node.module or ""), module.rsplit(".", 1)[0]
                )
                yield from ((module, f"{base}.{alias.name}") for alias in node.names)


def test_imports_point_down_the_layers():
    inside = [pair for pair in imports() if pair[1].startswith("knntools.")]
    upward = [
        (module, target)
        for module, target in inside
        if module != "knntools.__init__"
        and layer(target) < layer(module)
        and not (module.startswith("knntools.models") and target.startswith(tuple(MODEL_FILES)))
    ]
    assert len(inside) > 100
    assert upward == []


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
