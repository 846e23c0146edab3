"""Turn a sheet into numbers, by columns that have been learned."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ..._utils.arrays import Array, Matrix
from ..._utils.checks import check_memory, warn
from ..._utils.sparse import is_sparse
from .. import _dates
from .._columns import MEASURED, Column, Columns
from .._numbers import decimal_among_words
from .._sheet import Sheet, Text
from . import cells, drift
from .calendar import make_parts
from .categories import find_values, flags
from .spelling import Spelling

_LEAST_ADDED = 3  # rows of a new value, in a column of many. Free text seldom repeats itself.


def encode(
    sheet: Sheet,
    columns: Columns,
    positions: dict[str, int],
    day_first: bool | None = None,
    is_training: bool = False,
) -> Matrix:
    """All the sheet's rows as numbers. Gaps are filled, unless the columns keep them."""
    X, n, absent = sheet.numbers, sheet.numbers.shape[0], sheet.width
    places = [positions.get(column.name, absent) for column in columns.features]
    if is_sparse(X):  # the features that it lacks are taken from an added column of zeros
        padded = type(X)((X.data, X.indices, X.indptr), shape=(n, absent + 1))
        return padded[:, places].sorted_indices()

    # Numbers that came as numbers are copied all at once.
    is_text = np.zeros(absent + 1, bool)
    is_text[[*sheet.texts, absent]] = True
    is_plain = columns.is_number & ~is_text[places]
    slots = (np.cumsum(~is_text) - 1)[places][is_plain]
    if is_plain.all():  # in the table's own type, and without a copy if nothing is to change
        if not np.array_equal(slots, np.arange(X.shape[1])) or np.isnan(X.min()):
            X = X.take(slots, axis=1)
    else:
        check_memory(8 * n * columns.width, f"Encoding {sheet.source}", "Use fewer rows.")
        X, dates = np.zeros((n, columns.width)), dict[str, Array]()
        X[:, columns.starts[is_plain]] = sheet.numbers[:, slots]
        for number in np.flatnonzero(~is_plain).tolist():
            if (position := places[number]) != absent:
                out = X[:, columns.spans[number]]
                _encode_column(sheet, position, columns, number, day_first, dates, out)

    if not is_training:
        drift.warn_of_other_units(sheet.source, columns, X)
        is_empty = np.isnan(X[:, columns.starts]).all(axis=0) | _have_no_text(sheet, places)
        drift.warn_of_empty(sheet.source, columns, is_empty, n)
    if not columns.keeps_gaps and np.isnan(X.min()):
        _fill(sheet, columns, places, X)
    return X


def _encode_column(
    sheet: Sheet,
    position: int,
    columns: Columns,
    number: int,
    day_first: bool | None,
    dates: dict[str, Array],
    out: Array,
) -> None:
    """Into `out`, for one of `columns.features`. `dates` collects the days of each column."""
    column = columns.features[number]
    if column.kind == "number":
        out[:, 0] = cells.as_numbers(sheet, position)
    elif column.kind == "time":
        out[:, 0] = cells.as_hours(sheet, position, column.minutes_first)
    elif column.kind == "date":
        days = dates[column.name] = _days(sheet, position, column, day_first)
        out.T[:] = [days, *make_parts(column.parts, days, dates)]
    elif column.kind == "vector":
        out[:] = cells.as_vectors(sheet, position, column.n_block)
    elif column.kind == "mixed":
        _numbers_and_words(sheet, position, column, out)
    elif not (column.is_spelt or column.is_kept_as_text):
        _one_hot(sheet, position, column, out)
    if column.is_spelt:
        values, codes = text_to_spell(sheet, position)
        table = Spelling.of(columns, number).features(values, column)
        out[:, -table.shape[1] :] = table[codes]


def text_to_spell(sheet: Sheet, position: int) -> tuple[list[str], Array]:
    """The values that are in use, and each row's number among them."""
    values, codes, _ = sheet.as_text(position).with_gaps()
    is_used = np.bincount(codes, minlength=len(values)) > 0
    return list(compress(values, is_used)), (is_used.cumsum() - 1)[codes]


def _days(sheet: Sheet, position: int, column: Column, asked: bool | None) -> Array:
    trained = {True: _dates.DAY_FIRST, False: _dates.MONTH_FIRST, None: None}[column.day_first]
    trained = _dates.YEAR_FIRST if column.year_first else trained
    days, order = cells.as_dates(sheet, position, asked, trained)
    if trained not in (None, order):
        warn(
            f"{sheet.source}: the dates in {column.name!r} were read with the {order} first, "
            "unlike those in training."
        )
    return days


def _numbers_and_words(sheet: Sheet, position: int, column: Column, out: Array) -> None:
    count, decimal = 1 + len(column.parts), column.decimal or "."
    if position in sheet.texts:
        decimal = decimal_among_words(sheet.texts[position].values[:1000], decimal)
    out[:, :count], (words, codes, _) = cells.as_numbers_and_words(sheet, position, decimal, count)
    if column.is_spelt:
        return
    is_new = np.array([word not in ("#", "", *column.words) for word in words])[codes]
    cells.warn_of_new_words(sheet, position, is_new, "a number or a word that training saw")
    out[is_new, :count] = np.nan
    table = [[word == category for category in column.categories] for word in words]
    out[:, count:] = np.array(table)[codes]


def _one_hot(sheet: Sheet, position: int, column: Column, out: Array) -> None:
    values, codes, _ = sheet.as_text(position)
    if set(values) <= set(column.categories):  # the usual case, and a quicker one
        out[np.arange(len(out)), cells.places_among(column.categories, values)[codes]] = 1
        return
    places, is_gap = find_values(column, values)
    out[:] = flags(column, values, places, is_gap)[codes]
    if (is_unseen := (places < 0) & ~is_gap).any():
        unseen = [values[i] for i in np.flatnonzero(is_unseen)]
        drift.warn_of_unseen(sheet.source, column.name, unseen, is_unseen[codes].mean())


def _have_no_text(sheet: Sheet, places: list[int]) -> Array:
    """A spelling has no NaN to show it."""
    empty = [
        i for i, text in sheet.texts.items() if not any(text.values) and i not in sheet.vectors
    ]
    return np.isin(places, empty) if empty else np.zeros(len(places), bool)


def _fill(sheet: Sheet, columns: Columns, places: list[int], X: Array) -> None:
    """In place: give each gap the training rows' median, or their commonest category."""
    has_gaps = np.isnan(X.min(axis=0))
    for number, (column, span) in enumerate(zip(columns.features, columns.spans, strict=True)):
        if not has_gaps[span].any():
            continue
        holes, fills = np.isnan(X[:, span]), np.zeros(column.width)
        if column.kind == "vector":
            fills = columns.arrays[f"{number}.mean"]
        elif column.fill is None:
            where = sheet.where(int(holes.any(axis=1).argmax()), places[number])
            raise ValueError(f"{where}: a value is missing, and the model has none to fill in.")
        elif column.kind in MEASURED:
            fills[: 1 + len(column.parts)] = column.fill, *column.part_fills
        else:
            fills[column.categories.index(str(column.fill))] = 1
        np.copyto(X[:, span], fills, where=holes, casting="unsafe")


def with_added_values(sheet: Sheet, columns: Columns, positions: dict[str, int]) -> Columns:
    """The columns, once they know the new categories in rows that `add` brings."""
    changed = {}
    for number, column in enumerate(columns.features):
        if column.kind != "text":
            continue
        text = sheet.as_text(positions[column.name])
        if new := _new_values(text, columns, number):
            changed[column.name] = replace(column, added=(*column.added, *new))
    if not changed:
        return columns
    return replace(columns, columns=tuple(changed.get(c.name, c) for c in columns.columns))


def _new_values(text: Text, columns: Columns, number: int) -> list[str]:
    column, (values, codes, _) = columns.features[number], text
    counts = np.bincount(codes, minlength=len(values))
    places, is_gap = find_values(column, values)
    is_new = (places < 0) & ~is_gap & (counts > 0)
    if column.is_spelt:
        is_new &= (counts >= _LEAST_ADDED) & ~Spelling.of(columns, number).knows(values)
    return sorted(values[i] for i in np.flatnonzero(is_new))
