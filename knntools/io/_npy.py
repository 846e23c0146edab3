"""Read .npy arrays, alone or in a zip, without trusting what they say of themselves."""

import lzma
import math
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import check_memory

# What zipfile, json and NumPy raise between them on bytes that are not what they expect.
DAMAGE = (
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    Warning,  # of an odd header, where warnings are errors
    lzma.LZMAError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
    """The shape and the type."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype


def read_npy(file: IO[bytes], size: int) -> Array:
    """`size` is the file's length."""
    shape, dtype = read_header(file)
    # NumPy would allocate whatever the header claims.
    if dtype.hasobject or file.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("an array is not a plain array of the size that it declares")
    check_memory(size, "Reading an array", "Use a larger machine.")
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_member(archive: zipfile.ZipFile, name: str) -> Array:
    member = archive.getinfo(f"{name}.npy")
    with archive.open(member) as file:
        return read_npy(file, member.file_size)


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def read_archive(source: object, archive: zipfile.ZipFile) -> dict[str, Array]:
    check_memory(unpacked_size(archive), f"Reading {source}", "Use a larger machine.")
    names = [name.removesuffix(".npy") for name in archive.namelist()]
    return {name: read_member(archive, name) for name in names}
