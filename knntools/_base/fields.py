"""The fitted attributes that a model file holds.

A class marks its own in their annotations. `Saved[int]` goes in the JSON header. An array is
`Annotated[Array, "f rows columns"]`: its allowed dtype kinds, and then a name for each axis. Axes
of the same name must agree in length. In the file, a field's name loses its outer underscores.
A saved `dict` holds arrays, which the estimator itself must check. A matrix that is as wide as the
input may be sparse, and is then saved as the three arrays of the CSR form.

A field that older files lack must have a default, as an attribute of the class.
"""

from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from .._utils.arrays import Array
from .._utils.sparse import as_rows, is_sparse

T = TypeVar("T")
Saved = Annotated[T, None]


def _fields(cls: type) -> dict[str, tuple[Any, ...]]:
    """Each field's type and, if it is an array, its description."""
    hints = get_type_hints(cls, include_extras=True)
    return {name: get_args(hint) for name, hint in hints.items() if get_origin(hint) is Annotated}


def export_fields(model: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    """The fields that go in the JSON header, and those that go in as arrays."""
    values: dict[str, Any] = {}
    arrays: dict[str, Array] = {}
    for name in _fields(model._our_class()):
        value = getattr(model, name)
        if is_sparse(value):
            value = {part: getattr(value, part) for part in ("data", "indices", "indptr")}
        if isinstance(value, dict):
            arrays |= {f"{name.strip('_')}.{part}": array for part, array in value.items()}
        # An array of Python objects would need pickle, so it travels as a JSON list.
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays[name.strip("_")] = value
        else:
            values[name.strip("_")] = value
    return values, arrays


def restore_fields(model: object, stored: dict[str, Any]) -> None:
    """Set the model's fields, and no other attributes, after checking each one."""
    inputs = stored["n_features_in"]
    lengths = {"inputs": inputs, "columns": stored.get("encoded_width") or inputs}
    for name, (kind, description) in _fields(type(model)).items():
        key = name.strip("_")
        if get_origin(kind) is dict:
            parts = {
                n.removeprefix(f"{key}."): a for n, a in stored.items() if n.startswith(f"{key}.")
            }
            if not all(np.isfinite(part).all() for part in parts.values()):
                raise ValueError(f"{key} is not finite")
            setattr(model, name, parts)
            continue
        if f"{key}.indptr" in stored and name in ("_codes", "_rows"):
            setattr(model, name, _sparse_field(stored, key, lengths, description.split()[1]))
            continue
        if key not in stored and hasattr(type(model), name):
            continue
        value = stored[key]
        if description:
            value = np.array(value, dtype=object) if isinstance(value, list) else np.asarray(value)
            kinds, *axes = description.split()
            expected = tuple(map(lengths.setdefault, axes, value.shape))
            if value.dtype.kind not in kinds or value.ndim != len(axes) or value.shape != expected:
                raise ValueError(f"{key} has the wrong type or shape")
            if value.dtype.kind == "f" and not np.isfinite(value).all():
                raise ValueError(f"{key} is not finite")
        elif get_origin(kind) is tuple:
            value = tuple(value)
        elif not isinstance(value, list if get_origin(kind) is list else kind):
            raise ValueError(f"{key} has the wrong type")
        setattr(model, name, value)


def _sparse_field(stored: dict[str, Any], key: str, lengths: dict[str, int], axis: str) -> Any:
    from scipy.sparse import csr_array

    data, indices, indptr = (stored[f"{key}.{part}"] for part in ("data", "indices", "indptr"))
    if data.dtype.kind != "f" or indices.dtype.kind != "i" or indptr.dtype.kind != "i":
        raise ValueError(f"{key} has the wrong type")
    shape = lengths.setdefault(axis, len(indptr) - 1), lengths["columns"]
    return as_rows(csr_array((data, indices, indptr), shape=shape), key)
