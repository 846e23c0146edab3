"""Files that hold arrays: .npy, .npz, .mat and IDX. Nothing in them is ever unpickled."""

import io
import math
import subprocess
import sys
import zipfile
from typing import IO

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import check_memory, listed
from ._npy import DAMAGE, read_archive, read_npy
from ._sheet import Reference, Sheet, Text, key

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_DATA_NAMES = {"x", "data", "features"}
_LABEL_NAMES = {"y", "label", "labels", "target", "targets"}

# SciPy's reader can crash the interpreter on a damaged file, so it gets a process of its own.
_MAT_TO_NPZ = """
import io, sys, numpy as np, scipy.io
arrays = {}
for name, a in scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read())).items():
    a = a.toarray() if hasattr(a, "toarray") else np.asarray(a)
    if a.dtype == object and all(cell.dtype.kind == "U" for cell in a.flat):
        a = np.array(["".join(cell) for cell in a.flat])
    if not name.startswith("__") and a.dtype.kind in "biufU":
        arrays[name] = a
np.savez(out := io.BytesIO(), **arrays)
sys.stdout.buffer.write(out.getvalue())
"""


def array_format(head: bytes) -> str | None:
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith(b"PK\x03\x04") and b".npy" in head[:400]:
        return "npz"
    if head.startswith(b"MATLAB 5"):
        return "mat"
    if len(head) > 3 and head[:2] == b"\0\0" and head[2] in _IDX_TYPES:
        return "IDX"
    return None


def read_arrays(source: str, file: IO[bytes], kind: str) -> dict[str, Array]:
    """By name. A file of one array gives it the empty name."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        if kind == "npy":
            return {"": read_npy(file, size)}
        if kind == "IDX":
            return {"": _read_idx(file, size)}
        if kind == "mat":
            command = [sys.executable, "-P", "-c", _MAT_TO_NPZ]
            result = subprocess.run(command, input=file.read(), capture_output=True)
            if result.returncode:
                raise ValueError("SciPy cannot read it")
            file = io.BytesIO(result.stdout)
        with zipfile.ZipFile(file) as archive:
            return read_archive(source, archive)
    except DAMAGE as error:
        raise ValueError(f"{source} is a damaged or unsuitable {kind} file: {error}.") from error


def _read_idx(file: IO[bytes], size: int) -> Array:
    _, _, code, n_axes = file.read(4)
    shape, dtype = np.frombuffer(file.read(4 * n_axes), ">u4").tolist(), np.dtype(_IDX_TYPES[code])
    if file.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("its length is not the one that it declares")
    check_memory(2 * size, "Reading it", "Use fewer rows.")
    return np.frombuffer(file.read(), dtype).reshape(shape).astype(dtype.newbyteorder("="))


def to_sheet(
    source: str, arrays: dict[str, Array], kind: str, variable: str | None, label: Reference | None
) -> Sheet:
    """Choose the array of rows and, if the label is not one of its columns, that of the labels."""
    label_name = label if isinstance(label, str) and label in arrays else None
    if label is None:
        label_name = next((name for name in arrays if key(name) in _LABEL_NAMES), None)
    others = [name for name in arrays if name != label_name]
    if variable is None:
        tables = [name for name in others if sum(length > 1 for length in arrays[name].shape) > 1]
        usual = [name for name in others if key(name) in _DATA_NAMES]
        variable = next((names[0] for names in (usual, tables, others) if len(names) == 1), None)
    if variable not in others:
        raise ValueError(
            f"{source} holds {listed(others, 30) or 'no arrays'}. Choose the data with --variable."
        )

    X, y = (
        arrays[variable],
        None if label_name is None else as_label_array(source, arrays[label_name]),
    )
    if X.dtype.kind not in "biuf" or not X.size or not X.ndim:
        raise ValueError(
            f"{source}: its data are {X.dtype} of shape {X.shape}, not a table of numbers. "
            "Export them as CSV."
        )
    if kind == "mat" and X.ndim > 2:
        raise ValueError(
            f"{source}: {variable} has shape {X.shape}. Reshape it to a row for each sample."
        )
    X = X.reshape(len(X), -1)
    if kind == "mat" and y is not None and len(X) != len(y) == X.shape[1]:
        X = X.T  # MATLAB programs often keep a sample in each column
    if y is not None and len(y) != len(X):
        raise ValueError(f"{source} has {len(X):,} rows, but {len(y):,} labels in {label_name!r}.")
    if X.dtype.kind == "f":
        for row, column in np.argwhere(np.isinf(X))[:1]:
            raise ValueError(
                f"{source}, row {row}, column {column}: {X[row, column]} is not a finite number."
            )
    return Sheet(source, X, labels=y, label_name=label_name)


def as_label_array(source: str, labels: Array) -> Array:
    """Integers where they all are, or else text, with "" for a missing label."""
    if labels.size != max(labels.shape, default=0) or labels.dtype.kind not in "biufUS":
        raise ValueError(
            f"{source}: labels must be one list of numbers or strings, not {labels.dtype} of "
            f"shape {labels.shape}."
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f" and (np.abs(labels) <= 2.0**15).all() and not (labels % 1).any():
        return labels.astype(np.int64)
    return labels if labels.dtype.kind in "biu" else Text.of(labels).cells()
