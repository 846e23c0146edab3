"""From bytes to cells. A file's format is told from its content, never from its name."""

from ..._utils.arrays import Array
from ..._utils.checks import listed
from .._request import File, Request
from .._sheet import Sheet, Text
from .arff import is_arff, read_arff
from .arrays import array_format, as_label_array, list_arrays, read_arrays
from .delimited import read_delimited
from .libsvm import is_libsvm, read_libsvm
from .source import open_bytes, open_text, peek, size_of
from .typed import arrow_format, is_json, read_arrow, read_json
from .workbook import is_workbook, read_workbook


def read_file(path: File, request: Request) -> Sheet:
    with open_bytes(path, request.encoding) as (source, file, encoding):
        start, size = peek(file), size_of(file)
        if kind := array_format(start):
            return read_arrays(source, file, kind, request)
        if kind := arrow_format(start):
            return read_arrow(source, file, kind, request)
        if is_workbook(start):
            return read_workbook(source, file, size, request)
        with open_text(source, file, encoding) as (stream, head):
            if is_json(head):
                return read_json(source, stream, size, request)
            if is_arff(head):
                return read_arff(source, stream, request)
            if request.delimiter is None and is_libsvm(head):
                return read_libsvm(source, stream, request)
            return read_delimited(source, stream, request)


def read_labels(path: File, n_rows: int, encoding: str | None) -> Array:
    """From a file of their own: one array, or text with one label a line."""
    with open_bytes(path, encoding) as (source, file, encoding):
        if kind := array_format(peek(file)):
            arrays = list_arrays(source, file, kind)
            if len(arrays) != 1:
                raise ValueError(f"{source} should hold one array, not {listed(list(arrays))}.")
            y = as_label_array(source, arrays.popitem()[1].read())
        else:
            with open_text(source, file, encoding) as (stream, _):
                y = _split_labels(source, stream.read(), n_rows)
    if len(y) != n_rows:
        raise ValueError(f"{source} has {len(y):,} labels, but the data have {n_rows:,} rows.")
    return y


def _split_labels(source: str, text: str, n_rows: int) -> Array:
    cells = text.rstrip().split("\n")
    if len(cells) == n_rows + 1 and cells[0] not in cells[1:]:
        del cells[0]  # a header
    if len(cells) == 1 < n_rows:
        cells = cells[0].replace(",", " ").split()
    if 2 * sum(bool(set(c) & set(",;\t")) and not c.startswith('"') for c in cells) > len(cells):
        raise ValueError(f"{source} has several columns, but should have one label a line.")
    return Text.of(cell.strip().strip('"') for cell in cells).with_gaps().cells()
