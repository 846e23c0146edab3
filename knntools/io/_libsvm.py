"""LIBSVM files: on each line a label, and then index:value for each value that is not zero."""

import re
from array import array
from typing import TextIO

import numpy as np

from .._utils.checks import check_memory
from ._numbers import Notation
from ._sheet import Sheet, Text

_LINE = re.compile(r"\s*(?:[^\s:,;]+\s+)?(?:(?:qid|\d+):[^\s:,;]+\s*)+")
_MAX_COLUMNS = 1_000_000


def is_libsvm(head: str) -> bool:
    lines = [line.partition("#")[0] for line in head.splitlines()[:20]]
    lines = [line[:2000].rpartition(" ")[0] if len(line) > 2000 else line for line in lines]
    lines = [line for line in lines if ":" in line or len(line.split()) > 1]
    return 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) > len(lines)


def read_libsvm(source: str, file: TextIO) -> Sheet:
    labels, lines, notation = [], [], Notation(thousands=False)
    rows, indices, values = array("i"), array("i"), array("d")
    for number, line in enumerate(file, 1):
        if not (pairs := line.partition("#")[0].split()):
            continue
        labels.append("" if ":" in pairs[0] else pairs.pop(0))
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
    check_memory(16 * len(labels) * last, f"Making {source} dense", "Use fewer rows or columns.")
    numbers = np.zeros((len(labels), last + 1 - first))
    numbers[np.asarray(rows), np.asarray(indices) - first] = values
    names = [f"x{index}" for index in range(first, last + 1)]
    found = Text.tidy(labels, np.arange(len(labels))).cells()
    return Sheet(source, numbers, {}, names, found, lines=np.array(lines), sparse=True)
