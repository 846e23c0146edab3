"""The parts of a timestamp that repeat, the time between two, and rows in order of time.

If the rows come in that order, as a log's do, new rows will come later than them all. Those will
have no neighbours from their own day or week, so training must not lean on any. It takes each
period as a group. And a column that only runs with time, as the date does, gives just a trend.
"""

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array, sample_rows
from .._columns import Columns

_YEAR = 365.2425
_CYCLES: dict[str, Callable[[Array], Array]] = {
    "hour": lambda days: np.round(24 * (days % 1), 6),
    "weekday": lambda days: (np.floor(days) + 3) % 7,  # 1970 began on a Thursday
    "season": lambda days: days % _YEAR,
}
_SINCE = "days since "
_PERIODS = 20
_MOST_DIFFERENCES = 4  # for each column


def choose_parts(days: Array, earlier: list[str]) -> tuple[str, ...]:
    """Those that come round at least twice in these days. `earlier` are other columns of dates."""
    days = days[~np.isnan(days)]
    lengths = {"hour": 1, "weekday": 7, "season": _YEAR}
    cycles = [
        name
        for name, length in lengths.items()
        if np.ptp(days) >= 1.9 * length and np.ptp(_CYCLES[name](days)) > 0
    ]
    if np.median(np.diff(np.unique(days)) if cycles else 0) > 27:  # months have no weekday
        cycles = [name for name in cycles if name == "season"]
    return *cycles, *(_SINCE + name for name in earlier[-_MOST_DIFFERENCES:])


def make_parts(parts: tuple[str, ...], days: Array, earlier: dict[str, Array]) -> list[Array]:
    """`earlier` has the days of the columns before this one, by name."""
    return [
        _CYCLES[part](days) if part in _CYCLES else days - earlier[part.removeprefix(_SINCE)]
        for part in parts
    ]


def are_in_order(days: Array) -> bool:
    """As a log is, forward or backward, even if it starts again for each shop or sensor."""
    steps = np.sign(np.diff(days[~np.isnan(days)]))
    return bool(len(np.unique(days)) >= 20 and abs(steps.sum()) >= 0.7 * np.abs(steps).sum() > 0)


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
