"""Rows that come in order of time, as a log's do. New rows will then come later than them all.

Those will have no neighbours from their own day or week, so training must not lean on any. It takes
each period as a group. And a column that only runs with time, as the date does, gives just a trend.
"""

import numpy as np

from ..._utils.arrays import Array, sample_rows
from ...io._columns import Columns

_PERIODS = 20


def running_time(X: Array, columns: Columns | None) -> Array | None:
    """Each row's, if a column of dates had the training rows in its order."""
    for column, span in zip(columns.features, columns.spans, strict=True) if columns else []:
        if column.in_order:
            return np.nan_to_num(X[:, span.start], nan=float(column.fill or 0))
    return None


def periods(times: Array) -> Array:
    return np.searchsorted(np.quantile(times, np.arange(1, _PERIODS) / _PERIODS), times)


def trends(X: Array, times: Array) -> Array:
    """The columns that rise or fall with the time throughout, such as a row's number."""
    rows = np.unique(times, return_index=True)[1]  # one for each time, in order
    steps = np.sign(np.nan_to_num(np.diff(X[rows[sample_rows(len(rows), 200)]], axis=0)))
    n_changes = np.abs(steps).sum(axis=0)
    return np.flatnonzero((n_changes >= 10) & (np.abs(steps.sum(axis=0)) >= 0.8 * n_changes))
