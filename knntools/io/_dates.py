"""Dates and timestamps as people write them. Each becomes days since 1970, in UTC."""

import re
from datetime import UTC, datetime

_EPOCH, _EPOCH_IN_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_TIME = r"""(?: (?:T|,?\s+) (?P<hour>\d\d?) : (?P<minute>\d\d) (?: :(?P<second>\d\d(?:\.\d+)?) )?
    \s? (?P<half>[ap]m)? \s? (?:Z|UTC|GMT)? (?P<zone>[-+]\d\d(?::?\d\d)?)? )?"""
_EITHER_ORDER, *_ONE_ORDER = (
    re.compile(_WEEKDAY + date + _TIME, re.VERBOSE | re.IGNORECASE | re.ASCII)
    for date in (
        # The lookahead keeps out version numbers, such as 1.2.10.
        rf"(?!\d\.\d+\.\d\d$) (?P<day>\d\d?) (?P<mark>[-/.]) (?P<month>\d\d?) (?P=mark) {_YEAR}",
        r"(?P<year>[12]\d{3}) (?P<mark>[-/.]) (?P<month>\d\d?) (?P=mark) (?P<day>\d\d?)",
        rf"{_DAY} [-/\s]? {_MONTH} ,?[-/\s]? {_YEAR}",
        rf"{_MONTH} [-/\s] {_DAY} ,?[-/\s] {_YEAR}",
    )
)


def is_date(cell: str) -> bool:
    return any(parse_date(cell, day_first) is not None for day_first in (True, False))


def possible_orders(cell: str) -> tuple[bool, ...]:
    """The values of `day_first` that the cell allows. Empty if the order makes no difference."""
    if not (match := _EITHER_ORDER.fullmatch(cell)):
        return ()
    first, second = int(match["day"]), int(match["month"])
    if match["mark"] == "-" and len(match["year"]) == 2:
        return True, False  # 24-03-15 may even start with its year, so it proves nothing
    orders = tuple(order for order, month in ((True, second), (False, first)) if month <= 12)
    return () if first == second else orders


def parse_date(cell: str, day_first: bool | None) -> float | None:
    """Days since 1970, or None if it is no date. A time without a zone is taken to be in UTC."""
    try:
        try:  # much quicker than the patterns
            moment = datetime.fromisoformat(cell if cell[4:5] == cell[7:8] == "-" else "")
        except ValueError:
            moment = datetime.fromisoformat(_as_iso(cell, day_first))
    except ValueError:
        return None
    return (moment - (_EPOCH_IN_UTC if moment.tzinfo else _EPOCH)).total_seconds() / 86_400


def _as_iso(cell: str, day_first: bool | None) -> str:
    matches = (pattern.fullmatch(cell) for pattern in (_EITHER_ORDER, *_ONE_ORDER))
    if not (match := next(filter(None, matches), None)):
        return ""
    year, month, day = int(match["year"]), match["month"], match["day"]
    if match.re is _EITHER_ORDER and not day_first:
        month, day = day, month
    if not month.isdigit():
        month = str(_MONTHS.index(month[:3].lower()) + 1)
    if len(match["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as strptime does
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    time = f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{match['zone'] or ''}"
    return f"{year:04}-{month:0>2}-{day:0>2}T{time}"
