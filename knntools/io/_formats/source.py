"""Open a path, standard input or an open file: as bytes, and then as text."""

import codecs
import gzip
import importlib
import io
import math
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TextIO

from ..._utils.checks import check_memory
from .._request import File

LONGEST_LINE, LONGEST_CELL = (
    2**25,
    2**17,
)  # in bytes and in characters. The second is the csv module's.
_MOST_UNPACKED, _MOST_PACKING = 2**30, 200  # a file may unpack to either: bytes, or times its size
_ENCODINGS = ["ascii", "cp1252", "utf-8", "utf-8-sig"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_EXPORT = "Export the table as CSV."
_NOT_TEXT = f"is of no known format or encoding. {_EXPORT} If it is text, set --encoding."
_FOREIGN = {
    b"PK\x03\x04": f"a zip archive. {_EXPORT}",
    b"MATLAB 7.3": "a version 7.3 MAT-file. Save it again with -v7.",
    b"\x89HDF": f"an HDF5 file. {_EXPORT}",
    b"%PDF": f"a PDF file. {_EXPORT}",
    b"BZh9": "compressed with bzip2. Unpack it, or use gzip.",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip.",
}


@contextmanager
def open_bytes(path: File, encoding: str | None) -> Iterator[tuple[str, IO[bytes], str | None]]:
    """A name for messages, the unzipped content in a seekable file, and its encoding."""
    with ExitStack() as stack:

        def spooled(stream: Any, packed_size: float = math.inf) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            while block := stream.read(2**20):
                copy.write(block.encode() if isinstance(block, str) else block)
                if packed_size < math.inf:
                    check_unpacked(source, copy.tell(), packed_size)
            copy.seek(0)
            return copy

        if isinstance(path, str | bytes | os.PathLike):
            if os.fspath(path) == "-":
                source, file = "standard input", spooled(sys.stdin.buffer)
            else:
                source, file = os.fsdecode(path), stack.enter_context(open(path, "rb"))
                file = file if file.seekable() else spooled(file)
        elif hasattr(path, "read"):
            name = getattr(path, "name", None)
            source, file = name if name and isinstance(name, str) else "the file", spooled(path)
            if isinstance(path.read(0), str):
                encoding = "utf-8"  # as it was spooled
        else:
            raise ValueError(
                "Give a path, an open file, or a pandas, polars or Arrow table, not an object of "
                f"type {type(path).__name__}."
            )
        if peek(file).startswith(b"\x1f\x8b"):
            try:
                file = spooled(gzip.GzipFile(fileobj=file, mode="rb"), size_of(file))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{source} is a damaged gzip file: {error}.") from error
        yield source, file, encoding


def size_of(file: IO[bytes]) -> int:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


def check_unpacked(source: str, size: int, packed_size: float) -> None:
    if size > (limit := max(_MOST_UNPACKED, _MOST_PACKING * packed_size)):
        raise ValueError(
            f"{source} unpacks to more than {limit:,} bytes. The limit is 1 GiB, or "
            f"{_MOST_PACKING} times the file's size if that is more."
        )


def from_extra(module: str, why: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ValueError(f"{why}, which needs {module}: pip install 'knntools[files]'") from None


def peek(file: IO[bytes]) -> bytes:
    head = file.read(2**14)
    file.seek(0)
    return head


@contextmanager
def open_text(source: str, file: IO[bytes], encoding: str | None) -> Iterator[tuple[TextIO, str]]:
    """The file as a stream of text, and its first few thousand characters."""
    start = peek(file)
    for signature, what in _FOREIGN.items():
        if start.startswith(signature):
            raise ValueError(f"{source} is {what}")
    if not re.match(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[\[{]", start):  # JSON is often one line
        _check_lines(source, file)
    name = encoding or _find_encoding(source, file)
    try:
        name = "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
        head = start.decode(name, errors="ignore")
        if control := re.search(r"[\x00-\x08]", head):
            row = head.count("\n", 0, control.start()) + 1
            raise ValueError(f"{source} {_NOT_TEXT} Row {row} has the control code {control[0]!r}.")
        if re.match(r"\s*(<[?!]|<html|<table)", head, re.IGNORECASE):
            raise ValueError(f"{source} is XML or HTML. {_EXPORT}")
    except LookupError:
        raise ValueError(f"There is no text encoding named {name!r}.") from None
    try:
        with io.TextIOWrapper(file, encoding=name) as stream:
            yield stream, head
    except UnicodeError:
        raise ValueError(
            f"{source} is not valid {name} text. Name its encoding with --encoding."
        ) from None


def _check_lines(source: str, file: IO[bytes]) -> None:
    length = 0
    while block := file.read(2**20):
        end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        length = length + len(block) if end < 0 else len(block) - end
        if length > LONGEST_LINE:
            raise ValueError(
                f"{source} has a line of over {LONGEST_LINE:,} bytes, which is the limit."
            )
    file.seek(0)


def _find_encoding(source: str, file: IO[bytes]) -> str:
    import chardet

    check_memory(size_of(file), f"Finding the encoding of {source}", "Name it with --encoding.")
    data = file.read()
    file.seek(0)
    found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise ValueError(f"{source} {_NOT_TEXT}")
    return found["encoding"]
