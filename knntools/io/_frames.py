"""What the estimators need in order to take pandas, polars and Arrow tables."""

from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Array, sample_rows
from ._columns import Column, Columns
from ._encoding.applying import encode
from ._encoding.learning import MEDIAN_ROWS
from ._formats.frame_columns import column_names, frame_columns, is_frame
from ._formats.frames import read_frame
from ._matching import unique_names
from ._request import Request

__all__ = [
    "Encoded",
    "column_names",
    "encode_frame",
    "encode_same_columns",
    "is_frame",
    "is_numeric",
    "numeric_columns",
]


class Encoded(NamedTuple):
    """Rows that have been through the encoder, with the columns that say how."""

    X: Array
    encoding: Columns


def is_numeric(X: Any) -> bool:
    """Whether np.asarray(X) will do: every column is numbers or booleans, with no gaps.

    It is also true of anything that is not a pandas, polars or Arrow table.
    """
    return all(c.kind != "other" and not c.has_gaps() for c in frame_columns(X) or ())


def encode_frame(
    X: Any, columns: Columns | None, source: str = "X", keep_gaps: bool = False
) -> tuple[Array, Columns]:
    """Every row of the frame as numbers, by `columns`, or else by columns learned from X.

    Columns match by name, or by position if either side has no names. Any others are ignored.
    """
    return Request(columns=columns).read(X, source).encode(keep_gaps=keep_gaps)


def encode_same_columns(X: Any, columns: Columns, source: str) -> Array:
    """`encode_frame`, but quicker, for a frame whose columns are known to be exactly these."""
    positions = {column: i for i, column in enumerate(columns.columns)}
    as_text, unused = (
        {i for c, i in positions.items() if c.kind in kinds}
        for kinds in (["text", "date"], ["unused"])
    )
    names, options = [column.name for column in columns.columns], Request(columns=columns).options()
    sheet = read_frame(source, frame_columns(X) or [], names, len(X), options, as_text, unused)
    return encode(sheet, columns, positions)


def numeric_columns(X: Array, names: list[str], keep_gaps: bool) -> Columns:
    """The columns of a frame that `is_numeric`, from its values and its `column_names`.

    Each column stays one feature, so `encode_frame` can fill the gaps in later frames.
    """
    medians = np.median(X[sample_rows(len(X), MEDIAN_ROWS)].astype(np.float64), axis=0)
    stats = zip(unique_names(names, X.shape[1]), medians, X.min(axis=0), X.max(axis=0), strict=True)
    columns = (
        Column(name, "number", float(median), low=float(low), high=float(high))
        for name, median, low, high in stats
    )
    return Columns(tuple(columns), bool(names), keep_gaps)
