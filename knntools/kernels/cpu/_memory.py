"""Moving arrays to and from the device. Here, the device is the host."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..._utils.arrays import Array

BLOCK_FACTOR = 1  # multiplies the number of rows in a block; a GPU wants larger blocks


def holds(array: object) -> bool:
    """Whether the array is on a device that is not the host."""
    return False


def to_device(array: Array, dtype: DTypeLike | None = None) -> Array:
    """In C order. It is the same array if nothing had to change."""
    return np.ascontiguousarray(array, dtype)


def to_host(value: Any) -> Any:
    """An array as NumPy's. Anything else is returned as it is."""
    return value
