"""How the user wants a table to be read, and what that makes of each of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from .._utils.checks import check_choice, check_flag, is_integer
from ._columns import Column, Columns
from ._matching import NameOrPosition, find_column, is_position, match_columns
from ._model_file import FilePath
from ._sheet import key

File = FilePath | IO[bytes] | IO[str]

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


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
class Request:
    """The arguments of `read_table`, but for the path. None leaves a matter to be worked out."""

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

    def __post_init__(self) -> None:
        if self.columns is not None and not isinstance(self.columns, Columns):
            raise ValueError(
                f"columns must be the .columns of another table, not {self.columns!r}."
            )
        self.delimiter = _DELIMITER_NAMES.get(self.delimiter or "", self.delimiter)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise ValueError(
                f"delimiter must be one character, 'tab' or 'space', not {self.delimiter!r}."
            )
        check_flag("sparse", self.sparse)
        check_choice("decimal", self.decimal, ".", ",", None)
        for name, flag in ("header", self.header), ("day_first", self.day_first):
            if flag not in (True, False, None):
                raise ValueError(f"{name} must be True, False or None, not {flag!r}.")
        if self.label is not None and self.label_file is not None:
            raise ValueError("Give the labels by --label or by --label-file, not both.")
        for column in self._mentioned:
            if not isinstance(column, str) and not is_integer(column):
                raise ValueError(f"A column must be given by its name or position, not {column!r}.")

    @property
    def _mentioned(self) -> list[NameOrPosition]:
        return [*_as_list(self.drop), *_as_list(self.text), *_as_list(self.label)]

    @cached_property
    def expected_names(self) -> set[str]:
        """The `key` of each name that a header should hold."""
        names = [str(name) for name in self._mentioned if not is_position(name)]
        if self.columns and self.columns.named:
            names += [column.name for column in self.columns.columns]
        return set(map(key, names))

    @property
    def trained_decimal(self) -> str | None:
        known = self.columns.features if self.columns else []
        return next((column.decimal for column in known if column.decimal), None)

    def roles(
        self, source: str, names: list[str] | None, width: int, is_libsvm: bool = False
    ) -> Roles:
        def find(given: NameOrPosition | Sequence[NameOrPosition] | None) -> set[int]:
            return {find_column(source, each, names, width) for each in _as_list(given)}

        roles = Roles(min(find(self.label), default=None), find(self.drop), find(self.text), {})
        if self.columns is None:
            return roles
        known, others = self.columns, list(range(width))
        if not (known.named and names):
            # By position, what the user has named is set aside on both sides.
            aside = {"label": roles.label is not None, "unused": bool(roles.dropped)}
            known = Columns(tuple(c for c in known.columns if not aside.get(c.kind)), named=False)
            others = [i for i in others if i != roles.label and i not in roles.dropped]
        for column, i in match_columns(source, known, names, len(others), is_libsvm).items():
            roles.matched[column] = others[i]
            if column.kind == "label" and roles.label is None:
                roles.label = others[i]
            elif column.kind in ("text", "date"):
                roles.text.add(others[i])
        roles.dropped |= set(others) - {roles.matched.get(c) for c in known.features}
        return roles


def _as_list(given: Any) -> list[NameOrPosition]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | range) else [given]
