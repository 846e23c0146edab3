"""Read a file as the user asks, and settle what each of its columns is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.checks import check_choice, check_flag, is_integer, warn
from .._utils.sparse import is_sparse
from ._columns import Column, Columns
from ._encoding.applying import encode
from ._encoding.learning import learn_columns
from ._encoding.sparse import encode_sparse, learn_sparse_columns
from ._formats.arff import is_arff, read_arff
from ._formats.arrays import array_format, as_label_array, list_arrays, to_sheet
from ._formats.delimited import read_delimited
from ._formats.frame_columns import column_names, frame_columns
from ._formats.frames import read_frame
from ._formats.labels import read_labels
from ._formats.layout import SPACES, Options
from ._formats.libsvm import is_libsvm, read_libsvm
from ._formats.source import File, describe, is_decoded, open_bytes, open_text, peek
from ._matching import match_columns
from ._sheet import (
    NameOrPosition,
    Sheet,
    find_column,
    is_position,
    made_dense,
    warn_of_look_alikes,
)

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}


@dataclass
class Request:
    """The arguments of `read_table`, but for the path."""

    label: NameOrPosition | None = None
    columns: Columns | None = None
    label_file: File | None = None
    drop: NameOrPosition | Sequence[NameOrPosition] = ()
    text: NameOrPosition | Sequence[NameOrPosition] = ()
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    variable: str | None = None
    day_first: bool | None = None
    sparse: bool = False

    def read(self, table: Any, frame_name: str = "The table") -> "Data":
        """`table` is a path, an open file or a frame. Messages call a frame by `frame_name`."""
        sheet = self._read_frame(table, frame_name) or self._read_file(table)
        source, sheet.day_first = sheet.source, self.day_first
        label = None if self.label in (sheet.label_name, "label" * sheet.sparse) else self.label
        if sheet.sparse and label is not None and is_position(label) and int(label) == 0:
            label = None  # the label comes first on each line
        elif sheet.sparse and label is not None:
            raise ValueError(
                f"{source} is a LIBSVM file, whose labels come first. Leave out --label."
            )
        roles = self._roles(source, sheet.names, sheet.width, label, sheet.sparse)
        if is_sparse(sheet.numbers):
            # Categories and gaps are encoded from dense columns.
            stays = self.sparse and not roles.text and np.isfinite(sheet.numbers.data).all()
            sheet.numbers = sheet.numbers.tocsr() if stays else made_dense(source, sheet.numbers)

        y = sheet.labels
        if self.label_file is not None:
            y = read_labels(self.label_file, sheet.numbers.shape[0], self.encoding)
        elif roles.label in sheet.texts:
            y = sheet.texts[roles.label].cells()
        elif roles.label is not None:
            y = as_label_array(source, sheet.as_numbers(roles.label))
        if y is not None and y.dtype.kind == "U" and not (y != "").any():
            if label is not None and self.columns is None:
                raise ValueError(f"{source}: no row has a label in the column {label!r}.")
            y = None
        return Data(sheet, y, roles, self.columns)

    def options(self) -> Options:
        delimiter = _DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
            raise ValueError(
                f"delimiter must be one character, 'tab' or 'space', not {delimiter!r}."
            )
        check_flag("sparse", self.sparse)
        check_choice("decimal", self.decimal, ".", ",", None)
        for name, flag in ("header", self.header), ("day_first", self.day_first):
            if flag not in (True, False, None):
                raise ValueError(f"{name} must be True, False or None, not {flag!r}.")
        if self.label is not None and self.label_file is not None:
            raise ValueError("Give the labels by --label or by --label-file, not both.")
        references = [*_as_list(self.drop), *_as_list(self.text), *_as_list(self.label)]
        names = [str(name) for name in references if not is_position(name)]
        if self.columns is not None and self.columns.named:
            names += [column.name for column in self.columns.columns]
        known = self.columns.features if self.columns else []
        trained = next((column.decimal for column in known if column.decimal), None)
        return Options(delimiter, self.decimal, self.header, tuple(names), bool(known), trained)

    def _read_frame(self, frame: Any, source: str) -> Sheet | None:
        if (columns := frame_columns(frame)) is None:
            return None
        names, options = column_names(frame) or None, self.options()
        roles = self._roles(source, names, len(columns), self.label)
        unused = roles.dropped - {roles.label}
        return read_frame(source, columns, names, len(frame), options, roles.not_numbers, unused)

    def _read_file(self, path: File) -> Sheet:
        source, options = describe(path), self.options()
        encoding = "utf-8" if is_decoded(path) else self.encoding

        def as_text(names: list[str] | None, width: int) -> set[int]:
            return self._roles(source, names, width, self.label).not_numbers

        with open_bytes(path) as file:
            if kind := array_format(peek(file)):
                arrays = list_arrays(source, file, kind)
                return to_sheet(source, arrays, kind, self.variable, self.label)
            with open_text(source, file, encoding) as (stream, head):
                if is_arff(head):
                    return read_arff(source, stream, options.known, as_text)
                if self.delimiter is None and is_libsvm(head):
                    return read_libsvm(source, stream)
                return read_delimited(source, stream, options, as_text)

    def _roles(
        self,
        source: str,
        names: list[str] | None,
        width: int,
        label: NameOrPosition | None,
        sparse: bool = False,
    ) -> "Roles":
        def find(references: NameOrPosition | Sequence[NameOrPosition] | None) -> set[int]:
            return {find_column(source, each, names, width) for each in _as_list(references)}

        roles = Roles(min(find(label), default=None), find(self.drop), find(self.text), {})
        if self.columns is None:
            return roles
        known, others = self.columns, list(range(width))
        if not (known.named and names) and (roles.label is not None or roles.dropped):
            # By position, what the user has named is set aside on both sides.
            kinds = ["label"] * (roles.label is not None) + ["unused"] * bool(roles.dropped)
            known = Columns(tuple(c for c in known.columns if c.kind not in kinds), named=False)
            others = [i for i in others if i != roles.label and i not in roles.dropped]
        for column, i in match_columns(source, known, names, len(others), sparse).items():
            roles.matched[column] = others[i]
            if column.kind == "label" and roles.label is None:
                roles.label = others[i]
            elif column.kind in ("text", "date"):
                roles.text.add(others[i])
        roles.dropped |= set(others) - {roles.matched.get(c) for c in known.features}
        return roles


@dataclass
class Roles:
    """What is to be done with each column of a file, by position."""

    label: int | None
    dropped: set[int]
    text: set[int]
    matched: dict[Column, int]

    @property
    def not_numbers(self) -> set[int]:
        return self.text | self.dropped | (set() if self.label is None else {self.label})


@dataclass
class Data:
    """A file that has been read, and can be encoded."""

    sheet: Sheet
    y: Array | None
    roles: Roles
    known: Columns | None

    @property
    def labelled(self) -> Array:
        is_text = self.y is not None and self.y.dtype.kind == "U"
        return np.asarray(self.y != "") if is_text else np.ones(self.sheet.numbers.shape[0], bool)

    def encode(
        self, training_rows: Array | None = None, keep_gaps: bool = False
    ) -> tuple[Matrix, Columns]:
        """Every row, by the known columns or else by those learned from the training rows."""
        sparse = is_sparse(self.sheet.numbers)
        encoder = encode_sparse if sparse else encode
        if self.known is not None:
            if self.sheet.sparse and (extra := self.roles.dropped):
                warn(f"{self.sheet.source}: ignored {len(extra):,} unknown column(s).")
            return encoder(self.sheet, self.known, self.roles.matched), self.known
        rows = np.flatnonzero(self.labelled) if training_rows is None else training_rows
        roles = self.roles
        found = self.sheet, rows, roles.label, roles.dropped
        if sparse:
            columns = learn_sparse_columns(*found, keep_gaps)
        else:
            columns = learn_columns(*found, roles.text, keep_gaps)
        if roles.label in self.sheet.texts:
            labels = sorted(self.sheet.texts[roles.label].values)
            warn_of_look_alikes(self.sheet.source, "labels", labels)
        positions = {column: position for position, column in enumerate(columns.columns)}
        return encoder(self.sheet, columns, positions), columns

    def targets(self) -> Array:
        """The labels as numbers, with NaN where there is none."""
        assert self.y is not None
        if self.y.dtype.kind != "U":
            return self.y.astype(np.float64)
        values, codes = np.unique(self.y, return_inverse=True)
        numbers = [self.sheet.notation.parse(value) for value in values.tolist()]
        if None in numbers:
            row = int(np.array([number is None for number in numbers])[codes].argmax())
            label = self.roles.label
            where = f"label {row}" if label is None else self.sheet.where(row, label)
            raise ValueError(f"{where}: {str(self.y[row])[:60]!r} is not a number to predict.")
        return np.array(numbers)[codes]

    def warn_of_unlabelled(self) -> None:
        if count := int(np.sum(~self.labelled)):
            warn(f"{self.sheet.source}: {count:,} row(s) have no label, and belong to no class.")


def _as_list(references: NameOrPosition | Sequence[NameOrPosition] | None) -> list[NameOrPosition]:
    items = (
        references
        if isinstance(references, list | tuple | range)
        else [references] * (references is not None)
    )
    for item in items:
        if not isinstance(item, str) and not is_integer(item):
            raise ValueError(f"A column must be given by its name or position, not {item!r}.")
    return list(items)  # type: ignore[arg-type]
