"""`knntools remove`."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._load import load
from .._utils.arrays import Array
from .._utils.checks import check_rows_remain, listed
from ..io._atomic import check_destination
from ..io._model_file import to_json
from ..neighbors import Index
from . import _outputs
from ._applying import describe
from ._row_names import row_names


def remove(options: Namespace) -> None:
    """Without -o it rewrites the model, since the old file would still hold the rows."""
    output = options.output or options.model
    if str(output) == "-":
        raise ValueError("--output needs the name of a file, not -.")
    check_destination(output)
    if not hasattr(model := load(options.model), "remove"):
        raise ValueError(
            f"{options.model} holds a {type(model).__name__}, which has no rows to remove."
        )
    numbers = _numbers(model, options.rows)
    model.remove(numbers).save(output)
    report = describe(model)
    _outputs.say(f"Saved {output}: removed {len(numbers):,} row(s), and {report['rows']:,} remain.")
    if options.json:
        print(to_json(report))


def _numbers(model: Any, given: list[str]) -> Array:
    """Rows are named as `predict --neighbors` names them. An id names every row that has it."""
    is_index = isinstance(model, Index)
    names = np.arange(0) if is_index else row_names(model)
    if names.dtype == object:
        if unknown := sorted(set(given) - (set(names.tolist()) - {""})):
            raise ValueError(f"The model has no row with the id {listed(unknown)}.")
        return np.flatnonzero(np.isin(names.astype(str), given))
    if words := [name for name in given if not (name.isdecimal() and len(name) < 19)]:
        raise ValueError(f"The model knows its rows by number, from 0, and not as {listed(words)}.")
    wanted = np.unique(np.array(given, np.int64))
    if is_index:
        return wanted
    if len(absent := np.setdiff1d(wanted, names)) and absent.max() <= names[-1]:
        raise ValueError(f"Row {listed(absent.tolist())} had no label, so the model never had it.")
    check_rows_remain(
        np.append(absent, np.intersect1d(wanted, names[model._removed])), names[-1] + 1
    )
    return names.searchsorted(wanted)
