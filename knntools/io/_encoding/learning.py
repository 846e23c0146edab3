"""Learn from training rows how each column is to become numbers."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._utils.arrays import Array, Matrix, sample_rows
from ..._utils.checks import listed, warn
from ..._utils.sparse import is_sparse
from .. import _dates
from .._columns import Column, Columns
from .._matching import unique_names
from .._numbers import decimal_among_words, is_blank
from .._request import Roles
from .._sheet import Sheet, Text
from .._times import have_minutes_first
from . import calendar, cells
from .kinds import find_kind, is_identifier
from .spelling import Spelling

_MEDIAN_ROWS = 10_000  # fill values come from no more than these
_MOST_CATEGORIES = 40  # to have a flag each, if there are answers to take their place
_NARROW, _WIDE = 48, 128  # blocks of spelling: beside answers, and without them
_IDENTIFIER, _EMPTY = "it only identifies the rows", "it is empty"


class Purpose(NamedTuple):
    """What the model can use."""

    is_tabular: bool = False  # it learns from gaps, and from the parts of a date
    n_outputs: int = 0  # of a `Lesson`, if it learns from one
    keeps_text: bool = False  # it spells free text itself, and its rows may be two lists, joined


def learn_columns(
    sheet: Sheet, rows: Array, roles: Roles, day_first: bool | None, purpose: Purpose
) -> Columns:
    """From those rows of the sheet."""
    names = unique_names(sheet.names, sheet.width)
    numbers = sheet.numbers if len(rows) == sheet.numbers.shape[0] else sheet.numbers[rows]
    decimal = sheet.notation.decimal if sheet.notation.unusual else None
    measures, columns, dates = _measure(numbers), [], dict[str, Array]()
    for position, name in enumerate(names):
        is_forced = position in roles.text
        if position == roles.label:
            column = Column(name, "label")
        elif position in roles.dropped:
            column = Column(name, "unused", reason="it was dropped")  # unread: it may hold anything
        elif is_forced or (kind := find_kind(sheet, position)) == "text":
            column = _learn_text(sheet, position, name, rows, purpose, is_forced)
        elif is_identifier(sheet, position, kind, rows, purpose.keeps_text):
            column = Column(name, "unused", reason=_IDENTIFIER)
        elif position not in sheet.texts:
            column = Column(name, "number", decimal=decimal, **measures[sheet.slot(position)])
        elif kind == "number":
            values = cells.as_numbers(sheet, position)[rows, None]
            column = Column(name, kind, decimal=decimal, **_measure(values)[0])
        elif kind == "date":
            column = _learn_dates(sheet, position, name, rows, day_first, purpose, dates)
        elif kind == "time":
            minutes_first = have_minutes_first(sheet.texts[position].values)
            hours = cells.as_hours(sheet, position, minutes_first)[rows, None]
            column = Column(name, kind, minutes_first=minutes_first, **_measure(hours)[0])
        elif kind == "vector":
            column = Column(name, kind, n_block=_vector_width(sheet, position))
        else:
            column = _learn_mixed(sheet, position, name, rows, purpose)
        if column.is_spelt and purpose.keeps_text:
            column = Column(name, "text", gaps=column.gaps, is_kept_as_text=True)
        is_empty = column.kind in ("number", "date", "time", "mixed") and column.fill is None
        columns.append(Column(name, "unused", reason=_EMPTY) if is_empty else column)

    _warn_of_left_out(sheet, columns)
    if (n_used := sum(column.width > 0 for column in columns)) == 0:
        option = "" if sheet.lines is None or sheet.is_libsvm else " Is --delimiter right?"
        raise ValueError(f"{sheet.source} has no columns to learn from.{option}")
    n_answers = purpose.n_outputs * min(n_used, 2)  # alone, and among the others
    columns = [replace(c, n_answers=n_answers) if c.is_spelt else c for c in columns]
    learned = Columns(tuple(columns), sheet.names is not None, purpose.is_tabular)
    return replace(learned, arrays=_learn_arrays(sheet, learned, rows))


def _measure(X: Matrix) -> list[dict[str, Any]]:
    """For each column: its median, its range and its chance of a gap. Nothing if it is empty."""
    n, width = X.shape
    sample = X[sample_rows(n, _MEDIAN_ROWS)].astype(np.float64)
    if is_sparse(X):
        lows, highs = (ends.toarray().ravel() for ends in (X.min(axis=0), X.max(axis=0)))
        medians, gaps = np.zeros((2, width))
        full = np.flatnonzero(2 * np.bincount(sample.indices) >= sample.shape[0])  # or it is 0
        medians[full] = np.median(sample[:, full].toarray(), axis=0)
    else:
        lows, highs, gaps = np.fmin.reduce(X), np.fmax.reduce(X), np.isnan(sample).sum(axis=0)
        medians = np.median(sample, axis=0) if width else np.empty(0)
        for j in np.flatnonzero((gaps > 0) & ~np.isnan(lows)):
            medians[j] = np.nanmedian(sample[:, j] if gaps[j] < len(sample) else X[:, j])
    table = np.array([medians, lows, highs, _chance(gaps, sample.shape[0])], float).T.tolist()
    names = "fill", "low", "high", "gaps"
    return [dict(zip(names, row, strict=True)) if row[1] == row[1] else {} for row in table]


def _chance(n_gaps: Any, n_rows: int) -> Any:
    return (n_gaps + 1) / (n_rows + 2)


def _with_parts(column: Column, parts: tuple[str, ...], table: Array) -> Column:
    """`table` has the column's own number, and then its parts. One that is empty gets 0."""
    own, *others = _measure(table)
    fills = tuple(each.get("fill", 0.0) for each in others)
    return replace(column, parts=parts, part_fills=fills, **own)


def _learn_dates(
    sheet: Sheet,
    position: int,
    name: str,
    rows: Array,
    day_first: bool | None,
    purpose: Purpose,
    earlier: dict[str, Array],
) -> Column:
    days, order = cells.as_dates(sheet, position, day_first)
    if np.isnan(days := days[rows]).all():
        return Column(name, "date")
    column = Column(name, "date", year_first=order == _dates.YEAR_FIRST)
    column = replace(column, day_first=None if order is None else order == _dates.DAY_FIRST)
    parts = calendar.choose_parts(days, list(earlier)) if purpose.is_tabular else ()
    table = np.column_stack([days, *calendar.make_parts(parts, days, earlier)])
    earlier[name] = days
    return replace(_with_parts(column, parts, table), in_order=calendar.are_in_order(days))


def _learn_mixed(sheet: Sheet, position: int, name: str, rows: Array, purpose: Purpose) -> Column:
    decimal = decimal_among_words(sheet.texts[position].values[:1000], sheet.notation.decimal)
    table, words = cells.as_numbers_and_words(sheet, position, decimal, 2)
    parts: tuple[str, ...] = ("second number",)
    if np.isnan(table[rows, 1]).mean() > 0.9:
        parts, (table, words) = (), cells.as_numbers_and_words(sheet, position, decimal, 1)
    column = _with_parts(Column(name, "mixed", decimal=decimal), parts, table[rows])

    counts = _counts(words, rows)
    known = tuple(word for word in counts if word != "#")
    # Where many words come only once, later rows will bring others.
    if len(known) > _MOST_CATEGORIES or sum(counts[word] == 1 for word in known) > 10:
        return replace(column, n_block=_block_width(len(rows), purpose))
    plain, total = counts.get("#", 0), sum(counts.values())
    if total - plain <= min(max(2, total / 50), plain):  # so few that they may be slips
        for row in rows[np.isin(words.codes[rows], [words.values.index(w) for w in known])][:1]:
            values, codes, _ = sheet.texts[position]
            warn(
                f"{sheet.where(row, position)}: {values[codes[row]][:60]!r} stands among plain "
                "numbers. It is kept as a word, beside any number that starts it. Is it a slip?"
            )
    return replace(column, words=known, categories=known if len(counts) > 1 else ())


def _learn_text(
    sheet: Sheet, position: int, name: str, rows: Array, purpose: Purpose, is_forced: bool
) -> Column:
    is_declared = is_forced or position in sheet.categorical
    if not (counts := _counts(sheet.as_text(position).with_gaps(), rows)):
        return Column(name, "unused", reason=_EMPTY)
    if not is_forced and is_identifier(sheet, position, "text", rows, purpose.keeps_text):
        return Column(name, "unused", reason=_IDENTIFIER)
    total = sum(counts.values())
    column = Column(name, "text", gaps=_chance(len(rows) - total, len(rows)))
    # Names that are to be matched come about twice each, and so are no categories.
    repeats = is_declared or len(counts) <= (total / 4 if purpose.keeps_text else max(total / 2, 3))
    if not repeats or len(counts) > (_MOST_CATEGORIES if purpose.n_outputs else _WIDE):
        return replace(column, n_block=_block_width(len(counts), purpose))
    cells.warn_of_look_alikes(sheet.source, f"values of {name!r}", counts)
    commonest = max(counts, key=counts.__getitem__)
    return replace(column, fill=commonest, categories=tuple(counts), places_unseen=True)


def _counts(text: Text, rows: Array) -> dict[str, int]:
    """Of each value that those rows have, in sorted order."""
    counts = np.bincount(text.codes[rows], minlength=len(text.values)).tolist()
    return {v: n for v, n in sorted(zip(text.values, counts, strict=True)) if v and n}


def _block_width(n_values: int, purpose: Purpose) -> int:
    return min(_NARROW if purpose.n_outputs else _WIDE, 2 * n_values)


def _vector_width(sheet: Sheet, position: int) -> int:
    if position in sheet.vectors:
        return sheet.vectors[position].shape[1]
    first = next(value for value in sheet.texts[position].values if not is_blank(value))
    return len(first[1:-1].replace(",", " ").split())


def _learn_arrays(sheet: Sheet, columns: Columns, rows: Array) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    positions = [i for i, column in enumerate(columns.columns) if column.width]
    for number, (column, position) in enumerate(zip(columns.features, positions, strict=True)):
        if column.kind == "vector":
            vectors = cells.as_vectors(sheet, position, column.n_block)[rows]
            arrays[f"{number}.mean"] = np.ma.masked_invalid(vectors).mean(axis=0).filled(0)
        elif column.is_spelt:
            text = sheet.as_text(position).with_gaps()
            counts = _counts(text, rows)
            counts |= {"": gaps} if (gaps := len(rows) - sum(counts.values())) else {}
            spelling = Spelling.learn(list(counts), np.array(list(counts.values())), column)
            arrays |= spelling.as_arrays(number)
    return arrays


def _warn_of_left_out(sheet: Sheet, columns: list[Column]) -> None:
    if names := [column.name for column in columns if column.reason == _IDENTIFIER]:
        warn(f"{sheet.source}: left out {listed(names, 10)}, which only identifies the rows.")
    is_named = sheet.names or [""] * len(columns)
    if names := [
        c.name for c, n in zip(columns, is_named, strict=True) if c.reason == _EMPTY and n
    ]:
        warn(f"{sheet.source}: left out {listed(names, 10)}, which is empty.")
