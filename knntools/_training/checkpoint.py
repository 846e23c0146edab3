"""The state of an unfinished fit, kept in a model file."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix, blocks
from .._utils.sparse import parts_of
from ..io import _model_file
from ..io._model_file import FilePath, Header

# Parameters that may change between a run and its resumption: training does not depend on them.
_INCIDENTAL = {"callback", "class_weight", "decision", "device", "n_jobs", "verbose"}


class WeightsDoNotFit(Exception):
    """The weights in a checkpoint are for a model of another shape."""


class Checkpoint:
    """A file that belongs to one estimator, one set of parameters and one data set."""

    def __init__(self, path: FilePath, description: Header, data: Sequence[Matrix]) -> None:
        self.path, self._next_write = Path(path), 0.0
        # Through JSON and back, so that it compares equal to what a file holds.
        self._identity = json.loads(_model_file.to_json(description | {"data": checksum(data)}))

    def read(self, migrate: Callable[[Header], Header]) -> Header | None:
        """The `checkpoint` and the `arrays` that `write` was last given, if there is a file yet."""
        if not self.path.exists():
            return None
        header, arrays = _model_file.read(self.path)
        if "checkpoint" not in header:
            raise self._refusal("it is a saved model, not a checkpoint")
        if header["estimator"] != self._identity["estimator"]:
            raise self._refusal(f"it belongs to a {header['estimator']}")

        saved, parameters = migrate(header | {"arrays": arrays}), self._identity["parameters"]
        for name, old in saved["parameters"].items():
            if name not in _INCIDENTAL and old != parameters[name]:
                raise self._refusal(f"it was made with {name}={old!r}, not {parameters[name]!r}")
        if saved["data"] != self._identity["data"]:
            other = "data or starting weights" if parameters.get("warm_start") else "data"
            raise self._refusal(f"it was made with other {other}")
        return saved

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_write

    def write(self, progress: dict[str, Any], arrays: dict[str, Array]) -> None:
        start = time.monotonic()
        _model_file.write(self.path, self._identity | {"checkpoint": progress}, arrays)
        end = time.monotonic()
        self._next_write = end + 30 * (end - start)  # so that writing takes about 3% of the fit

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(
            f"Cannot resume from {self.path}: {problem}. Delete it or choose another file."
        )


def checksum(data: Sequence[Matrix]) -> str:
    digest = hashlib.sha256()
    for array in data:
        digest.update(f"{array.dtype.name}{array.shape}".encode())
        for part in parts_of(array):
            for rows in blocks(len(part)):
                digest.update(np.ascontiguousarray(part[rows]).data)
    return digest.hexdigest()
