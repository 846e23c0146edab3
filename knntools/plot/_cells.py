"""A table's cells as a reader should see them: as they were given, and not as they are encoded."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import as_array, as_matrix, is_missing
from .._utils.sparse import is_sparse
from ..io._data import Data, read_data
from ..io._formats.frames import Frame, is_frame
from ..io._frames import advice_for, as_table
from ..io._matching import unique_names
from ..io._request import Request
from ..io._sheet import Text

Shape = tuple[int, ...]


class Shown(NamedTuple):
    name: str
    cells: Array | Text  # numbers, with NaN for a gap, or else text

    def all(self) -> Array:
        return self.cells.cells() if isinstance(self.cells, Text) else self.cells

    def at(self, row: int) -> object:
        cells = self.cells
        return cells.values[cells.codes[row]] if isinstance(cells, Text) else cells[row]


class Cells(NamedTuple):
    n_rows: int
    columns: list[Shown]
    images: Array | None = None  # (rows, height, width, channels)

    def as_images(self, shape: Shape | None) -> "Cells":
        """With the columns of numbers as the pixels of images, if there is a shape."""
        if shape is None:
            return self
        texts = [column for column in self.columns if isinstance(column.cells, Text)]
        pixels = [column.cells for column in self.columns if not isinstance(column.cells, Text)]
        if self.images is not None:
            pixels = [self.images.reshape(self.n_rows, -1)]
        X = np.column_stack([np.empty((self.n_rows, 0), np.uint8), *pixels])
        return Cells(self.n_rows, texts, _shaped(X, tuple(shape)))


def cells_of(X: Any, shape: Shape | None = None, name: str = "rows") -> Cells:
    """A copy of those of a frame, an array or images. Dropped columns are never shown, and sparse
    rows and vectors only as images.
    """
    with advice_for(X):
        table = as_table(X)
    if table is not None:
        return _of_a_table(X, table, shape)
    if is_sparse(X) and shape is None:
        return Cells(X.shape[0], [])
    X = np.array(as_matrix(X, name) if is_sparse(X) else as_array(X, name))
    if X.ndim > 2 or shape:
        pixels = as_matrix(X.reshape(len(X), -1), name, gaps=True)
        return Cells(len(X), [], _shaped(pixels, tuple(shape or X.shape[1:])))
    columns = enumerate(X.reshape(len(X), -1).T)
    return Cells(len(X), [shown(f"column {j}", column) for j, column in columns])


def _of_a_table(X: Any, table: Data, shape: Shape | None) -> Cells:
    sheet, roles = table.sheet, table.roles
    if is_frame(X):  # as floats, booleans would lose their words, and long ids their last digits
        kinds, numeric = Frame(X).kinds, [i for i in range(sheet.width) if i not in sheet.texts]
        text = [i for i in numeric if kinds[i] == "boolean" or _are_long(sheet.column(i))]
        sheet = read_data(X, Request(text=text), "X").sheet if text and not shape else sheet
    hidden, names = (
        (roles.dropped - roles.aside) | {roles.label},
        unique_names(sheet.names, sheet.width),
    )
    columns = []
    for i in (i for i in range(sheet.width) if i not in hidden):
        if i in sheet.vectors:
            columns += [Shown(names[i], sheet.vectors[i])] if shape else []
        elif i in sheet.texts:
            columns.append(Shown(names[i], sheet.texts[i]))
        elif shape or not is_sparse(sheet.numbers):
            columns.append(Shown(names[i], sheet.column(i).copy()))
    return Cells(table.n_rows, columns).as_images(shape)


def _are_long(numbers: Array) -> bool:
    return bool(numbers.itemsize == 8 and (np.abs(numbers) >= 2**53).any())


def shown(name: str, values: Array) -> Shown:
    if values.dtype.kind == "f" or (values.dtype.kind in "iu" and not _are_long(values)):
        return Shown(name, values)
    return Shown(name, Text.verbatim("" if is_missing(v) else str(v) for v in values.tolist()))


def _shaped(X: Array, shape: Shape) -> Array:
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or min(shape) < 1:
        raise ValueError(
            f"An image must be of shape (height, width), or (height, width, 3) with its colours "
            f"last, not {shape}."
        )
    if math.prod(shape) != X.shape[1]:
        raise ValueError(
            f"Images of shape {shape} have {math.prod(shape):,} numbers, but the rows have "
            f"{X.shape[1]:,}."
        )
    return X.reshape(len(X), *shape[:2], -1)
