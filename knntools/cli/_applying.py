"""The commands that use a saved model: `predict`, `transform` and `info`."""

import textwrap
from argparse import Namespace
from typing import Any

import numpy as np

from .._load import load
from .._utils.arrays import Array, blocks
from .._utils.checks import check_integer, listed, warn
from ..io._columns import Column, Columns
from ..io._data import Data
from ..io._encoding.cells import places_among
from ..io._model_file import to_json
from ..neighbors import Index
from . import _outputs
from ._inputs import parameters, read_input, row_ids
from ._row_names import id_column, row_names

# Changing any other parameter would take a new fit.
_ADJUSTABLE = {
    "predict": ("n_neighbors", "decision", "class_weight", "weights", "metric", "device", "n_jobs"),
    "transform": ("device", "n_jobs"),
}
_ADJUSTABLE["add"] = _ADJUSTABLE["predict"]


def predict(options: Namespace) -> None:
    check_integer("--neighbors", options.neighbors, 1, None)
    if options.coverage is not None and not 0 < options.coverage < 1:
        raise ValueError(
            f"--coverage must be between 0 and 1, such as 0.9, not {options.coverage:g}."
        )
    model, data = prepare(options)
    if data.y is not None and not hasattr(model, "classes_"):
        data = data.with_numeric_labels()
    X = encoded(data)
    if options.proba:
        if not hasattr(model, "classes_"):
            raise ValueError(f"{options.model} predicts numbers, so it has no --proba.")
        shares = model.predict_proba(X)
        predicted = model.classes_[shares.argmax(axis=1)]
        extra = [(f"p({c})", share) for c, share in zip(model.classes_, shares.T, strict=True)]
    else:  # a table of every row's share in every class may be far larger than the data
        predicted, extra = model.predict(X), []
    if options.coverage:
        extra += _interval_or_set(model, X, options.coverage)
    if options.score:
        extra.append(("score", model.score_samples(X)))
    if options.neighbors:
        why = model.explain(X, options.neighbors)
        parts = row_names(model)[why.indices], why.targets, why.distances, why.weights
        for i in range(options.neighbors):
            for name, part in zip(("row", "label", "distance", "weight"), parts, strict=True):
                extra.append((f"neighbor{i + 1}_{name}", part[:, i]))

    results = _outputs.beside(row_ids(data, options.id), [("prediction", predicted), *extra])
    has_labels = data.y is not None and data.labelled.any()
    score = _score(model, data, np.asarray(data.y), predicted[data.labelled]) if has_labels else {}
    _outputs.write_results(options, results, {"rows": X.shape[0]} | score)


def _interval_or_set(model: Any, X: Array, coverage: float) -> list[tuple[str, Array]]:
    if not hasattr(model, "classes_"):
        ends = model.predict_quantiles(X, [(1 - coverage) / 2, (1 + coverage) / 2])
        return list(zip(("lower", "upper"), ends.T, strict=True))
    sets = np.empty(X.shape[0], object)
    for rows in blocks(len(sets)):  # a table of every row and class may be far larger than the data
        for row, is_kept in enumerate(model.predict_set(X[rows], coverage), rows.start):
            sets[row] = model.classes_[is_kept].tolist()
    return [("set", sets)]


def _score(model: Any, data: Data, y: Array, predicted: Array) -> dict[str, Any]:
    """Of the answers for the labelled rows."""
    n = len(predicted)
    if not hasattr(model, "classes_"):
        rmse = float(np.sqrt(np.mean((predicted - y[data.labelled]) ** 2)))
        _outputs.say(f"RMSE {rmse:.6g}, on {n:,} labelled rows")
        return {"labelled": n, "rmse": rmse}
    values, inverse = np.unique(y[data.labelled], return_inverse=True)
    found = places_among(model.classes_.tolist(), values.tolist())
    truth = found[inverse]
    if (found < 0).any():
        warn(
            f"{data.sheet.source}: {np.sum(truth < 0):,} row(s) have a label that the model does "
            f"not know, and count as wrong: {listed(values[found < 0].tolist())}."
        )
    right = (truth >= 0) & (predicted == model.classes_[truth])
    _outputs.say(f"accuracy {right.mean():.4f}: {right.sum():,} of {n:,} labelled rows")
    return {"labelled": n, "accuracy": float(right.mean())}


def transform(options: Namespace) -> None:
    model, data = prepare(options)
    codes = model.set_output(transform="default").transform(encoded(data))
    results = list(zip(model.get_feature_names_out(), codes.T, strict=True))
    _outputs.write_results(options, results, {"rows": len(codes)})


def info(options: Namespace) -> None:
    report = describe(model := load(options.model))
    if options.json:
        print(to_json(report))
        return
    report.pop("columns", None)
    for name, value in report.items():
        if isinstance(value, dict):
            value = ", ".join(f"{parameter}={setting!r}" for parameter, setting in value.items())
        elif isinstance(value, list):
            value = f"{len(value):,} ({listed(value, 30)})"
        print(f"{name}: {value}")
    if getattr(model, "columns_", None) is not None:
        print(f"columns:\n{textwrap.indent(repr(model.columns_), '  ')}")


def describe(model: Any) -> dict[str, Any]:
    if isinstance(model, Index):
        given = {"method": model._live.method, "metric": model._live.metric}
        return {"estimator": "Index", "parameters": given, "rows": len(model)}
    columns = _columns(model)
    report = model._describe() | {"features": columns.feature_names}
    report["columns"] = [
        {"name": column.name, "kind": column.kind, "became": column.describe()}
        for column in columns.columns
    ]
    if labels := [column.name for column in columns.columns if column.kind == "label"]:
        report["label"] = labels[0]
    if hasattr(model, "classes_"):
        report["classes"] = model.classes_.tolist()
    if hasattr(model, "predict"):
        report["rows"] = len(model._weights)
    if hasattr(model, "history_"):
        report.update(n_components=model.n_components_, scale=model.scale_, n_iter=model.n_iter_)
    if settings := getattr(model, "settings_", None):
        report["settings"] = settings
    return report


def prepare(options: Namespace) -> tuple[Any, Data]:
    model, given = load(options.model), parameters(options)
    if isinstance(model, Index):
        raise ValueError(
            f"{options.model} holds an Index. Search it from Python, after knntools.load."
        )
    if hasattr(model, "match"):
        raise ValueError(f"{options.model} holds a PairNCA. Use knntools match --model.")
    if not hasattr(model, options.command):
        other = "predict" if options.command == "transform" else "transform"
        raise ValueError(
            f"{options.model} holds a {type(model).__name__}, which cannot {options.command}. "
            f"Use knntools {other}."
        )
    if fixed := given.keys() - _ADJUSTABLE[options.command]:
        raise ValueError(
            f"{options.command} cannot change {min(fixed)}. It can change "
            f"{', '.join(_ADJUSTABLE[options.command])}."
        )
    model.set_params(**given)._check_parameters()
    _outputs.check_outputs(options)
    if options.command == "add":
        options.id = id_column(model)
    return model, read_input(options, _columns(model))


def encoded(data: Data) -> Array:
    """By the columns that it was read for."""
    assert data.request.columns is not None
    return data.encode(data.request.columns)


def _columns(model: Any) -> Columns:
    """A model that was saved from Python may know no more than its columns' names or number."""
    if model.columns_ is not None:
        return model.columns_
    columns = tuple(Column(name, "number") for name in model._input_names)
    return Columns(columns, bool(model._column_names), model._takes_gaps)
