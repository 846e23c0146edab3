"""A file's cells, read but not yet encoded; and the ways in which a user names a column."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import check_memory, listed, warn
from .._utils.sparse import is_sparse
from ._dates import parse_date, possible_orders
from ._numbers import Notation, is_blank

NameOrPosition = str | int  # of a column

_BOOLEANS = {"true": 1.0, "false": 0.0, "": math.nan}  # for a model that learned them as numbers
_OTHER_USES = "name the column in --drop to leave it out, or in --text if it holds categories"


class Text(NamedTuple):
    """A column of text: row i holds values[codes[i]]. A missing value is ""."""

    values: list[str]
    codes: Array

    @classmethod
    def tidy(cls, values: Sequence[str], codes: Array) -> "Text":
        """Without stray spaces, and with each value that is in use listed once."""
        number: dict[str, int] = {}
        new_codes = np.zeros(len(values), dtype=np.intp)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            value = unquoted(values[code])
            value = "" if is_blank(value) else normalize("NFC", value)
            new_codes[code] = number.setdefault(value, len(number))
        return cls(list(number), new_codes[codes])

    @classmethod
    def of(cls, column: Array) -> "Text":
        values, codes = np.unique(column, return_inverse=True)
        words = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values.tolist()]
        whole = ".0" if column.dtype.kind == "f" else ""
        return cls.tidy([str(word).removesuffix(whole) for word in words], codes)

    def cells(self) -> Array:
        return np.array(self.values)[self.codes]


@dataclass
class Sheet:
    """Each column is in `texts`, by position, or else is the next column of `numbers`."""

    source: str
    numbers: Matrix  # NaN where a value is missing. It is sparse if the file is.
    texts: dict[int, Text] = field(default_factory=dict)
    names: list[str] | None = None
    labels: Array | None = None  # if the format keeps them apart from the columns
    label_name: str | None = None
    lines: Array | None = None  # where each row is in a text file
    notation: Notation = field(default_factory=Notation)
    sparse: bool = False  # a column that is not there holds zeros
    categorical: frozenset[int] = frozenset()  # columns that the file declares to be categories
    day_first: bool | None = None  # as the user has said

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + len(self.texts)

    def slot(self, position: int) -> int:
        return position - sum(other < position for other in self.texts)

    def where(self, row: int, position: int) -> str:
        line = row if self.lines is None else int(self.lines[row])
        return locate(self.source, line, self.names, position)

    def _column(self, position: int) -> Array:
        slot = self.slot(position)
        return made_dense(self.source, self.numbers[:, slot : slot + 1])[:, 0]

    def as_text(self, position: int) -> Text:
        return self.texts.get(position) or Text.of(self._column(position))

    def as_numbers(self, position: int) -> Array:
        if position not in self.texts:
            return self._column(position)
        values, codes = self.texts[position]
        numbers = [self.notation.parse(value) for value in values]
        if {value.lower() for value in values} <= _BOOLEANS.keys():
            numbers = [_BOOLEANS[value.lower()] for value in values]
        if (row := _first_row([number is None for number in numbers], codes)) is not None:
            raise not_a_number(self.where(row, position), values[codes[row]], self.notation)
        return np.array(numbers)[codes]

    def as_dates(self, position: int, day_first: bool | None) -> Array:
        values, codes = self.as_text(position)
        days = [parse_date(value, day_first) if value else math.nan for value in values]
        if (row := _first_row([day is None for day in days], codes)) is not None:
            order = {True: " with the day first", False: " with the month first", None: ""}
            raise ValueError(
                f"{self.where(row, position)}: {values[codes[row]][:60]!r} is not a date"
                f"{order[day_first]}. Correct it, or {_OTHER_USES}."
            )
        return np.array(days)[codes]

    def date_order(self, position: int, trained: bool | None = None) -> bool | None:
        """Whether the day comes before the month: by the user, the cells, or else by training."""
        if self.day_first is not None:
            return self.day_first
        values, codes = self.as_text(position)
        orders = [possible_orders(value) for value in values]
        for_day, for_month = orders.count((True,)), orders.count((False,))
        if for_day or for_month:
            return for_day >= for_month
        row = _first_row([len(order) == 2 for order in orders], codes)
        if row is not None and trained is None:
            raise ValueError(
                f"{self.where(row, position)}: the date {values[codes[row]]!r} could have the day "
                "or the month first. Say which with --day-first yes or --day-first no, or write "
                "the dates like 2024-12-31."
            )
        return trained


def made_dense(source: str, X: Matrix) -> Array:
    if not is_sparse(X):
        return X
    advice = "Keep it sparse (sparse=True in read_table), with no --text, or use fewer columns."
    check_memory(16 * math.prod(X.shape), f"Making {source} dense", advice)
    return X.toarray()


def _first_row(flags: list[bool], codes: Array) -> int | None:
    """The first row whose value is flagged."""
    return int(np.array(flags)[codes].argmax()) if any(flags) else None


# Given a text file's header (if any) and width, the positions whose cells must be kept as text.
TextPositions = Callable[[list[str] | None, int], set[int]]


def locate(source: str, line: int, names: list[str] | None, position: int) -> str:
    column = names[position] if names and names[position] else position
    return f"{source}, row {line}, column {column!r}"


def not_a_number(where: str, cell: str, notation: Notation) -> ValueError:
    other = Notation("," if notation.decimal == "." else ".").parse(cell) is not None
    advice = "set --decimal" if other else _OTHER_USES
    return ValueError(
        f"{where}: {cell.strip()[:60]!r} is not a finite number. Correct it, or {advice}."
    )


def unquoted(cell: str) -> str:
    """Without the spaces around it, or the single quotes that Weka and MATLAB put there."""
    cell = cell.strip()
    return cell[1:-1].strip() if cell[:1] == "'" == cell[-1] and cell.count("'") == 2 else cell


def key(name: str) -> str:
    """What is left of a name when letter case and spacing are ignored."""
    return " ".join(normalize("NFKC", name).casefold().split())


def value_key(value: object) -> object:
    """The same for two spellings of one value, such as "+1" and "1.0", or "Yes." and "yes"."""
    number = Notation().parse(text := unquoted(str(value)))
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


def is_position(reference: NameOrPosition) -> bool:
    return not isinstance(reference, str) or bool(re.fullmatch(r"\s*-?[0-9]{1,9}\s*", reference))


def find_column(source: str, reference: NameOrPosition, names: list[str] | None, width: int) -> int:
    named = []
    if isinstance(reference, str) and names:
        named = [i for i, name in enumerate(names) if name == reference]
        named = named or [i for i, name in enumerate(names) if key(name) == key(reference)]
    counted = (
        [int(reference) % width]
        if is_position(reference) and -width <= int(reference) < width
        else []
    )
    if len(found := sorted({*named, *counted})) == 1:
        return found[0]
    if found:
        raise ValueError(
            f"{source}: {reference!r} could mean more than one column. Give its position from the "
            f"end: {' or '.join(str(i - width) for i in found)}."
        )
    known = f"Its columns are {listed(names, 30)}" if names else "It has no header"
    raise ValueError(
        f"{source} has no column {reference!r}. {known}; positions run from 0 to {width - 1}."
    )
