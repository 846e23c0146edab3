"""Compile the launches on standard input for an H100, which need not be there.

Prints, as JSON, each one's PTX and the assembler's report.
"""

import importlib
import json
import subprocess
import sys
import tempfile
from importlib.metadata import files
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np

from knntools.kernels.cuda._launch import cuda

card = SimpleNamespace(compute_capability=(9, 0))
importlib.import_module("numba.cuda.dispatcher").get_current_device = lambda: card
(PTXAS,) = (file.locate() for file in files("nvidia-cuda-nvcc") if file.stem == "ptxas")


def numba_type(dtype, ndim, layout):
    scalar = numba.from_dtype(np.dtype(dtype))
    return scalar if ndim is None else numba.types.Array(scalar, ndim, layout)


def compile_launch(module, name, factory_argument, arguments):
    kernel = getattr(importlib.import_module(module), name)
    if factory_argument is not None:
        kernel = kernel(factory_argument)
    signature = tuple(numba_type(*argument) for argument in arguments)
    fastmath = kernel.targetoptions["fastmath"]
    ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=(9, 0), fastmath=fastmath)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        command = [PTXAS, "-v", "-arch=sm_90", "kernel.ptx"]
        report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return ptx, report.stderr


print(json.dumps([compile_launch(*launch) for launch in json.load(sys.stdin)]))
