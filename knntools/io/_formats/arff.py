"""Weka's ARFF: a list of attributes, and then rows with commas or spaces between their cells.

SciPy's reader refuses string attributes and accented categories, so the rows are rewritten as
CSV for our own.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import TextIO

from ..._utils.checks import warn
from .._numbers import Notation
from .._request import Request
from .._sheet import Sheet, Text
from .delimited import read_rows
from .layout import Layout

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)\s*({_QUOTED}|[^\s%]*)", re.I
)
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^,\s])(?:{_QUOTED})|(?<!\S)%.*|%\s+[^,\s].*")
_WEIGHT = re.compile(r"[,\s]+\{[^{},]*\}$")
_NUMERIC = "numeric", "real", "integer"
_STRPTIME = {  # from the letters of Java's SimpleDateFormat. The longest are tried first.
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"},
    **{"X": "%z", "Z": "%z", "z": "%Z", "y": "%Y"},
}


def is_arff(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines()]
    first = next((line for line in lines if line and not line.startswith("%")), None)
    # A long introduction may fill the whole head.
    return any(lines) if first is None else first.lower().startswith("@relation")


def read_arff(source: str, file: TextIO, request: Request) -> Sheet:
    names: list[str] = []
    types, patterns, lines = [], {}, enumerate(file, 1)
    for number, line in lines:
        if (line := line.strip()).lower().startswith("@data") and names:
            break
        match = _ATTRIBUTE.match(line)
        if match and match[2].lower() in (*_NUMERIC, "{", "string", "date"):
            if match[2].lower() == "date" and match[3]:
                patterns[len(names)] = _unescaped(match[3])
            names.append(_unescaped(match[1]))
            types.append(match[2].lower())
        elif line.lower().startswith("@attribute"):
            raise ValueError(
                f"{source}, row {number}: an ARFF attribute must be numeric, nominal, a string "
                f"or a date, unlike {line[:60]!r}."
            )
    else:
        raise ValueError(f"{source} looks like ARFF, but lacks its @attribute or @data lines.")

    numeric = [i for i, kind in enumerate(types) if kind in _NUMERIC]
    layout = Layout(
        source, ",", len(names), names, numeric, 0, number + 1, Notation(thousands=False)
    )
    sheet = read_rows(_as_csv(lines, layout), layout, request)
    sheet.categorical = frozenset(i for i, kind in enumerate(types) if kind == "{")
    for i in sheet.categorical:  # only ? is missing
        values, codes, _ = sheet.texts[i]
        sheet.texts[i] = Text.tidy(["" if value == "?" else value for value in values], codes, True)
    for i, pattern in patterns.items():
        sheet.texts[i] = _iso_dates(sheet, i, pattern)
    return sheet


def _as_csv(lines: Iterator[tuple[int, str]], layout: Layout) -> Iterator[str]:
    def rewritten(match: re.Match[str]) -> str:
        return "" if match[0][0] == "%" else '"' + _unescaped(match[0]).replace('"', '""') + '"'

    n_weights = 0
    for number, line in lines:
        if line.lstrip().startswith("{"):
            raise ValueError(
                f"{layout.source}, row {number}: sparse ARFF is not supported. Save it as dense "
                "ARFF, or as LIBSVM."
            )
        if line.lstrip().startswith("%"):
            layout.skipped[number] = line
        row, weighted = _WEIGHT.subn("", _QUOTED_OR_COMMENT.sub(rewritten, line).strip())
        n_weights += weighted
        if row.count(",") != layout.width - 1:
            cells = re.findall(r'(?:"[^"]*")+|[^\s,]+', row)
            row = ",".join(cells) if len(cells) == layout.width else row
        yield row + "\n"
    if n_weights:
        warn(f"{layout.source}: ignored the weights of {n_weights:,} row(s). Put them in a column.")


def _iso_dates(sheet: Sheet, position: int, pattern: str) -> Text:
    def translated(match: re.Match[str]) -> str:
        if match[0][0] == "'":
            return match[0][1:-1]
        return next((to for start, to in _STRPTIME.items() if match[0].startswith(start)), "?")

    form, (values, codes, _) = (
        re.sub(r"'[^']*'|([A-Za-z])\1*", translated, pattern),
        sheet.texts[position],
    )
    dates = []
    for code, value in enumerate(values):
        try:
            dates.append("" if value in ("", "?") else datetime.strptime(value, form).isoformat())
        except (ValueError, re.error):
            where = sheet.where(int((codes == code).argmax()), position)
            raise ValueError(f"{where}: {value[:60]!r} is not a date like {pattern!r}.") from None
    return Text.tidy(dates, codes)


def _unescaped(word: str) -> str:
    return re.sub(r"""\\(['"%\\])""", r"\1", word[1:-1]) if word[0] in "'\"" else word
