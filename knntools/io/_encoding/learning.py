"""Learn from training rows how each column is to become numbers."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.checks import listed, warn
from ..._utils.sparse import is_sparse
from .._columns import Column, Columns
from .._dates import is_date
from .._matching import unique_names
from .._request import Roles
from .._sheet import Sheet, key
from .cells import as_dates, as_numbers, warn_of_look_alikes

_MEDIAN_ROWS = 10_000  # fill values come from no more than these
_MAX_CATEGORIES = 1000
_INDEX_NAME = re.compile(r"unnamed: 0(\.[0-9]+)*|__index_level_0__")  # from pandas and Arrow


def learn_columns(
    sheet: Sheet, rows: Array, roles: Roles, day_first: bool | None, keep_gaps: bool
) -> Columns:
    """From those rows of the sheet."""
    names = unique_names(sheet.names, sheet.width)
    if is_sparse(sheet.numbers):
        columns = measure_columns(sheet.numbers[rows], names)
    else:
        columns = list(_learn_each(sheet, names, rows, roles, day_first))
    for position in roles.dropped:
        columns[position] = Column(names[position], "unused")
    if roles.label is not None:
        columns[roles.label] = Column(names[roles.label], "label")

    learned = Columns(tuple(columns), sheet.names is not None, keep_gaps)
    if not learned.features:
        advice = "" if sheet.lines is None or sheet.is_libsvm else " Is --delimiter right?"
        raise ValueError(f"{sheet.source} has no columns to learn from.{advice}")
    if dates := [column.name for column in columns if column.kind == "date"]:
        warn(f"{sheet.source}: turned the dates in {listed(dates, 10)} into days since 1970.")
    sizes = [f"{c.name!r} ({len(c.categories)})" for c in columns if c.categories]
    if sizes and not keep_gaps:  # a tabular model treats a category as one column, so it is no news
        shown = ", ".join(sizes[:10]) + (", ..." if len(sizes) > 10 else ".")
        warn(f"{sheet.source}: one-hot encoded {len(sizes)} text column(s): {shown}")
    return learned


def measure_columns(X: Matrix, names: list[str]) -> list[Column]:
    """For a table that is all numbers, with no gaps. It may be sparse."""
    sample = X[sample_rows(X.shape[0], _MEDIAN_ROWS)].astype(np.float64)
    lows, highs = X.min(axis=0), X.max(axis=0)
    if is_sparse(X):
        lows, highs, medians = lows.toarray().ravel(), highs.toarray().ravel(), np.zeros(len(names))
        full = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])  # or it is 0
        medians[full] = np.median(sample[:, full].toarray(), axis=0)
    else:
        medians = np.median(sample, axis=0)
    return [
        Column(name, "number", float(median), low=float(low), high=float(high))
        for name, median, low, high in zip(names, medians, lows, highs, strict=True)
    ]


def _learn_each(
    sheet: Sheet, names: list[str], rows: Array, roles: Roles, day_first: bool | None
) -> Iterator[Column]:
    sample = rows[sample_rows(len(rows), _MEDIAN_ROWS)]
    numbers = sheet.numbers if len(rows) == len(sheet.numbers) else sheet.numbers[rows]
    lows, highs = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    decimal = sheet.notation.decimal if sheet.notation.unusual else None

    def measured(column: Column, position: int, values: Array) -> Column:
        """With the median and the range of the values."""
        if position in sheet.texts:
            low, high = np.fmin.reduce(values[rows]), np.fmax.reduce(values[rows])
        else:
            low, high = lows[sheet.slot(position)], highs[sheet.slot(position)]
        if column.kind == "number" and _is_row_number(sheet, position, values):
            warn(f"{sheet.source}: left out the unnamed column {position}, which numbers the rows.")
        elif not np.isnan(low):
            some = values[rows if np.isnan(values[sample]).all() else sample].astype(float)
            return replace(column, fill=float(np.nanmedian(some)), low=float(low), high=float(high))
        elif sheet.names and sheet.names[position]:
            warn(f"{sheet.source}: left out the column {column.name!r}, which is empty.")
        return Column(column.name, "unused")

    for position, name in enumerate(names):
        if position == roles.label or position in roles.dropped:
            yield Column(name, "unused")  # unread, since it may hold anything
        elif position in roles.text or position in sheet.categorical:
            yield _learn_text(sheet, position, name, rows, forced=True)
        elif holds_dates(sheet, position):
            days, order = as_dates(sheet, position, day_first)
            yield measured(Column(name, "date", day_first=order), position, days)
        elif _holds_numbers(sheet, position):
            column = Column(name, "number", decimal=decimal)
            yield measured(column, position, as_numbers(sheet, position))
        else:
            yield _learn_text(sheet, position, name, rows, forced=False)


def holds_dates(sheet: Sheet, position: int) -> bool:
    """Whether most of the column's first values are dates."""
    values = sheet.texts[position].values[:200] if position in sheet.texts else []
    return 2 * sum(map(is_date, values)) > sum(map(bool, values))


def _holds_numbers(sheet: Sheet, position: int) -> bool:
    """Whether any words in the column are slips among numbers, and not categories or codes."""
    if position not in sheet.texts:
        return True
    values, codes = sheet.texts[position]
    parsed, counts = [sheet.notation.parse(value) for value in values], np.bincount(codes)
    words = counts[[number is None for number in parsed]]
    numbers = counts[[number is not None and not math.isnan(number) for number in parsed]]
    # Slips are few. Many different codes, such as "PC 17599", make the numbers codes too.
    n_codes = sum(n is None and v[0].isalpha() for v, n in zip(values, parsed, strict=True))
    if n_codes > max(5, len(codes) / 10) and 2 * len(values) > len(codes):
        return False
    return bool(numbers.sum() >= words.sum() or len(numbers) >= 4 * len(words))


def _is_row_number(sheet: Sheet, position: int, values: Array) -> bool:
    """As pandas and R write them. On a file sorted by class, they would give the label away."""
    if sheet.names is None:
        return False
    name = key(sheet.names[position])
    is_unnamed = position == 0 and not name and len(np.unique(values)) == len(values)
    return bool(is_unnamed or _INDEX_NAME.fullmatch(name)) and not (values % 1).any()


def _learn_text(sheet: Sheet, position: int, name: str, rows: Array, forced: bool) -> Column:
    values, codes = sheet.as_text(position)
    pairs = zip(values, np.bincount(codes[rows], minlength=len(values)).tolist(), strict=True)
    counts = {value: count for value, count in sorted(pairs) if value and count}
    total = sum(counts.values())
    if not counts or (not forced and len(counts) > min(max(total / 2, 3), _MAX_CATEGORIES)):
        warn(
            f"{sheet.source}: left out the column {name!r}, which looks like an identifier: it has "
            f"{len(counts):,} values in {total:,} rows. To keep it, name it in --text, or in the "
            "`text` of read_table."
        )
        return Column(name, "unused")
    warn_of_look_alikes(sheet.source, f"values of {name!r}", counts)
    return Column(name, "text", max(counts, key=counts.__getitem__), tuple(counts))
