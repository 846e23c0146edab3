"""From a command's options to its data and its estimator's parameters."""

import ast
from argparse import Namespace
from typing import Any

from ..io._columns import Columns
from ..io._data import Data, read_data
from ..io._request import Request


def read_input(options: Namespace, columns: Columns | None = None) -> Data:
    request = Request(
        label=options.label,
        columns=columns,
        label_file=options.label_file,
        drop=[*options.drop, *([options.id] if getattr(options, "id", None) else [])],
        text=options.text,
        delimiter=options.delimiter,
        decimal=options.decimal,
        header={"yes": True, "no": False}.get(options.header),
        encoding=options.encoding,
        variable=options.variable,
        day_first={"yes": True, "no": False}.get(options.day_first),
        sparse=True,
    )
    return read_data(options.data, request)


def parameters(options: Namespace) -> dict[str, Any]:
    """Those that the user has asked for."""
    given = {
        "n_neighbors": options.k,
        "n_components": getattr(options, "dim", None),
        "device": options.device,
    }
    given = {name: value for name, value in given.items() if value is not None}
    for setting in options.set:
        name, equals, value = map(str.strip, setting.partition("="))
        if not equals:
            raise ValueError(f"--set needs NAME=VALUE, such as decision=energy, not {setting!r}.")
        given[name] = _value(name, value)
    return given


def _value(name: str, text: str) -> object:
    try:
        value = ast.literal_eval(text.capitalize() if text.isalpha() else text)
    except (SyntaxError, TypeError, ValueError):
        return text
    return (value,) if name == "hidden_layers" and isinstance(value, int) else value
