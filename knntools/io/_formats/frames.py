"""Read a pandas, polars or Arrow table as the same table would be read from a CSV file."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import check_memory, is_missing
from .._numbers import Notation, find_notation, mostly_numbers
from .._request import Request, Roles
from .._sheet import Sheet, Text, locate

_FEW_ROWS = 8
_NUMPY_KINDS = {"i": "number", "u": "number", "f": "number", "b": "boolean"}


def column_names(X: Any) -> list[str] | None:
    """None if X is not a frame, and [] if its columns are merely numbered."""
    # An Arrow table has both, and its `columns` are the data. Other frames, such as Dask's, are
    # never encoded, but their names can still be checked.
    for attribute in ("column_names", "columns"):
        if hasattr(type(X), attribute):
            names = getattr(X, attribute)
            names = names.tolist() if hasattr(names, "tolist") else names  # quicker for pandas
            return (
                [str(name) for name in names]
                if any(isinstance(n, str | tuple) for n in names)
                else []
            )
    return None


def is_frame(X: Any) -> bool:
    """Whether X is a pandas, polars or Arrow table."""
    if not hasattr(type(X), "columns"):  # which spares an array the import
        return False
    from narwhals import dependencies as known

    is_arrow = hasattr(type(X), "column_names") and hasattr(X, "__arrow_c_stream__")
    return is_arrow or known.is_pandas_dataframe(X) or known.is_polars_dataframe(X)


class Frame:
    """The columns of a table, by position. Each is of the kind "number", "boolean" or "other"."""

    def __init__(self, X: Any) -> None:
        import narwhals as nw

        self._nw, self._native, self.n_rows = nw, X, len(X)
        self._is_pandas = nw.dependencies.is_pandas_dataframe(X)
        if self._is_pandas:  # narwhals has no name for some of its types, such as sparse numbers
            self.kinds = [_NUMPY_KINDS.get(dtype.kind, "other") for dtype in X.dtypes.tolist()]
        else:
            self._types = self._frame.schema.dtypes()
            self.kinds = [_kind(dtype) for dtype in self._types]
        self._listed = self._list_cells() if 0 < self.n_rows <= _FEW_ROWS else {}

    @cached_property
    def _frame(self) -> Any:
        """narwhals takes neither Arrow's RecordBatch, nor two columns of one name."""
        X = self._native
        if type(X).__name__ == "RecordBatch":
            X = self._nw.dependencies.get_pyarrow().table(X)
        if len(set(column_names(X) or ())) < X.shape[1]:
            places = [str(i) for i in range(X.shape[1])]
            X = X.set_axis(places, axis=1) if self._is_pandas else X.rename_columns(places)
        return self._nw.from_native(X, eager_only=True)

    @cached_property
    def _names(self) -> list[Any]:
        return self._frame.columns

    def _series(self, i: int) -> Any:
        return self._frame.get_column(self._names[i])

    def _list_cells(self) -> dict[int, Sequence[Any]]:
        """For a few rows, a Series of each column would take longer to make than to predict."""
        if self._is_pandas:
            table = self._native.to_numpy(object).T
            table = np.where(self._nw.dependencies.get_pandas().isna(table), np.array(None), table)
            return dict(enumerate(table.tolist()))
        words = self._nw.String, self._nw.Categorical  # but no dates, which may be beyond Python's
        plain = [i for i, k in enumerate(self.kinds) if k != "other" or self._types[i] in words]
        part = self._frame if len(plain) == len(self.kinds) else self._frame[:, plain]
        return dict(zip(plain, zip(*part.rows(), strict=True), strict=True))

    def has_gaps(self, i: int) -> bool:
        if i in self._listed:
            return any(map(is_missing, self._listed[i]))
        if self.kinds[i] == "number":  # polars and Arrow do not count NaN as null
            return bool(np.isnan(self.numbers(i)).any())
        return self._series(i).null_count() > 0

    def numbers(self, i: int) -> Array:
        """With NaN for a gap."""
        if i in self._listed:
            return np.array(self._listed[i], np.float64)
        series = self._series(i)
        if series.dtype in (self._nw.Int128, self._nw.UInt128):  # which NumPy lacks
            series = series.cast(self._nw.Float64)
        return np.asarray(series.to_numpy(), np.float64)

    def cells(self, i: int) -> Sequence[str | None]:
        """As the table's own library writes them in a CSV file, with None for a gap."""
        if i in self._listed and all(isinstance(cell, str | None) for cell in self._listed[i]):
            return self._listed[i]
        if self._is_pandas:
            return _pandas_cells(self._native.iloc[:, i])
        _check_writable(self._types[i] == self._nw.Duration, self._types[i].is_nested())
        return self._series(i).cast(self._nw.String).to_list()


def _kind(dtype: Any) -> str:
    if dtype.is_integer() or dtype.is_float():
        return "number"
    return "boolean" if dtype.is_boolean() else "other"


def _pandas_cells(series: Any) -> list[str | None]:
    """A cast by narwhals would write True as "true" wherever Arrow holds the column."""
    types = set(map(type, series.tolist())) if series.dtype.kind == "O" else set()
    is_nested = any(issubclass(each, Collection) and not issubclass(each, str) for each in types)
    _check_writable(series.dtype.kind == "m", is_nested)
    words = series.astype(str)
    gaps = series.isna().to_numpy() | words.isna().to_numpy()  # Arrow's NaN is only in the second
    return [None if gap else word for word, gap in zip(words.tolist(), gaps.tolist(), strict=True)]


def _check_writable(is_duration: bool, is_nested: bool) -> None:
    if is_duration:
        raise TypeError("it holds durations, whose unit would be lost")
    if is_nested:
        raise TypeError("a cell holds several values")


def read_frame(
    source: str, frame: Frame, names: list[str] | None, request: Request, roles: Roles
) -> Sheet:
    """Dropped columns are not looked at, so they may hold anything."""
    n_rows, width = frame.n_rows, len(frame.kinds)
    if not n_rows or not width:
        raise ValueError(f"{source} is empty: it has {n_rows} rows and {width} columns.")
    texts, as_text = {}, roles.not_numbers
    for i, kind in enumerate(frame.kinds):
        if i in roles.dropped and i != roles.label:
            texts[i] = Text([""], np.zeros(n_rows, dtype=np.uint8))
        elif i in as_text or kind != "number":
            texts[i] = _as_text(source, names[i] if names else i, frame, i)

    numeric = [i for i in range(width) if i not in texts]
    check_memory(8 * n_rows * len(numeric), f"Reading {source}", "Use fewer rows or columns.")
    numbers = np.empty((n_rows, len(numeric)))
    for slot, i in enumerate(numeric):
        numbers[:, slot] = frame.numbers(i)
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


def _as_text(source: str, name: str | int, frame: Frame, i: int) -> Text:
    try:
        return Text.of(frame.cells(i))
    except Exception as error:  # each library has its own errors
        raise ValueError(
            f"{source}: the column {name!r} cannot be encoded: {error}. Convert it to numbers, "
            "text or dates, or drop it."
        ) from error


def _written_numbers(text: Text) -> list[tuple[int, str]]:
    """Each value with its first row, if the column is mostly numbers."""
    if not mostly_numbers(text.values[:200]):
        return []
    first_rows = np.unique(text.codes, return_index=True)[1]
    return list(zip(first_rows.tolist(), text.values, strict=True))
