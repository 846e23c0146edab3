"""The model file: a zip of .npy arrays, one of which holds a JSON header.

docs/files.md describes the format. Nothing in a file is ever unpickled, imported or run.
"""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import is_integer
from .._version import __version__
from ._atomic import atomic_write
from ._npy import DAMAGE, read_archive, read_member, unpacked_size

FORMAT_VERSION = 2

FilePath = str | os.PathLike[str]
Header = dict[str, Any]


def to_json(value: object) -> str:
    def plain(item: object) -> object:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        raise ValueError(f"A model file cannot hold {item!r}. Use numbers or strings.")

    return json.dumps(value, default=plain, allow_nan=False)


def with_tuples(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has turned them into lists."""
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}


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
                if (size := unpacked_size(archive)) > max(2**26, 20 * os.path.getsize(path)):
                    raise ValueError(
                        f"it declares {size:,} bytes, and the limit is 20 times its own size"
                    )
                header = json.loads(read_member(archive, "header").tobytes())
                version = header["format_version"]
                if header["format"] != "knntools" or not is_integer(version) or version < 1:
                    raise ValueError("its header is of another format")
                if version <= FORMAT_VERSION:
                    arrays = read_archive(path, archive)
                    del arrays["header"]
                    return header, arrays
        except DAMAGE as error:
            raise ValueError(
                f"{path} is not a knntools model file, or is damaged: {error}"
            ) from error
    raise ValueError(
        f"{path} has format version {version}, and this knntools reads up to version "
        f"{FORMAT_VERSION}. Upgrade to a newer knntools to open it."
    )
