"""Results as CSV or Parquet, reports as JSON, and pictures."""

import codecs
import csv
import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from .. import plot
from .._utils.arrays import Array, blocks
from .._utils.checks import warn
from ..io._atomic import atomic_write, check_destination, naming_errors
from ..io._formats.source import from_extra
from ..io._model_file import to_json
from ..io._numbers import looks_like_number
from ..plot._cells import Shown

_OTHER_FORMATS = ".xlsx", ".xls", ".ods", ".json", ".jsonl", ".feather", ".arrow", ".npy", ".npz"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def check_outputs(options: Namespace) -> None:
    """Before any work: each file can be written, and none would replace another that is in use."""
    taken = [
        getattr(options, name, None) for name in ("data", "label_file", "model", "right", "pairs")
    ]
    is_table = options.command not in ("fit", "add")
    for name in ("output", "plot", "save", "checkpoint"):
        path = getattr(options, name, None)
        if path is None or (name == "output" and is_table and _is_stream(path)):
            continue
        if str(path) == "-":
            raise ValueError(f"--{name} needs the name of a file, not -.")
        check_destination(path)
        if any(other and os.path.realpath(other) == os.path.realpath(path) for other in taken):
            raise ValueError(f"--{name} would overwrite {path}, which this command also uses.")
        taken.append(path)
    if is_table and _is_parquet(options.output):
        _parquet(options.output)
    elif is_table and options.output and options.output.suffix.lower() in _OTHER_FORMATS:
        warn(f"{options.output} will hold CSV, despite its name. Results are CSV or Parquet.")


def check_picture(path: Path, *also: str) -> None:
    if path.suffix.lower() not in (ends := (*also, ".png", ".pdf", ".svg")):
        allowed = f"{', '.join(ends[:-1])} or {ends[-1]}"
        raise ValueError(f"The name of a picture must end in {allowed}, unlike {path}.")
    check_destination(path)


def save_embedding(path: Path, codes: Array, y: Array | None, title: str = "") -> None:
    from matplotlib.figure import Figure  # and not pyplot, so that no display is ever asked for

    figure = Figure(figsize=(8, 7), layout="constrained")
    plot.embedding(codes, y, ax=figure.subplots()).set_title(title)
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def beside(ids: Shown | None, results: list[tuple[str, Array]]) -> list[tuple[str, Array]]:
    """The results, after the column that names their rows."""
    if ids is None:
        return results
    return [("id" if ids.name in dict(results) else ids.name, ids.all()), *results]


def write_results(
    options: Namespace, columns: Sequence[tuple[str, Array]], report: dict[str, Any]
) -> None:
    """The columns as CSV, or as Parquet if the file is so named.

    With --json, the report too, which holds them if no file does.
    """
    names, arrays = zip(*columns, strict=True)
    parts = ([values[part].tolist() for values in arrays] for part in blocks(len(arrays[0])))
    rows = (row for part in parts for row in zip(*part, strict=True))
    path = options.output or Path("-")
    if options.json and str(path) == "-":
        report = report | {"results": [dict(zip(names, row, strict=True)) for row in rows]}
    elif _is_parquet(path):
        parquet, arrow = _parquet(path), from_extra("pyarrow", "")
        with atomic_write(path) as file:
            parquet.write_table(arrow.table(list(arrays), list(names)), file)
    else:
        with naming_errors("standard output" if str(path) == "-" else path), _open(path) as file:
            writer = csv.writer(codecs.getwriter("utf-8")(file, "replace"), lineterminator="\n")
            writer.writerow(map(_defused, names))
            writer.writerows(map(_defused, row) for row in rows)
            file.flush()
    if options.json:
        print(to_json(report))


def _is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".parquet", ".pq")


def _parquet(path: Path) -> Any:
    return from_extra("pyarrow.parquet", f"{path} is to be Parquet")


def _defused(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    if isinstance(cell, list):  # as JSON, since a label may hold any separator
        return json.dumps(cell, ensure_ascii=False)
    if isinstance(cell, str) and len(cell) > 1 and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if looks_like_number(cell) else f"'{cell}"
    return cell


def _is_stream(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdout") or path.is_fifo() or path.is_char_device()


def _open(path: Path) -> AbstractContextManager[IO[bytes]]:
    if str(path) == "-":
        return nullcontext(sys.stdout.buffer)
    return open(path, "ab") if _is_stream(path) else atomic_write(path)
