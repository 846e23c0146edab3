"""The boundary between the mathematics and the hardware.

The mathematics calls `active()` and gets a back end: a module with an array library, `xp`, and
the kernels that `kernels.cpu.__all__` lists. Estimators choose it, and the threads, with `using`.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType

from . import _threads

__all__: list[str] = []

_device = ContextVar("device", default="cpu")


def active() -> ModuleType:
    """The back end in use. The first call imports Numba."""
    return import_slow(f"{__name__}.{_device.get()}")


@contextmanager
def using(device: str, n_jobs: int | None) -> Iterator[None]:
    """Run the kernels that this thread calls on `device`, with `n_jobs` threads."""
    if device == "cuda":
        raise ValueError(
            "device='cuda' needs a CUDA back end, and this version of knntools has none. "
            "Use device='cpu' or 'auto'."
        )
    old_device, old_jobs = _device.set("cpu"), _threads.n_jobs.set(n_jobs)
    try:
        yield
    finally:
        _device.reset(old_device)
        _threads.n_jobs.reset(old_jobs)


@cache
def import_slow(name: str) -> ModuleType:
    """Import a large module, in such a way that Ctrl-C cannot leave it half imported."""
    return _threads.sheltered(importlib.import_module, name)
