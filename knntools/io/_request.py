"""How the user wants a table to be read, and what that makes of each of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any

from .._utils.checks import check_choice, check_flag, is_integer
from ._columns import Columns
from ._matching import NameOrPosition, find_column, is_position, match_columns
from ._model_file import FilePath
from ._sheet import key

File = FilePath | IO[bytes] | IO[str]

READ_AS_TEXT = "text", "date", "time", "vector"  # kinds of column, whatever their cells hold
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Roles:
    """What is to be done with each column of a file, by position."""

    label: int | None
    dropped: set[int]
    text: set[int]
    matched: dict[str, int]  # where the known columns are, by their names
    aside: set[int] = field(default_factory=set)  # dropped, but kept just as they are written

    @property
    def not_numbers(self) -> set[int]:
        return (
            self.text | self.dropped | self.aside | (set() if self.label is None else {self.label})
        )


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
    aside: Sequence[NameOrPosition] = ()  # ids, groups and weights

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
        given = self.drop, self.text, self.label, self.aside
        self._mentioned = [column for each in given for column in _as_list(each)]
        for column in self._mentioned:
            if not isinstance(column, str) and not is_integer(column):
                raise ValueError(f"A column must be given by its name or position, not {column!r}.")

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
        return next((c.decimal for c in known if c.decimal and c.kind == "number"), None)

    def roles(
        self, source: str, names: list[str] | None, width: int, is_libsvm: bool = False
    ) -> Roles:
        def find(given: NameOrPosition | Sequence[NameOrPosition] | None) -> set[int]:
            return {find_column(source, each, names, width) for each in _as_list(given)}

        roles = Roles(min(find(self.label), default=None), find(self.drop), find(self.text), {})
        roles.aside = find(self.aside)
        roles.dropped |= roles.aside
        if self.columns is None:
            return roles
        known, others = self.columns, list(range(width))
        if not (known.named and names):
            # By position, what the user has named is set aside on both sides.
            aside = {"label": roles.label is not None, "unused": bool(roles.dropped)}
            known = Columns(tuple(c for c in known.columns if not aside.get(c.kind)), named=False)
            others = [i for i in others if i != roles.label and i not in roles.dropped]
        kinds = {column.name: column.kind for column in known.columns}
        for name, i in match_columns(source, known, names, len(others), is_libsvm).items():
            roles.matched[name] = others[i]
            if kinds[name] == "label" and roles.label is None:
                roles.label = others[i]
            elif kinds[name] in READ_AS_TEXT:
                roles.text.add(others[i])
        used = {roles.matched.get(column.name) for column in known.features}
        roles.dropped = (roles.dropped | set(others)) - used
        return roles


def _as_list(given: Any) -> list[NameOrPosition]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | range) else [given]
