"""The first call of a kernel, which may have to compile it."""

import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import event

from ._threads import sheltered

T = TypeVar("T")

_told = threading.Lock()  # taken once, and never released


def first_call(function: Callable[..., T], *args: Any) -> T:
    """Safe from Ctrl-C. The first compilation in a process is announced on standard error."""

    def run() -> T:
        with event.install_listener("numba:compile", _Announcer()):
            return function(*args)

    return sheltered(run)


def announce(detail: str) -> None:
    if _told.acquire(blocking=False) and sys.stderr is not None:
        print(f"knntools: compiling kernels. {detail}", file=sys.stderr, flush=True)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba sends no event for a kernel that it finds in its cache."""

    def on_start(self, _: object) -> None:
        announce("This takes some seconds, and they are then cached.")

    def on_end(self, _: object) -> None:
        pass
