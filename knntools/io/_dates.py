"""Dates, timestamps and periods as people write them. Each becomes days since 1970, in UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day", "month", "year"  # of a date like 01/02/03

_EPOCH, _EPOCH_IN_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"  # narrow, so that a code like 1234-05 is no month
_TIME = r"""(?: (?:T|:|\sat\s|,?\s+) (?P<hour>\d\d?) : (?P<minute>\d\d)
    (?: :(?P<second>\d\d(?:\.\d+)?) )? \s? (?P<half>[ap]m)? \s?
    (?:Z|(?-i:[A-Z]{2,4}T|UTC))? (?P<zone>[-+]\d\d?(?::?\d\d)?)? )?"""
_YEAR_AFTER_TIME = re.compile(
    r"(\w{3} \w{3}) +(\d\d?) (\d\d:\d\d:\d\d.*) (\d{4})"
)  # as C writes it
_ANY_ORDER, *_ONE_ORDER = (
    re.compile(_WEEKDAY + date + _TIME, re.VERBOSE | re.IGNORECASE | re.ASCII)
    for date in (
        # The lookahead keeps out version numbers, such as 1.2.10.
        rf"(?!\d\.\d+\.\d\d$) (?P<day>\d\d?) (?P<mark>[-/.]) (?P<month>\d\d?) (?P=mark) {_YEAR}",
        r"""(?P<year>[12]\d{3}) (?P<mark>[-/.]) (?P<month>\d\d?) (?P=mark) (?P<day>\d\d?)
            (?: /\d{4}-\d\d-\d\d )?""",  # pandas writes a week as its two ends
        rf"{_DAY} [-/\s]? {_MONTH} ,?[-/\s]? {_YEAR}",
        rf"{_MONTH} [-/\s] {_DAY} ,?[-/\s] {_YEAR}",
        # A period stands for its first day.
        rf"{_FULL_YEAR} [-/M] (?P<month>\d\d)",
        rf"(?P<month>\d\d?) [-/] {_FULL_YEAR}",
        rf"{_MONTH} ,?[-/\s]? {_FULL_YEAR}",
        rf"{_MONTH} - (?P<year>\d\d)",  # as Excel shows a month
        rf"{_FULL_YEAR} [-/\s]? {_MONTH}",
        rf"{_FULL_YEAR} [-/\s]? Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4]) [-/\s]? {_FULL_YEAR}",
        rf"{_FULL_YEAR} -? W(?P<week>\d\d)",
    )
)


def is_date(cell: str) -> bool:
    return any(parse_date(cell, order) is not None for order in ORDERS)


def depends_on_order(cell: str) -> bool:
    """A date such as 03/03/2024 does not."""
    match = _ANY_ORDER.fullmatch(cell)
    return bool(match and (int(match["day"]) != int(match["month"]) or len(match["year"]) == 2))


def likely_orders(cells: Sequence[str], allowed: Sequence[str]) -> list[str]:
    """Those that fit the most cells, each of which `depends_on_order`. More than one is a doubt."""
    days = {order: [parse_date(cell, order) for cell in cells] for order in allowed}
    least = min(each.count(None) for each in days.values())
    orders = [order for order in allowed if days[order].count(None) == least]
    if YEAR_FIRST in orders and len(orders) > 1:
        orders = _by_place_of_year(cells, orders)
    return orders[:1] if all(days[order] == days[orders[0]] for order in orders) else orders


def _by_place_of_year(cells: Sequence[str], orders: list[str]) -> list[str]:
    """A table covers many more days of the month than years, unless it keeps to months' ends."""
    fields = [match for match in map(_ANY_ORDER.fullmatch, cells) if match]
    first, months, last = ({int(m[name]) for m in fields} for name in ("day", "month", "year"))
    ends = {1, 28, 29, 30, 31}
    if last <= ends and not first <= ends and len(months) > 1:
        return orders
    if 2 * len(first) <= len(last) and not first <= ends:
        return [YEAR_FIRST] if len(months) > 1 and len(last) >= 12 else orders
    # Without such a sign, the year comes last. But a date with dashes often has it first.
    if fields[0]["mark"] != "-" or 2 * len(last) <= len(first) or first <= ends:
        return [order for order in orders if order != YEAR_FIRST]
    return orders


def parse_date(cell: str, order: str | None) -> float | None:
    """Days since 1970, or None if it is no date. A time without a zone is taken to be in UTC."""
    try:
        try:  # much quicker than the patterns
            is_iso = (cell[4:5] == cell[7:8] == "-" and cell[10:11] != "/") or cell[8:9] == "T"
            moment = datetime.fromisoformat(cell if is_iso else "")
        except ValueError:
            moment = datetime.fromisoformat(_as_iso(cell, order))
    except ValueError:
        return None
    return (moment - (_EPOCH_IN_UTC if moment.tzinfo else _EPOCH)).total_seconds() / 86_400


def _as_iso(cell: str, order: str | None) -> str:
    if in_c := _YEAR_AFTER_TIME.fullmatch(cell):
        cell = in_c.expand(r"\1 \2 \4 \3")
    matches = (pattern.fullmatch(cell) for pattern in (_ANY_ORDER, *_ONE_ORDER))
    if not (match := next(filter(None, matches), None)):
        return ""
    found = match.groupdict()
    if "week" in found:
        return f"{found['year']}-W{found['week']}"
    year, day = found["year"], found.get("day", "1")
    month = found.get("month") or str(3 * int(found["quarter"]) - 2)
    if match.re is _ANY_ORDER and order == YEAR_FIRST:
        year, day = day, year
    elif match.re is _ANY_ORDER and order != DAY_FIRST:
        month, day = day, month
    if not month.isdigit():
        month = str(_MONTHS.index(month[:3].lower()) + 1)
    if len(year) == 2:
        year = ("19" if int(year) >= 69 else "20") + year  # as strptime does
    hour = int(found["hour"] or 0)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    zone = re.sub(r"^([-+])(\d)\b", r"\g<1>0\2", found["zone"] or "")
    time = f"{hour:02}:{found['minute'] or '00'}:{found['second'] or '00'}{zone}"
    return f"{year}-{month:0>2}-{day:0>2}T{time}"
