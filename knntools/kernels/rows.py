"""Apply a function to many rows on the device, with only the result held whole."""

from collections.abc import Callable, Iterable

import numpy as np

from .._utils.arrays import BLOCK_ROWS, Array, blocks
from .._utils.checks import check_memory, float_type
from . import active

RowFunction = Callable[[Array], Array]


def apply_in_blocks(function: RowFunction, X: Array) -> Array:
    """function(X), on the host and in X's float type."""
    parts = list(blocks(X.shape[0], BLOCK_ROWS * active().BLOCK_FACTOR))
    return gather(parts, (function(X[rows]) for rows in parts), float_type(X))


def gather(parts: list[slice], results: Iterable[Array], dtype: type) -> Array:
    """One array on the host, from the results for those blocks of rows, taken as they come."""
    out, n = None, parts[-1].stop
    for rows, result in zip(parts, map(active().to_host, results), strict=True):
        if out is None:
            check_memory(n * result[0].nbytes, "The result", "Pass the rows in parts.")
            out = np.empty((n, *result.shape[1:]), dtype)
        out[rows] = result
    assert out is not None
    return out
