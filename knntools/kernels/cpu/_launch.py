"""Move arrays, compile kernels, and run them over blocks of rows. The device is the host.

A kernel is `f(start, stop, *arguments)`. It handles those rows and no others, so its result does
not depend on the number of threads. Keep its helpers in its own file: Numba's cache does not
notice a change in any other.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

from ..._utils.arrays import Array, blocks
from .._compiling import first_call
from .._threads import for_each

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

BLOCK_FACTOR = 1  # multiplies the number of rows in a block; a GPU wants larger blocks
# Arithmetic steps in a block: about a millisecond, which pays for waking a thread.
_BLOCK_WORK = 2_000_000
_compiled: set[tuple[object, ...]] = set()


def holds(array: object) -> bool:
    """Whether the array is on a device that is not the host."""
    return False


def to_device(array: Array, dtype: DTypeLike | None = None) -> Array:
    """In C order. It is the same array if nothing had to change."""
    return np.ascontiguousarray(array, dtype)


def to_host(value: Any) -> Any:
    """An array as NumPy's. Anything else is returned as it is."""
    return value


def jit(*, reorder: bool = False) -> Callable[[F], F]:
    """`numba.njit`, cached where a folder is writable. `reorder` lets sums be vectorised."""
    # Never plain fastmath=True, which assumes that nothing is infinite.
    fastmath = {"contract", "reassoc", "nsz"} if reorder else {"contract"}
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "forceinline": True}

    def decorate(function: F) -> F:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(**options)(function)

    return decorate


def launch(
    kernel: Callable[..., None], n_rows: int, row_work: int, *args: Any, in_order: bool = False
) -> None:
    """Run a kernel on every row. `row_work` is a rough count of the steps that one row takes.

    A kernel that writes to other rows than its own must be run `in_order`, on one thread.
    """
    if (kernel, int, int, *map(_kind, args)) not in _compiled:
        call(kernel, 0, 0, *args)

    parts = list(blocks(n_rows, _BLOCK_WORK // max(row_work, 1)))
    if in_order or len(parts) == 1:
        for rows in parts:
            kernel(rows.start, rows.stop, *args)
    else:
        for_each(lambda rows: kernel(rows.start, rows.stop, *args), parts)


def call(kernel: Callable[..., T], *args: Any) -> T:
    """Run a kernel that takes no range of rows, because it is given one block to work on."""
    signature = (kernel, *map(_kind, args))
    if signature in _compiled:
        return kernel(*args)
    result = first_call(kernel, *args)
    _compiled.add(signature)
    return result


def block_kernel(function: F) -> F:
    """`jit`, for such a kernel that only Python calls. Every call of it goes through `call`."""
    return cast(F, partial(call, jit()(function)))


def _kind(arg: object) -> object:
    """What makes Numba compile again, found more quickly than by `numba.typeof`."""
    if isinstance(arg, np.ndarray):
        return arg.dtype, arg.ndim, arg.flags.c_contiguous, arg.flags.writeable
    return tuple(map(_kind, arg)) if isinstance(arg, tuple) else type(arg)
