"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

_BLANKS = {"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"}
_BLANK_NUMBERS = {"-", "--", ".", "none", "\u2013", "\u2014"}  # as text, these could be categories

_CURRENCY = r"(?:\s?[$€£¥]\s?)?"
_NUMBER = {
    decimal: re.compile(
        rf"""(?P<sign>[-+\u2212]?) {_CURRENCY} (?=\{decimal}?[0-9])
        (?P<whole> [0-9]* | [1-9][0-9]{{0,2}}
            (?P<mark>[{other}'\u2019\s]) (?:[0-9]{{3}}(?P=mark))* [0-9]{{3}})
        (?:\{decimal} (?P<fraction>[0-9]*))? (?P<exponent>[eE][-+]?[0-9]+)?
        {_CURRENCY} (?P<percent>\s?%)?""",
        re.VERBOSE,
    )
    for decimal, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


class Notation(NamedTuple):
    decimal: str = "."
    thousands: bool = True  # if not, a lone "1,234" among decimal points is taken for a slip
    settled: bool = True  # if not, no number has had a point or a comma so far
    unusual: bool = False  # whether a model must remember it, to read "1.234" or "1,234" alike

    def parse(self, cell: str) -> float | None:
        """A finite number, NaN for a missing one, or None for anything else."""
        cell = cell.strip()
        if not (match := _NUMBER[self.decimal].fullmatch(cell)):
            return math.nan if is_blank(cell) or cell.lower() in _BLANK_NUMBERS else None
        sign, whole, mark, fraction, exponent, percent = match.groups("")
        if mark and not self.thousands and _EITHER_WAY.fullmatch(cell):
            return None
        value = float(f"0{whole.replace(mark, '')}.{fraction}{exponent}") / (100 if percent else 1)
        return None if value > 1e150 else value if sign in "+" else -value


def looks_like_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


def mostly_numbers(cells: Iterable[str]) -> bool:
    written = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(looks_like_number, written)) > len(written)


def find_notation(
    source: str, cells: Iterable[tuple[int, str]], delimiter: str | None, trained: str | None
) -> Notation:
    """From some cells of the columns of numbers, each with its line.

    `trained` is the training table's decimal mark. It decides where the cells cannot.
    """
    votes, grouped = dict.fromkeys(_NUMBER, 0), dict.fromkeys(_NUMBER, 0)
    doubtful, settled = [], False
    for line, cell in cells:
        matches = {
            mark: found for mark in _NUMBER if (found := _NUMBER[mark].fullmatch(cell.strip()))
        }
        for mark, match in matches.items():
            votes[mark] += len(matches) == 1
            grouped[mark] += bool(match["mark"])
        if matches and ("." in cell or "," in cell):
            settled = True
            # Where decimal commas are to be expected, 1.234 is as likely to be over a thousand.
            if len(matches) == 2 and ("," in cell or delimiter == ";" or trained == ","):
                doubtful.append((line, cell.strip()))

    decimal = max(votes, key=votes.__getitem__)
    if doubtful and not any(votes.values()):
        if trained in (None, delimiter):
            line, cell = doubtful[0]
            raise ValueError(
                f"{source}, row {line}: {cell!r} could have a decimal mark or a thousands "
                "separator. Say which mark is the decimal one, with --decimal . or --decimal ,"
            )
        decimal = str(trained)
    thousands = grouped[decimal] > 1 or decimal == trained
    unusual = decimal == "," or grouped[decimal] > 0 or bool(doubtful)
    return Notation(decimal, thousands, settled, unusual)
