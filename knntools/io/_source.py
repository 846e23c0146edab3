"""Open a data file, and tell its format and encoding from its content, never from its name."""

import codecs
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, TextIO, TypeVar

from ._model_file import FilePath

T = TypeVar("T")

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_EXPORT = "Export the table as CSV."
_FOREIGN = {
    b"PK\x03\x04": "a workbook or a zip archive. Export the sheet as CSV, or unpack the archive.",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Export the sheet as CSV.",
    b"MATLAB 7.3": "a version 7.3 MAT-file. Save it again with -v7.",
    b"\x89HDF": f"an HDF5 file. {_EXPORT}",
    b"PAR1": f"a Parquet file. {_EXPORT}",
    b"%PDF": f"a PDF file. {_EXPORT}",
    b"BZh9": "compressed with bzip2. Unpack it, or use gzip.",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip.",
}


def describe(path: FilePath) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def open_bytes(path: FilePath) -> Iterator[IO[bytes]]:
    """The content, unzipped, in a file that can be read more than once."""
    with ExitStack() as stack:

        def spooled(stream: IO[bytes] | gzip.GzipFile) -> IO[bytes]:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            return copy

        if os.fspath(path) == "-":
            file = spooled(sys.stdin.buffer)
        else:
            file = stack.enter_context(open(path, "rb"))
            file = file if file.seekable() else spooled(file)
        if peek(file).startswith(b"\x1f\x8b"):
            try:
                file = spooled(gzip.GzipFile(fileobj=file, mode="rb"))
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{describe(path)} is a damaged gzip file: {error}.") from error
        yield file


def peek(file: IO[bytes]) -> bytes:
    head = file.read(2**14)
    file.seek(0)
    return head


def read_text(
    source: str, file: IO[bytes], encoding: str | None, read: Callable[[TextIO, str], T]
) -> T:
    """Call `read(stream, head)`, with the first encoding under which it meets no bad byte."""
    start = peek(file)
    for signature, what in _FOREIGN.items():
        if start.startswith(signature):
            raise ValueError(f"{source} is {what}")
    for name in [encoding] if encoding else _likely_encodings(start):
        try:
            name = "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
            head = start.decode(name, errors="ignore")
        except LookupError:
            raise ValueError(f"There is no text encoding named {name!r}.") from None
        if re.search(r"[\x00-\x08]", head):
            raise ValueError(
                f"{source} is not text, and not of a format that knntools reads. {_EXPORT}"
            )
        if re.match(r"""\s*(\{\s*"|\[\s*[\[{]|<[?!]|<html|<table)""", head, re.IGNORECASE):
            raise ValueError(f"{source} is JSON, XML or HTML. {_EXPORT}")
        file.seek(0)
        stream = io.TextIOWrapper(file, encoding=name)
        try:
            return read(stream, head)
        except UnicodeError:
            continue
        finally:
            stream.detach()
    raise ValueError(f"{source} is not valid {name} text. Name its encoding with --encoding.")


def _likely_encodings(start: bytes) -> list[str]:
    for mark, name in _MARKS.items():
        if start.startswith(mark):
            return [name]
    # Without a mark, UTF-16 shows as a zero in every other byte.
    for offset, name in enumerate(["utf-16-be", "utf-16-le"]):
        if start[offset::2].count(0) > len(start) / 3 and 0 not in start[1 - offset :: 2][:100]:
            return [name]
    return ["utf-8", "cp1252"]
