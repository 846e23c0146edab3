"""The memory and the cores that a job may use."""

import os
import threading

import numpy as np
import pytest

from knntools import KNCA, KNNClassifier, kernels
from knntools._utils import checks, system
from knntools.kernels import _threads

from support import blobs, peak_bytes


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Writes the files of a made-up Linux machine with 64 cores."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(system, "_PROCESS", tmp_path / "self")
    monkeypatch.setattr(system, "_CGROUPS", tmp_path)
    monkeypatch.setattr(system, "_cpu_quotas", system._cpu_quotas.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in "OMP_NUM_THREADS", "NUMBA_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    return write


VERSION_1 = {
    "self/cgroup": "4:memory:/jobs/one\n2:cpu,cpuacct:/jobs/one\n0::/\n",
    "memory/jobs/memory.limit_in_bytes": "900000000\n",
    "memory/jobs/one/memory.limit_in_bytes": "9223372036854771712\n",
    "cpu/jobs/cpu.cfs_quota_us": "-1\n",
    "cpu/jobs/cpu.cfs_period_us": "100000\n",
    "cpu/jobs/one/cpu.cfs_quota_us": "250000\n",
    "cpu/jobs/one/cpu.cfs_period_us": "100000\n",
}
VERSION_2 = {
    "self/cgroup": "0::/jobs/one\n",
    "jobs/memory.max": "max\n",
    "jobs/one/memory.max": "900000000\n",
    "jobs/cpu.max": "250000 100000\n",
    "jobs/one/cpu.max": "max 100000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_limits_are_found_at_any_level_of_a_control_group(machine, files):
    assert _threads.thread_count() == 64
    machine(files)
    assert (system.memory_limit(), _threads.thread_count()) == (900_000_000, 3)


def test_memory_that_is_already_held_counts(machine):
    machine(VERSION_2)
    checks.check_memory(500_000_000, "This", "")
    machine({"self/status": "Name:\tpython\nRssAnon:\t  600000 kB\nRssFile:\t 9000000 kB\n"})
    with pytest.raises(MemoryError, match=r"0.5 GB.*may use 0.9 GB, and already holds 0.6 GB"):
        checks.check_memory(500_000_000, "This", "")


@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
@pytest.mark.parametrize(
    ("value", "count"), [("2", 2), ("4,2", 4), ("99", 64), ("", 64), ("0", 64)]
)
def test_the_environment_limits_only_the_default(machine, monkeypatch, name, value, count):
    monkeypatch.setenv(name, value)
    for n_jobs, expected in (None, count), (-1, 64), (7, 7):
        with kernels.using("cpu", n_jobs):
            assert _threads.thread_count() == expected


def test_more_than_32_threads_can_work_at_once():
    barrier, threads = threading.Barrier(40, timeout=60), set()
    with kernels.using("cpu", 40):
        _threads.for_each(lambda _: (threads.add(threading.get_ident()), barrier.wait()), range(40))
    assert len(threads) == 40


@pytest.mark.jit
def test_predict_needs_no_table_of_queries_by_classes(machine):
    X = np.random.default_rng(0).random((30_000, 2))
    model = KNNClassifier(1, n_jobs=2).fit(X[:4000], np.arange(4000))
    assert model.predict(X[:9]).tolist() == list(range(9))
    assert peak_bytes(lambda: model.predict(X)) < 8 * 30_000 * 4000 / 20
    machine(VERSION_2)
    with pytest.raises(MemoryError, match=r"30,000 rows by 4,000 classes.*Use predict"):
        model.predict_proba(X)


@pytest.mark.jit
def test_a_wide_table_needs_little_more_than_its_components():
    X, y = blobs(60, columns=1500, apart=0.3)
    KNCA(max_iter=1).fit(X[:, :100], y)  # so that Numba's memory is not counted
    assert peak_bytes(lambda: KNCA(max_iter=12).fit(X, y)) < 3 * 8 * 1500**2
