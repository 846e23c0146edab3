"""A table's cells as a reader should see them: as they were given, and not as they are encoded."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import as_array, as_matrix, is_missing
from .._utils.sparse import is_sparse
from ..io._frames import advice_for, as_table
from ..io._matching import unique_names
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


def cells_of(X: Any, shape: Shape | None = None, name: str = "rows") -> Cells:
    """Of a frame, an array or images. Sparse rows, vectors and dropped columns are not shown."""
    if is_sparse(X) and shape is None:
        return Cells(X.shape[0], [])
    with advice_for(X):
        table = as_table(X)
    if table is None:
        X = X.toarray() if is_sparse(X) else as_array(X, name)
        if X.ndim > 2:
            shape, X = shape or X.shape[1:], X.reshape(len(X), -1)
        X = X[:, None] if X.ndim == 1 else X
        if shape:
            return Cells(len(X), [], as_images(as_matrix(X, name, gaps=True), shape))
        return Cells(len(X), [shown(f"column {j}", column) for j, column in enumerate(X.T)])

    sheet, roles = table.sheet, table.roles
    hidden = (roles.dropped - roles.aside) | {roles.label} | sheet.vectors.keys()
    positions = [i for i in range(sheet.width) if i not in hidden]
    if is_sparse(sheet.numbers) and not shape:
        positions = [i for i in positions if i in sheet.texts]
    images, names = None, unique_names(sheet.names, sheet.width)
    if shape:
        pixels = [sheet.column(i) for i in positions if i not in sheet.texts]
        images = as_images(
            np.column_stack(
                [*pixels, *sheet.vectors.values(), np.empty((table.n_rows, 0), np.uint8)]
            ),
            shape,
        )
        positions = [i for i in positions if i in sheet.texts]
    columns = [Shown(names[i], sheet.texts.get(i) or sheet.column(i)) for i in positions]
    return Cells(table.n_rows, columns, images)


def shown(name: str, values: Array) -> Shown:
    if values.dtype.kind in "iuf":
        return Shown(name, values)
    return Shown(name, Text.verbatim("" if is_missing(v) else str(v) for v in values.tolist()))


def as_images(X: Array, shape: Shape) -> Array:
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or min(shape) < 1:
        raise ValueError(f"shape must be (height, width) or (height, width, 3), not {shape}.")
    if math.prod(shape) != X.shape[1]:
        raise ValueError(
            f"Images of shape {shape} have {math.prod(shape):,} numbers, but the rows have "
            f"{X.shape[1]:,}."
        )
    return X.reshape(len(X), *shape[:2], -1)
