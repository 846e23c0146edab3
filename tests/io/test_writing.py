"""A file is written whole or not at all, and the process is left as it was."""

import errno
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from knntools.io import _model_file
from knntools.io._atomic import atomic_write

from support import needs_posix


def write(path):
    with atomic_write(path) as file:
        file.write(b"new")
        return signal.getsignal(signal.SIGTERM)


@needs_posix
def test_sigterm_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "model").write_text("old")
    code = f"""
import pathlib, signal
from knntools.io._atomic import atomic_write
with atomic_write(pathlib.Path({str(path)!r})) as file:
    file.write(b"new")
    signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGTERM
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_signal_handlers_are_left_as_they_were(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    write(tmp_path / "a")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, tmp_path / "b").result()
    assert signal.signal(signal.SIGTERM, print) == before
    try:
        assert write(tmp_path / "c") is print
    finally:
        assert signal.signal(signal.SIGTERM, before) is print


def test_a_failed_write_names_the_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space.*model\.npz'"):
        write(tmp_path / "model.npz")
    assert list(tmp_path.iterdir()) == []


def test_reading_never_swaps_the_warning_filters(tmp_path, monkeypatch):
    """Two threads that did so would restore each other's."""
    _model_file.write(tmp_path / "m.npz", {}, {"a": np.ones(3)})
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")
        assert _model_file.read(tmp_path / "m.npz")[1].keys() == {"a"}
