"""What the commands call a model's rows: their ids, or their numbers in the training file."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._utils.arrays import Array
from ..io._data import Data
from ._inputs import position_of, row_ids

_REASON = "it names the rows"


def keep_names(model: Any, data: Data, column: str | None) -> None:
    """After a fit to the labelled rows of the data."""
    if column is not None:
        columns, position = list(model.columns_.columns), position_of(data, column)
        if position == data.roles.label:
            raise ValueError(f"{column!r} is the label, so it cannot also be the id.")
        columns[position] = replace(columns[position], reason=_REASON)
        model.columns_ = replace(model.columns_, columns=tuple(columns))
    if column is not None or not data.labelled.all():
        model._row_names = _names(data, column, 0)


def names_after_adding(model: Any, data: Data) -> Array:
    """Numbers go on from the last, as if the files were joined."""
    old, column = row_names(model), id_column(model)
    return np.append(old, _names(data, column, 0 if column else int(old[-1]) + 1))


def _names(data: Data, column: str | None, first: int) -> Array:
    ids = row_ids(data, column)
    return (ids.all().astype(object) if ids else first + np.arange(data.n_rows))[data.labelled]


def id_column(model: Any) -> str | None:
    """Its name or, in a file without names, its position."""
    for position, column in enumerate(model.columns_.columns if model.columns_ else []):
        if column.reason == _REASON:
            return column.name if model.columns_.named else str(position)
    return None


def row_names(model: Any) -> Array:
    """Rows that were added from Python have only their numbers."""
    names, n = model._row_names, model._n_numbered
    if names.dtype == object:
        return np.append(names, np.arange(len(names), n).astype(str).astype(object))
    return np.append(names, names.max(initial=-1) + 1 + np.arange(n - len(names)))
