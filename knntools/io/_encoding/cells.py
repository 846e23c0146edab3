"""What a column's cells mean: as numbers, as dates, or as categories."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import listed, warn
from .._dates import parse_date, possible_orders
from .._numbers import Notation
from .._sheet import OTHER_USES, Sheet, key, not_a_number, unquoted

_BOOLEANS = {"true": 1.0, "false": 0.0, "": math.nan}  # for a model that learned them as numbers


def as_numbers(sheet: Sheet, position: int) -> Array:
    if position not in sheet.texts:
        return sheet.column(position)
    values, codes = sheet.texts[position]
    numbers = [sheet.notation.parse(value) for value in values]
    if {value.lower() for value in values} <= _BOOLEANS.keys():
        numbers = [_BOOLEANS[value.lower()] for value in values]
    if (row := first_row([number is None for number in numbers], codes)) is not None:
        raise not_a_number(sheet.where(row, position), values[codes[row]], sheet.notation)
    return np.array(numbers)[codes]


def as_dates(
    sheet: Sheet, position: int, asked: bool | None, trained: bool | None = None
) -> tuple[Array, bool | None]:
    """Days since 1970, and whether the day came first: as asked, by the cells, or as trained."""
    values, codes = sheet.as_text(position)
    day_first = asked
    if asked is None:
        orders = [possible_orders(value) for value in values]
        for_day, for_month = orders.count((True,)), orders.count((False,))
        day_first = for_day >= for_month if for_day or for_month else trained
        row = first_row([len(order) == 2 for order in orders], codes)
        if day_first is None and row is not None:
            raise ValueError(
                f"{sheet.where(row, position)}: the date {values[codes[row]]!r} could have the day "
                "or the month first. Say which with --day-first yes or --day-first no, or write "
                "the dates like 2024-12-31."
            )
    days = [parse_date(value, day_first) if value else math.nan for value in values]
    if (row := first_row([day is None for day in days], codes)) is not None:
        order = {True: " with the day first", False: " with the month first", None: ""}
        raise ValueError(
            f"{sheet.where(row, position)}: {values[codes[row]][:60]!r} is not a date"
            f"{order[day_first]}. Correct it, or {OTHER_USES}."
        )
    return np.array(days)[codes], day_first


def first_row(flags: list[bool], codes: Array) -> int | None:
    """The first row whose value is flagged."""
    return int(np.array(flags)[codes].argmax()) if any(flags) else None


def _value_key(value: object) -> object:
    """The same for two spellings of one value, such as "+1" and "1.0", or "Yes." and "yes"."""
    number = Notation().parse(text := unquoted(str(value)))
    return key(text).rstrip(".") if number is None or math.isnan(number) else number


def places_among(known: Sequence[object], values: Iterable[object]) -> Array:
    """Each value's position in `known`, or -1. "1.0" is taken for "1", if "1.0" is not there."""
    exact, words = {str(item): i for i, item in enumerate(known)}, list(map(str, values))
    if exact.keys() >= set(words):
        return np.array([exact[word] for word in words], np.intp)
    loose = {_value_key(item): i for i, item in enumerate(known)} | exact
    return np.array([loose.get(word, loose.get(_value_key(word), -1)) for word in words], np.intp)


def warn_of_look_alikes(source: str, what: str, values: Iterable[object]) -> None:
    spellings: dict[object, list[object]] = {}
    for value in values:
        spellings.setdefault(_value_key(value), []).append(value)
    if alike := [value for group in spellings.values() if len(group) > 1 for value in group]:
        warn(f"{source}: these {what} look alike, but count as different: {listed(alike)}.")
