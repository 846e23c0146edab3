"""The lines around a table: titles and units above it, totals and notes below it.

Where a model's columns are known, a row that fits them is data, whatever it says. Every line
that is skipped is named, unless it is blank.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator

from ..._utils.checks import warn
from .._numbers import looks_like_number
from .._request import Request
from .._sheet import key
from .layout import SPACES, Layout, fitted, split_rows

_FOOTER = 10  # lines at the end that may be notes
_CONTEXT = 500  # lines above them in which a value may show that it is no note
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def data_lines(
    head: list[str], file: Iterator[str], layout: Layout, request: Request
) -> Iterator[str]:
    """From the first line of data to the last. `head` has been read from the file already."""
    texts = request.roles(layout.source, layout.names, layout.width).not_numbers
    is_sure = request.header or request.expected_names & set(map(key, layout.names or ()))
    if request.columns and layout.names and not is_sure:  # so the header could be a row of data
        layout.skipped[layout.header_line] = head[layout.header_line - 1]

    def fits(cells: list[str]) -> bool:
        cells = fitted(cells, layout.width, layout.delimiter)
        if request.columns is None or len(cells) != layout.width:
            return False
        numeric = (cell for i, cell in enumerate(cells) if i not in texts)
        return all(looks_like_number(c) or layout.notation.parse(c) is not None for c in numeric)

    rows = split_rows(layout.source, head[: layout.first_line - 1], layout.delimiter)
    above = [row for row in rows if len(row.cells) > 1 or head[row.line - 1].strip()]
    while above and above[-1].line > layout.header_line and fits(above[-1].cells):
        layout.first_line = above.pop().line
    layout.skipped |= {r.line: head[r.line - 1] for r in above if r.line != layout.header_line}
    parts = _without_notes(head[layout.first_line - 1 :], file, layout, fits)
    return itertools.chain.from_iterable(parts)


def _without_notes(
    lines: list[str], file: Iterator[str], layout: Layout, fits: Callable[[list[str]], bool]
) -> Iterator[list[str]]:
    source, first = layout.source, layout.first_line
    while more := list(itertools.islice(file, _CONTEXT)):
        # The last lines are held back, with enough others to judge them by.
        part, lines = lines[:-_CONTEXT], lines[-_CONTEXT:] + more
        first += len(part)
        yield part

    notes = 0
    while len(lines) > 1 and notes < _FOOTER and lines[-1].count('"') % 2 == 0:
        cells = next(split_rows(source, lines[-1:], layout.delimiter, first + len(lines) - 1)).cells
        if any(cells) and not _is_note(cells, lines, layout):
            break
        if any(cells) and fits(cells):
            row = first + len(lines) - 1
            warn(
                f"{source}: row {row} may be a total or a note, but fits the model, so it is kept."
            )
            break
        notes += any(cells)
        if (line := lines.pop()).strip() or len(cells) > 1:
            layout.skipped[first + len(lines)] = line
    yield lines


def _is_note(cells: list[str], lines: list[str], layout: Layout) -> bool:
    """Whether the last line is a total, or a few words, in place of a row of data."""
    word = next(cell for cell in cells if cell)
    if sum(word in line for line in lines) > 1:
        return False  # a value that other rows have is data, whatever it says
    if key(word).rstrip(":") in _SUMMARIES:
        return True
    if layout.delimiter == SPACES:
        return len(cells) != layout.width and not any(map(looks_like_number, cells))
    is_sparse = layout.width > 2 or len(cells) < layout.width
    return is_sparse and not any(cells[1:]) and not looks_like_number(word)


def warn_of_skipped(source: str, skipped: dict[int, str]) -> None:
    if numbers := sorted(skipped):
        named = [f"row {number} ({skipped[number].strip()[:30]!r})" for number in numbers[:5]]
        named += [name_rows(numbers[5:])] if numbers[5:] else []
        warn(f"{source}: skipped {len(numbers):,} line(s) that are not data: {', '.join(named)}.")


def name_rows(numbers: Iterable[int]) -> str:
    """Such as "row 2, row 3, rows 7 to 90"."""
    names = []
    for _, group in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        names += [f"rows {run[0]} to {run[-1]}"] if len(run) > 3 else [f"row {n}" for n in run]
    return ", ".join(names)
