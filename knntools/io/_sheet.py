"""A table's cells, read but not yet encoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import check_memory
from .._utils.sparse import is_sparse
from ._numbers import Notation, is_blank

OTHER_USES = "name the column in --drop to leave it out, or in --text if it holds categories"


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
    lines: Array | None = None  # where each row is in a text file
    notation: Notation = field(default_factory=Notation)
    is_libsvm: bool = False  # so a column that is not there holds zeros
    categorical: frozenset[int] = frozenset()  # columns that the file declares to be categories

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + len(self.texts)

    def slot(self, position: int) -> int:
        """Where that column is in `numbers`."""
        return position - sum(other < position for other in self.texts)

    def where(self, row: int, position: int) -> str:
        line = row if self.lines is None else int(self.lines[row])
        return locate(self.source, line, self.names, position)

    def column(self, position: int) -> Array:
        slot = self.slot(position)
        return made_dense(self.source, self.numbers[:, slot : slot + 1])[:, 0]

    def as_text(self, position: int) -> Text:
        return self.texts.get(position) or Text.of(self.column(position))


def tidy_cells(cells: list[str]) -> Array:
    return Text.tidy(cells, np.arange(len(cells))).cells()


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
    advice = "set --decimal" if other else OTHER_USES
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
