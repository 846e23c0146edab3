"""Join the two steps: read a table as requested, and then encode it, once or for each fold."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import warn
from .._utils.sparse import is_sparse
from ._columns import Columns
from ._encoding.answers import Lesson, learn_answers
from ._encoding.applying import encode, text_to_spell, with_added_values
from ._encoding.cells import first_row, warn_of_look_alikes
from ._encoding.learning import Purpose, learn_columns
from ._formats import read_file, read_labels
from ._formats.arrays import as_label_array
from ._formats.frames import Frame, column_names, is_frame, read_frame
from ._matching import unique_names
from ._request import Request, Roles
from ._sheet import Sheet, Text, made_dense


@dataclass
class Data:
    """A table that has been read, and can be encoded. Estimators take one in place of X."""

    sheet: Sheet
    y: Array | None  # text, with "" for a missing label, unless the file holds it as an array
    roles: Roles
    request: Request

    @classmethod
    def unlabelled(cls, sheet: Sheet, request: Request, text: Iterable[int] = ()) -> Self:
        """A sheet that was put together, and not read. All its columns are in use."""
        return cls(sheet, None, Roles(None, set(), set(text), {}), request)

    @property
    def n_rows(self) -> int:
        return self.sheet.numbers.shape[0]

    @property
    def labelled(self) -> Array:
        if self.y is None or self.y.dtype.kind in "biu":
            return np.ones(self.n_rows, bool)
        return ~np.isnan(self.y) if self.y.dtype.kind == "f" else np.asarray(self.y != "")

    def take(self, rows: Array) -> Self:
        if np.array_equal(rows, np.arange(self.n_rows)):
            return self
        return replace(
            self, sheet=self.sheet.take(rows), y=None if self.y is None else self.y[rows]
        )

    def learn(
        self,
        rows: Array | None = None,
        is_tabular: bool = False,
        lesson: Lesson | None = None,
        keeps_text: bool = False,
    ) -> tuple[Matrix, Columns]:
        """Every row as numbers, by columns that are learned from those rows, or else from all."""
        sheet, day_first = self.sheet, self.request.day_first
        rows = np.arange(self.n_rows) if rows is None else rows
        purpose = Purpose(is_tabular, lesson.n_outputs if lesson else 0, keeps_text)
        columns = learn_columns(sheet, rows, self.roles, day_first, purpose)
        if self.y is not None and self.y.dtype.kind == "f":
            columns = columns.with_numeric_label()
        X = encode(sheet, columns, self._positions(), day_first, is_training=True)
        return X, self.with_answers(columns, X, lesson) if lesson else columns

    def with_answers(self, columns: Columns, X: Matrix, lesson: Lesson) -> Columns:
        """The columns, once their spellings have learned from these rows. It also changes X."""
        positions, width = self._positions(), lesson.n_outputs * min(len(columns.features), 2)
        texts = {
            number: text_to_spell(self.sheet, positions[column.name])
            for number, column in enumerate(columns.features)
            if column.n_answers == width
        }
        return learn_answers(columns, X, texts, lesson) if texts else columns

    def encode(self, columns: Columns) -> Matrix:
        """By the columns that it was read for, or by ones that were learned from the same file."""
        if self.sheet.is_libsvm and self.roles.dropped and self.request.columns:
            warn(f"{self.sheet.source}: ignored {len(self.roles.dropped):,} unknown column(s).")
        return encode(self.sheet, columns, self._positions(), self.request.day_first)

    def with_added_values(self, columns: Columns) -> Columns:
        return with_added_values(self.sheet, columns, self._positions())

    def text_of(self, name: str) -> Text:
        return self.sheet.as_text(self._positions()[name])

    def _positions(self) -> dict[str, int]:
        if self.request.columns is not None:
            return self.roles.matched
        return {name: i for i, name in enumerate(unique_names(self.sheet.names, self.sheet.width))}

    def targets(self) -> Array:
        """The labels as numbers, with NaN where there is none."""
        assert self.y is not None
        if self.y.dtype.kind not in "UO":
            return self.y.astype(np.float64)
        values, codes, _ = Text.verbatim(self.y.tolist())
        numbers = [self.sheet.notation.parse(value) for value in values]
        if (row := first_row([number is None for number in numbers], codes)) is not None:
            label = self.roles.label
            where = f"label {row}" if label is None else self.sheet.where(row, label)
            raise ValueError(f"{where}: {str(self.y[row])[:60]!r} is not a number to predict.")
        return np.array(numbers)[codes]

    def with_numeric_labels(self) -> Self:
        return replace(self, y=self.targets())

    def warn_of_odd_labels(self) -> None:
        if count := int(np.sum(~self.labelled)):
            warn(f"{self.sheet.source}: {count:,} row(s) have no label, and belong to no class.")
        if self.y is not None and self.y.dtype.kind in "UO":
            warn_of_look_alikes(self.sheet.source, "labels", sorted(set(self.y.tolist()) - {""}))


def read_data(table: Any, request: Request, frame_name: str = "The table") -> Data:
    """`table` is a path, an open file or a frame. Messages call a frame by `frame_name`."""
    names = column_names(table) or None
    if is_frame(table):
        frame = Frame(table)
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
    elif roles.label in sheet.vectors:
        raise ValueError(f"{sheet.where(0, roles.label)}: a label must be one value, not several.")
    elif roles.label in sheet.texts:
        y = sheet.texts[roles.label].with_gaps().cells()
    elif roles.label is not None:
        y = as_label_array(sheet.source, sheet.column(roles.label))
    if y is not None and y.dtype.kind in "UO" and not (y != "").any():
        if request.label is not None and request.columns is None:
            raise ValueError(f"{sheet.source}: no row has a label in the column {request.label!r}.")
        y = None
    return Data(sheet, y, roles, request)
