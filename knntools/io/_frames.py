"""What the estimators need in order to take pandas, polars and Arrow tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._utils.checks import as_matrix
from ._columns import Columns
from ._data import Data, read_data
from ._errors import NeedsOption
from ._formats.frames import Frame, column_names, is_frame, read_frame
from ._request import READ_AS_TEXT, Request, Roles
from ._sheet import Sheet


@contextmanager
def advice_for(X: Any) -> Iterator[None]:
    """Whoever gives an estimator a frame cannot give it the options of `read_table`."""
    try:
        yield
    except NeedsOption as error:
        if isinstance(X, Data):
            raise
        raise ValueError(error.without_option) from None


def as_table(X: Any) -> Data | None:
    """Training rows that have to be encoded, or None for an array."""
    if is_frame(X):
        return read_data(X, Request(), "X")
    return X if isinstance(X, Data) else None


def as_table_for(X: Any, columns: Columns, trained_names: list[str], source: str) -> Data | None:
    """Other rows, to be encoded by `columns`, or None if they are numbers for a model as they are.

    A frame's columns match by name, or by position if either side has no names.
    """
    if isinstance(X, Data):
        return X
    if not is_frame(X):
        return _array_with_unused_columns(X, columns, source)
    frame, names, request = Frame(X), column_names(X), Request(columns=columns)
    if names and names == trained_names and len(names) == len(columns.columns):  # which is quick
        roles = _roles(columns)
        return Data(read_frame(source, frame, names, request, roles), None, roles, request)
    is_encoded = not columns.are_numbers and set(frame.kinds) <= {"number", "boolean"}
    if is_encoded and len(frame.kinds) == columns.width and names in ([], columns.feature_names):
        return None
    return read_data(X, request, source)


def _array_with_unused_columns(X: Any, columns: Columns, source: str) -> Data | None:
    """Such as `frame.to_numpy()`, when one column of the frame was an identifier."""
    inputs = Columns(tuple(columns.inputs), columns.named)
    if columns.are_numbers and getattr(X, "shape", ())[1:] == (len(inputs.columns),) != (
        columns.width,
    ):
        sheet = Sheet(source, as_matrix(X, source, gaps=True))
        return Data(sheet, None, _roles(inputs), Request(columns=columns))
    return None


def _roles(columns: Columns) -> Roles:
    """For a table that has exactly these columns."""
    unused = {i for i, column in enumerate(columns.columns) if column.kind == "unused"}
    text = {i for i, column in enumerate(columns.columns) if column.kind in READ_AS_TEXT}
    return Roles(None, unused, text, {column.name: i for i, column in enumerate(columns.columns)})
