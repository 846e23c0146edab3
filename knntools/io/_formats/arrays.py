"""Files that hold arrays: .npy, .npz, .mat and IDX. Nothing in them is ever unpickled."""

import io
import math
import re
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from ..._utils.arrays import Array, Matrix
from ..._utils.checks import check_memory, listed
from ..._utils.sparse import is_sparse
from .._npy import DAMAGE, read_archive, read_header, read_member, read_npy
from .._request import Request
from .._sheet import Sheet, Text, key, made_dense
from .source import size_of

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_DATA_NAMES = {"x", "data", "features"}
_LABEL_NAMES = {"y", "label", "labels", "target", "targets"}

# A version 4 MAT-file has no signature. It starts with five integers, in either byte order (a
# type, rows, columns, whether it is complex, the length of a name), and then that name.
_MAT_4 = rb"(?s)([\0-4]\0{3}.{8}[\0\1]\0{3}.\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}.)[A-Za-z]"

# SciPy's reader can crash the interpreter on a damaged file, so it gets a process of its own.
_MAT_TO_ZIP = """
import io, sys, zipfile, numpy as np, scipy.io, scipy.sparse
with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
    for name, a in scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read())).items():
        member = io.BytesIO()
        if scipy.sparse.issparse(a):
            scipy.sparse.save_npz(member, a, compressed=False)
            archive.writestr(name + ".npz", member.getvalue())
            continue
        a = np.asarray(a)
        if a.dtype == object and all(np.asarray(cell).dtype.kind == "U" for cell in a.flat):
            a = np.array(["".join(np.ravel(cell)) for cell in a.flat])
        elif a.dtype == object and all(np.size(cell) == 1 for cell in a.flat):
            a = np.array([np.ravel(cell)[0] for cell in a.flat]).reshape(a.shape)
        if not name.startswith("__") and a.dtype.kind in "biufU":
            np.save(member, a)
            archive.writestr(name + ".npy", member.getvalue())
sys.stdout.buffer.write(out.getvalue())
"""


class Stored(NamedTuple):
    """An array in a file. It is read only if it is wanted, so an unsuitable one does no harm."""

    shape: tuple[int, ...]
    read: Callable[[], Array]


def array_format(head: bytes) -> str | None:
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith(b"PK\x03\x04") and b".npy" in head[:400]:
        return "npz"
    if head.startswith(b"MATLAB 5") or re.match(_MAT_4, head):
        return "mat"
    if len(head) > 3 and head[:2] == b"\0\0" and head[2] in _IDX_TYPES:
        return "IDX"
    return None


def list_arrays(source: str, file: IO[bytes], kind: str) -> dict[str, Stored]:
    """By name. A file of one array gives it the empty name."""

    @contextmanager
    def reporting(what: str) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            raise ValueError(f"{source} is a damaged or unsuitable {what}: {error}.") from error

    with reporting(f"{kind} file"):
        arrays = _list_arrays(file, kind)
    return {
        name: Stored(shape, reporting(f"{kind} file, in its array {name!r}")(read))
        for name, (shape, read) in arrays.items()
    }


def _list_arrays(file: IO[bytes], kind: str) -> dict[str, Stored]:
    size = size_of(file)
    if kind in ("npy", "IDX"):
        array = read_npy(file, size) if kind == "npy" else _read_idx(file, size)
        return {"": Stored(array.shape, lambda: array)}
    if kind == "mat":
        command = [sys.executable, "-P", "-c", _MAT_TO_ZIP]
        result = subprocess.run(command, input=file.read(), capture_output=True)
        if result.returncode:
            raise ValueError("SciPy cannot read it")
        file = io.BytesIO(result.stdout)
    archive, arrays = zipfile.ZipFile(file), {}
    if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
        return {"": _sparse_array(file)}
    for member in archive.namelist():
        name, _, suffix = member.rpartition(".")
        if suffix == "npy":
            with archive.open(member) as stream:
                arrays[name] = Stored(read_header(stream)[0], partial(read_member, archive, name))
        elif suffix == "npz":
            arrays[name] = _sparse_array(io.BytesIO(archive.read(member)))
    return arrays


def _sparse_array(file: IO[bytes]) -> Stored:
    """What scipy.sparse.save_npz wrote."""
    archive = zipfile.ZipFile(file)
    shape = tuple(read_member(archive, "shape").tolist())

    def read() -> Array:
        from scipy.sparse import csr_array, load_npz

        # What is learned of each column takes far more memory than its values may.
        check_memory(8 * shape[0] + 1000 * shape[-1], "A sparse array", "Use fewer columns.")
        read_archive("a sparse array", archive)  # it checks the sizes, which SciPy would trust
        file.seek(0)
        matrix = load_npz(file)
        if hasattr(matrix, "check_format"):  # an index out of range would crash SciPy
            matrix.check_format(full_check=True)
        return csr_array(matrix) if matrix.ndim == 2 else matrix.toarray()

    return Stored(shape, read)


def _read_idx(file: IO[bytes], size: int) -> Array:
    _, _, code, n_axes = file.read(4)
    shape, dtype = np.frombuffer(file.read(4 * n_axes), ">u4").tolist(), np.dtype(_IDX_TYPES[code])
    if file.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("its length is not the one that it declares")
    check_memory(2 * size, "Reading it", "Use fewer rows.")
    return np.frombuffer(file.read(), dtype).reshape(shape).astype(dtype.newbyteorder("="))


def read_arrays(source: str, file: IO[bytes], kind: str, request: Request) -> Sheet:
    """Choose the array of rows and, if the label is not one of its columns, that of the labels."""
    arrays, variable, label = list_arrays(source, file, kind), request.variable, request.label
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

    X: Matrix = arrays[variable].read()
    if is_sparse(X) and (X.dtype.kind not in "biuf" or not np.isfinite(X.data).all()):
        X = made_dense(source, X)  # which has the checks for gaps and bad values
    y = None if label_name is None else as_label_array(source, arrays[label_name].read())
    if X.dtype.kind not in "biuf" or 0 in X.shape or not X.ndim:
        raise ValueError(
            f"{source}: its data are {X.dtype} of shape {X.shape}, not a table of numbers. "
            "Export them as CSV."
        )
    if kind == "mat" and X.ndim > 2:
        raise ValueError(
            f"{source}: {variable} has shape {X.shape}. Reshape it to a row for each sample."
        )
    X = X.reshape(X.shape[0], -1)
    if kind == "mat" and y is not None and X.shape[0] != len(y) == X.shape[1]:
        X = X.T  # MATLAB programs often keep a sample in each column
    if y is not None and len(y) != X.shape[0]:
        raise ValueError(
            f"{source} has {X.shape[0]:,} rows, but {len(y):,} labels in {label_name!r}."
        )
    if X.dtype.kind == "f" and not is_sparse(X):
        for row, column in np.argwhere(np.isinf(X))[:1]:
            raise ValueError(
                f"{source}, row {row}, column {column}: {X[row, column]} is not a finite number."
            )
    return Sheet(source, X, labels=y)


def as_label_array(source: str, labels: Array) -> Array:
    """Integers where they all are, or else text, with "" for a missing label."""
    labels = made_dense(source, labels)
    if labels.size != max(labels.shape, default=0) or labels.dtype.kind not in "biufUS":
        raise ValueError(
            f"{source}: labels must be one list of numbers or strings, not {labels.dtype} of "
            f"shape {labels.shape}."
        )
    labels = labels.ravel()
    if labels.dtype.kind == "f" and (np.abs(labels) <= 2.0**15).all() and not (labels % 1).any():
        return labels.astype(np.int64)
    return labels if labels.dtype.kind in "biu" else Text.of_array(labels).with_gaps().cells()
