"""What a column holds: numbers, dates, times, numbers among words, vectors, text, or only an id."""

import math
import re

import numpy as np

from ..._utils.arrays import Array, sample_rows
from .._dates import is_date
from .._numbers import is_blank, starts_with_number
from .._sheet import Sheet, key
from .._times import is_surely_time, parse_time
from .cells import BOOLEANS, is_bad_number, parse_vector

_ID_NAME = re.compile(
    r"""(.*\s)? (id|uid|uuid|guid|identifier) | id\s.* | \# | no | nr | idx | index | level\s0
    | (row|record|obs|observation|case|serial|sample|entry|line|s|sl|sr) \s? (id|no|nr|num|number)
    | (user|customer|client|passenger|patient|respondent|employee|member|order|transaction) id
    | rows? | row\s?names? | record | obs""",
    re.VERBOSE,
)
_SAVED_INDEX = re.compile(r"unnamed: 0(\.[0-9]+)*|__index_level_0__")  # from pandas and Arrow
_HEXADECIMAL = re.compile(r"[{(]?(?=.*[a-f])[0-9a-f]{8}[-0-9a-f]{8,}[})]?", re.IGNORECASE)


def find_kind(sheet: Sheet, position: int) -> str:
    """By most of a sample of its values. A type that the table declares wins."""
    if position in sheet.vectors:
        return "vector"
    if position not in sheet.texts:
        return "number"
    if position in sheet.categorical:
        return "text"
    values = [value for value in sheet.texts[position].values if not is_blank(value)]
    if not values or {value.lower() for value in values} <= BOOLEANS.keys():
        return "number"
    sample = [values[i] for i in sample_rows(len(values), 200)]
    with_digits = sum(any(map(str.isdigit, value[:20])) for value in sample)

    def are_most(count: int) -> bool:
        """Words such as "unknown" may stand among them, but hardly any other kind of number."""
        return 2 * count > len(sample) and count >= 0.9 * with_digits - 1

    if are_most(sum(map(is_date, sample))):
        return "date"
    if are_most(sum(parse_time(v) is not None for v in sample)) and any(
        map(is_surely_time, sample)
    ):
        return "time"
    if _are_vectors(sample):
        return "vector"
    if all(sheet.notation.parse(v) is not None or is_bad_number(v) for v in values):
        return "number"
    return "mixed" if _mostly_start_with_numbers(sheet, position) else "text"


def _are_vectors(values: list[str]) -> bool:
    lengths = {0 if vector is None else len(vector) for vector in map(parse_vector, values)}
    return len(lengths) == 1 and 0 not in lengths


def _mostly_start_with_numbers(sheet: Sheet, position: int) -> bool:
    """Most of the rows, or nearly all of the different values."""
    values, codes, _ = sheet.texts[position]
    counts = np.bincount(codes, minlength=len(values))
    is_number = np.array([starts_with_number(value) for value in values])
    is_gap = np.array([math.isnan(sheet.notation.parse(value) or 0) for value in values])
    numbers, words = counts[is_number], counts[~is_number & ~is_gap]
    is_most = numbers.sum() >= words.sum() or len(numbers) >= 4 * len(words)
    return bool(is_most and len(numbers) > 1)


def is_identifier(
    sheet: Sheet, position: int, kind: str, rows: Array, may_be_joined: bool = False
) -> bool:
    """Whether it only names the rows. In a file sorted by class, it would give the label away.

    Its values must be distinct, but for a few repeated rows. Numbers also need a name that says
    so. Text may instead be a serial number behind a fixed prefix, or a hash. In two lists that
    `may_be_joined`, each may count its rows from the start. Other repeats are a shared key.
    """
    name = sheet.names[position] if sheet.names else None
    if name and _SAVED_INDEX.fullmatch(key(name)) and kind == "number":
        return True
    is_named = name is not None and (_is_id_name(name) or (position == 0 and not name))
    share = 0.45 if may_be_joined and is_named and _count_up(sheet, position) else 0.95
    if kind == "number" and position not in sheet.texts:
        numbers = sheet.column(position)[rows] if is_named else np.empty(0)
        numbers = numbers[~np.isnan(numbers)]
        return _are_distinct(numbers, share) and not (numbers % 1).any()
    if kind not in ("number", "mixed", "text"):
        return False
    values, codes, _ = sheet.texts[position].with_gaps()
    codes = codes[rows][np.array(list(map(bool, values)))[codes[rows]]]
    if not _are_distinct(codes, share):
        return False
    values = [values[code] for code in codes[:1000]]
    if kind == "number":
        return is_named and all(map(str.isdigit, values))
    is_serial = kind == "text" and _are_serial_numbers(values)
    is_code = is_named and (bool(name) or kind == "text")
    return is_code or (len(codes) > 3 and (is_serial or all(map(_HEXADECIMAL.fullmatch, values))))


def _count_up(sheet: Sheet, position: int) -> bool:
    values = sheet.as_text(position).values
    numbers = [int(runs[-1]) for value in values if (runs := re.findall("[0-9]{1,18}", value))]
    return len(numbers) > 0 and max(numbers) - min(numbers) < 3 * len(values)


def _are_serial_numbers(values: list[str]) -> bool:
    """Such as "INV-0042" or "row 42". But "Score: 861" is one only if the numbers count up."""
    shapes = {re.sub("[0-9]+", "0", value) for value in values}
    if len(shapes) > 1 or not re.fullmatch(r"\S+ 0|[^\s.,]+", shape := shapes.pop()):
        return False
    numbers = [float(value.split()[-1]) for value in values] if " " in shape else [0]
    return max(numbers) - min(numbers) < 2 * len(values)


def _are_distinct(values: Array, share: float) -> bool:
    return len(values) > 1 and len(np.unique(values)) >= share * len(values)


def _is_id_name(name: str) -> bool:
    words = re.findall(r"[^\W_]+|#", key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    return bool(_ID_NAME.fullmatch(" ".join(words)))
