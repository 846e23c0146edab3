"""Find wild values, such as 9999 for "missing", and limit them while a model trains.

A value is wild if it is among the few most extreme of its column, and an empty gap of several
times the range of the rest lies between them. So a long tail is not wild, since it has no such gap.

It may be a placeholder, or a real and rare signal. So it is brought in to just beyond the rest of
its column, where it cannot swamp a fit, but still marks its row. Only a few rows of a class are too
few to be a signal. They are brought right to the edge, and a supervised fit does not train on them.
Either way, the model then keeps each row as it was given.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array, Matrix, blocks, sample_rows
from .._utils.checks import check_memory, warn
from .._utils.sparse import entry_rows, is_sparse
from ..io._columns import Columns

_GAP = 3  # in ranges of the rest of the column
_REACH = 0.5  # how far beyond the rest the limit lies, likewise
_SIGNAL = 5  # the fewest rows of a class, unless they are most of it
_ADVICE = "Training limits them, so that they cannot swamp the others. Are they real?"


class WildCells(NamedTuple):
    """Those of one column, and the range of the rest."""

    column: int
    rows: Array
    low: float
    high: float
    reach: float


def tame(
    X: Matrix,
    labels: Array | None = None,
    train: Array | None = None,
    name: str = "X",
    columns: Columns | None = None,
) -> tuple[Matrix, Array]:
    """X itself or, with a warning, a copy with its wild values limited. X may hold NaN.

    The `train` rows, which by default are all of them, show what is usual. Also returns the rows
    whose wild values are too few to be a signal. The blocks of `columns` have none.
    """
    train, strays = np.arange(X.shape[0]) if train is None else train, np.empty(0, np.intp)
    if is_sparse(X):
        return _tame_sparse(X, train, name), strays
    in_blocks = {
        j for block in (columns.blocks if columns else []) for j in range(X.shape[1])[block]
    }
    found = [
        c for c in _wild_cells(_with_gaps_filled(X, train), train) if c.column not in in_blocks
    ]
    if not found:
        return X, strays

    check_memory(X.nbytes, f"Copying {name} to limit its wild values", "Correct them first.")
    limited, doubts = np.array(X), []
    labels = np.zeros(len(X), np.intp) if labels is None else labels
    for column, rows, low, high, reach in found:
        # Values that most of a class has are what marks out that class, and need no warning.
        alike, sizes = np.bincount(labels[rows])[labels[rows]], np.bincount(labels)[labels[rows]]
        is_odd = alike <= np.maximum(sizes - alike, 1)
        is_stray = is_odd & (alike < _SIGNAL)
        beyond = np.where(is_stray, 0, reach if X.dtype.kind == "f" else np.ceil(reach))
        limited[rows, column] = X[rows, column].astype(np.float64).clip(low - beyond, high + beyond)
        strays = np.union1d(strays, rows[is_stray])
        doubts += [(row, column) for row in rows[is_odd]]
    if doubts:
        row, column = min(doubts)
        title = repr(columns.feature_names[column]) if columns and columns.named else column
        place = f"row {row}" if name == "y" else f"row {row}, column {title}"
        warn(
            f"{name} has {len(doubts):,} value(s) far outside the rest of their column. The first "
            f"is {X[row, column]:g}, at {place}. {_ADVICE}"
        )
    return limited, strays


def _tame_sparse(X: Matrix, train: Array, name: str) -> Matrix:
    """A sparse column has too few values to judge by, so this compares the rows' largest values."""
    rows, sizes, largest = entry_rows(X), np.abs(X.data), np.zeros((X.shape[0], 1))
    np.maximum.at(largest[:, 0], rows, sizes)
    for cells in _wild_cells(largest, train):
        # Words that are repeated make long tails, so the gap must be wider than usual.
        if len(wild := np.flatnonzero(sizes > 10 * np.delete(largest, cells.rows).max())):
            warn(
                f"{name} has {len(wild):,} value(s) far outside the rest. The first is "
                f"{X.data[wild[0]]:g}, at row {rows[wild[0]]}, column {X.indices[wild[0]]}. "
                f"{_ADVICE}"
            )
            X = X.copy()
            X.data[wild] = X.data[wild].clip(-cells.high - cells.reach, cells.high + cells.reach)
    return X


def _with_gaps_filled(X: Array, train: Array) -> Array:
    if X.dtype.kind == "f" and np.isnan(X.min()):
        X = X.copy()
        for column in X.T:
            known = column[train][~np.isnan(column[train])]
            column[np.isnan(column)] = np.median(known) if len(known) else 0
    return X


def _wild_cells(X: Array, train: Array) -> Iterator[WildCells]:
    if len(train) < 12 or X.dtype.kind == "b":
        return
    # A gap in a column is also a gap in a sample of it, if the sample is given the column's ends.
    sample = X[train[sample_rows(len(train))]]
    if len(sample) < len(train):
        sample = np.vstack([sample, X.min(axis=0), X.max(axis=0)])
    sample.sort(axis=0)
    low, high = _tame_range(sample, 0)
    widest = float((high - low).max()) or np.inf
    low, high = _tame_range(sample, widest)

    for column in np.flatnonzero((sample[0] < low) | (sample[-1] > high)):
        values = X[:, column].astype(np.float64)
        least, most = _tame_range(np.sort(values[train])[:, None], widest)
        # A rare category looks just like a wild value, whether it is one-hot or standardised.
        is_category = least == most and (values.max() == 1 or 0.5 < values[train].std() < 2)
        if not is_category and len(rows := np.flatnonzero((values < least) | (values > most))):
            reach = _REACH * (float(most[0] - least[0]) or widest)
            yield WildCells(int(column), rows, least[0], most[0], reach)


def _tame_range(ordered: Array, widest: float) -> tuple[Array, Array]:
    """The least and the greatest tame value of each sorted column."""
    low, high = np.empty((2, ordered.shape[1]))
    for columns in blocks(ordered.shape[1], 2**18 // len(ordered)):
        values = ordered[:, columns].astype(np.float64)
        low[columns] = -_greatest_tame(-values[::-1], widest)
        high[columns] = _greatest_tame(values, widest)
    return low, high


def _greatest_tame(ordered: Array, widest: float) -> Array:
    """For each sorted column, the value below its lowest wide gap, or else its last value."""
    n = len(ordered)
    few = max(3, n // 20)
    top = ordered[-few - 1 :]
    gaps, ranges = np.diff(top, axis=0), top[:-1] - ordered[few]

    # A column that is nearly constant, like a pixel that is seldom lit, has no range to judge by.
    # Its gap must dwarf the widest column, and lead to only a few values.
    varies = (ordered[few:-1] != ordered[n // 2]).cumsum(axis=0)[-few:] >= min(10, n // 4)
    like_codes = (gaps > 0)[::-1].cumsum(axis=0)[::-1] <= 3
    wide = (gaps > _GAP * ranges) & (varies | (like_codes & (gaps > _GAP * widest)))
    return np.where(wide, top[:-1], top[-1]).min(axis=0)
