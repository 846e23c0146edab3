"""The state of a model, which a model file and a pickle both hold.

A state is a dict. It has a `format_version`, the `parameters`, the `fitted` fields, and any
`columns` with their `column_arrays`. An earlier version goes through `migrate` before anything
else reads it.

A class marks its fields in their annotations. In a state, their names lose the outer underscores.

- `Saved[int]` is a value that JSON can hold.
- `Annotated[Array, "f rows columns"]` is an array: its allowed dtype kinds, and then a name for
  each axis. Axes of the same name must agree in length. A matrix of rows may be sparse.
- `Saved[Arrays]` is several arrays by name, which the estimator itself must check.
"""

from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from .._utils.arrays import Array
from .._utils.sparse import CSR_PARTS, as_rows, is_sparse
from ..io._columns import Columns
from ..io._model_file import FORMAT_VERSION, Header, with_tuples

T = TypeVar("T")
Saved = Annotated[T, None]
Arrays = dict[str, Array]


@cache
def fields(cls: type) -> dict[str, tuple[Any, ...]]:
    """Each field's type and, if it is an array, its description."""
    hints = get_type_hints(cls, include_extras=True)
    return {name: get_args(hint) for name, hint in hints.items() if get_origin(hint) is Annotated}


def as_state(cls: type, attributes: dict[str, Any]) -> Header:
    """Any attributes that are not fields, such as a user's own, stay among the parameters."""
    rest = dict(attributes)
    fitted = {name.strip("_"): rest.pop(name) for name in fields(cls) if name in rest}
    state = {"format_version": FORMAT_VERSION, "parameters": rest, "fitted": fitted}
    if isinstance(rest.get("columns_"), Columns):
        columns = rest.pop("columns_")
        state |= {"columns": columns.to_json(), "column_arrays": columns.arrays}
    return state


def as_attributes(cls: type, state: Header) -> dict[str, Any]:
    """The fitted attributes in a state."""
    fitted = state["fitted"]
    found = {name: fitted[name.strip("_")] for name in fields(cls) if name.strip("_") in fitted}
    if fitted:
        arrays = state.get("column_arrays", {})
        found["columns_"] = (
            Columns.from_json(state["columns"], arrays) if "columns" in state else None
        )
    return found


def for_a_file(cls: type, fitted: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
    """The fields that go in the JSON header, and those that go in as arrays."""
    values: dict[str, Any] = {}
    arrays: Arrays = {}
    for name, (kind, _) in fields(cls).items():
        value = fitted[key := name.strip("_")]
        if is_sparse(value):
            arrays |= {f"{key}.{part}": getattr(value, part) for part in CSR_PARTS}
        elif kind == Arrays:
            arrays |= {f"{key}.{part}": array for part, array in value.items()}
        # An array of Python objects would need pickle, so it travels as a JSON list.
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays[key] = value
        else:
            values[key] = value
    return values, arrays


def from_a_file(cls: type, stored: dict[str, Any]) -> dict[str, Any]:
    """The way back, with a check of each field, since anyone may have written the file."""
    fitted: dict[str, Any] = {}
    inputs = stored["n_features_in"]
    lengths = {"inputs": inputs, "columns": stored["encoded_width"] or inputs}
    for name, (kind, description) in fields(cls).items():
        key = name.strip("_")
        parts = {n.removeprefix(f"{key}."): a for n, a in stored.items() if n.startswith(f"{key}.")}
        if kind == Arrays:
            if not all(np.isfinite(part).all() for part in parts.values()):
                raise ValueError(f"{key} is not finite")
            fitted[key] = parts
        elif parts and key in ("codes", "rows"):
            fitted[key] = _sparse_rows(key, parts, lengths)
        elif description:
            fitted[key] = _checked_array(key, stored[key], description, lengths)
        elif get_origin(kind) is tuple:
            fitted[key] = tuple(stored[key])
        elif get_origin(kind) is dict:
            fitted[key] = with_tuples(stored[key])
        elif isinstance(stored[key], list if get_origin(kind) is list else kind):
            fitted[key] = stored[key]
        else:
            raise ValueError(f"{key} has the wrong type")
    return fitted


def _checked_array(key: str, value: Any, description: str, lengths: dict[str, int]) -> Array:
    array = np.array(value, dtype=object) if isinstance(value, list) else np.asarray(value)
    kinds, *axes = description.split()
    expected = tuple(map(lengths.setdefault, axes, array.shape))
    if array.dtype.kind not in kinds or array.ndim != len(axes) or array.shape != expected:
        raise ValueError(f"{key} has the wrong type or shape")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{key} is not finite")
    return array


def _sparse_rows(key: str, parts: Arrays, lengths: dict[str, int]) -> Any:
    from scipy.sparse import csr_array

    data, indices, indptr = (parts[name] for name in CSR_PARTS)
    if data.dtype.kind != "f" or indices.dtype.kind != "i" or indptr.dtype.kind != "i":
        raise ValueError(f"{key} has the wrong type")
    shape = lengths.setdefault("rows", len(indptr) - 1), lengths["columns"]
    return as_rows(csr_array((data, indices, indptr), shape=shape), key)
