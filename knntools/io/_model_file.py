"""The model file: a zip of .npy arrays, one of which holds a JSON header.

docs/files.md describes the format. Nothing in a file is ever unpickled, imported or run.
"""

import json
import math
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from .._arrays import Array
from .._checks import check_memory, is_integer
from ._atomic import atomic_write

FORMAT_VERSION = 1

FilePath = str | os.PathLike[str]
Header = dict[str, Any]

# What zipfile, json and NumPy raise between them on bytes that are not what they expect.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def to_json(value: object) -> str:
    def plain(item: object) -> object:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        raise ValueError(f"A model file cannot hold {item!r}. Use numbers or strings.")

    return json.dumps(value, default=plain, allow_nan=False)


def write(path: FilePath, header: Header, arrays: dict[str, Array]) -> None:
    stamp = {"format": "knntools", "format_version": FORMAT_VERSION, "written_by": __version__}
    text = np.frombuffer(to_json(stamp | header).encode(), dtype=np.uint8)
    members: dict[str, Any] = {"header": text, **arrays}
    with atomic_write(Path(path)) as file:
        np.savez(file, **members)


def read(path: FilePath) -> tuple[Header, dict[str, Array]]:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
                check_memory(size, f"Loading {path}", "Load it on a larger machine.")
                header = json.loads(_read_array(archive, "header").tobytes())
                version = header["format_version"]
                if header["format"] != "knntools" or not is_integer(version) or version < 1:
                    raise ValueError("its header is of another format")
                if version <= FORMAT_VERSION:
                    names = {name.removesuffix(".npy") for name in archive.namelist()}
                    return header, {name: _read_array(archive, name) for name in names - {"header"}}
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a knntools model file, or is damaged: {error}"
            ) from error
    raise ValueError(
        f"{path} has format version {version}, and this knntools reads up to version "
        f"{FORMAT_VERSION}. Upgrade to a newer knntools to open it."
    )


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        # NumPy would allocate whatever the array's own header claims.
        if dtype.hasobject or file.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
            raise ValueError(f"{name} is not a plain array of the size that it declares")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
