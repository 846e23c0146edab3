"""Keep BLAS to one thread while our own threads share out the work.

After a threaded product, OpenBLAS's idle threads spin for some milliseconds, and take the cores
from our kernels. And if several of our threads each ask for a threaded product, they queue.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any


class _Limit:
    """A setting for the whole process is restored by the last thread to leave."""

    lock, users, undo = threading.Lock(), 0, ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    shared, per_thread = _libraries()
    try:
        with _Limit.lock:
            _Limit.users += 1
            if _Limit.users == 1:
                for library in shared:
                    _Limit.undo.callback(_set_threads, library, library.num_threads)
                    _set_threads(library, 1)
        with per_thread.limit(limits=1) if len(per_thread) else nullcontext():
            yield
    finally:
        with _Limit.lock:
            _Limit.users = max(_Limit.users - 1, 0)
            if not _Limit.users:
                _Limit.undo.close()


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    if library.internal_api == "openblas":  # or no other thread could set it while this one lives
        library.clear_controlling_thread()


@cache
def _libraries() -> tuple[list[Any], Any]:
    """Those with a setting for the process; and a controller of those with one for each thread."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas")
    shared = [
        each
        for each in found.lib_controllers
        if each.internal_api != "mkl" and getattr(each, "threading_layer", None) != "openmp"
    ]
    paths = [each.filepath for each in found.lib_controllers if each not in shared]
    return shared, found.select(filepath=paths)


def _forget_other_threads() -> None:
    _Limit.lock, _Limit.users = threading.Lock(), 0
    _Limit.undo.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
