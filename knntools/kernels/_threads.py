"""One pool of threads for every kernel.

Numba's own `prange` is not used: depending on its threading layer it kills a forked child or
aborts when two Python threads call it, and it fights the BLAS threads for the cores.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import Any, TypeVar

from .._utils.system import usable_cores
from ._blas import serial_blas

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 1024  # the pool starts a thread only when it has work for one
_VARIABLES = "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"

n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_pool: ThreadPoolExecutor


def _renew_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="knntools")


_renew_pool()
if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but not its threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=_renew_pool)


def thread_count() -> int:
    """-1 means all usable cores, -2 all but one, and so on.

    None is -1, within any limit in the environment. That is how joblib shares out the cores.
    """
    if (wanted := n_jobs.get()) is not None:
        return min(wanted, _MAX_THREADS) if wanted > 0 else max(1, usable_cores() + 1 + wanted)
    limits = [os.environ.get(name, "").partition(",")[0].strip() for name in _VARIABLES]
    return min([usable_cores(), *(int(n) for n in limits if n.isdecimal() and int(n))])


def sheltered(function: Callable[..., T], *args: Any) -> T:
    """Call a function that must not be left half done, or that is too busy to hear Ctrl-C.

    Ctrl-C reaches only the main thread, so it ends the wait while the work carries on.
    """
    if threading.current_thread() is not threading.main_thread():
        return function(*args)
    future = _pool.submit(function, *args)
    while not future.done():
        wait([future], timeout=0.1)  # on Windows, an endless wait would not hear Ctrl-C
    return future.result()


def for_each(function: Callable[[T], object], items: Iterable[T]) -> None:
    """Call `function` on every item, sharing the items between this thread and the pool.

    A call may share out its own work in turn, among its part of the threads.
    """
    queue, threads = deque(items), thread_count()
    workers = max(min(threads, len(queue)), 1)

    def work() -> None:
        n_jobs.set(threads // workers)
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                return
            function(item)

    helpers = []
    try:
        for _ in range(workers - 1):
            helpers.append(_pool.submit(copy_context().run, work))
        copy_context().run(work)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        queue.clear()  # after Ctrl-C or an error, each helper stops when its item is done


def in_order(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map`, on the threads. A sum of the results does not depend on how many threads there are.

    Each call's matrix products run on its own thread.
    """
    results: dict[int, R] = {}

    def work(position: int) -> None:
        results[position] = function(items[position])

    # Few results wait in memory at a time. The last few items get a wave of their own, so that each
    # can share out its work among the threads that would be idle.
    threads = thread_count()
    whole = len(items) - len(items) % threads
    for start, stop in pairwise(sorted({*range(0, whole, 8 * threads), whole, len(items)})):
        positions = range(start, stop)
        with serial_blas():
            for_each(work, positions)
        yield from map(results.pop, positions)
