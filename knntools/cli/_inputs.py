"""From a command's options to its estimator, its data and its labels."""

import ast
from argparse import Namespace
from typing import Any

import numpy as np

from .. import models
from .._utils.arrays import Array
from .._utils.checks import looks_continuous, warn
from ..io._columns import Columns
from ..io._data import Data, read_data
from ..io._request import Request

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


def configure(model: Any, options: Namespace, given: dict[str, Any], verbose: bool = True) -> Any:
    if hasattr(model, "random_state"):
        model.set_params(random_state=options.seed, verbose=verbose)
    model.set_params(**given)._check_parameters()
    return model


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


def read_input(options: Namespace, columns: Columns | None = None) -> Data:
    drop = [*options.drop, options.id] if getattr(options, "id", None) else options.drop
    request = Request(
        label=options.label,
        columns=columns,
        label_file=options.label_file,
        drop=drop,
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


def training_targets(data: Data, task: str) -> Array:
    """The class or the number of every row. Those of unlabelled rows mean nothing."""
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
    data.warn_of_unlabelled()
    return data.y if task == "classification" else data.targets()


def continuous_labels(data: Data) -> Array | None:
    """The labels as numbers, if they look like measurements and not like numbered classes."""
    try:
        numbers = data.targets()
    except ValueError:
        return None
    return numbers if looks_continuous(numbers) else None
