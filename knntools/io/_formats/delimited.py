"""Read delimited text, a megabyte at a time.

NumPy's parser reads any stretch that is clean. Where it fails, the slow one reads that stretch
again, and either makes sense of it or names the cell that is at fault.
"""

import csv
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import warn
from .._request import Request
from .._sheet import Sheet, Text
from .layout import (
    SPACES,
    Layout,
    filled_rows,
    find_layout,
    find_numbers,
    fitted,
    split_rows,
    too_long,
)
from .skipped_lines import data_lines, name_rows, warn_of_skipped
from .source import LONGEST_CELL

_SAMPLE, _CHUNK = 2**16, 2**20  # characters to find the layout from, and to parse at a time
_SINGLE_QUOTED = re.compile(r"""(?<![^,;\t|\n]) *'([^'"\n]*)' *(?![^,;\t|\n])""")

ValueNumbers = dict[int, dict[str, int]]  # for each column of text, a number for each of its values
LateWords = dict[int, dict[int, str]]  # for a column of numbers, the word in each line that has one


def read_delimited(source: str, file: TextIO, request: Request) -> Sheet:
    head = file.readlines(_SAMPLE)
    head += itertools.islice(file, max(0, 30 - len(head)))
    rest: Iterator[str] = file
    if _needs_single_quotes("".join(head)):
        head, rest = list(map(_double_quoted, head)), map(_double_quoted, file)
    layout = find_layout(source, head, request)
    return read_rows(data_lines(head, rest, layout, request), layout, request)


def _needs_single_quotes(text: str) -> bool:
    """Whether they protect a delimiter. Otherwise they are simply stripped from each cell."""
    return '"' not in text and any(set(c) & set(",;\t|") for c in _SINGLE_QUOTED.findall(text))


def _double_quoted(line: str) -> str:
    return _SINGLE_QUOTED.sub(r'"\1"', line)


def read_rows(lines: Iterator[str], layout: Layout, request: Request) -> Sheet:
    """Parse the lines of data, and report every line that has been skipped."""
    source, first = layout.source, layout.first_line
    roles = request.roles(source, layout.names, layout.width)
    numeric = sorted(set(layout.numeric) - roles.not_numbers)
    others = sorted(set(range(layout.width)) - set(numeric))
    codes: ValueNumbers = {i: defaultdict(itertools.count().__next__) for i in others}
    numbers = bytearray()  # it grows in place, where joining parts would need twice the memory
    texts, row_lines, n_lines = [], [], 100
    empty: list[int] = []
    words: LateWords = defaultdict(dict)
    while chunk := list(itertools.islice(lines, n_lines)):
        text = "".join(chunk)
        n_lines = 1 + _CHUNK * len(chunk) // len(text)
        # The first number with a point or a comma may come after any number of whole ones.
        if not layout.notation.settled and layout.delimiter != "," and re.search(r"[.,]\d", text):
            rows = filled_rows(source, chunk, layout.delimiter, first)
            _, layout.notation = find_numbers(source, rows, layout.width, layout.delimiter, request)
        cells, where = _parse_quickly(chunk, text, first, layout, codes) or _parse_slowly(
            chunk, lines, first, layout, codes, words, empty if request.columns else None
        )
        numbers += cells.take(numeric, axis=1).tobytes()
        texts.append(cells[:, list(codes)].astype(np.int32))
        row_lines.append(where)
        first += len(chunk)
    if not sum(map(len, row_lines)):
        raise ValueError(f"{source} has no rows of data.")
    warn_of_skipped(source, layout.skipped)
    if empty:
        warn(f"{source}: every cell is empty in {name_rows(empty)}. Each still counts as a row.")
    where = np.hstack(row_lines)
    table = np.frombuffer(numbers).reshape(len(where), len(numeric))
    sheet = Sheet(source, table, {}, layout.names, lines=where, notation=layout.notation)
    for (i, values), column in zip(codes.items(), np.vstack(texts).T, strict=True):
        if len(longest := max(values, key=len)) > LONGEST_CELL:
            raise too_long(sheet.where(int((column == values[longest]).argmax()), i))
        exact = Text([value.strip() for value in values], column, True)
        sheet.texts[i] = exact if i in roles.aside else Text.tidy(list(values), column)
    for i, found in words.items():
        sheet.texts[i] = _with_words(table[:, numeric.index(i)], found, where, layout)
    if words:
        sheet.numbers = np.delete(table, [numeric.index(i) for i in words], axis=1)
    return sheet


def _with_words(numbers: Array, words: dict[int, str], lines: Array, layout: Layout) -> Text:
    """A column that began as plain numbers, as the text that it has turned out to be."""
    values, codes, _ = Text.of_array(numbers)
    values = [value.replace(".", layout.notation.decimal) for value in values]
    codes[np.searchsorted(lines, list(words))] = len(values) + np.arange(len(words))
    return Text.tidy([*values, *words.values()], codes)


def _parse_quickly(
    lines: list[str], text: str, first: int, layout: Layout, codes: ValueNumbers
) -> tuple[Array, Array] | None:
    # NumPy takes a quote after a space as it stands, and keeps rows of empty cells.
    if len(codes) == layout.width or not text.strip(f"{layout.delimiter} \t\n"):
        return None
    if '"' in text and (
        lines[-1].count('"') % 2  # the last cell may go on in the next line
        or (layout.delimiter != SPACES and _has_quote_after_space(text, layout.delimiter))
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


def _has_quote_after_space(text: str, delimiter: str) -> bool:
    return ' "' in text and bool(re.search(f'[\n{re.escape(delimiter)}] +"', f"\n{text}"))


def _parse_slowly(
    lines: list[str],
    rest: Iterator[str],
    first: int,
    layout: Layout,
    codes: ValueNumbers,
    words: LateWords,
    empty: list[int] | None,
) -> tuple[Array, Array]:
    """If the lines end within quotes, more are moved to them from `rest`.

    A row of empty cells is kept and noted in `empty`, or skipped if that is None.
    """

    def continued() -> Iterator[str]:
        yield from lines
        for line in rest:
            lines.append(line)
            yield line

    source, rows, where = layout.source, [], []
    parse = functools.cache(layout.notation.parse)
    reader, end = split_rows(source, continued(), layout.delimiter, first), first - 1
    while end < first + len(lines) - 1:
        line, cells, end = next(reader)
        cells = fitted(cells, layout.width, layout.delimiter)
        if end > line:
            _check_quotes(line, lines[line - first : end + 1 - first], layout)
        if not any(cells):
            if len(cells) < 2 and not lines[line - first].strip():
                continue  # a blank line
            if empty is None or len(cells) != layout.width:
                layout.skipped[line] = lines[line - first]
                continue
            empty.append(line)
        if cells[0].startswith("#") and (
            len(cells) != layout.width or (cells[0][1:2] == " " and 0 not in codes)
        ):
            layout.skipped[line] = lines[line - first]  # a comment
            continue
        if cells == layout.names and layout.numeric:  # where two files were joined
            layout.skipped[line] = lines[line - first]
            continue
        if len(cells) != layout.width:
            raise ValueError(
                f"{source}, row {line}: it has {len(cells)} cell(s), but the table has "
                f"{layout.width} columns. Correct it, or set --delimiter if that was misjudged."
            )
        row = [codes[i][cell] if i in codes else parse(cell) for i, cell in enumerate(cells)]
        if None in row:
            for i in (i for i, number in enumerate(row) if number is None):
                words[i][line] = cells[i]
        rows.append(row)
        where.append(line)
    return np.array(rows, float).reshape(-1, layout.width), np.array(where, dtype=np.intp)


def _check_quotes(line: int, lines: list[str], layout: Layout) -> None:
    """A row of several lines has either a cell with line breaks, or a quote that is a slip."""
    # The strict reader would also object to a space after a closing quote.
    tight = [re.sub(f'" +(?={re.escape(layout.delimiter)}|$)', '"', text) for text in lines]
    try:
        list(csv.reader(tight, delimiter=layout.delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError(
            f"{layout.source}, row {line}: a quote is left open, and takes in later rows."
        ) from None
    if all(text.count(layout.delimiter) == layout.width - 1 for text in lines):
        warn(
            f"{layout.source}: quotes join {name_rows(range(line, line + len(lines)))} into one "
            "row, though each looks like a row of its own. Is a quote left open?"
        )
