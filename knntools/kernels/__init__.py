"""The boundary between the mathematics and the hardware.

The mathematics calls `active()` and gets a back end: a module with an array library, `xp`, and
the kernels that `kernels.cpu` imports. Estimators choose it, and the threads, with `using`.
So to read any `device.name(...)`, look for `name` in kernels/cpu/__init__.py.

Rows, codes and parameters are on the device while a fit runs. Labels, lists of row numbers and
results stay on the host, as NumPy arrays. On the CPU the two are the same.
"""

import importlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from .._utils.arrays import Array
from .._utils.checks import as_matrix
from .._utils.sparse import is_sparse
from . import _threads
from ._blas import serial_blas as serial_blas
from ._threads import sheltered as sheltered

__all__: list[str] = []

Candidates = tuple[Array, Array]  # queries and points, in order of query and then of point

_device = ContextVar("device", default="cpu")


def active() -> ModuleType:
    """The back end in use. The first call imports Numba."""
    return import_slow(f"{__name__}.{_device.get()}")


def host() -> ModuleType:
    """The CPU back end, whatever the device: for the kernels that only it has."""
    return import_slow(f"{__name__}.cpu")


@contextmanager
def using(device: str, n_jobs: int | None = None) -> Iterator[None]:
    """Run the kernels that this thread calls on `device`, with `n_jobs` threads."""
    if device == "auto":
        # Looking for CuPy first saves importing Numba's CUDA target where there is no use for it.
        usable = find_spec("cupy") and not _cuda_problem() and not _cuda().SIMULATED
        device = "cuda" if usable else "cpu"
    elif device == "cuda" and (problem := _cuda_problem()):
        raise ValueError(
            f"device='cuda' cannot be used: {problem}. It needs an NVIDIA GPU, a driver for CUDA "
            "13, and pip install 'knntools[cuda]'. Otherwise use device='cpu' or 'auto'."
        )
    old_device, old_jobs = _device.set(device), _threads.n_jobs.set(n_jobs)
    try:
        if device == "cuda":
            with _cuda().session():
                yield
        else:
            yield
    finally:
        _device.reset(old_device)
        _threads.n_jobs.reset(old_jobs)


def device_for(X: Any) -> AbstractContextManager[None]:
    """The context in which to compute with X. Only the CPU has products with sparse rows."""
    return on_host() if is_sparse(X) else nullcontext()


def on_host() -> AbstractContextManager[None]:
    """The context for a caller's own code, which knows only NumPy."""
    return using("cpu", _threads.n_jobs.get())


def threads_if(they_pay: bool) -> AbstractContextManager[None]:
    """On tiny arrays, threads lose more in waiting for Python's lock than they gain."""
    return nullcontext() if they_pay or _device.get() != "cpu" else using("cpu", 1)


def operand(X: Any, name: str = "X") -> Array:
    """A matrix on the device. What is there already came from this package, and needs no check."""
    device = active()
    return X if device.holds(X) else device.to_device(as_matrix(X, name))


def _cuda() -> ModuleType:
    return import_slow(f"{__name__}.cuda")


def _cuda_problem() -> str | None:
    try:
        return _cuda().missing()
    except (ImportError, OSError) as error:
        return f"importing it failed ({error})"


@cache
def import_slow(name: str) -> ModuleType:
    """Import a large module, in such a way that Ctrl-C cannot leave it half imported."""
    return sheltered(importlib.import_module, name)
