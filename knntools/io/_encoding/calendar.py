"""The parts of a timestamp that repeat, and the time between two."""

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array
from .._columns import Columns

_YEAR = 365.2425
_CYCLES: dict[str, Callable[[Array], Array]] = {
    "hour": lambda days: np.round(24 * (days % 1), 6),
    "weekday": lambda days: (np.floor(days) + 3) % 7,  # 1970 began on a Thursday
    "season": lambda days: days % _YEAR,
}
_SINCE = "days since "
_PERIODS = 40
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


def periods(X: Array, columns: Columns) -> Array | None:
    """If the rows came in order of time, the number of each one's period, to serve as its group.

    New rows will then come later, and have no neighbours from their own day or week. A model must
    not learn to lean on those.
    """
    pairs = zip(columns.features, columns.spans, strict=True)
    if (start := next((span.start for column, span in pairs if column.in_order), None)) is None:
        return None
    days = np.where(np.isnan(X[:, start]), np.nanmedian(X[:, start]), X[:, start])
    return np.searchsorted(np.quantile(days, np.arange(1, _PERIODS) / _PERIODS), days)
