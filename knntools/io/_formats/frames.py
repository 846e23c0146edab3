"""The columns of a pandas, polars or Arrow table, behind one interface.

None of those libraries is imported here: whoever holds one of their tables has done that.
"""

import sys
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import check_memory
from .._numbers import Notation, find_notation, mostly_numbers
from .._request import Request, Roles
from .._sheet import Sheet, Text, locate

_FEW_ROWS = 8


class FrameColumn(NamedTuple):
    type: str  # as its library names it
    kind: str  # "number", "boolean" or "other"
    has_gaps: Callable[[], bool]
    numbers: Callable[[], Array]  # with NaN for a gap; only for the kind "number"
    cells: Callable[[], list[str | None]]  # as its library writes them in a CSV file


def column_names(X: Any) -> list[str] | None:
    """None if X is not a frame, and [] if its columns are merely numbered."""
    # An Arrow table has both, and its `columns` are the data. Other frames, such as Dask's, are
    # never encoded, but their names can still be checked.
    for attribute in ("column_names", "columns"):
        if hasattr(type(X), attribute):
            names = list(getattr(X, attribute))
            return [str(name) for name in names] if any(isinstance(n, str) for n in names) else []
    return None


def is_frame(X: Any) -> bool:
    """Whether X is a table of one of the three libraries."""
    kinds = (
        ("pandas", "DataFrame"),
        ("polars", "DataFrame"),
        ("pyarrow", "Table"),
        ("pyarrow", "RecordBatch"),
    )
    return any(isinstance(X, getattr(sys.modules.get(module), name, ())) for module, name in kinds)


def frame_columns(X: Any) -> list[FrameColumn] | None:
    """None if X is not a frame."""
    if (pd := sys.modules.get("pandas")) and isinstance(X, pd.DataFrame):
        if 0 < len(X) <= _FEW_ROWS:
            return _from_few_pandas_rows(pd, X)
        return [_from_pandas(series) for _, series in X.items()]
    if (pl := sys.modules.get("polars")) and isinstance(X, pl.DataFrame):
        return [_from_polars(pl, series) for series in X.get_columns()]
    if (pa := sys.modules.get("pyarrow")) and isinstance(X, pa.Table | pa.RecordBatch):
        return [_from_arrow(pa, array) for array in X.columns]
    return None


def _from_pandas(series: Any) -> FrameColumn:
    def cells() -> list[str | None]:
        if series.dtype.kind == "O" and any(
            issubclass(kind, Collection) and not issubclass(kind, str)
            for kind in set(map(type, series.tolist()))
        ):
            raise TypeError("a cell holds several values")
        pairs = zip(series.astype(str).tolist(), series.isna().tolist(), strict=True)
        return [None if is_gap else cell for cell, is_gap in pairs]

    kind = series.dtype.kind
    return FrameColumn(
        str(series.dtype),
        "number" if kind in "iuf" else "boolean" if kind == "b" else "other",
        lambda: series.hasnans,
        lambda: series.to_numpy(np.float64, na_value=np.nan),
        cells,
    )


def _from_few_pandas_rows(pd: Any, X: Any) -> list[FrameColumn]:
    """The same, but quicker: making a Series of each column would take most of the time."""
    table = X.to_numpy(object)

    def column(i: int, dtype: Any, gaps: Array) -> FrameColumn:
        values = [None if gap else cell for cell, gap in zip(table[:, i], gaps, strict=True)]
        is_text = dtype.kind == "O" and all(isinstance(value, str | None) for value in values)
        if not is_text and dtype.kind not in "iuf":
            return _from_pandas(X.iloc[:, i])
        return FrameColumn(
            dtype.kind,
            "other" if is_text else "number",
            lambda: None in values,
            lambda: np.array(values, np.float64),
            lambda: values if is_text else _from_pandas(X.iloc[:, i]).cells(),
        )

    return list(map(column, range(X.shape[1]), X.dtypes.tolist(), pd.isna(table).T))


def _from_polars(pl: Any, series: Any) -> FrameColumn:
    def cells() -> list[str | None]:
        if series.dtype.is_nested():
            raise TypeError("a cell holds several values")
        try:
            return series.cast(pl.String).to_list()
        except pl.exceptions.PolarsError as error:
            raise TypeError(error) from error

    dtype = series.dtype
    is_number = dtype.is_integer() or dtype.is_float()
    return FrameColumn(
        str(dtype),
        "number" if is_number else "boolean" if dtype == pl.Boolean else "other",
        lambda: series.null_count() > 0 or (dtype.is_float() and series.is_nan().any()),
        lambda: series.cast(pl.Float64).to_numpy(),
        cells,
    )


def _from_arrow(pa: Any, array: Any) -> FrameColumn:
    is_float = pa.types.is_floating(array.type)
    is_number = is_float or pa.types.is_integer(array.type)
    return FrameColumn(
        str(array.type),
        "number" if is_number else "boolean" if pa.types.is_boolean(array.type) else "other",
        lambda: array.null_count > 0 or (is_float and bool(np.isnan(np.asarray(array)).any())),
        lambda: np.asarray(array.cast("float64", safe=False)),
        lambda: array.cast("large_string").to_pylist(),
    )


def read_frame(
    source: str,
    columns: list[FrameColumn],
    names: list[str] | None,
    n_rows: int,
    request: Request,
    roles: Roles,
) -> Sheet:
    """Dropped columns are not looked at, so they may hold anything."""
    if not n_rows or not columns:
        raise ValueError(f"{source} is empty: it has {n_rows} rows and {len(columns)} columns.")
    texts, as_text = {}, roles.not_numbers
    for i, column in enumerate(columns):
        if i in roles.dropped and i != roles.label:
            texts[i] = Text([""], np.zeros(n_rows, dtype=np.uint8))
        elif i in as_text or column.kind != "number":
            texts[i] = _as_text(source, names[i] if names else i, column)

    numeric = [i for i in range(len(columns)) if i not in texts]
    check_memory(8 * n_rows * len(numeric), f"Reading {source}", "Use fewer rows or columns.")
    numbers = np.empty((n_rows, len(numeric)))
    for slot, i in enumerate(numeric):
        numbers[:, slot] = columns[i].numbers()
    for row, slot in np.argwhere((numbers > 1e150) | (numbers < -1e150))[:1]:
        raise ValueError(
            f"{locate(source, row, names, numeric[slot])}: {numbers[row, slot]} is not a finite "
            "number within ±1e+150. Correct it, or make it a missing value."
        )

    notation = Notation(request.decimal or ".", unusual=True)
    if not request.decimal:  # for numbers that the frame holds as text
        cells = (cell for i in texts if i not in as_text for cell in _written_numbers(texts[i]))
        # In a CSV file, any fraction among the other columns would show the decimal point.
        point = "." if (numbers[:1000] % 1 > 0).any() else None
        notation = find_notation(source, cells, None, request.trained_decimal or point)
    return Sheet(source, numbers, texts, names, notation=notation)


def _as_text(source: str, name: str | int, column: FrameColumn) -> Text:
    try:
        if column.type.lower().startswith(("duration", "timedelta")):
            raise TypeError("its unit would be lost")
        cells = column.cells()
    except (NotImplementedError, TypeError, ValueError) as error:
        raise ValueError(
            f"{source}: the column {name!r}, of type {column.type}, cannot be encoded: {error}. "
            "Convert it to numbers, text or dates, or drop it."
        ) from error
    number: dict[str, int] = {}
    codes = np.array([number.setdefault(cell or "", len(number)) for cell in cells])
    return Text.tidy(list(number), codes)


def _written_numbers(text: Text) -> list[tuple[int, str]]:
    """Each value with its first row, if the column is mostly numbers."""
    if not mostly_numbers(text.values[:200]):
        return []
    first_rows = np.unique(text.codes, return_index=True)[1]
    return list(zip(first_rows.tolist(), text.values, strict=True))
