"""Learn and encode the columns of a sparse file, with the results that a dense one would get."""

import numpy as np

from ..._utils.arrays import Array, Matrix, sample_rows
from .._columns import Column, Columns
from .._matching import unique_names
from .._sheet import Sheet
from .learning import MEDIAN_ROWS


def learn_sparse_columns(
    sheet: Sheet, rows: Array, label: int | None, dropped: set[int], keep_gaps: bool
) -> Columns:
    X, sample = sheet.numbers[rows], sheet.numbers[rows[sample_rows(len(rows), MEDIAN_ROWS)]]
    lows, highs = (np.ravel(end.toarray()).astype(float) for end in (X.min(axis=0), X.max(axis=0)))
    medians = np.zeros(sheet.width)
    full = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])  # the others' is 0
    medians[full] = np.median(sample[:, full].toarray().astype(float), axis=0)

    names = unique_names(sheet.names, sheet.width)
    stats = zip(names, medians.tolist(), lows.tolist(), highs.tolist(), strict=True)
    columns = [Column(name, "number", fill, low=low, high=high) for name, fill, low, high in stats]
    for position in dropped | ({label} if label is not None else set()):
        columns[position] = Column(names[position], "label" if position == label else "unused")
    learned = Columns(tuple(columns), sheet.names is not None, keep_gaps)
    if not learned.features:
        raise ValueError(f"{sheet.source} has no columns to learn from.")
    return learned


def encode_sparse(sheet: Sheet, columns: Columns, positions: dict[Column, int]) -> Matrix:
    """The sheet's rows, in the order of the features. Those that it lacks are zeros."""
    X, sources = sheet.numbers, [positions.get(column, sheet.width) for column in columns.features]
    padded = type(X)((X.data, X.indices, X.indptr), shape=(X.shape[0], sheet.width + 1))
    return padded[:, sources].sorted_indices()
