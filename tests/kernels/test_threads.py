import threading

import pytest

from knntools import kernels
from knntools._utils.arrays import blocks
from knntools.kernels._threads import for_each


@pytest.mark.parametrize(("n", "size"), [(0, 4), (1, 4), (8, 4), (9, 4), (5, 0)])
def test_blocks_cover_every_row_once(n, size):
    parts = [range(n)[rows] for rows in blocks(n, size)]
    assert [row for part in parts for row in part] == list(range(n))
    assert all(0 < len(part) <= max(size, 1) for part in parts)


def test_n_jobs_sets_the_number_of_threads():
    barrier, threads = threading.Barrier(3, timeout=60), set()
    with kernels.using("cpu", 3):
        for_each(lambda _: (threads.add(threading.get_ident()), barrier.wait()), range(6))
    assert len(threads) == 3

    threads.clear()
    with kernels.using("cpu", 1):
        for_each(lambda _: threads.add(threading.get_ident()), range(100))
    assert threads == {threading.get_ident()}


def test_an_error_in_any_thread_reaches_the_caller():
    with kernels.using("cpu", 3), pytest.raises(ZeroDivisionError):
        for_each(lambda item: 1 / (item - 50), range(100))
