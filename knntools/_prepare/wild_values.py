"""Find wild values, such as 9999 for "missing", and keep them out of training.

A value is wild if it is among the few most extreme of its column, and an empty gap of several
times the range of the rest lies between them. So a long tail is not wild, since it has no such gap.
"""

from collections.abc import Iterator

import numpy as np

from .._utils.arrays import Array, Matrix, blocks, sample_rows
from .._utils.checks import check_memory, warn
from .._utils.sparse import entry_rows, is_sparse

Replacement = tuple[Array, int, float]  # some rows, their column, and the median to put there

_GAP = 3  # in ranges of the rest of the column


def tame(X: Array, labels: Array | None = None, name: str = "X") -> Array:
    """X itself or, with a warning, a copy in which each wild value is replaced by a median.

    That is the median of the column's tame values or, given labels, of those in the row's class.
    """
    if is_sparse(X):
        return _tame_sparse(X, name)
    cells = _find(X, labels)
    if not cells:
        return X
    warn(
        f"{_describe(X, cells, name)} They would swamp the others, so the fit uses a median in "
        "their place. If they are real, take the logarithm of the column."
    )
    check_memory(X.nbytes, f"Copying {name} without its wild values", "Correct them first.")
    X = np.array(X)
    for rows, column, median in cells:
        X[rows, column] = median
    return X


def _tame_sparse(X: Matrix, name: str) -> Matrix:
    """A sparse column has too few values to judge by, so this compares the rows' largest values."""
    rows, sizes, largest = entry_rows(X), np.abs(X.data), np.zeros((X.shape[0], 1))
    np.maximum.at(largest[:, 0], rows, sizes)
    for _, values, is_wild in _wild_cells(largest):
        # Words that are repeated make long tails, so the gap must be wider than usual.
        if len(wild := np.flatnonzero(sizes > 10 * values[~is_wild].max())):
            warn(
                f"{name} has {len(wild):,} value(s) far outside the rest. The first is "
                f"{X.data[wild[0]]:g}, at row {rows[wild[0]]}, column {X.indices[wild[0]]}. They "
                "would swamp the others, so the fit uses 0 in their place."
            )
            X = X.copy()
            X.data[wild] = 0
            X.eliminate_zeros()
    return X


def warn_of_wild_values(X: Array, labels: Array | None) -> None:
    """For a model that is not harmed by them. X may hold NaN."""
    if np.isnan(X.min()):
        X = X.copy()
        for column in X.T:
            gaps = np.isnan(column)
            column[gaps] = 0 if gaps.all() else np.median(column[~gaps])
    if cells := _find(X, labels):
        warn(f"{_describe(X, cells, 'X')} If they stand for missing values, make them NaN.")


def _find(X: Array, labels: Array | None) -> list[Replacement]:
    cells = []
    for column, values, wild in _wild_cells(X):
        classes = np.zeros(len(X), np.intp) if labels is None else labels
        for c in np.unique(classes[wild]):
            rows, rest = np.flatnonzero(wild & (classes == c)), values[~wild & (classes == c)]
            if len(rows) <= max(len(rest), 1):  # or else the values are what marks out the class
                cells.append((rows, column, float(np.median(rest if len(rest) else values[~wild]))))
    return cells


def _describe(X: Array, cells: list[Replacement], name: str) -> str:
    row, column = min((rows[0], column) for rows, column, _ in cells)
    return (
        f"{name} has {sum(len(rows) for rows, _, _ in cells):,} value(s) far outside the rest of "
        f"their column. The first is {X[row, column]:g}, at row {row}, column {column}."
    )


def _wild_cells(X: Array) -> Iterator[tuple[int, Array, Array]]:
    """For each column that has any: its number, its values, and a mask of the wild ones."""
    if len(X) < 12 or X.dtype.kind == "b":
        return
    # A gap in a column is also a gap in a sample of it, if the sample is given the column's ends.
    sample = X[sample_rows(len(X))]
    if len(sample) < len(X):
        sample = np.vstack([sample, X.min(axis=0), X.max(axis=0)])
    sample.sort(axis=0)
    low, high = _tame_range(sample, 0)
    widest = float((high - low).max()) or np.inf
    low, high = _tame_range(sample, widest)

    for column in np.flatnonzero((sample[0] < low) | (sample[-1] > high)):
        values = X[:, column].astype(np.float64)
        least, most = _tame_range(np.sort(values)[:, None], widest)
        # A rare category looks just like a wild value, whether it is one-hot or standardised.
        if least != most or not (values.max() == 1 or 0.5 < values.std() < 2):
            yield int(column), values, (values < least) | (values > most)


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
