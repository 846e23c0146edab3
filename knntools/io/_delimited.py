"""Read delimited text, a megabyte at a time.

NumPy's parser reads any stretch that is clean. Where it fails, the slow one reads that stretch
again, and either makes sense of it or names the cell that is at fault.
"""

import itertools
import math
import string
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import listed, warn
from ._layout import SPACES, Layout, Options, find_layout, fitted, split_rows
from ._numbers import looks_like_number
from ._sheet import Sheet, Text, TextPositions, key, locate, not_a_number

_SAMPLE, _CHUNK = 2**16, 2**20  # characters to find the layout from, and to parse at a time
_FOOTER = 10  # lines at the end that may be notes
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}

Codes = dict[int, dict[str, int]]  # for each column of text, a number for each of its values


def read_delimited(source: str, file: TextIO, options: Options, as_text: TextPositions) -> Sheet:
    head = file.readlines(_SAMPLE)
    head += itertools.islice(file, max(0, 30 - len(head)))
    layout = find_layout(source, head, options)
    if layout.titles:
        warn(f"{source}: skipped {layout.titles} row(s) of titles or units above the data.")
    numeric = set(layout.numeric) - as_text(layout.names, layout.width)
    codes: Codes = {
        i: defaultdict(itertools.count().__next__) for i in range(layout.width) if i not in numeric
    }

    numbers = bytearray()  # it grows in place, where joining parts would need twice the memory
    texts, row_lines, first = [], [], layout.first_line
    for lines in _chunks(source, head[first - 1 :], file, layout, codes):
        cells, where = _parse_quickly(lines, first, layout, codes) or _parse_slowly(
            source, lines, first, layout, codes
        )
        numbers += cells.take(sorted(numeric), axis=1).tobytes()
        texts.append(cells[:, list(codes)].astype(np.int32))
        row_lines.append(where)
        first += len(lines)
    if not len(where := np.hstack(row_lines)):
        raise ValueError(f"{source} has no rows of data.")
    columns = zip(codes.items(), np.vstack(texts).T, strict=True)
    tidy = {i: Text.tidy(list(values), column) for (i, values), column in columns}
    table = np.frombuffer(numbers).reshape(len(where), len(numeric))
    return Sheet(source, table, tidy, layout.names, lines=where, notation=layout.notation)


def _chunks(
    source: str, lines: list[str], file: TextIO, layout: Layout, codes: Codes
) -> Iterator[list[str]]:
    """Lists of lines that never end within quotes, and without any notes below the table."""
    while more := file.readlines(_CHUNK):
        cut = len(lines) - _FOOTER
        if cut > 0 and ('"' not in (text := "".join(lines[:cut])) or text.count('"') % 2 == 0):
            yield lines[:cut]
            del lines[:cut]
        lines += more

    notes: list[str] = []
    for _ in range(min(_FOOTER, len(lines) - 1)):
        if lines[-1].count('"') % 2:
            break
        rows = list(split_rows(source, lines[-1:], layout.delimiter))
        if rows and not _is_note(rows[0].cells, lines, layout, codes):
            break
        notes[:0] = [lines[-1].strip()[:40]] * len(rows)
        lines.pop()
    if notes:
        warn(f"{source}: skipped {len(notes)} row(s) below the table: {listed(notes)}.")
    yield lines


def _is_note(cells: list[str], lines: list[str], layout: Layout, codes: Codes) -> bool:
    """Whether the last line is a total, or a few words, in place of a row of data."""
    word = next(cell for cell in cells if cell)
    # A value that other rows have is data, whatever it says.
    if any(word in values for values in codes.values()) or sum(word in line for line in lines) > 1:
        return False
    if key(word).rstrip(":") in _SUMMARIES:
        return True
    if layout.delimiter == SPACES:
        return len(cells) != layout.width and not any(map(looks_like_number, cells))
    is_sparse = layout.width > 2 or len(cells) < layout.width
    return is_sparse and not any(cells[1:]) and not looks_like_number(word)


def _parse_quickly(
    lines: list[str], first: int, layout: Layout, codes: Codes
) -> tuple[Array, Array] | None:
    text = "".join(lines)
    # NumPy takes a quote after a space as it stands, and keeps rows of empty cells.
    if (
        len(codes) == layout.width
        or not text.strip(layout.delimiter + string.whitespace)
        or (layout.delimiter != SPACES and '"' in text and ' "' in text)
    ):
        return None
    if lines[0].endswith(f"{layout.delimiter}\n"):
        lines = [line.removesuffix(f"{layout.delimiter}\n") for line in lines]
    converters: dict[Any, Callable[..., int]] = {
        i: values.__getitem__ for i, values in codes.items()
    }
    if layout.notation.decimal == ",":
        if "." in text or layout.delimiter == ",":
            return None
        lines = [line.replace(",", ".") for line in lines]
        converters = {i: lambda cell, f=f: f(cell.replace(".", ",")) for i, f in converters.items()}
    delimiter = None if layout.delimiter == SPACES else layout.delimiter
    try:
        cells = np.loadtxt(
            lines, delimiter=delimiter, converters=converters, comments=None, quotechar='"', ndmin=2
        )
    except ValueError:
        return None
    if cells.shape != (len(lines), layout.width) or (np.abs(cells) > 1e150).any():
        return None
    return cells, np.arange(first, first + len(lines))


def _parse_slowly(
    source: str, lines: list[str], first: int, layout: Layout, codes: Codes
) -> tuple[Array, Array]:
    rows, where = [], []
    known: dict[str, float | None] = {}
    for line, cells in split_rows(source, lines, layout.delimiter, first):
        cells = fitted(cells, layout.width, layout.delimiter)
        if any(
            "\n" in cell and cell.count(layout.delimiter) >= max(layout.width - 1, 1)
            for cell in cells
        ):
            raise ValueError(
                f"{source}, row {line}: a quote is left open, and takes in later rows."
            )
        if cells[0].startswith("#") and (
            len(cells) != layout.width or (cells[0][1:2] == " " and 0 not in codes)
        ):
            continue  # a comment
        if len(cells) != layout.width:
            raise ValueError(
                f"{source}, row {line}: it has {len(cells)} cell(s), but the table has "
                f"{layout.width} columns. Correct it, or set --delimiter if that was misjudged."
            )
        row = [math.nan] * len(cells)
        for i, cell in enumerate(cells):
            if i in codes:
                row[i] = codes[i][cell]
                continue
            if cell not in known:
                known[cell] = layout.notation.parse(cell)
            if (number := known[cell]) is None:
                raise not_a_number(locate(source, line, layout.names, i), cell, layout.notation)
            row[i] = number
        rows.append(row)
        where.append(line)
    return np.array(rows).reshape(-1, layout.width), np.array(where, dtype=np.intp)
