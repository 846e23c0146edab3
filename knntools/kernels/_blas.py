"""Keep BLAS to one thread while our own threads share out the work.

After a threaded product, OpenBLAS's idle threads spin for some milliseconds, and take the cores
from our kernels. And if several of our threads each ask for a threaded product, they queue.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any


class _Limit:
    """BLAS has one setting for the whole process, so the last thread to leave restores it."""

    lock, users, undo = threading.Lock(), 0, ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    try:
        with _Limit.lock:
            _Limit.users += 1
            if _Limit.users == 1:
                _Limit.undo.enter_context(_controller().limit(limits=1))
        yield
    finally:
        with _Limit.lock:
            _Limit.users = max(_Limit.users - 1, 0)
            if not _Limit.users:
                _Limit.undo.close()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _forget_other_threads() -> None:
    _Limit.lock, _Limit.users = threading.Lock(), 0
    _Limit.undo.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
