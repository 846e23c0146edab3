"""LIBSVM files: on each line a label, and then index:value for each value that is not zero."""

import math
import re
from array import array
from typing import TextIO

import numpy as np

from .._dates import is_date
from .._numbers import Notation
from .._request import Request
from .._sheet import Sheet, Text
from .._times import is_surely_time

_LABELS = r"[^\s:,;]+|[0-9]+(?:, ?[0-9]+)+"  # several are recognised, to be refused by name
_LINE = re.compile(rf"(?:(?:{_LABELS}) )?(?:(?:qid|[0-9]+):[^\s:,;]+(?: |$))+")
_MAX_COLUMNS = 1_000_000


def is_libsvm(head: str) -> bool:
    whole = head.splitlines()[:-1] or head.splitlines()  # the head may end within its last line
    lines = [" ".join(line.partition("#")[0].split()[:50]) for line in whole[:20]]
    lines = [line for line in lines if ":" in line or " " in line]
    return 2 * sum(bool(_LINE.fullmatch(line)) and not _is_time(line) for line in lines) > len(
        lines
    )


def _is_time(line: str) -> bool:
    return is_date(line) or is_surely_time(line)


def read_libsvm(source: str, file: TextIO, request: Request) -> Sheet:
    from scipy.sparse import csr_array

    if request.label not in (None, "label", 0, "0"):
        raise ValueError(f"{source} is a LIBSVM file, whose labels come first. Leave out --label.")
    labels, lines, notation = [], [], Notation(thousands=False)
    rows, indices, values = array("i"), array("i"), array("d")
    for number, line in enumerate(file, 1):
        if not (pairs := line.partition("#")[0].split()):
            continue
        labels.append("" if ":" in pairs[0] else pairs.pop(0))
        if "," in labels[-1]:
            raise ValueError(
                f"{source}, row {number}: it has several labels. Multi-label LIBSVM files are "
                "not supported, so keep one label on each line."
            )
        lines.append(number)
        seen = set()
        for pair in pairs:
            index, _, cell = pair.partition(":")
            if index == "qid":
                continue
            value = notation.parse(cell) if cell else None
            if value is None or not re.fullmatch("[0-9]{1,9}", index) or int(index) in seen:
                raise ValueError(f"{source}, row {number}: {pair[:60]!r} is not a new index:value.")
            if int(index) > _MAX_COLUMNS:
                raise ValueError(f"{source}, row {number}: index {index} is over {_MAX_COLUMNS:,}.")
            seen.add(int(index))
            rows.append(len(labels) - 1)
            indices.append(int(index))
            values.append(value)

    first, last = min(min(indices, default=1), 1), max(indices, default=1)
    cells = np.asarray(values), (np.asarray(rows), np.asarray(indices) - first)
    numbers = csr_array(cells, shape=(len(labels), last + 1 - first))
    names = [f"x{index}" for index in range(first, last + 1)]
    # These labels are numbers, so "+1" and "1.0" are one class. It keeps its first spelling.
    spellings: dict[object, str] = {}
    y = Text.of(spellings.setdefault(_class_of(name), name) for name in labels).with_gaps().cells()
    return Sheet(source, numbers, {}, names, y, lines=np.array(lines), is_libsvm=True)


def _class_of(label: str) -> float | str:
    number = Notation().parse(label)
    return label if number is None or math.isnan(number) else number
