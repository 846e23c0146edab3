"""An audit's y: classes or numbers, with some perhaps missing."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._utils import checks
from .._utils.arrays import Array
from ..io._data import Data
from ..io._sheet import Text


class Labelled(NamedTuple):
    y: Array  # where there is none, a label of another row
    is_known: Array
    are_classes: bool


def as_labelled(y: Any, n_rows: int, task: str | None) -> Labelled:
    is_masked = np.ma.getmaskarray(y).ravel() if np.ma.isMaskedArray(y) else np.False_
    y = y.to_pylist() if hasattr(y, "to_pylist") else y
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y needs a label for each of the {n_rows:,} rows, not shape {values.shape}."
        )
    is_gap = [checks.is_missing(cell) or cell == "" for cell in values.ravel().tolist()]
    is_known = ~(np.array(is_gap) | is_masked)
    if is_known.sum() < 3:
        raise ValueError(f"Only {is_known.sum()} row(s) have a label. Leave out y, or give more.")

    filled = values.ravel()[np.where(is_known, np.arange(n_rows), is_known.argmax())]
    if filled.dtype == object and not any(isinstance(cell, str) for cell in filled):
        filled = np.array(filled.tolist())
    if task is None and filled.dtype.kind in "iuf":
        task = "regression" if are_amounts(checks.as_targets(filled, n_rows)[is_known]) else None
    if task == "regression":
        return Labelled(checks.as_targets(filled, n_rows), is_known, False)
    return Labelled(checks.as_labels(filled, n_rows), is_known, True)


def are_amounts(y: Array) -> bool:
    """Or else the numbers name classes: they are whole, and either few or consecutive."""
    are_many = len(np.unique(y)) > max(len(y) / 2, 10)
    return bool((y % 1).any() or are_many or checks.looks_continuous(y))


def without_the_label(data: Data, labelled: Labelled) -> Data:
    """A column of X that is y itself would vouch for every label."""
    (y, known, _), sheet, copies = labelled, data.sheet, set()
    if sheet.names is None:
        return data
    written = Text.of_array(y[known].astype(str) if y.dtype == object else y[known]).cells()
    for position in set(range(sheet.width)) - data.roles.dropped - {data.roles.label}:
        if position in sheet.texts:
            is_copy = np.array_equal(sheet.texts[position].cells()[known], written)
        else:
            is_copy = y.dtype.kind in "biuf" and np.array_equal(
                sheet.column(position)[known], y[known]
            )
        if is_copy:
            copies.add(position)
            checks.warn(f"{sheet.source}: left out {sheet.names[position]!r}, which is the label.")
    return replace(data, roles=replace(data.roles, dropped=data.roles.dropped | copies))
