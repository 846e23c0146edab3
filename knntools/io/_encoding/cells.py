"""What a column's cells mean: as numbers, dates, times or vectors. A gap is NaN."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import LARGEST, listed, warn
from .. import _dates
from .._errors import NeedsOption
from .._numbers import Notation, is_blank, looks_like_number, split_number
from .._sheet import OTHER_USES, Sheet, Text, key, not_a_number, unquoted
from .._times import parse_time

BOOLEANS = {"true": 1.0, "false": 0.0}
_INFINITE = re.compile(r"[-+]?(inf|infinity|\u221e)", re.IGNORECASE)


def as_numbers(sheet: Sheet, position: int) -> Array:
    if position not in sheet.texts:
        return sheet.column(position)
    values = sheet.texts[position].values
    numbers = [BOOLEANS.get(value.lower(), sheet.notation.parse(value)) for value in values]
    _refuse_bad_numbers(sheet, position, [n is None for n in numbers], sheet.notation)
    return words_as_gaps(sheet, position, numbers, "a number")


def as_numbers_and_words(
    sheet: Sheet, position: int, decimal: str, most: int
) -> tuple[Array, Text]:
    """`most` numbers for each row, and the word that is left, as `split_number` gives them."""
    if position not in sheet.texts:
        table = np.full((sheet.numbers.shape[0], most), np.nan)
        table[:, 0] = sheet.column(position)
        return table, Text(["#", ""], np.isnan(table[:, 0]).astype(np.intp))
    values, codes, _ = sheet.texts[position]
    numbers, words = zip(*(split_number(value, decimal, most) for value in values), strict=True)
    _refuse_bad_numbers(sheet, position, [w not in ("#", "") for w in words], Notation(decimal))
    table = np.array([(found + [math.nan] * most)[:most] for found in numbers])
    left = Text.verbatim(words)
    return table[codes], left._replace(codes=left.codes[codes])


def is_bad_number(word: str) -> bool:
    """For a cell that did not parse. An infinity, or the other decimal mark, makes no word."""
    return looks_like_number(word) or bool(_INFINITE.fullmatch(word))


def _refuse_bad_numbers(
    sheet: Sheet, position: int, failed: list[bool], notation: Notation
) -> None:
    values, codes, _ = sheet.texts[position]
    pairs = zip(values, failed, strict=True)
    flags = [bad and is_bad_number(v) for v, bad in pairs]
    if (row := first_row(flags, codes)) is not None:
        raise not_a_number(sheet.where(row, position), values[codes[row]], notation)


def words_as_gaps(sheet: Sheet, position: int, found: Sequence[float | None], what: str) -> Array:
    """The rows' numbers, from those of the column's values. A value that has none gets a notice."""
    values, codes, _ = sheet.as_text(position)
    is_word = [number is None and not is_blank(v) for number, v in zip(found, values, strict=True)]
    warn_of_new_words(sheet, position, np.array(is_word)[codes], what)
    return np.array(found, float)[codes]


def warn_of_new_words(sheet: Sheet, position: int, is_word: Array, what: str) -> None:
    if len(rows := np.flatnonzero(is_word)):
        values, codes, _ = sheet.as_text(position)
        others = f", as do {len(rows) - 1:,} more" * (len(rows) > 1)
        warn(
            f"{sheet.where(rows[0], position)}: {values[codes[rows[0]]][:60]!r} is not {what}, "
            f"so it counts as missing{others}."
        )


def as_dates(
    sheet: Sheet, position: int, day_first: bool | None, trained: str | None = None
) -> tuple[Array, str | None]:
    """Days since 1970, and the order: as asked, as trained if that fits, or as the cells show."""
    values, codes, _ = sheet.as_text(position)
    open_to_order, order = list(filter(_dates.depends_on_order, values)), trained
    allowed = {None: _dates.ORDERS, True: _dates.ORDERS[:1], False: _dates.ORDERS[1:]}[day_first]
    days = [_dates.parse_date(value, order) for value in values]
    misfits = [day is None and _dates.is_date(v) for day, v in zip(days, values, strict=True)]
    if open_to_order and (trained not in allowed or any(misfits)):
        orders = _dates.likely_orders(open_to_order, allowed)
        if len(orders) > 1 and (day_first is None or _dates.MONTH_FIRST not in orders):
            raise _unknown_order(sheet, position, orders)
        order = orders[0]
        days = [_dates.parse_date(value, order) for value in values]
        misfits = [day is None and _dates.is_date(v) for day, v in zip(days, values, strict=True)]
    if (row := first_row(misfits, codes)) is not None:
        raise NeedsOption(
            f"{sheet.where(row, position)}: {values[codes[row]][:60]!r} is not a date with the "
            f"{order} first. Correct it",
            OTHER_USES,
        )
    return words_as_gaps(sheet, position, days, "a date"), order


def _unknown_order(sheet: Sheet, position: int, orders: list[str]) -> ValueError:
    values, codes, _ = sheet.as_text(position)
    doubts = [len({_dates.parse_date(value, order) for order in orders}) > 1 for value in values]
    row = first_row(doubts, codes) or 0
    return NeedsOption(
        f"{sheet.where(row, position)}: the date {values[codes[row]]!r} could have the "
        f"{' or the '.join(orders)} first. Write the dates like 2024-12-31",
        "say whether the day is first, with --day-first yes or --day-first no",
    )


def as_hours(sheet: Sheet, position: int, minutes_first: bool) -> Array:
    hours = [parse_time(value, minutes_first) for value in sheet.as_text(position).values]
    return words_as_gaps(sheet, position, hours, "a time")


def parse_vector(cell: str) -> Array | None:
    """As JSON, pandas and NumPy write one in a cell."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return np.array(cell[1:-1].replace(",", " ").split(), float)
    except ValueError:
        return None


def as_vectors(sheet: Sheet, position: int, width: int) -> Array:
    if position in sheet.vectors:
        table = sheet.vectors[position]
        misfits = np.full(len(table), table.shape[1] != width)
    else:
        values, codes, _ = sheet.as_text(position)
        found = [np.full(width, np.nan) if is_blank(v) else parse_vector(v) for v in values]
        misfits = np.array([vector is None or len(vector) != width for vector in found])
        pairs = zip(found, misfits, strict=True)
        table = np.array([np.zeros(width) if bad else vector for vector, bad in pairs])[codes]
        misfits = misfits[codes]
    for row in np.flatnonzero(misfits | (np.abs(table) > LARGEST).any(axis=1))[:1]:
        raise ValueError(f"{sheet.where(row, position)}: it must hold {width} finite numbers.")
    return table


def first_row(flags: list[bool], codes: Array) -> int | None:
    """The first row whose value is flagged."""
    return next(iter(np.flatnonzero(np.array(flags)[codes]).tolist()), None) if any(flags) else None


def value_key(value: object) -> object:
    """The same for two spellings of one value, such as "+1" and "1.0", or "Yes." and "yes"."""
    text = unquoted(str(value))
    number = BOOLEANS.get(text.lower(), Notation().parse(text))
    return key(text).rstrip(".") if number is None or math.isnan(number) else number


def places_among(known: Sequence[object], values: Iterable[object]) -> Array:
    """Each value's position in `known`, or -1. "1.0" is taken for "1", if "1.0" is not there."""
    exact, words = {str(item): i for i, item in enumerate(known)}, list(map(str, values))
    if exact.keys() >= set(words):
        return np.array([exact[word] for word in words], np.intp)
    loose = {value_key(item): i for i, item in enumerate(known)} | exact
    return np.array([loose.get(word, loose.get(value_key(word), -1)) for word in words], np.intp)


def warn_of_look_alikes(source: str, what: str, values: Iterable[object]) -> None:
    spellings: dict[object, list[object]] = {}
    for value in values:
        spellings.setdefault(value_key(value), []).append(value)
    if alike := [value for group in spellings.values() if len(group) > 1 for value in group]:
        warn(f"{source}: these {what} look alike, but count as different: {listed(alike)}.")
