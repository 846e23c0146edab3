"""From a table to the parts of its records, and from the weights back to its columns."""

from typing import Any

import numpy as np

from ..._utils.arrays import Array, sample_rows
from ..._utils.checks import is_missing
from ...io._columns import MEASURED, Column, Columns
from ...io._data import Data
from ...io._frames import advice_for, as_table, as_table_for
from ...io._request import Request
from ...io._sheet import Sheet, Text
from ...neighbors._dask import computed
from .distance import Distance
from .records import POWERS
from .tokens import PRECISIONS, VIEWS


def as_records_table(X: Any, columns: Columns | None, names: list[str], source: str) -> Data | None:
    """A frame, or a list of texts, as a table. None for an array of numbers."""
    X = computed(X)
    is_list = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if is_list and any(isinstance(cell, str) for cell in X):
        if columns and len(columns.features) > 1:
            raise ValueError(f"{source} is one column of text, but fit was given several columns.")
        text = Text.of((None if is_missing(cell) else str(cell) for cell in X), is_typed=True)
        name = [columns.features[0].name] if columns else None
        sheet = Sheet(source, np.empty((len(text.codes), 0)), {0: text}, name)
        return Data.unlabelled(sheet, Request())
    with advice_for(X):
        return as_table_for(X, columns, names, source) if columns else as_table(X)


def has_text(columns: Columns | None) -> bool:
    return columns is not None and any(column.is_kept_as_text for column in columns.features)


def kept_features(columns: Columns | None) -> Array:
    """Those that only stand in for a text."""
    assert columns is not None
    return columns.starts[[column.is_kept_as_text for column in columns.features]]


def _texts(columns: Columns | None) -> list[Column]:
    """Beside free text, a category is spelt too, since it may have typos."""
    features = columns.features if columns and has_text(columns) else []
    return [column for column in features if column.kind == "text"]


def _scored(columns: Columns | None) -> list[int]:
    """The features that are a column's own number, if there is text beside them."""
    if columns is None or not has_text(columns):
        return []
    return columns.starts[[column.kind in MEASURED for column in columns.features]].tolist()


def texts_of(table: Data | None, columns: Columns | None) -> list[Text]:
    return [table.text_of(column.name).with_gaps() for column in _texts(columns) if table]


def score_scales(numbers: Array, columns: Columns | None) -> Array:
    """For each scored column: the size below which its log turns straight, and the log's spread."""
    scales = []
    for x in numbers[sample_rows(len(numbers))][:, _scored(columns)].T:
        x = x[np.abs(x) > 0]
        knee = np.median(np.abs(x)) / 50 if len(x) else 1
        scales.append((knee, (np.arcsinh(x / knee).std() if len(x) else 0) or 1))
    return np.array(scales, float).reshape(-1, 2)


def scores_of(numbers: Array, columns: Columns | None, scales: Array) -> Array:
    """Amounts differ by ratios, so they are on a log scale."""
    return np.arcsinh(numbers[:, _scored(columns)] / scales[:, 0]) / scales[:, 1]


def count_blocks(columns: Columns | None) -> int:
    count = len(_texts(columns))
    return (count + (count > 1)) * len(VIEWS) * len(POWERS) + len(_scored(columns)) * len(
        PRECISIONS
    )


def importances(model: Any, distance: Distance, scaled: Array) -> Array:
    """The joined text's weight goes to the columns in proportion to their own."""
    sources, texts, scored = model._sources, _texts(model.columns_), _scored(model.columns_)
    spreads = scaled[sample_rows(len(scaled))].var(axis=0) * np.square(distance.A).sum(axis=1)
    found = np.bincount(sources, spreads, model.n_features_in_)
    if texts:
        of_texts, of_numbers = np.split(
            distance.weights, [len(distance.weights) - len(scored) * len(PRECISIONS)]
        )
        own = of_texts.reshape(len(VIEWS), -1, len(POWERS)).sum(axis=(0, 2))[: len(texts)]
        places = [model.columns_.inputs.index(column) for column in texts]
        found[places] += own * of_texts.sum() / (own.sum() or 1)
        found[sources[scored]] += of_numbers.reshape(-1, len(PRECISIONS)).sum(axis=1)
    return found / found.sum() if found.any() else np.full(len(found), 1 / len(found))
