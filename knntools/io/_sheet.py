"""A table's cells, read but not yet encoded."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import check_memory
from .._utils.sparse import is_sparse
from ._errors import NeedsOption
from ._numbers import Notation, is_blank

OTHER_USES = "name the column in --drop to leave it out, or in --text if it holds categories"


class Text(NamedTuple):
    """A column of text: row i holds values[codes[i]]. A missing value is "".

    A file may also write that as "NA" or "?". A typed table has nulls, so there "NA" is a value.
    """

    values: list[str]
    codes: Array
    is_typed: bool = False

    @classmethod
    def tidy(cls, values: Sequence[str], codes: Array, is_typed: bool = False) -> "Text":
        """Without stray spaces, and with each value that is in use listed once."""
        number: dict[str, int] = {}
        new_codes = np.zeros(len(values), dtype=np.intp)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            value = normalize("NFC", unquoted(values[code]))
            new_codes[code] = number.setdefault(value, len(number))
        return cls(list(number), new_codes[codes], is_typed)

    @classmethod
    def of(cls, cells: Iterable[str | None], is_typed: bool = False) -> "Text":
        values, codes, _ = cls.verbatim(cells)
        if all(value == normalize("NFC", unquoted(value)) for value in values):
            return cls(values, codes, is_typed)
        return cls.tidy(values, codes, is_typed)

    @classmethod
    def verbatim(cls, cells: Iterable[str | None]) -> "Text":
        number: dict[str, int] = {}
        codes = np.array([number.setdefault(cell or "", len(number)) for cell in cells], np.intp)
        return cls(list(number), codes, True)

    @classmethod
    def of_array(cls, column: Array) -> "Text":
        values, codes = np.unique(column, return_inverse=True)
        words = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in values.tolist()]
        whole = ".0" if column.dtype.kind == "f" else ""
        words = ["" if word != word else str(word).removesuffix(whole) for word in words]
        return cls.tidy(words, codes)

    def with_gaps(self) -> "Text":
        """With "" for every missing value. Among codes such as NZ and NL, NA is a country."""
        if self.is_typed or not any(value and is_blank(value) for value in self.values):
            return self
        words = [value for value in self.values if not is_blank(value)]
        are_codes = words and all(len(word) == 2 and word.isupper() for word in words)
        kept = ["" if is_blank(v) and not (are_codes and v == "NA") else v for v in self.values]
        number = {value: i for i, value in enumerate(dict.fromkeys(kept))}
        return Text(list(number), np.array([number[value] for value in kept])[self.codes], True)

    def cells(self) -> Array:
        """NumPy's strings would each take the room of the longest, so long ones are objects."""
        is_long = max(map(len, self.values)) > 64
        return np.array(self.values, object if is_long else str)[self.codes]


@dataclass
class Sheet:
    """Each column is in `texts`, by position, or else is the next column of `numbers`."""

    source: str
    numbers: Matrix  # NaN where a value is missing. It is sparse if the file is.
    texts: dict[int, Text] = field(default_factory=dict)
    names: list[str] | None = None
    labels: Array | None = None  # if the format keeps them apart from the columns
    lines: Array | None = None  # where each row is in a text file
    notation: Notation = field(default_factory=Notation)
    is_libsvm: bool = False  # so a column that is not there holds zeros
    categorical: frozenset[int] = frozenset()  # columns that the file declares to be categories
    vectors: dict[int, Array] = field(default_factory=dict)  # each of those has a blank in `texts`

    def take(self, rows: Array) -> "Sheet":
        """Only those rows. Each column still lists all its values, and so is of the same kind."""
        return replace(
            self,
            numbers=self.numbers[rows],
            texts={i: text._replace(codes=text.codes[rows]) for i, text in self.texts.items()},
            vectors={i: block[rows] for i, block in self.vectors.items()},
            lines=rows if self.lines is None else self.lines[rows],
        )

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + len(self.texts)

    def slot(self, position: int) -> int:
        """Where that column is in `numbers`."""
        return position - bisect_left(sorted(self.texts), position)

    def where(self, row: int, position: int) -> str:
        line = row if self.lines is None else int(self.lines[row])
        return locate(self.source, line, self.names, position)

    def column(self, position: int) -> Array:
        slot = self.slot(position)
        return made_dense(self.source, self.numbers[:, slot : slot + 1])[:, 0]

    def as_text(self, position: int) -> Text:
        return self.texts.get(position) or Text.of_array(self.column(position))


def made_dense(source: str, X: Matrix) -> Array:
    if not is_sparse(X):
        return X
    advice = "Keep it sparse (sparse=True in read_table), with no --text, or use fewer columns."
    check_memory(16 * math.prod(X.shape), f"Making {source} dense", advice)
    return X.toarray()


def locate(source: str, line: int, names: list[str] | None, position: int) -> str:
    column = names[position] if names and names[position] else position
    return f"{source}, row {line}, column {column!r}"


def not_a_number(where: str, cell: str, notation: Notation) -> ValueError:
    other = Notation("," if notation.decimal == "." else ".").parse(cell) is not None
    why = f", where the decimal mark is {notation.decimal!r}" * other
    problem = f"{where}: {cell.strip()[:60]!r} is not a finite number{why}. Correct it"
    return NeedsOption(problem, "set --decimal if that is wrong" if other else OTHER_USES)


def unquoted(cell: str) -> str:
    """Without the spaces around it, or the single quotes that Weka and MATLAB put there."""
    cell = cell.strip()
    return cell[1:-1].strip() if cell[:1] == "'" == cell[-1] and cell.count("'") == 2 else cell


def key(name: str) -> str:
    """What is left of a name when letter case and spacing are ignored."""
    return " ".join(normalize("NFKC", name).casefold().split())
