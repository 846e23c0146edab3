"""Times of day and durations as people write them. Each becomes hours."""

import re
from collections.abc import Sequence

_AMOUNT = r"\d{1,20}(?:\.\d{1,20})?"
_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII
_CLOCK = re.compile(
    r"""(?: (?P<days>-?\d{1,9}) \s days? ,? \s \+? | (?P<sign>-) )?
    (?P<hours>\d{1,6})
    (?: : (?P<minutes>[0-5]\d(?:\.\d+)?) (?: : (?P<seconds>[0-5]\d(?:\.\d+)?) )? )?
    \s? (?P<half>[ap]\.?m\.?)?""",
    _FLAGS,
)
_UNITS = re.compile(  # as in "1h 30m", or ISO 8601's "P1DT2H"
    rf"""(?P<sign>-)? (?P<iso>P)? (?: (?P<days>{_AMOUNT}) \s? d(?:ays?)? ,?\s? )? (?(iso)(?:T|$))
    (?: (?P<hours>{_AMOUNT}) \s? h(?:rs?|ours?)? ,?\s? )?
    (?: (?P<minutes>{_AMOUNT}) \s? m(?:ins?|inutes?)? ,?\s? )?
    (?: (?P<seconds>{_AMOUNT}) \s? s(?:ecs?|econds?)? )?""",
    _FLAGS,
)
_HOURS = {"days": 24, "hours": 1, "minutes": 1 / 60, "seconds": 1 / 3600}


def parse_time(cell: str, minutes_first: bool = False) -> float | None:
    """None if it is neither. `minutes_first` makes 59:30 just under an hour."""
    clock = _CLOCK.fullmatch(cell)
    match = clock if clock and (clock["minutes"] or clock["half"]) else _UNITS.fullmatch(cell)
    if not match or not any(match[unit] for unit in _HOURS):
        return None
    hours = sum(float(match[unit] or 0) * size for unit, size in _HOURS.items())
    if match is clock and match["half"]:
        hours = hours % 12 + 12 * (match["half"][0] in "pP")
    elif match is clock and minutes_first and not match["seconds"]:
        hours /= 60
    return -hours if match["sign"] else hours


def is_surely_time(cell: str) -> bool:
    """A lone "5 m" may be in metres."""
    match = _UNITS.fullmatch(cell)
    has_one_unit = match and not match["iso"] and sum(bool(match[unit]) for unit in _HOURS) == 1
    return not has_one_unit and parse_time(cell) is not None


def have_minutes_first(cells: Sequence[str]) -> bool:
    """As in race results, where 59:30 stands beside 1:02:10."""
    clocks = [match for match in map(_CLOCK.fullmatch, cells) if match and match["minutes"]]
    short = [match for match in clocks if not match["seconds"]]
    return any(int(match["hours"]) > 24 or "." in match["minutes"] for match in short)
