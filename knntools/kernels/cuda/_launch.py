"""The one place that imports CUDA: moving arrays, and compiling and launching kernels.

A launch is two-dimensional. Its x axis runs along the last axis of the arrays, so that a warp reads
neighbouring addresses. Kernels stride over their grid, so any grid gives the same result.

Under NUMBA_ENABLE_CUDASIM=1, NumPy stands in for CuPy, and Python threads for the card's.
"""

import importlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

from ..._utils.arrays import Array, ceil_div
from .._compiling import announce
from .._threads import sheltered

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
# The target that is built into Numba cannot compile these kernels.
_numba_cuda: Any = None if SIMULATED else importlib.import_module("numba_cuda")
xp: Any = importlib.import_module("numpy" if SIMULATED else "cupy")
cuda: Any = importlib.import_module("numba.cuda")
_core: Any = None if SIMULATED else importlib.import_module("cuda.core")  # comes with numba-cuda

if not SIMULATED and not hasattr(np, "row_stack"):
    # numba-cuda 0.30 refers to this function, which NumPy 2.5 removed.
    vars(np)["row_stack"] = np.vstack
    try:
        importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]

# A block is LANES x ROWS threads, or TILE x 1 where it shares a tile. The simulator takes 0.4 ms
# for each thread, so its blocks are tiny. That also lets small tests cross every tile's edge.
LANES, ROWS, TILE = (4, 2, 4) if SIMULATED else (32, 8, 128)
_MAX_BLOCKS = 2 if SIMULATED else 65_535  # along each axis

BLOCK_FACTOR = 8  # blocks of rows are this many times those of the CPU, in order to fill the card
in_order = map  # one stream runs the blocks, one after another

_simulating = threading.Lock()


def missing() -> str | None:
    """Why this back end cannot run, or None if it can."""
    if SIMULATED:
        return None
    if os.environ.get("CUPY_TF32", "0") != "0":
        return "CUPY_TF32 is set, and exact neighbours need products in full float32"
    if np.lib.NumpyVersion(xp.__version__) < "14.1.0":  # its sort can be wrong if memory is short
        return f"CuPy is at version {xp.__version__}, and 14.1 or later is needed"
    if np.lib.NumpyVersion(version := _numba_cuda.__version__) < "0.30.4":
        return f"numba-cuda is at version {version}, and 0.30.4 or later is needed"
    try:
        count = xp.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return f"CUDA found no usable GPU ({error})"
    if not count:
        return "CUDA found no GPU"
    if (capability := int(xp.cuda.Device(0).compute_capability)) < 75:
        return f"the GPU has compute capability {capability / 10}, and CUDA 13 needs 7.5 or more"
    return None


@contextmanager
def session() -> Iterator[None]:
    """Put CuPy on the card and the stream that our kernels run on, so that neither need wait."""
    if SIMULATED:
        yield
        return
    cuda.current_context()  # a launch needs one in its own thread
    try:
        with xp.cuda.Device(0), xp.cuda.Stream.null:
            yield
    except xp.cuda.memory.OutOfMemoryError as error:
        raise MemoryError(
            f"The GPU is out of memory. {error} Use a smaller batch_size or model, free the card "
            "of other work, or use device='cpu'."
        ) from None


def holds(array: object) -> bool:
    """Whether the array is on the card."""
    return isinstance(array, xp.ndarray) and not isinstance(array, np.ndarray)


def to_device(array: Array, dtype: DTypeLike | None = None) -> Array:
    if holds(array):
        return xp.ascontiguousarray(array, dtype)
    return xp.asarray(np.ascontiguousarray(array, dtype or array.dtype.newbyteorder("=")))


def to_host(array: Any) -> Any:
    return array.get() if holds(array) else array


def matmul(a: Array, b: Array, out: Array | None = None) -> Array:
    """Of two matrices. `cupy.matmul` would first work out, in Python, how to broadcast them."""
    return xp.dot(a, b, out)


def kernel(*, approximate: bool = False) -> Callable[[Callable[..., None]], Any]:
    """`cuda.jit`. `approximate` allows the card's quick float32 division, log and cos."""
    # Never plain fastmath=True, which assumes that nothing is infinite.
    return cuda.jit(fastmath={"afn", "arcp"} if approximate else False)


def helper(function: Callable[..., Any]) -> Any:
    """A function that kernels call. Only one in their own file may use `cuda`, since the simulator
    replaces that name file by file."""
    return function if SIMULATED else cuda.jit(device=True)(function)


def from_cpu(function: Any) -> Any:
    """A helper of the CPU kernels, with the helpers that it calls, as a helper of these."""
    source = getattr(function, "py_func", function)
    names = source.__globals__
    called = {n: from_cpu(names[n]) for n in source.__code__.co_names if _is_jitted(names.get(n))}
    return helper(FunctionType(source.__code__, names | called))


def _is_jitted(value: object) -> bool:
    return hasattr(value, "py_func")


def launch(function: Any, threads: tuple[int, int], *args: Any, tiled: bool = False) -> None:
    """Run a kernel on a grid that has a thread for each of (x, y) = `threads`, if it can."""
    block = (TILE, 1) if tiled else (LANES, ROWS)
    grid = (
        min(ceil_div(threads[0], block[0]), _MAX_BLOCKS),
        min(ceil_div(threads[1], block[1]), _MAX_BLOCKS),
    )
    if 0 not in grid:
        (_simulate if SIMULATED else _run)(function, grid, block, args)


def _run(function: Any, grid: tuple[int, int], block: tuple[int, int], args: Any) -> None:
    """`function[grid, block](*args)`, for CuPy's arrays and with far less Python.

    An RBM's batch is so small that the card would otherwise wait for its launches.
    """
    kinds: list[Any] = []
    values: list[Any] = []
    for arg in args:
        if isinstance(arg, xp.ndarray):
            flags, shape = arg.flags, arg.shape
            layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            kinds.append((arg.dtype, len(shape), layout))
            # The fields of a Numba array. The first two name its owner, and it needs none.
            values += 0, 0, arg.size, arg.itemsize, arg.data.ptr, *shape, *arg.strides
        else:
            kinds.append(type(arg))
            values.append(arg)
    _core.launch(*_stream_and_shape(grid, block), _compiled(function, *kinds), *values)


@lru_cache(maxsize=256)
def _stream_and_shape(grid: tuple[int, int], block: tuple[int, int]) -> tuple[Any, Any]:
    return _core.Stream.from_handle(0), _core.LaunchConfig(grid=grid, block=block)


@cache
def _compiled(function: Any, *kinds: Any) -> Any:
    """The driver's handle for a kernel, compiled for arguments of those kinds."""
    types = tuple(
        numba.types.Array(numba.from_dtype(kind[0]), *kind[1:])
        if isinstance(kind, tuple)
        else numba.from_dtype(np.dtype(kind))
        for kind in kinds
    )
    announce("On a GPU, each process does this once.")
    return sheltered(lambda: function.compile(types).library.get_cufunc().kernel)


def _simulate(function: Any, grid: tuple[int, int], block: tuple[int, int], args: Any) -> None:
    # The simulator writes every array back, and runs one kernel at a time.
    copies = [a.copy() if isinstance(a, np.ndarray) and not a.flags.writeable else a for a in args]
    with _simulating:
        function[grid, block](*copies)
