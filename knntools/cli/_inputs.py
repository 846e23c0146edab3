"""From a command's options to its estimator, its data and its labels."""

import ast
import inspect
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np

from .. import models
from .._utils.arrays import Array
from .._utils.checks import looks_continuous, quietly, warn
from ..io._columns import Columns
from ..io._data import Data, read_data
from ..io._encoding.cells import as_dates, as_hours, as_numbers
from ..io._encoding.kinds import find_kind
from ..io._matching import find_column
from ..io._request import Request
from ..plot._cells import Shown

METHODS: dict[str, dict[str, Any]] = {
    "classification": {
        "knn": models.KNNClassifier,
        "knca": models.KNCA,
        "lmnn": models.LMNN,
        "dnet": models.DNetKNN,
        "dnet-improved": models.DNetKNN.improved,
        "knn-standardised": models.KNNClassifier,
        "tabular": models.TabularKNNClassifier,
    },
    "regression": {
        "knn": models.KNNRegressor,
        "knn-standardised": models.KNNRegressor,
        "tabular": models.TabularKNNRegressor,
    },
}


def new_estimator(task: str, method: str) -> Any:
    if method not in METHODS[task]:
        raise ValueError(f"--method {method} only classifies. For regression, use tabular or knn.")
    return METHODS[task][method]()


def configure(model: Any, options: Namespace, among_others: bool = False) -> Any:
    """One of several models keeps quiet, and takes only the parameters that it has."""
    if hasattr(model, "random_state"):
        model.set_params(random_state=options.seed, verbose=not among_others)
    given = parameters(options)
    if among_others:
        given = {name: value for name, value in given.items() if name in model.get_params()}
    if getattr(options, "weight", None) and not takes_weights(model):
        raise ValueError(
            f"{type(model).__name__} takes no --weight. Use --method tabular, knca or knn."
        )
    model.set_params(**given)._check_parameters()
    return model


def parameters(options: Namespace) -> dict[str, Any]:
    """Those that the user has asked for."""
    names = "n_neighbors", "n_components", "device"
    given = {name: value for name in names if (value := getattr(options, name, None)) is not None}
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


def read_input(options: Namespace, columns: Columns | None = None) -> Data:
    return read_data(options.data, replace(as_request(options), columns=columns))


def as_request(options: Namespace) -> Request:
    """Each option for reading has the name of its field in `Request`."""
    given = {f.name: getattr(options, f.name) for f in fields(Request) if f.name in options}
    for name in ("header", "day_first"):
        given[name] = {"yes": True, "no": False}.get(given[name])
    given["aside"] = [c for name in ("id", "group", "weight") if (c := getattr(options, name, ""))]
    return Request(**given, sparse=True)


def position_of(data: Data, column: str) -> int:
    return find_column(data.sheet.source, column, data.sheet.names, data.sheet.width)


def row_ids(data: Data, column: str | None) -> Shown | None:
    """The column that names the rows, just as it is written."""
    if column is None:
        return None
    sheet, position = data.sheet, position_of(data, column)
    return Shown((sheet.names and sheet.names[position]) or "id", sheet.as_text(position))


def label_name(data: Data) -> str:
    names, label = data.sheet.names, data.roles.label
    return names[label] if names and label is not None else "label"


def row_facts(data: Data, options: Namespace) -> dict[str, Array]:
    """The `groups` and the `sample_weight` of every row, if the options name them."""
    found = {}
    if options.group:
        values, codes, _ = data.sheet.as_text(position := _not_the_label(data, options.group))
        _require(data, position, np.array(list(map(bool, values)))[codes], "a group")
        found["groups"] = codes
    if getattr(options, "weight", None):
        weights = _quietly(as_numbers, data.sheet, position := _not_the_label(data, options.weight))
        _require(data, position, weights >= 0, "a weight of 0 or more")
        found["sample_weight"] = weights
    return found


def row_times(data: Data, column: str) -> Array:
    """From a column of numbers or of dates."""
    sheet, position = data.sheet, position_of(data, column)
    if (kind := find_kind(sheet, position)) == "date":
        times = _quietly(as_dates, sheet, position, data.request.day_first)[0]
    elif kind == "time":
        times = _quietly(as_hours, sheet, position, False)
    else:
        times = _quietly(as_numbers, sheet, position)
    _require(data, position, ~np.isnan(times), "a time")
    return times


def _quietly(read: Callable[..., Any], *arguments: object) -> Any:
    """A word is not to be noted as a gap here, since it is about to be refused."""
    with quietly():
        return read(*arguments)


def _not_the_label(data: Data, column: str) -> int:
    if (position := position_of(data, column)) == data.roles.label:
        raise ValueError(f"{column!r} is the label, so it cannot also be the group or the weight.")
    return position


def _require(data: Data, position: int, is_fine: Array, what: str) -> None:
    for row in np.flatnonzero(data.labelled & ~is_fine)[:1]:
        raise ValueError(f"{data.sheet.where(row, position)}: each labelled row needs {what}.")


def takes_weights(model: Any) -> bool:
    return "sample_weight" in inspect.signature(model.fit).parameters


def for_task(data: Data, task: str) -> Data:
    """The table with labels that are classes, or numbers."""
    source = data.sheet.source
    if data.y is None:
        raise ValueError(f"Say where the labels of {source} are, with --label or --label-file.")
    if task == "classification" and (numbers := continuous_labels(data)) is not None:
        values = np.unique(numbers[data.labelled])
        found = f"{source}: the labels are {len(values):,} different numbers"
        advice = "To predict a number, add --task regression. Otherwise check --label."
        if (values % 1).any():
            raise ValueError(
                f"{found} with fractions, so they look like a continuous value. {advice}"
            )
        warn(f"{found}, and each is taken as a class. {advice}")
    data = data if task == "classification" else data.with_numeric_labels()
    data.warn_of_odd_labels()
    return data


def continuous_labels(data: Data) -> Array | None:
    """The labels as numbers, if they look like measurements and not like numbered classes."""
    try:
        numbers = data.targets()
    except ValueError:
        return None
    return numbers if looks_continuous(numbers) else None
