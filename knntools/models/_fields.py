"""The fitted attributes that a model file holds.

Each class lists its own in `_fields`, as name -> description. A description is a JSON type, or,
for an array, its allowed dtype kinds and then a name for each axis: "f rows columns". Axes of the
same name must agree in length. In the file, a field's name loses its outer underscores.

A field that older files lack must have a default, as an attribute of the class.
"""

from typing import Any

import numpy as np

from .._utils.arrays import Array

Fields = dict[str, type | str]


def _all_fields(model: object) -> Fields:
    return {
        name: description
        for cls in reversed(type(model).__mro__)
        for name, description in vars(cls).get("_fields", {}).items()
    }


def export_fields(model: object) -> tuple[dict[str, Any], dict[str, Array]]:
    """The fields that go in the JSON header, and those that go in as arrays."""
    values, arrays = {}, {}
    for name in _all_fields(model):
        value = getattr(model, name)
        # An array of Python objects would need pickle, so it travels as a JSON list.
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays[name.strip("_")] = value
        else:
            values[name.strip("_")] = value
    return values, arrays


def restore_fields(model: object, stored: dict[str, Any]) -> None:
    """Set the model's fields, and no other attributes, after checking each one."""
    lengths = {"columns": stored["n_features_in"]}
    for name, description in _all_fields(model).items():
        key = name.strip("_")
        if key not in stored and hasattr(type(model), name):
            continue
        value = stored[key]
        if isinstance(description, str):
            value = np.array(value, dtype=object) if isinstance(value, list) else np.asarray(value)
            kinds, *axes = description.split()
            expected = tuple(map(lengths.setdefault, axes, value.shape))
            if value.dtype.kind not in kinds or value.ndim != len(axes) or value.shape != expected:
                raise ValueError(f"{key} has the wrong type or shape")
            if value.dtype.kind == "f" and not np.isfinite(value).all():
                raise ValueError(f"{key} is not finite")
        elif description is tuple:
            value = tuple(value)
        elif not isinstance(value, description):
            raise ValueError(f"{key} has the wrong type")
        setattr(model, name, value)
