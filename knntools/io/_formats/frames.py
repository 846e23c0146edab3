"""Read a pandas, polars or Arrow table. Its columns are then encoded as a file's would be."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import LARGEST, check_memory, is_missing
from .._numbers import Notation, find_notation, mostly_numbers
from .._request import Request, Roles
from .._sheet import Sheet, Text, locate

_FEW_ROWS = 8
_NUMPY_KINDS = {"i": "number", "u": "number", "f": "number", "b": "boolean"}
_FIT_FLOAT32 = {
    "float32",
    "float16",
    "float",
    "bool",
    "boolean",
    "int8",
    "uint8",
    "int16",
    "uint16",
}


def column_names(X: Any) -> list[str] | None:
    """None if X is not a frame, and [] if its columns are merely numbered."""
    if hasattr(type(X), "collect"):
        raise ValueError(f"A {type(X).__name__} holds no rows yet. Call its collect() first.")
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


class Typed(Protocol):
    """Columns by position. Each is of the kind "number", "boolean", "category" or "other"."""

    n_rows: int
    kinds: list[str]

    def numbers(self, positions: list[int]) -> Array:
        """Those columns side by side, with NaN for a gap."""

    def cells(self, i: int) -> Sequence[Any]:
        """Text, or else Python's own objects, with None for a gap."""


class Frame:
    """A `Typed` view of a pandas, polars or Arrow table."""

    def __init__(self, X: Any) -> None:
        import narwhals as nw

        self._nw, self._native, self.n_rows = nw, X, len(X)
        self._is_pandas = nw.dependencies.is_pandas_dataframe(X)
        if self._is_pandas:  # narwhals has no name for some of its types, such as sparse numbers
            self._types = X.dtypes.tolist()
            self.kinds = [_NUMPY_KINDS.get(t.kind) or _other_kind(t) for t in self._types]
        else:
            self._types = self._frame.schema.dtypes()
            self.kinds = list(map(self._kind, self._types))

    def _kind(self, dtype: Any) -> str:
        if dtype.is_integer() or dtype.is_float():
            return "number"
        if dtype in (self._nw.Categorical, self._nw.Enum):
            return "category"
        return "boolean" if dtype.is_boolean() else "other"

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

    @cached_property
    def _listed(self) -> dict[int, Sequence[Any]]:
        """For a few rows, a Series of each column would take longer to make than to predict."""
        if self.n_rows > _FEW_ROWS:
            return {}
        if self._is_pandas:
            is_mixed = (
                "other" in self.kinds and self.n_rows == 1
            )  # then a row keeps its cells' types
            table = (self._native.iloc[0] if is_mixed else self._native).to_numpy(object)
            table = np.where(self._nw.dependencies.get_pandas().isna(table), np.array(None), table)
            return dict(enumerate(table.reshape(self.n_rows, -1).T.tolist()))
        pairs = enumerate(zip(self.kinds, self._types, strict=True))
        plain = [i for i, (kind, dtype) in pairs if kind != "other" or dtype == self._nw.String]
        part = self._frame if len(plain) == len(self.kinds) else self._frame[:, plain]
        return dict(zip(plain, zip(*part.rows(), strict=True), strict=True))

    def numbers(self, positions: list[int]) -> Array:
        """In float32 if that holds them all, and without a copy if pandas keeps them as one."""
        types = {self._types[i] for i in positions}
        is_whole = self._is_pandas and len(positions) == len(self.kinds) and len(types) == 1
        if is_whole and isinstance(self._types[0], np.dtype):
            return self._native.to_numpy()
        names = {str(dtype).lower().partition("[")[0] for dtype in types}
        is_small = names <= _FIT_FLOAT32 and any("float" in name for name in names)
        dtype, shape = np.float32 if is_small else np.float64, (len(positions), self.n_rows)
        if self._listed:
            return np.array([self._listed[i] for i in positions], dtype).reshape(shape).T
        table = np.empty(shape[::-1], dtype)
        for slot, i in enumerate(positions):
            table[:, slot] = self._column_of_numbers(i)
        return table

    def _column_of_numbers(self, i: int) -> Array:
        if self._is_pandas:
            return self._native.iloc[:, i].to_numpy(np.float64, na_value=np.nan)
        series = self._series(i)
        if series.dtype in (self._nw.Int64, self._nw.UInt64):  # Arrow refuses to round these
            return series.to_numpy()
        return series.cast(self._nw.Float64).to_numpy()

    def cells(self, i: int) -> Sequence[Any]:
        # Only its own library knows how many digits a float has.
        if i in self._listed and not any(
            isinstance(c, float | np.floating) for c in self._listed[i]
        ):
            return self._listed[i]
        if self._is_pandas:
            return _pandas_cells(self._native.iloc[:, i])
        series, nw = self._series(i), self._nw
        has_no_cast = series.dtype in (
            nw.Duration,
            nw.Binary,
            nw.Categorical,
            nw.Object,
            nw.Boolean,
        )
        return (
            series if has_no_cast or series.dtype.is_nested() else series.cast(nw.String)
        ).to_list()


def _other_kind(dtype: Any) -> str:
    return "category" if dtype.name.startswith(("category", "dictionary")) else "other"


def _pandas_cells(series: Any) -> list[Any]:
    cells = series.astype(str) if series.dtype.kind in "iufM" else series
    gaps = series.isna().to_numpy() | cells.isna().to_numpy()  # Arrow's NaN is only in the second
    return [None if gap else cell for cell, gap in zip(cells.tolist(), gaps.tolist(), strict=True)]


def read_frame(
    source: str, frame: Typed, names: list[str] | None, request: Request, roles: Roles
) -> Sheet:
    """Dropped columns are not looked at, so they may hold anything."""
    n_rows, width = frame.n_rows, len(frame.kinds)
    if not n_rows or not width:
        raise ValueError(f"{source} is empty: it has {n_rows} rows and {width} columns.")
    texts, vectors, as_text = {}, {}, roles.not_numbers
    blank = Text([""], np.zeros(n_rows, dtype=np.uint8))
    for i, kind in enumerate(frame.kinds):
        if i not in as_text and kind in ("number", "boolean"):
            continue
        texts[i] = blank
        if i in roles.dropped and i != roles.label and i not in roles.aside:
            continue
        cells = _cells(source, names[i] if names else i, frame, i)
        if (block := _as_vectors(cells)) is not None:
            vectors[i] = block
        else:
            words = map(as_word, cells)
            texts[i] = Text.verbatim(words) if i in roles.aside else Text.of(words, is_typed=True)

    numeric = [i for i in range(width) if i not in texts]
    check_memory(8 * n_rows * len(numeric), f"Reading {source}", "Use fewer rows or columns.")
    numbers = frame.numbers(numeric)
    if numbers.dtype.kind == "f" and numeric:
        _refuse_infinities(source, numbers, names, numeric)

    notation = Notation(request.decimal or ".", unusual=True)
    declared = frozenset(i for i in texts if frame.kinds[i] == "category")
    if not request.decimal:  # for numbers that the frame holds as text
        unknown = texts.keys() - as_text - (frozenset() if request.columns else declared)
        written = [cells for i in sorted(unknown) if (cells := _written_numbers(texts[i]))]
        # In a CSV file, any fraction among the other columns would show the decimal point.
        point = "." if written and (numbers[:1000] % 1 > 0).any() else None
        notation = find_notation(source, written, None, request.trained_decimal or point)
    sheet = Sheet(source, numbers, texts, names, notation=notation)
    sheet.categorical, sheet.vectors = declared, vectors
    return sheet


def _cells(source: str, name: str | int, frame: Typed, i: int) -> Sequence[Any]:
    try:
        return frame.cells(i)
    except Exception as error:  # each library has its own errors
        raise ValueError(
            f"{source}: the column {name!r} cannot be read: {error}. Convert it to numbers, text "
            "or dates, or drop it."
        ) from error


def _refuse_infinities(source: str, X: Array, names: list[str] | None, numeric: list[int]) -> None:
    if np.fmax.reduce(X, axis=None) > LARGEST or np.fmin.reduce(X, axis=None) < -LARGEST:
        row, slot = np.argwhere(np.abs(X) > LARGEST)[0]
        raise ValueError(
            f"{locate(source, row, names, numeric[slot])}: {X[row, slot]} is not a finite number "
            f"within ±{LARGEST:g}. Correct it, or make it a missing value."
        )


def _as_vectors(cells: Sequence[Any]) -> Array | None:
    """If every cell that is there holds as many numbers."""
    first = next((cell for cell in cells if cell is not None), None)
    if not isinstance(first, list | tuple | np.ndarray):
        return None
    try:
        if np.asarray(first).dtype.kind not in "biuf" or not np.size(first):
            return None
        gap = np.full(np.shape(first), np.nan)
        table = np.array([gap if cell is None else cell for cell in cells], float)
    except (TypeError, ValueError):
        return None
    return table.reshape(len(cells), -1)


def as_word(cell: Any) -> str | None:
    """A cell as a text file would hold it. Tags and other collections become a list of words."""
    if isinstance(cell, str | None):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, Mapping):
        return ", ".join(f"{name}: {as_word(value) or ''}" for name, value in cell.items())
    if isinstance(cell, Collection):
        words = [as_word(each) or "" for each in cell]
        return ", ".join(sorted(words) if isinstance(cell, set | frozenset) else words)
    if hasattr(cell, "total_seconds"):
        return f"{'-' * (cell.total_seconds() < 0)}PT{abs(cell.total_seconds()):f}S"
    return None if is_missing(cell) else str(cell)


def _written_numbers(text: Text) -> list[tuple[int, str]]:
    """Each value with its first row, if the column is mostly numbers."""
    if not mostly_numbers(text.values[:200]):
        return []
    first_rows = np.unique(text.codes, return_index=True)[1]
    return list(zip(first_rows.tolist(), text.values, strict=True))
