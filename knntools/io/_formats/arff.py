"""Weka's ARFF: a list of attributes, and then rows with commas between their cells.

SciPy's reader refuses string attributes and accented categories, so the rows are rewritten as
CSV for our own.
"""

import re
from collections.abc import Iterator
from typing import TextIO

from .._numbers import Notation
from .._request import Request
from .._sheet import Sheet
from .delimited import read_rows
from .layout import Layout
from .skipped_lines import Skipped

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)", re.IGNORECASE)
_NUMERIC = "numeric", "real", "integer"


def is_arff(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines()]
    first = next((line for line in lines if line and not line.startswith("%")), None)
    # A long introduction may fill the whole head.
    return any(lines) if first is None else first.lower().startswith("@relation")


def read_arff(source: str, file: TextIO, request: Request) -> Sheet:
    names: list[str] = []
    types, lines = [], enumerate(file, 1)
    for number, line in lines:
        if (line := line.strip()).lower().startswith("@data") and names:
            break
        match = _ATTRIBUTE.match(line)
        if match and match[2].lower() in (*_NUMERIC, "{", "string", "date"):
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
    layout = Layout(",", len(names), names, 0, number + 1, numeric, Notation(thousands=False))
    skipped: Skipped = {}
    sheet = read_rows(source, _as_csv(source, lines, skipped), layout, request, skipped)
    sheet.categorical = frozenset(i for i, kind in enumerate(types) if kind == "{")
    return sheet


def _as_csv(source: str, lines: Iterator[tuple[int, str]], skipped: Skipped) -> Iterator[str]:
    def rewritten(match: re.Match[str]) -> str:
        return "" if match[0][0] == "%" else '"' + _unescaped(match[0]).replace('"', '""') + '"'

    quoted_or_comment = re.compile(rf"(?<![^,\s])(?:{_QUOTED})|(?<!\S)%.*")
    for number, line in lines:
        if line.lstrip().startswith("{"):
            raise ValueError(
                f"{source}, row {number}: sparse ARFF is not supported. Save it as dense ARFF, "
                "or as LIBSVM."
            )
        if line.lstrip().startswith("%"):
            skipped[number] = line
        yield quoted_or_comment.sub(rewritten, line).strip() + "\n"


def _unescaped(word: str) -> str:
    return re.sub(r"""\\(['"%\\])""", r"\1", word[1:-1]) if word[0] in "'\"" else word
