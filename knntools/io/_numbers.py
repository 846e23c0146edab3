"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from ._errors import NeedsOption

_BLANKS = {"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"}
_BLANK_NUMBERS = {"-", "--", ".", "none", "\u2013", "\u2014"}  # as text, these could be categories

_SIGNS = r"[$\xa2-\xa5\u058f\u060b\u09f2\u09f3\u0e3f\u17db\u20a0-\u20cf\ufdfc\uff04\uffe0-\uffe6]"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR"
_CURRENCY = rf"(?:\s?(?:{_SIGNS}|(?:US|AU|CA|HK|NZ|MX|[ACRS])\$|{_CODES}|Rs\.?|[kK]r\.?|zł|Kč)\s?)?"
_NUMBER = {
    decimal: re.compile(
        rf"""(?P<sign>[-+\u2212]?) {_CURRENCY} (?=\{decimal}?[0-9])
        (?P<whole> [0-9]* | [1-9][0-9]{{0,2}} (?P<mark>[{other}'\u2019\s])
            (?: (?:[0-9]{{3}}(?P=mark))* | (?:[0-9]{{2}}(?<=,..),)+ ) [0-9]{{3}})  # or as in India
        (?:\{decimal} (?P<fraction>[0-9]*))? (?P<exponent>[eE][-+]?[0-9]+)?
        {_CURRENCY} (?P<percent>\s?%)?""",
        re.VERBOSE,
    )
    for decimal, other in (".,", ",.")
}
# Accounts write -3.25 as (3.25), $(3.25), $-3.25 or 3.25-.
_NEGATIVE = re.compile(rf"{_CURRENCY}(?:\((.+)\){_CURRENCY}|[-\u2212](.+))|(.+[.,][0-9]+)-")
# A word may come first only before a fraction or an amount: "pH 7.4" is measured, but not "shop 7".
_START = re.compile(
    rf"""(?P<prefix> [<>=~\u2248\u2264\u2265]+ \s?
        | (?: \( | [^\W\d]{{1,12}} [.:]? \s ) (?= -? (?: [0-9]+[.,][0-9] | {_SIGNS} ) ) )?
    (?P<sign>[-\u2212]?) \+? {_CURRENCY} (?=\.?[0-9])""",
    re.VERBOSE,
)
_DIGITS = re.compile(r"[0-9]{1,3}(?:\s[0-9]{3})+(?![0-9])|(?:^\.)?[0-9]+(?:[.,'\u2019][0-9]+)*")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # from East Asian keyboards
_EITHER_WAY = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def _match(cell: str, decimal: str) -> re.Match[str] | None:
    if len(cell := cell.strip()) > 400:  # no number is, and the patterns could take long over it
        return None
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    if (match := _NUMBER[decimal].fullmatch(cell)) or not (negative := _NEGATIVE.fullmatch(cell)):
        return match
    return _NUMBER[decimal].fullmatch("-" + "".join(negative.groups("")).strip())


class Notation(NamedTuple):
    decimal: str = "."
    thousands: bool = True  # if not, a lone "1,234" among decimal points is taken for a slip
    settled: bool = True  # if not, no number has had a point or a comma so far
    unusual: bool = False  # whether a model must remember it, to read "1.234" or "1,234" alike

    def parse(self, cell: str) -> float | None:
        """A finite number, NaN for a missing one, or None for anything else."""
        cell = cell.strip()
        if not (match := _match(cell, self.decimal)):
            return math.nan if is_blank(cell) or cell.lower() in _BLANK_NUMBERS else None
        sign, whole, mark, fraction, exponent, percent = match.groups("")
        if mark and not self.thousands and _EITHER_WAY.fullmatch(cell):
            return None
        value = float(f"0{whole.replace(mark, '')}.{fraction}{exponent}") / (100 if percent else 1)
        return None if value > 1e150 else value if sign in "+" else -value


def looks_like_number(cell: str) -> bool:
    return bool(_match(cell, ".") or _match(cell, ","))


def starts_with_number(cell: str) -> bool:
    return bool(_START.match(cell)) or looks_like_number(cell)


def split_number(cell: str, decimal: str, most: int) -> tuple[list[float], str]:
    """Up to `most` numbers of a cell that starts with one, and the word that is left.

    The word has # for each of them, and no spaces or capitals: "16 - 18 Kg" gives "#-#kg".
    """
    notation, numbers, word = Notation(decimal), list[float](), ""
    for mark in decimal, "," if decimal == "." else ".":  # where people type, they use both
        if (whole := Notation(mark).parse(cell)) is not None:
            return ([], "") if math.isnan(whole) else ([whole], "#")
    if start := _START.match(cell):
        word, cell, sign = start["prefix"] or "", cell[start.end() :], start["sign"]
        while len(numbers) < most and (digits := _DIGITS.search(cell)):
            # Of "1.2.10" or "3,4,5", the first digits alone are a number.
            written = digits[0] if notation.parse(digits[0]) else re.split(r"\b\D", digits[0])[0]
            if (number := notation.parse(written)) is None:
                break
            before, cell = cell[: digits.start()], cell[digits.start() + len(written) :]
            if numbers:  # a dash is a sign in "51.9, -8.1", but not in "16-18"
                before, sign = (
                    (before[:-1], "-") if re.search(r"[,;]\s?-$", before) else (before, "")
                )
            numbers.append(-number if sign else number)
            word += f"{before}#"
    return numbers, "".join((word + cell).casefold().split())


def decimal_among_words(cells: Iterable[str], usual: str) -> str:
    """The mark that more of the numbers in these cells need, or else the usual one."""
    found = [digits for cell in cells for digits in _DIGITS.findall(cell[:100])[:2]]
    fits = {mark: sum(bool(_match(digits, mark)) for digits in found) for mark in _NUMBER}
    return max(fits, key=lambda mark: (fits[mark], mark == usual))


def mostly_numbers(cells: Iterable[str]) -> bool:
    written = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(looks_like_number, written)) > len(written)


def _has_thousands_commas(column: list[tuple[int, str]]) -> bool:
    """Several cells such as 1,250 stand among whole numbers such as 980, or after a $ or a £."""
    cells = {cell.strip() for _, cell in column}
    grouped = [cell for cell in cells if "," in cell]
    has_sign = all("$" in cell or "£" in cell for cell in grouped)
    return len(grouped) >= 5 and (has_sign or any(re.fullmatch(r"\D*[1-9]\d\d", c) for c in cells))


def find_notation(
    source: str, columns: list[list[tuple[int, str]]], delimiter: str | None, trained: str | None
) -> Notation:
    """From some cells of each column of numbers, each with its line.

    `trained` is the training table's decimal mark. It decides where the cells cannot.
    """
    votes, grouped = dict.fromkeys(_NUMBER, 0), dict.fromkeys(_NUMBER, 0)
    doubtful, settled = [], False
    for line, cell in sorted(chain.from_iterable(columns), key=lambda pair: pair[0]):
        matches = {mark: found for mark in _NUMBER if (found := _match(cell, mark))}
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
        if trained in (None, delimiter) and any(map(_has_thousands_commas, columns)):
            return Notation(unusual=True)
        if trained in (None, delimiter):
            line, cell = doubtful[0]
            raise NeedsOption(
                f"{source}, row {line}: {cell!r} could have a decimal mark or a thousands "
                "separator. Write it as a plain number",
                "say which mark is the decimal one, with --decimal '.' or --decimal ','",
            )
        decimal = str(trained)
    thousands = grouped[decimal] > 1 or decimal == trained
    unusual = decimal == "," or grouped[decimal] > 0 or bool(doubtful)
    return Notation(decimal, thousands, settled, unusual)
