"""Checks on what callers pass in. Each returns clean values, or raises an error with the cause.

Some messages hold a set phrase that scikit-learn's `check_estimator` looks for.
"""

import math
import numbers
import sys
import warnings
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .arrays import Array, blocks
from .system import memory_in_use, memory_limit

# Larger values overflow when they are squared and summed.
LARGEST = np.float64(1e150)
_is_quiet = ContextVar("is_quiet", default=False)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package."""
    if _is_quiet.get():
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("knntools."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def quietly() -> Iterator[None]:
    """Drop this package's warnings. Unlike `catch_warnings`, it leaves other threads alone."""
    before = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(before)


def listed(names: Sequence[object], most: int = 5) -> str:
    return ", ".join(map(repr, names[:most])) + ", ..." * (len(names) > most)


def is_integer(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def check_integer(name: str, value: Any, minimum: int, *also: object) -> None:
    """Require an integer of at least `minimum`, or one of the values in `also`."""
    if not (is_integer(value) and value >= minimum) and not _is_one_of(value, also):
        _refuse(name, value, f"an integer of at least {minimum}", *map(repr, also))


def check_number(name: str, value: Any, low: float, high: float, *also: object) -> None:
    """Require low <= value < high, or one of the values in `also`."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value < high) and not _is_one_of(value, also):
        _refuse(name, value, f"a number in [{low:g}, {high:g})", *map(repr, also))


def check_share(name: str, value: Any) -> None:
    if isinstance(value, bool) or not (isinstance(value, numbers.Real) and 0 < float(value) <= 1):
        _refuse(name, value, "a number above 0 and at most 1")


def check_flag(name: str, value: object, *also: object) -> None:
    if not isinstance(value, bool | np.bool_) and not _is_one_of(value, also):
        _refuse(name, value, "True", "False", *map(repr, also))


def check_choice(name: str, value: object, *allowed: object) -> None:
    if not _is_one_of(value, allowed):
        _refuse(name, value, *map(repr, allowed))


def check_init(value: object, *names: str) -> None:
    """Require a matrix to start from, or the name of a start."""
    if isinstance(value, np.ndarray | list | tuple):
        as_matrix(value, "init")
    else:
        check_choice("init", value, *names)


def _is_one_of(value: object, allowed: tuple[object, ...]) -> bool:
    return (value is None or isinstance(value, str)) and value in allowed


def _refuse(name: str, value: object, *allowed: str) -> None:
    raise ValueError(f"{name} must be {' or '.join(allowed)}, not {value!r}.")


def as_array(values: Any, name: str) -> Array:
    """np.asarray, which by itself would put real values in place of some kinds of gap."""
    gaps = [np.nonzero(values.mask)[0]] if np.ma.is_masked(values) and values.ndim else []
    if arrow := sys.modules.get("pyarrow"):
        is_table = isinstance(values, arrow.Table | arrow.RecordBatch)
        gaps += [
            np.flatnonzero(column.is_null())
            for column in (values.columns if is_table else [values])
            if isinstance(getattr(column, "type", None), arrow.DictionaryType) and column.null_count
        ]
    if gaps:
        raise ValueError(
            f"{name} has a missing value (masked or null) at row {min(map(min, gaps))}. Fill it in "
            "or drop the row."
        )
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length.") from error


def as_matrix(
    X: Any, name: str = "X", *, minus_infinity: bool = False, gaps: bool = False
) -> Array:
    """X as a 2-D array of finite numbers. It may share the caller's memory: never write to it.

    Integers stay integers, so that a large array of pixels is not copied. `gaps` allows NaN.
    """
    if X is None:
        raise ValueError(f"{name} must be a 2-D array of numbers, not None.")
    columns = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", None)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(X):
        size = math.prod(X.shape) * X.dtype.itemsize
        advice = (
            "Use fewer columns, or a method that keeps them sparse: DNetKNN.improved(), "
            "KNNClassifier, KTSNE, or KNCA with a small n_components."
        )
        check_memory(size, f"Making sparse {name} dense", advice)
        X = X.toarray()
    X = as_array(X, name)
    if X.ndim != 2:
        raise ValueError(
            f"{name} must be 2-D, with one row for each sample, but has shape {X.shape}. Reshape "
            f"your data: {name}.reshape(-1, 1) is one column, and {name}.reshape(1, -1) one row."
        )
    for size, what in zip(X.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(
                f"{name} has 0 {what}(s) (shape={X.shape}) while a minimum of 1 is required."
            )
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    if X.dtype.kind in "OUS":
        X = _parse_numbers(X, name, columns)
    elif X.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, not values of type {X.dtype}.")
    if X.dtype.kind == "f":
        _check_finite(X, name, columns, minus_infinity, gaps)
    return X


def _cell(row: int, column: int, columns: Any) -> str:
    title = "" if columns is None else f" ({list(columns)[column]!r})"
    return f"row {row}, column {column}{title}"


def _parse_numbers(X: Array, name: str, columns: Any) -> Array:
    try:
        return X.astype(np.float64)
    except (TypeError, ValueError):
        for (row, column), value in np.ndenumerate(X.astype(object)):
            try:
                float(value)
            except (TypeError, ValueError) as error:
                where = _cell(row, column, columns)
                if is_missing(value):
                    raise ValueError(f"{name} has a missing value (NaN) at {where}.") from None
                raise type(error)(f"{name} has {value!r} at {where}: {error}.") from None
        raise


def _check_finite(X: Array, name: str, columns: Any, minus_infinity: bool, gaps: bool) -> None:
    low, high = -np.inf if minus_infinity else -LARGEST, LARGEST
    for rows in blocks(len(X), 2**18 // X.shape[1]):
        if not low <= X[rows].min() <= X[rows].max() <= high:
            fine = (low <= X[rows]) & (X[rows] <= high) | (np.isnan(X[rows]) & gaps)
            for row, column in np.argwhere(~fine)[:1]:
                raise not_finite(name, X[rows][row, column], rows.start + row, column, columns)


def not_finite(name: str, value: float, row: int, column: int, columns: Any = None) -> ValueError:
    return ValueError(
        f"{name} contains {'NaN' if np.isnan(value) else value} at {_cell(row, column, columns)}. "
        f"Values must be finite and within ±{LARGEST:g}: fill it in or drop the row."
    )


def is_missing(value: Any) -> bool:
    """True of None, NaN, NaT and pandas' NA, whose comparisons have no truth value."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def float_type(X: Array) -> type[np.float32] | type[np.float64]:
    """The type of what is computed from X: float32 for float32 and float16, or else float64."""
    return np.float32 if X.dtype.kind == "f" and X.dtype.itemsize <= 4 else np.float64


def exact_float_type(*arrays: Array) -> type[np.float32] | type[np.float64]:
    """float32 if that holds every value of the arrays' types, as it does for pixels."""
    return np.float32 if all(np.can_cast(A.dtype, np.float32) for A in arrays) else np.float64


def _one_for_each_row(y: Any, n_rows: int, what: str) -> Array:
    if y is None:
        raise ValueError("This method requires y to be passed, but the target y is None.")
    if (values := as_array(y, "y")).shape != (n_rows,):
        raise ValueError(
            f"y should be a 1d array with a {what} for each of the {n_rows} rows of X, but has "
            f"shape {values.shape}."
        )
    return values


def as_labels(y: Any, n_rows: int) -> Array:
    """y as a 1-D array of class labels, one for each row."""
    labels = _one_for_each_row(y, n_rows, "label")
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        _check_label_objects(np.array(y, dtype=object).ravel())  # NumPy turns NaN into "nan"
    if labels.dtype.kind in "OT":
        labels = labels.astype(object)
        _check_label_objects(labels)
    elif labels.dtype.kind == "f":
        for row in np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))[:1]:
            _check_label(labels[row], int(row))
    elif labels.dtype.kind not in "biuUS":
        raise ValueError(f"Unknown label type: {labels.dtype}. Use integers, booleans or strings.")
    return labels


def as_class_numbers(y: Any, n_rows: int) -> Array:
    """Each row's class, as a position among the sorted labels."""
    return np.unique(as_labels(y, n_rows), return_inverse=True)[1]


def _check_label_objects(labels: Array) -> None:
    for row, label in enumerate(labels):
        _check_label(label, row)
        if isinstance(label, str) != isinstance(labels[0], str):
            raise ValueError(
                f"y mixes strings and numbers: row 0 is {labels[0]!r} and row {row} is {label!r}."
            )


def _check_label(label: Any, row: int) -> None:
    if is_missing(label):
        raise ValueError(f"y has a missing label (NaN or None) at row {row}.")
    if not isinstance(label, str | numbers.Real | np.bool_):
        raise ValueError(
            f"Unknown label type: y has {label!r} at row {row}. Use integers, booleans or strings."
        )
    if isinstance(label, float | np.floating) and not float(label).is_integer():
        raise ValueError(
            f"Unknown label type: continuous. y must hold classes, but has {label} at row {row}."
        )


def looks_continuous(values: Array) -> bool:
    """Whether numbers look like measurements: many different ones, that do not simply count up."""
    values = np.unique(values[np.isfinite(values)])
    return len(values) > 20 and bool((values % 1).any() or (np.diff(values) != 1).any())


def as_targets(y: Any, n_rows: int) -> Array:
    """y as a new float64 array, with a finite number for each row."""
    return as_matrix(_one_for_each_row(y, n_rows, "number")[:, None], "y")[:, 0].astype(np.float64)


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    """A new float64 array with a finite, non-negative weight for each row. None gives ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_array(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one value for each of the {n_rows} rows, but has shape "
            f"{weights.shape}."
        )
    for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    return weights


def as_groups(groups: Any, n_rows: int) -> Array:
    """Each row's group, as a number from 0. None gives an empty array."""
    if groups is None:
        return np.empty(0, np.int64)
    if (names := as_array(groups, "groups")).shape != (n_rows,):
        raise ValueError(
            f"groups needs one value for each of the {n_rows} rows, but has shape {names.shape}."
        )
    numbers: dict[object, int] = {}
    for row, name in enumerate(values := names.tolist()):
        if is_missing(name):
            raise ValueError(f"groups has a missing value at row {row}. Give that row a group.")
        numbers.setdefault(name, len(numbers))
    if len(numbers) == 1:
        raise ValueError("All the rows are in one group, so none can be held out from the others.")
    return np.array([numbers[name] for name in values], np.int64)


def check_memory(n_bytes: int, job: str, advice: str) -> None:
    """Refuse a job that cannot fit beside what is already held, before the system kills us."""
    if n_bytes > 2**26 and n_bytes > (limit := memory_limit()) - (used := memory_in_use()):
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory. This process may use "
            f"{limit / 1e9:,.1f} GB, and already holds {used / 1e9:,.1f} GB. {advice}"
        )


def check_rows_remain(absent: Array, next_number: int) -> None:
    """Say why any numbers that a caller gave are `absent`."""
    if len(unknown := absent[(absent < 0) | (absent >= next_number)]):
        shown = listed(unknown.tolist())
        raise ValueError(f"There is no row {shown}: rows are numbered from 0 to {next_number - 1}.")
    if len(absent):
        raise ValueError(f"Row {listed(absent.tolist())} has already been removed.")


def as_row_numbers(indices: Any) -> Array:
    """One whole number or several, each once."""
    numbers = as_array(list(indices) if isinstance(indices, Set) else indices, "indices").ravel()
    if len(numbers) and numbers.dtype.kind not in "iu":
        advice = " For a mask, give np.flatnonzero(mask)." * (numbers.dtype == bool)
        raise ValueError(
            f"indices must be row numbers, not such as {numbers.tolist()[0]!r}.{advice}"
        )
    return np.unique(numbers).astype(np.intp)
