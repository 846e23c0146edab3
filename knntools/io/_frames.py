"""What the estimators need in order to take pandas, polars and Arrow tables."""

from typing import Any, NamedTuple

from .._utils.arrays import Array
from ._columns import Columns
from ._data import read_data
from ._encoding.applying import encode
from ._encoding.learning import measure_columns
from ._formats.frames import Frame, read_frame
from ._formats.frames import column_names as column_names
from ._formats.frames import is_frame as is_frame
from ._matching import unique_names
from ._request import Request, Roles


class Encoded(NamedTuple):
    """Rows that have been through the encoder, with the columns that say how."""

    X: Array
    encoding: Columns


def is_numeric(X: Any) -> bool:
    """Whether np.asarray(X) will do: every column is numbers or booleans, with no gaps.

    It is also true of anything that is not a pandas, polars or Arrow table.
    """
    if not is_frame(X):
        return True
    frame = Frame(X)
    return all(kind != "other" and not frame.has_gaps(i) for i, kind in enumerate(frame.kinds))


def encode_frame(
    X: Any, columns: Columns | None, source: str = "X", keep_gaps: bool = False
) -> tuple[Array, Columns]:
    """Every row of the frame as numbers, by `columns`, or else by columns learned from X.

    Columns match by name, or by position if either side has no names. Any others are ignored.
    """
    return read_data(X, Request(columns=columns), source).encode(keep_gaps=keep_gaps)


def encode_same_columns(X: Any, columns: Columns, source: str) -> Array:
    """`encode_frame`, but quicker, for a frame whose columns are known to be exactly these."""
    positions = {column: i for i, column in enumerate(columns.columns)}
    unused = {i for column, i in positions.items() if column.kind == "unused"}
    text = {i for column, i in positions.items() if column.kind in ("text", "date")}
    names, roles = [column.name for column in columns.columns], Roles(None, unused, text, positions)
    sheet = read_frame(source, Frame(X), names, Request(columns=columns), roles)
    return encode(sheet, columns, positions)


def numeric_columns(X: Array, names: list[str], keep_gaps: bool) -> Columns:
    """The columns of a frame that `is_numeric`, from its values and its `column_names`.

    Each column stays one feature, so `encode_frame` can fill the gaps in later frames.
    """
    columns = measure_columns(X, unique_names(names, X.shape[1]))
    return Columns(tuple(columns), bool(names), keep_gaps)
