"""How strange each row is: as a whole, and in its strangest cell.

As a whole, it is the mean distance to its nearest rows (Angiulli and Pizzuti, 2002).

One cell in the wrong unit may hardly move a row, as when it is divided by 100. So each number is
also compared, on a log scale, with what the row's other numbers predict.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array, Matrix, sample_rows
from ..io._columns import Columns
from ..neighbors._index import FixedIndex, without_self
from .space import AuditSpace, with_likely_values

STRANGE = 5.0  # the score from which a row is reported
_LEAST_VALUES = 10  # different ones, in a column whose cells are judged
_MOST_COLUMNS = 1000
_TAIL = 0.02  # the share of a column's misses that are beyond its unit, on each side
_USUAL_MISS = 1.5  # in those units
_RIDGE = 0.01
_MOST_TRIED = 100_000  # cells, in looking for the one that makes each outlier strange
_EVIDENCE = 5  # rows


class Strangeness(NamedTuple):
    scores: Array
    columns: Array  # the name of the column whose cell gave most of the score, or ""
    evidence: Array  # the nearest rows; for an outlier that has such a cell, but for that cell


def judge_rows(
    X: Matrix, columns: Columns, space: AuditSpace, distances: Array, neighbors: Array
) -> Strangeness:
    """A usual row scores about 0, and nine rows in ten score less than about 1."""
    # Where rows coincide or lie very close, a small gap would otherwise look vast.
    least = np.ptp(np.quantile(space.rows[:, 0], [0.1, 0.9])) / 6
    scores = _standardised(distances.mean(axis=1), least)
    if space.is_one_block:  # several images of noise are near each other, but far from the axes
        scores += (_standardised(space.rows[:, -1], least / 4) - 2).clip(0)
    blamed, evidence = np.full(len(scores), -1), neighbors[:, :_EVIDENCE].copy()

    if space.has_cells and (judged := _measured_columns(X, columns)):
        misses = _misses(X[:, columns.starts[judged]].astype(np.float64), not space.is_one_block)
        in_a_cell = 2 * (misses.max(axis=1) - _USUAL_MISS).clip(0)
        worst = np.array(judged)[misses.argmax(axis=1)]
        blamed = np.where(in_a_cell > scores.clip(0, STRANGE / 2), worst, -1)
        scores += in_a_cell
    if space.has_cells:
        most = _MOST_TRIED // len(columns.features)
        rows = np.argsort(-scores)[: min(np.sum(scores >= STRANGE), most)]
        for row, (apart, found) in zip(rows, _without_each(X, rows, columns, space), strict=False):
            if blamed[row] < 0 and 2 * apart.min() < distances[row, :_EVIDENCE].mean():
                blamed[row] = apart.argmin()
            if blamed[row] >= 0:
                evidence[row] = found[blamed[row]]
    names = np.array([column.name for column in columns.features] + [""], object)
    return Strangeness(scores, names[blamed], evidence)


def _without_each(
    X: Array, rows: Array, columns: Columns, space: AuditSpace
) -> Iterator[tuple[Array, Array]]:
    """For each row, with each column in turn as a gap: the mean distance, and the nearest rows."""
    assert space.place is not None
    index, count = FixedIndex(space.rows), min(_EVIDENCE, len(X) - 1)
    owners = np.arange(len(columns.features)).repeat([column.width for column in columns.features])
    for row in rows if len(columns.features) ** 2 <= _MOST_TRIED else ():
        changed = np.where(owners == np.unique(owners)[:, None], np.nan, X[row])
        found = index.query(space.place(changed), count + 1)
        distances, nearest = without_self(*found, np.full(len(changed), row))
        yield distances.mean(axis=1), nearest


def _standardised(values: Array, least_unit: float) -> Array:
    middle, high = np.quantile(values, [0.5, 0.9])
    return (values - middle) / (max(high - middle, least_unit) or np.ptp(values) / 100 or 1)


def _measured_columns(X: Array, columns: Columns) -> list[int]:
    sample = X[sample_rows(len(X))]
    return [
        j
        for j, (column, start) in enumerate(zip(columns.features, columns.starts, strict=True))
        if column.kind in ("number", "mixed") and len(np.unique(sample[:, start])) > _LEAST_VALUES
    ][:_MOST_COLUMNS]


def _misses(X: Array, may_be_amounts: bool) -> Array:
    """How far each cell is from what the row's others predict, in its column's usual miss."""
    is_judged, Z = ~np.isnan(X), np.empty_like(X)
    for j, x in enumerate(X.T):
        values, counts = np.unique(x[is_judged[:, j]], return_counts=True)
        # A value that many rows share, such as 0, is no mistake, and says nothing of the spread.
        common = values[counts > max(0.2 * counts.sum(), 2)]
        is_judged[:, j] &= ~np.isin(x, common)
        Z[:, j] = _scores_of_logs(x, x[is_judged[:, j]], may_be_amounts)

    limited = Z.clip(-3, 3)
    limited -= np.nanmean(limited, axis=0)
    sample = np.nan_to_num(limited[sample_rows(len(X), 20_000)])
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    # With few rows for each column, a fit would be mostly chance.
    ridge = _RIDGE + X.shape[1] / len(X)
    limited = with_likely_values(limited, axes, variances.clip(0), ridge)
    precision = (axes / (variances + ridge)) @ axes.T
    # A far cell must not accuse the rest of its row, but it may excuse one that moves with it.
    slopes, beyond = precision / np.diag(precision), np.nan_to_num(Z - Z.clip(-3, 3))
    alone, together = limited @ slopes + beyond, (limited + beyond) @ slopes
    misses = np.where(np.abs(alone) < np.abs(together), alone, together)
    misses[~is_judged] = np.nan
    misses -= np.nanmedian(misses, axis=0)
    # Each side has its own unit, since a log stretches the low tail. The median limits the units,
    # since the tail of a short column may be its mistakes, or be short by luck.
    low, high = np.nanquantile(misses, [_TAIL, 1 - _TAIL], axis=0)
    median = np.nanmedian(np.abs(misses), axis=0)
    units = np.where(misses < 0, -low, high).clip(3.2 * median, 12 * median)
    return np.nan_to_num(np.abs(misses) / (units + 0.05))


def _scores_of_logs(x: Array, usual: Array, may_be_amounts: bool) -> Array:
    """asinh is a log that turns straight near zero.

    Where honest values trail down to zero, a log would stretch them, so it is straight further out.
    """
    sizes = np.abs(usual[usual != 0])
    low, middle, high = np.quantile(usual, [0.03, 0.5, 0.97])
    suits_logs = (
        may_be_amounts and low > 0 and np.log(middle / low) <= 1.6 * np.log(high / middle) + 0.2
    )
    knee = max(np.median(sizes) / 50, sizes.min()) if suits_logs else np.median(sizes)
    logs, usual = np.arcsinh(x / knee), np.arcsinh(usual / knee)
    middle = np.median(usual)
    return (logs - middle) / (np.quantile(np.abs(usual - middle), 0.9) / 1.64 or 1)
