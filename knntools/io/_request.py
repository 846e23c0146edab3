"""Read a file as the user asks, and settle what each of its columns is for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import check_choice, is_integer, listed, warn
from . import _array_files, _source
from ._columns import Column, Columns, encode, learn_columns, match_columns
from ._delimited import read_delimited
from ._layout import SPACES, Options
from ._libsvm import is_libsvm, read_libsvm
from ._model_file import FilePath
from ._sheet import (
    Reference,
    Sheet,
    Text,
    TextPositions,
    find_column,
    is_position,
    warn_of_look_alikes,
)

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";"}


@dataclass
class Request:
    """The arguments of `read_table`, but for the path."""

    label: Reference | None = None
    columns: Columns | None = None
    label_file: FilePath | None = None
    drop: Reference | Sequence[Reference] = ()
    text: Reference | Sequence[Reference] = ()
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    variable: str | None = None

    def read(self, path: FilePath) -> "Data":
        source = _source.describe(path)

        def as_text(names: list[str] | None, width: int) -> set[int]:
            roles = self._roles(source, names, width, self.label)
            return {*roles.text, *roles.dropped, *{roles.label} - {None}}  # type: ignore[arg-type]

        sheet = self._read_sheet(path, as_text)
        label = None if self.label in (sheet.label_name, "label" * sheet.sparse) else self.label
        if sheet.sparse and label is not None and is_position(label) and int(label) == 0:
            label = None  # the label comes first on each line
        elif sheet.sparse and label is not None:
            raise ValueError(
                f"{source} is a LIBSVM file, whose labels come first. Leave out --label."
            )
        roles = self._roles(source, sheet.names, sheet.width, label, sheet.sparse)

        y = sheet.labels
        if self.label_file is not None:
            y = self._read_labels(self.label_file, len(sheet.numbers))
        elif roles.label in sheet.texts:
            y = sheet.texts[roles.label].cells()
        elif roles.label is not None:
            y = _array_files.as_label_array(source, sheet.as_numbers(roles.label))
        if y is not None and y.dtype.kind == "U" and not (y != "").any():
            if label is not None and self.columns is None:
                raise ValueError(f"{source}: no row has a label in the column {label!r}.")
            y = None
        return Data(sheet, y, roles, self.columns)

    def _options(self) -> Options:
        delimiter = _DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
            raise ValueError(
                f"delimiter must be one character, 'tab' or 'space', not {delimiter!r}."
            )
        check_choice("decimal", self.decimal, ".", ",", None)
        if self.header not in (True, False, None):
            raise ValueError(f"header must be True, False or None, not {self.header!r}.")
        if self.label is not None and self.label_file is not None:
            raise ValueError("Give the labels by --label or by --label-file, not both.")
        references = [*_as_list(self.drop), *_as_list(self.text), *_as_list(self.label)]
        names = [str(name) for name in references if not is_position(name)]
        if self.columns is not None and self.columns.named:
            names += [column.name for column in self.columns.columns]
        return Options(delimiter, self.decimal, self.header, tuple(names))

    def _read_sheet(self, path: FilePath, as_text: TextPositions) -> Sheet:
        source, options = _source.describe(path), self._options()

        with _source.open_bytes(path) as file:
            if kind := _array_files.array_format(_source.peek(file)):
                arrays = _array_files.read_arrays(source, file, kind)
                return _array_files.to_sheet(source, arrays, kind, self.variable, self.label)
            with _source.open_text(source, file, self.encoding) as (stream, head):
                if self.delimiter is None and is_libsvm(head):
                    return read_libsvm(source, stream)
                return read_delimited(source, stream, options, as_text)

    def _read_labels(self, path: FilePath, n_rows: int) -> Array:
        source = _source.describe(path)
        with _source.open_bytes(path) as file:
            if kind := _array_files.array_format(_source.peek(file)):
                arrays = _array_files.read_arrays(source, file, kind)
                if len(arrays) != 1:
                    raise ValueError(f"{source} should hold one array, not {listed(list(arrays))}.")
                y = _array_files.as_label_array(source, *arrays.values())
            else:
                with _source.open_text(source, file, self.encoding) as (stream, _):
                    y = _split_labels(source, stream.read(), n_rows)
        if len(y) != n_rows:
            raise ValueError(f"{source} has {len(y):,} labels, but the data have {n_rows:,} rows.")
        return y

    def _roles(
        self,
        source: str,
        names: list[str] | None,
        width: int,
        label: Reference | None,
        sparse: bool = False,
    ) -> "Roles":
        def find(references: Reference | Sequence[Reference] | None) -> set[int]:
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
            elif column.kind == "text":
                roles.text.add(others[i])
        if known.named and names:
            roles.dropped |= set(others) - {roles.matched.get(c) for c in known.features}
        return roles


@dataclass
class Roles:
    """What is to be done with each column of a file, by position."""

    label: int | None
    dropped: set[int]
    text: set[int]
    matched: dict[Column, int]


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
        return np.asarray(self.y != "") if is_text else np.ones(len(self.sheet.numbers), dtype=bool)

    def encode(self, training_rows: Array | None = None) -> tuple[Array, Columns]:
        """Every row, by the known columns or else by those learned from the training rows."""
        if self.known is not None:
            if self.sheet.sparse and (extra := self.roles.dropped):
                warn(f"{self.sheet.source}: ignored {len(extra):,} unknown column(s).")
            return encode(self.sheet, self.known, self.roles.matched), self.known
        rows = np.flatnonzero(self.labelled) if training_rows is None else training_rows
        roles = self.roles
        columns = learn_columns(self.sheet, rows, roles.label, roles.dropped, roles.text)
        if roles.label in self.sheet.texts:
            labels = sorted(self.sheet.texts[roles.label].values)
            warn_of_look_alikes(self.sheet.source, "labels", labels)
        positions = {column: position for position, column in enumerate(columns.columns)}
        return encode(self.sheet, columns, positions), columns

    def warn_of_unlabelled(self) -> None:
        if count := int(np.sum(~self.labelled)):
            warn(f"{self.sheet.source}: {count:,} row(s) have no label, and belong to no class.")


def _split_labels(source: str, text: str, n_rows: int) -> Array:
    cells = text.rstrip().split("\n")
    cells = cells[1:] if len(cells) == n_rows + 1 and cells[0] not in cells[1:] else cells
    if len(cells) == 1 < n_rows:
        cells = cells[0].replace(",", " ").split()
    if 2 * sum(bool(set(c) & set(",;\t")) and not c.startswith('"') for c in cells) > len(cells):
        raise ValueError(f"{source} has several columns, but should have one label a line.")
    return Text.tidy([cell.strip().strip('"') for cell in cells], np.arange(len(cells))).cells()


def _as_list(references: Reference | Sequence[Reference] | None) -> list[Reference]:
    items = (
        references
        if isinstance(references, list | tuple | range)
        else [references] * (references is not None)
    )
    for item in items:
        if not isinstance(item, str) and not is_integer(item):
            raise ValueError(f"A column must be given by its name or position, not {item!r}.")
    return list(items)  # type: ignore[arg-type]
