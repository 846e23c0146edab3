"""Files whose cells have types: Parquet, Arrow, JSON and JSON Lines. Each is read as a frame is."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any, TextIO

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import check_memory
from .._request import Request
from .._sheet import Sheet
from .frames import Frame, Typed, read_frame
from .source import from_extra

_ARROW = {b"PAR1\x15": "Parquet", b"ARROW1\0": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}


def arrow_format(head: bytes) -> str | None:
    return next((kind for start, kind in _ARROW.items() if head.startswith(start)), None)


def read_arrow(source: str, file: IO[bytes], kind: str, request: Request) -> Sheet:
    arrow = from_extra("pyarrow", f"{source} is {kind}")
    try:
        if kind == "Parquet":
            parquet = from_extra("pyarrow.parquet", f"{source} is {kind}").ParquetFile(file)
            size = 8 * parquet.metadata.num_rows * parquet.metadata.num_columns
            check_memory(size, f"Reading {source}", "Use fewer rows or columns.")
            table = parquet.read(use_threads=False)
        else:
            reader = arrow.ipc.open_file if kind == "Arrow" else arrow.ipc.open_stream
            table = reader(file).read_all()
        table.validate(full=True)
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"{source} is a damaged {kind} file: {error}") from error
    while any(arrow.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return _as_sheet(source, Frame(table), table.column_names, request)


def is_json(head: str) -> bool:
    """Also after a comment or a Markdown fence, so that it is refused, and not read as CSV."""
    return bool(re.match(r"""\s*(?:(?://|#|```).*\n\s*)*(\{\s*"|\[\s*[\[{]|\[\s*\]\s*$)""", head))


def read_json(source: str, file: TextIO, size: int, request: Request) -> Sheet:
    """One document, or one on each line."""
    check_memory(12 * size, f"Reading {source}", "Convert it to Parquet or CSV.")
    text, documents, decoder, end = file.read().rstrip(), [], json.JSONDecoder(), 0
    try:
        while end < len(text):
            start = re.compile(r"\s*").match(text, end).end()  # type: ignore[union-attr]
            document, end = decoder.raw_decode(text, start)
            documents.append(document)
        names, columns = _columns(source, documents[0] if len(documents) == 1 else documents)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{source} is not valid JSON: {error}.") from None
    columns = list(map(_with_dates, names or [""] * len(columns), columns))
    return _as_sheet(source, _Lists(columns), names, request)


def _columns(source: str, data: Any) -> tuple[list[str] | None, list[Sequence[Any]]]:
    """From records, rows or columns, in any of the ways that pandas and web services write them."""
    names = None
    if isinstance(data, dict):
        tables = [v for v in data.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if isinstance(data.get("columns"), list) and isinstance(data.get("data"), list):
            names, data = list(map(str, data["columns"])), data["data"]
        elif len(tables) == 1:  # beside some facts about it
            data = tables[0]
        elif all(isinstance(v, list) for v in data.values()):
            if len({len(column) for column in data.values()}) > 1:
                raise ValueError(f"{source}: its lists are of different lengths, so no table.")
            return list(data), list(data.values())
        elif all(isinstance(v, dict) for v in data.values()):
            if all(re.fullmatch("[0-9]+", row) for row in data):  # rows, under their numbers
                data = list(data.values())
            else:
                rows = dict.fromkeys(row for column in data.values() for row in column)
                _check_size(source, len(rows), len(data))
                return list(data), [list(map(column.get, rows)) for column in data.values()]
        else:
            data = [data]

    if all(isinstance(row, dict) for row in data):
        records = [dict(_flattened(row)) for row in data]
        names = list(dict.fromkeys(name for record in records for name in record))
        names = _without_empty_parents(names, records)
        _check_size(source, len(records), len(names))
        return names, [[record.get(name) for record in records] for name in names]
    for number, row in enumerate(data):
        if not isinstance(row, list) or len(row) != len(names or data[0]):
            raise ValueError(f"{source}, row {number}: it is not a record or a row like the first.")
    if names is None and len(data) > 1 and _is_header(data[0], data[1]):
        names, data = data[0], data[1:]
    return names, list(zip(*data, strict=True))


def _with_dates(name: str, column: Sequence[Any]) -> Sequence[Any]:
    """pandas and JavaScript write a date as milliseconds since 1970."""
    known = [cell for cell in column if cell is not None]
    if not all(type(cell) is int and abs(cell) < 4.2e12 for cell in known):
        return column
    is_named = re.search(r"(?i)date|time|stamp|_at$", name)
    if max(map(abs, known), default=0) < 1e11 or not (is_named or _are_minutes(known)):
        return column
    return [None if cell is None else str(np.datetime64(cell, "ms")) for cell in column]


def _are_minutes(numbers: list[int]) -> bool:
    """Large sums are round too, but seldom all multiples of 3."""
    return len(set(numbers)) >= 5 and all(number % 60_000 == 0 for number in numbers)


def _is_header(first: list[Any], second: list[Any]) -> bool:
    return all(isinstance(c, str) for c in first) and not all(isinstance(c, str) for c in second)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _without_empty_parents(names: list[str], records: list[dict[str, Any]]) -> list[str]:
    """A null in place of a whole object is a gap in each of its fields."""
    parents = {name.rpartition(".")[0] for name in names}
    return [n for n in names if n not in parents or any(r.get(n) is not None for r in records)]


def _check_size(source: str, n_rows: int, n_columns: int) -> None:
    check_memory(16 * n_rows * n_columns, f"Reading {source}", "Do its records share their names?")


class _Lists:
    """A `Typed` view of columns of Python's objects."""

    def __init__(self, columns: list[Sequence[Any]]) -> None:
        self._columns, self.n_rows = columns, len(columns[0]) if columns else 0
        types = [set(map(type, column)) - {type(None)} for column in columns]
        self.kinds = ["number" if t <= {int, float} or t == {bool} else "other" for t in types]

    def numbers(self, positions: list[int]) -> Array:
        try:
            columns = np.array([self._columns[i] for i in positions], float)
        except OverflowError:
            raise ValueError("A whole number in the file is too large for a float.") from None
        return np.ascontiguousarray(columns.reshape(len(positions), self.n_rows).T)

    def cells(self, i: int) -> Sequence[Any]:
        return self._columns[i]


def _as_sheet(source: str, frame: Typed, names: list[str] | None, request: Request) -> Sheet:
    if not frame.n_rows or not frame.kinds:
        raise ValueError(f"{source} has no rows of data.")
    return read_frame(source, frame, names, request, request.roles(source, names, len(frame.kinds)))
