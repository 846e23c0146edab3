"""Work out, from its first lines, how a delimited text file is laid out."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._utils.checks import warn
from .._dates import is_date
from .._numbers import Notation, find_notation, is_blank, looks_like_number, mostly_numbers
from .._request import Request
from .._sheet import key, unquoted
from .source import LONGEST_CELL

_MOST_COLUMNS = 1_000_000
SPACES = " "  # as a delimiter, any run of spaces and tabs
_DELIMITERS = "\t", ";", "|", ",", SPACES  # in order of preference


class Row(NamedTuple):
    line: int  # where it starts, counting from 1
    cells: list[str]
    end: int  # its last line, since a quoted cell may hold several

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass
class Layout:
    """What is known of a file so far. The last three fields may change as more of it is read."""

    source: str
    delimiter: str
    width: int
    names: list[str] | None
    numeric: list[int]  # columns whose first rows hold nothing but numbers
    header_line: int  # 0 if there is none
    first_line: int  # of the data
    notation: Notation
    skipped: dict[int, str] = field(default_factory=dict)  # lines that are not data, by number


def split_rows(source: str, lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[Row]:
    """Every row, with its cells stripped. No line is taken before it is needed."""
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first
    try:
        for cells in reader:
            cells = [unquoted(cell) if "'" in cell else cell.strip() for cell in cells]
            yield Row(line, cells, first + reader.line_num - 1)
            line = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(f"{source}, row {line}") from None
        raise ValueError(f"{source}, row {line}: {error}. Is a quote left open?") from None


def too_long(where: str) -> ValueError:
    return ValueError(
        f"{where}: a cell has over {LONGEST_CELL:,} characters, which is the limit. Is a quote "
        "left open?"
    )


def filled_rows(source: str, lines: list[str], delimiter: str, first: int = 1) -> list[Row]:
    return [row for row in split_rows(source, lines, delimiter, first) if any(row.cells)]


def fitted(cells: list[str], width: int, delimiter: str) -> list[str]:
    """Without the empty cells that make a row too wide: at its end, or from doubled tabs."""
    if len(cells) > width:
        filled = [cell for cell in cells if cell]
        if delimiter == "\t" and len(filled) == width:
            return filled
        if not any(cells[width:]):
            return cells[:width]
    return cells


def find_layout(source: str, lines: list[str], request: Request) -> Layout:
    delimiter = request.delimiter or _find_delimiter(source, lines[:200])
    rows = written = filled_rows(source, lines, delimiter)
    if not rows:
        raise ValueError(f"{source} is empty.")
    width = full_width = _usual_width(rows)
    while width > 1 and not any(row.cells[width - 1] for row in rows if len(row.cells) >= width):
        width -= 1  # each line ends in a delimiter
    if width < full_width:
        warn(f"{source}: ignored {full_width - width} empty column(s) at the end of each row.")
    if width > _MOST_COLUMNS:
        raise ValueError(f"{source} has {width:,} columns, and the limit is {_MOST_COLUMNS:,}.")
    rows = [row._replace(cells=fitted(row.cells, width, delimiter)) for row in rows]
    # Excel ends only its first 16 lines with the delimiters of empty last columns.
    if len(rows) > 1 and len(rows[0].cells) == len(written[1].cells) > width == len(rows[1].cells):
        rows[0] = rows[0]._replace(cells=rows[0].cells[:width])
    whole = [row for row in rows if len(row.cells) == width]
    # The later rows are the least likely to be titles.
    numeric = _numeric_columns(whole[min(len(whole) // 2, 20) :], width)

    start = _find_start(rows, width, numeric, request.expected_names)
    names = None
    # If the table starts with a row of numbers, its header may be above it, with another width.
    if start and request.header and not _tally(rows[start], numeric)[0]:
        names = _uneven_header(source, lines, rows, start, delimiter, request)
    if names is None and (names := _find_header(source, rows[start:], width, numeric, request)):
        start += 1
    elif names is None and start and request.header is not False:
        names = _uneven_header(source, lines, rows, start, delimiter, request)
    data, header_line = rows[start:], rows[start - 1].line if names else 0
    if names is not None and len(data) > 1 and _holds_units(data[0], numeric):
        data = data[1:]
    if not data:
        raise ValueError(f"{source} has a header, but no rows of data.")

    whole = [row for row in data if len(row.cells) == width]
    numeric, notation = find_numbers(source, whole, width, delimiter, request)
    pure = [i for i in numeric if all(notation.parse(row.cells[i]) is not None for row in whole)]
    return Layout(source, delimiter, width, names, pure, header_line, data[0].line, notation)


def find_numbers(
    source: str, rows: list[Row], width: int, delimiter: str, request: Request
) -> tuple[list[int], Notation]:
    """The columns that are mostly numbers, and how those are written."""
    rows = [row for row in rows if len(row.cells) >= width]
    numeric = _numeric_columns(rows, width)
    if request.decimal:
        return numeric, Notation(request.decimal, unusual=True)
    cells = [[(row.line, row.cells[i]) for row in rows] for i in numeric]
    return numeric, find_notation(source, cells, delimiter, request.trained_decimal)


def _find_delimiter(source: str, lines: list[str]) -> str:
    """The one that gives rows of one width, and the most cells that are numbers."""

    def merit(delimiter: str) -> float:
        try:
            rows = filled_rows(source, lines, delimiter)
        except ValueError:
            return 0
        if not rows or (width := _usual_width(rows)) == 1:
            return 0
        if is_date(lines[rows[-1].line - 1].strip()):
            return 0  # one column, with a space before each time of day
        even = [r for r in rows if len(fitted(r.cells, width, delimiter)) == width]
        cells = [cell for row in even[-20:] for cell in row.filled]
        numbers = sum(map(looks_like_number, cells)) / len(cells)
        # Spaces occur within cells too, so they need more evidence.
        return len(even) / len(rows) * (numbers + 0.2) * (0.6 if delimiter == SPACES else 1)

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    if max(map(merits.__getitem__, "\t;|")) > 0.19 and not re.search(r"\D,|,\D", "\n".join(lines)):
        # Every comma is a decimal one, though cutting there would give more numbers.
        merits[","] = 0
    return max(merits, key=merits.__getitem__) if any(merits.values()) else "\t"


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width] * min(width, 2), width))


def _numeric_columns(rows: list[Row], width: int) -> list[int]:
    return [i for i in range(width) if mostly_numbers(row.cells[i] for row in rows)]


def _tally(row: Row, numeric: list[int]) -> tuple[int, int]:
    """How many of the row's cells in the numeric columns are words, and how many are numbers."""
    cells = [row.cells[i] for i in numeric if i < len(row.cells)]
    others = [cell for cell in cells if not looks_like_number(cell)]
    return sum(Notation().parse(cell) is None for cell in others), len(cells) - len(others)


def _find_start(rows: list[Row], width: int, numeric: list[int], wanted: set[str]) -> int:
    """The first row of the table, be it the header or data. Rows above it are titles."""
    start = None
    for number, row in enumerate(rows[:100]):
        words, numbers = _tally(row, numeric)
        if len(row.cells) == width and 2 * len(row.filled) > width:
            if wanted & {key(cell.lstrip("#")) for cell in row.cells} and (words or start is None):
                return number
            if words <= numbers:
                break
            if start is None or len(row.filled) >= len(rows[start].filled):
                start = number  # a header, unless another as full follows
        elif start is not None:
            break
    if start is not None:
        return start
    # With no header to mark the start, a row that holds numbers is data, however odd its shape.
    return next(
        n
        for n, row in enumerate(rows)
        if (len(row.cells) == width and (2 * len(row.filled) > width or not numeric))
        or _tally(row, numeric)[1] > _tally(row, numeric)[0]
        or n == len(rows) - 1
    )


def _holds_units(row: Row, numeric: list[int]) -> bool:
    written = [row.cells[i] for i in numeric if i < len(row.cells) and not is_blank(row.cells[i])]
    words, numbers = _tally(row, numeric)  # dashes alone are missing values
    return len(written) > max(1, len(numeric) / 2) and words > 0 and not numbers


def _find_header(
    source: str, rows: list[Row], width: int, numeric: list[int], request: Request
) -> list[str] | None:
    """The names in the first row, or None if that is data."""
    first, rest = rows[0].cells, [row.cells for row in rows[1:] if len(row.cells) == width]
    if request.header is False or len(first) != width:
        return None
    names = [first[0].removeprefix("#").strip() or first[0], *first[1:]]
    wanted = {name for name in request.expected_names if not looks_like_number(name)}
    if request.header or wanted & set(map(key, names)):
        return names

    words, numbers = _tally(rows[0], numeric)
    odd = next((first[i] for i in numeric if Notation().parse(first[i]) is None), "")
    # One word that starts with a digit is more likely a mistyped number than a name.
    if words > numbers and not (words == 1 and re.match(r"[-+]?[.,]?\d", odd)):
        return names
    # In a column of categories, a name would be the one value that never comes again.
    seen = {i: {cells[i] for cells in rest} for i in range(width) if i not in numeric}
    categories = [i for i, values in seen.items() if 0 < 4 * len(values) <= len(rest)]
    unseen = sum(not is_blank(first[i]) and first[i] not in seen[i] for i in categories)
    if not numeric and categories and unseen == len(categories):
        return names

    counts_up = all(first[i] == str(place) for place, i in enumerate(numeric))
    unlike = 2 * unseen > len(categories) and not _numbers_fit_in(first, rest, numeric)
    if words or unlike or (len(numeric) > 2 and counts_up) or (rest and not numeric + categories):
        cause = f"{odd!r} stands above numbers" if words else "it is unlike the rows below"
        raise ValueError(
            f"{source}, row {rows[0].line}: this could be a header or data, as {cause}. "
            "Correct it, or say which with --header yes or --header no."
        )
    return None


def _numbers_fit_in(first: list[str], rest: list[list[str]], numeric: list[int]) -> bool:
    """Whether the row has fractions, which names seldom do, within the range of the rows below."""
    for i in numeric:
        value, *below = (Notation().parse(cells[i]) for cells in [first, *rest])
        known = [number for number in below if number is not None and not math.isnan(number)]
        if value and value % 1 > 0 and min(known, default=0) <= value <= max(known, default=0):
            return True
    return False


def _uneven_header(
    source: str, lines: list[str], rows: list[Row], start: int, delimiter: str, request: Request
) -> list[str] | None:
    """The names in the row above the data, if that row is a header that lacks some names."""
    above, width = rows[start - 1], len(rows[start].cells)
    if len(above.cells) == width:  # a title starts in the first column
        return above.cells if not above.cells[0] and (request.header or above.cells[-1]) else None
    if delimiter == SPACES:
        aligned = re.split(r"\s{2,}|\t", lines[above.line - 1].strip("# \t\n"))
        if above.cells[0] == "#" and len(above.cells) == width + 1:  # from numpy.savetxt
            return above.cells[1:]
        if len(aligned) == width:
            return aligned
    firsts = [row.cells[0] for row in rows[start:]]
    # R quotes its names, and gives none to its column of row names.
    is_from_r = lines[above.line - 1].startswith('"') and len(set(firsts)) == len(firsts)
    if len(above.cells) == width - 1 > 1 and (is_from_r or request.header):
        return ["", *above.cells]
    if request.expected_names & set(map(key, above.cells)) or (
        delimiter != SPACES and len(above.filled) > max(2, width / 3)
    ):
        advice = "Correct it, or skip it with --header no."
        if len(above.cells) == width - 1:
            advice += " If only the first column has no name, use --header yes."
        raise ValueError(
            f"{source}, row {above.line}: this looks like a header, but it has {len(above.cells)} "
            f"cells and the rows below have {width}. {advice}"
        )
    return None
