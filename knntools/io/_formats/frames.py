"""Read a frame as the same table would be read from a CSV file."""

from collections.abc import Collection

import numpy as np

from ..._utils.checks import check_memory
from .._numbers import Notation, find_notation, looks_like_number
from .._sheet import Sheet, Text, locate
from .frame_columns import FrameColumn
from .layout import Options


def read_frame(
    source: str,
    columns: list[FrameColumn],
    names: list[str] | None,
    n_rows: int,
    options: Options,
    as_text: Collection[int],
    unused: Collection[int],
) -> Sheet:
    """The columns at the positions `unused` are not looked at, so they may hold anything."""
    if not n_rows or not columns:
        raise ValueError(f"{source} is empty: it has {n_rows} rows and {len(columns)} columns.")
    texts = {}
    for i, column in enumerate(columns):
        if i in unused:
            texts[i] = Text([""], np.zeros(n_rows, dtype=np.uint8))
        elif i in as_text or column.kind != "number":
            texts[i] = _as_text(source, names[i] if names else i, column)

    numeric = [i for i in range(len(columns)) if i not in texts]
    check_memory(8 * n_rows * len(numeric), f"Reading {source}", "Use fewer rows or columns.")
    numbers = np.empty((n_rows, len(numeric)))
    for slot, i in enumerate(numeric):
        numbers[:, slot] = columns[i].numbers()
    for row, slot in np.argwhere((numbers > 1e150) | (numbers < -1e150))[:1]:
        raise ValueError(
            f"{locate(source, row, names, numeric[slot])}: {numbers[row, slot]} is not a finite "
            "number within ±1e+150. Correct it, or make it a missing value."
        )

    notation = Notation(options.decimal or ".", unusual=True)
    if not options.decimal:  # for numbers that the frame holds as text
        cells = (cell for i in texts if i not in as_text for cell in _written_numbers(texts[i]))
        # In a CSV file, any fraction among the other columns would show the decimal point.
        point = "." if (numbers[:1000] % 1 > 0).any() else None
        notation = find_notation(source, cells, None, options.trained_decimal or point)
    return Sheet(source, numbers, texts, names, notation=notation)


def _as_text(source: str, name: str | int, column: FrameColumn) -> Text:
    try:
        if column.type.lower().startswith(("duration", "timedelta")):
            raise TypeError("its unit would be lost")
        cells = column.cells()
    except (NotImplementedError, TypeError, ValueError) as error:
        raise ValueError(
            f"{source}: the column {name!r}, of type {column.type}, cannot be encoded: {error}. "
            "Convert it to numbers, text or dates, or drop it."
        ) from error
    number: dict[str, int] = {}
    codes = np.array([number.setdefault(cell or "", len(number)) for cell in cells])
    return Text.tidy(list(number), codes)


def _written_numbers(text: Text) -> list[tuple[int, str]]:
    """Each value with its first row, if the column is mostly numbers."""
    some = [value for value in text.values[:200] if value]
    if 2 * sum(map(looks_like_number, some)) <= len(some):
        return []
    first_rows = np.unique(text.codes, return_index=True)[1]
    return list(zip(first_rows.tolist(), text.values, strict=True))
