"""Labels from a file of their own."""

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import listed
from .._sheet import Text
from .arrays import array_format, as_label_array, list_arrays
from .source import File, describe, is_decoded, open_bytes, open_text, peek


def read_labels(path: File, n_rows: int, encoding: str | None) -> Array:
    source, encoding = describe(path), "utf-8" if is_decoded(path) else encoding
    with open_bytes(path) as file:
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
    cells = cells[1:] if len(cells) == n_rows + 1 and cells[0] not in cells[1:] else cells
    if len(cells) == 1 < n_rows:
        cells = cells[0].replace(",", " ").split()
    if 2 * sum(bool(set(c) & set(",;\t")) and not c.startswith('"') for c in cells) > len(cells):
        raise ValueError(f"{source} has several columns, but should have one label a line.")
    return Text.tidy([cell.strip().strip('"') for cell in cells], np.arange(len(cells))).cells()
