"""Make each launch on standard input twice: by our own short path, and by Numba's.

null_driver.c must be the driver. Prints, as JSON, what it received from each, and their times.
"""

import ctypes
import importlib
import itertools
import json
import sys
import timeit

import cupy
import numba
import numpy as np

from knntools.kernels.cuda._launch import LANES, ROWS, cuda, launch

driver = ctypes.CDLL("libcuda.so.1")
addresses = itertools.count(2**32, 2**20)
numba.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0


def argument_pair(dtype, ndim, layout):
    """One argument, as CuPy's and as Numba's. An array has an address, but no memory."""
    if ndim is None:
        scalar = np.dtype(dtype).type(3)
        return scalar.item() if dtype in ("bool", "int64", "float64") else scalar, scalar
    memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(next(addresses), 2**20, None, 0), 0)
    array = cupy.ndarray((5, 6, 7)[:ndim], dtype, memory, order="F" if layout == "F" else "C")
    array = array[..., 1::2] if layout == "A" else array
    view = {"data": (array.data.ptr, False), "shape": array.shape, "strides": array.strides}
    return array, cuda.from_cuda_array_interface(view | {"typestr": array.dtype.str, "version": 3})


def received(start, sizes):
    ctypes.c_int.in_dll(driver, "n_arguments").value = len(sizes)
    (ctypes.c_int * len(sizes)).in_dll(driver, "sizes")[:] = sizes
    records = [
        (ctypes.c_uint64 * words).in_dll(driver, name)
        for name, words in (("last_kernel", 1), ("last_config", 5), ("arguments", len(sizes)))
    ]
    for record in records:
        record[:] = [0] * len(record)
    start()
    return [list(record) for record in records]


def both_ways(module, name, factory_argument, kinds):
    kernel = getattr(importlib.import_module(module), name)
    if factory_argument is not None:
        kernel = kernel(factory_argument)
    ours, numbas = zip(*(argument_pair(*kind) for kind in kinds), strict=True)
    sizes = []
    for dtype, ndim, _ in kinds:
        sizes += [np.dtype(dtype).itemsize] if ndim is None else [8] * (5 + 2 * ndim)
    starts = (
        lambda: launch(kernel, (2 * LANES, 3 * ROWS), *ours),
        lambda: kernel[(2, 3), (LANES, ROWS)](*numbas),
    )
    return {
        "name": name,
        "received": [received(start, sizes) for start in starts],
        "microseconds": [min(timeit.repeat(start, number=10)) * 1e5 for start in starts],
    }


print(json.dumps([both_ways(*launch) for launch in json.load(sys.stdin)]))
