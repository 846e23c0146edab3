"""A sheet of a workbook. It is read as CSV, so that titles and totals are found in one way."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import IO, Any

from ..._utils.checks import check_memory, listed
from .._request import Request
from .._sheet import Sheet, key
from .delimited import read_delimited
from .frames import as_word
from .source import check_unpacked, from_extra


def is_workbook(head: bytes) -> bool:
    """Any zip archive but an .npz may be one."""
    return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(source: str, file: IO[bytes], size: int, request: Request) -> Sheet:
    calamine = from_extra("python_calamine", f"{source} may be a workbook")
    try:
        if zipfile.is_zipfile(file):
            _check_size(source, zipfile.ZipFile(file), size)
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        rows = _choose_sheet(source, book, request).to_python(skip_empty_area=False)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{source} is a damaged workbook, or another kind of archive: {error}. Unpack it, or "
            "export the table as CSV."
        ) from error

    left = next((i for i in range(len(rows[0])) if any(row[i] != "" for row in rows)), 0)
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    top = next((i for i, row in enumerate(rows) if any(cell != "" for cell in row)), 0)
    writer.writerows([[]] * top + [map(_as_cell, row[left:]) for row in rows[top:]])
    text.seek(0)
    has_fractions = any(isinstance(cell, float) and cell % 1 for row in rows for cell in row)
    decimal = "." if has_fractions else request.decimal
    return read_delimited(source, text, replace(request, delimiter=",", decimal=decimal))


def _check_size(source: str, archive: zipfile.ZipFile, size: int) -> None:
    """One stray cell, far from the rest, makes a sheet of that size."""
    check_unpacked(source, sum(member.file_size for member in archive.infolist()), size)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            with archive.open(name) as sheet:
                corner = re.search(
                    rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"', sheet.read(4096)
                )
            if corner:
                width = sum((c - ord("@")) * 26**i for i, c in enumerate(corner[1][::-1]))
                job = f"Reading {source} as far as the cell {(corner[1] + corner[2]).decode()}"
                check_memory(100 * width * int(corner[2]), job, "Delete any stray cells.")


def _choose_sheet(source: str, book: Any, request: Request) -> Any:
    """The one that is named, or else the only one with any cells, or with a column that is."""
    names = book.sheet_names
    if request.variable is not None:
        names = [name for name in names if key(name) == key(request.variable)]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        tops = [{key(str(c)) for row in sheet.to_python(nrows=30) for c in row} for sheet in sheets]
        sheets = [s for s, top in zip(sheets, tops, strict=True) if top & request.expected_names]
    if len(sheets) != 1:
        which = "Choose one with --variable." if len(book.sheet_names) > 1 else "It is empty."
        raise ValueError(f"{source} has the sheet(s) {listed(book.sheet_names, 30)}. {which}")
    return sheets[0]


def _as_cell(value: object) -> str | None:
    """A workbook keeps a whole number as a float."""
    return str(value).removesuffix(".0") if isinstance(value, float) else as_word(value)
