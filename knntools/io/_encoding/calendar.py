"""The parts of a timestamp that repeat, and the time between two."""

from collections.abc import Callable

import numpy as np

from ..._utils.arrays import Array

_YEAR = 365.2425
_CYCLES: dict[str, Callable[[Array], Array]] = {
    "hour": lambda days: np.round(24 * (days % 1), 6),
    "weekday": lambda days: (np.floor(days) + 3) % 7,  # 1970 began on a Thursday
    "season": lambda days: days % _YEAR,
}
_SINCE = "days since "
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
