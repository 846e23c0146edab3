"""The state of an unfinished fit, kept in a model file."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array, blocks
from .._utils.sparse import parts_of
from ..io import _model_file
from ..io._model_file import FilePath

# Parameters that may change between a run and its resumption: training does not depend on them.
_INCIDENTAL = {"callback", "class_weight", "decision", "device", "n_jobs", "verbose"}
# What is now "auto" by default had these values, and still resumes the checkpoints that they made.
_FIRST_DEFAULTS = {
    ("KNCA", "max_iter"): 100,
    ("LMNN", "max_iter"): 300,
    ("DNetKNN", "n_components"): 30,
    ("DNetKNN", "weight_decay"): 1.0,
}
# The first release lacked these, and its checkpoints resume without them, whatever their values.
_LATER_PARAMETERS = {"augment", "regularization"}
_REVISION = 1  # of the rules by which rows are prepared. The first release wrote none.


def is_from_first_release(path: FilePath | None) -> bool:
    return (
        path is not None and Path(path).exists() and not _model_file.read(path)[0].get("revision")
    )


class Checkpoint:
    """A file that belongs to one estimator, one set of parameters and one data set."""

    def __init__(
        self,
        path: FilePath,
        description: dict[str, Any],
        defaults: dict[str, Any],
        data: Sequence[Array],
    ) -> None:
        self.path, self._defaults = Path(path), defaults
        digest = hashlib.sha256()
        for array in data:
            digest.update(f"{array.dtype.name}{array.shape}".encode())
            for part in parts_of(array):
                for rows in blocks(len(part)):
                    digest.update(np.ascontiguousarray(part[rows]).data)
        # Through JSON and back, so that it compares equal to what a file holds.
        self._identity = json.loads(_model_file.to_json(description | {"data": digest.hexdigest()}))
        self._identity["revision"] = 0 if is_from_first_release(path) else _REVISION
        self._next_write = 0.0

    def read(self) -> tuple[dict[str, Any], dict[str, Array]] | None:
        """What the last `write` was given, or None if there is no file yet."""
        if not self.path.exists():
            return None
        header, arrays = _model_file.read(self.path)
        if problem := self._mismatch(header):
            raise ValueError(
                f"Cannot resume from {self.path}: {problem}. Delete it or choose another file."
            )
        return header["checkpoint"], arrays

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_write

    def write(self, progress: dict[str, Any], arrays: dict[str, Array]) -> None:
        start = time.monotonic()
        _model_file.write(self.path, self._identity | {"checkpoint": progress}, arrays)
        end = time.monotonic()
        self._next_write = end + 30 * (end - start)  # so that writing takes about 3% of the fit

    def _mismatch(self, header: dict[str, Any]) -> str | None:
        if "checkpoint" not in header:
            return "it is a saved model, not a checkpoint"
        if header["estimator"] != self._identity["estimator"]:
            return f"it belongs to a {header['estimator']}"
        for name, value in self._identity["parameters"].items():
            old = header["parameters"].get(name, self._defaults[name])  # if the file predates it
            first = _FIRST_DEFAULTS.get((header["estimator"], name), value)
            is_as_before = name in _LATER_PARAMETERS or (old, value) == (first, "auto")
            if is_as_before and not self._identity["revision"]:
                continue
            if name not in _INCIDENTAL and old != value:
                return f"it was made with {name}={old!r}, not {value!r}"
        if header["data"] != self._identity["data"]:
            warm = self._identity["parameters"].get("warm_start")
            return f"it was made with other data{' or starting weights' if warm else ''}"
        return None
