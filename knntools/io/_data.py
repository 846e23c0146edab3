"""Join the two steps: read a table as requested, and then encode it, once or for each fold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import warn
from .._utils.sparse import is_sparse
from ._columns import Columns
from ._encoding.applying import encode
from ._encoding.cells import first_row, warn_of_look_alikes
from ._encoding.learning import learn_columns
from ._formats import read_file, read_labels
from ._formats.arrays import as_label_array
from ._formats.frames import Frame, column_names, is_frame, read_frame
from ._request import Request, Roles
from ._sheet import Sheet, made_dense


@dataclass
class Data:
    """A table that has been read, and can be encoded."""

    sheet: Sheet
    y: Array | None
    roles: Roles
    request: Request

    @property
    def labelled(self) -> Array:
        is_text = self.y is not None and self.y.dtype.kind == "U"
        return np.asarray(self.y != "") if is_text else np.ones(self.sheet.numbers.shape[0], bool)

    def encode(
        self, training_rows: Array | None = None, keep_gaps: bool = False
    ) -> tuple[Matrix, Columns]:
        """Every row, by the known columns or else by those learned from the training rows."""
        sheet, roles, day_first = self.sheet, self.roles, self.request.day_first
        columns, positions = self.request.columns, roles.matched
        if columns is None:
            rows = np.flatnonzero(self.labelled) if training_rows is None else training_rows
            columns = learn_columns(sheet, rows, roles, day_first, keep_gaps)
            positions = {column: position for position, column in enumerate(columns.columns)}
            if roles.label in sheet.texts:
                warn_of_look_alikes(sheet.source, "labels", sorted(sheet.texts[roles.label].values))
        elif sheet.is_libsvm and roles.dropped:
            warn(f"{sheet.source}: ignored {len(roles.dropped):,} unknown column(s).")
        return encode(sheet, columns, positions, day_first), columns

    def targets(self) -> Array:
        """The labels as numbers, with NaN where there is none."""
        assert self.y is not None
        if self.y.dtype.kind != "U":
            return self.y.astype(np.float64)
        values, codes = np.unique(self.y, return_inverse=True)
        numbers = [self.sheet.notation.parse(value) for value in values.tolist()]
        if (row := first_row([number is None for number in numbers], codes)) is not None:
            label = self.roles.label
            where = f"label {row}" if label is None else self.sheet.where(row, label)
            raise ValueError(f"{where}: {str(self.y[row])[:60]!r} is not a number to predict.")
        return np.array(numbers)[codes]

    def warn_of_unlabelled(self) -> None:
        if count := int(np.sum(~self.labelled)):
            warn(f"{self.sheet.source}: {count:,} row(s) have no label, and belong to no class.")


def read_data(table: Any, request: Request, frame_name: str = "The table") -> Data:
    """`table` is a path, an open file or a frame. Messages call a frame by `frame_name`."""
    if is_frame(table):
        frame, names = Frame(table), column_names(table) or None
        roles = request.roles(frame_name, names, len(frame.kinds))
        sheet = read_frame(frame_name, frame, names, request, roles)
    else:
        sheet = read_file(table, request)
        if sheet.labels is not None:  # so `label` named none of the columns
            request = replace(request, label=None)
        roles = request.roles(sheet.source, sheet.names, sheet.width, sheet.is_libsvm)
    if is_sparse(X := sheet.numbers):
        # Categories and gaps are encoded from dense columns.
        stays = request.sparse and not roles.text and np.isfinite(X.data).all()
        sheet.numbers = X.tocsr() if stays else made_dense(sheet.source, X)

    y = sheet.labels
    if request.label_file is not None:
        y = read_labels(request.label_file, X.shape[0], request.encoding)
    elif roles.label in sheet.texts:
        y = sheet.texts[roles.label].cells()
    elif roles.label is not None:
        y = as_label_array(sheet.source, sheet.column(roles.label))
    if y is not None and y.dtype.kind == "U" and not (y != "").any():
        if request.label is not None and request.columns is None:
            raise ValueError(f"{sheet.source}: no row has a label in the column {request.label!r}.")
        y = None
    return Data(sheet, y, roles, request)
