"""Whether two different cells may be one value, written twice: with a typo, or rounded.

Each kind of column gives, for pairs of rows, the chance that two unrelated cells would look so
alike. That is 1 if they do not. A gap, or another digit, is weak evidence. It counts only
where it `is_alone`: where the two rows agree in all else.
"""

import re
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from ..io._sheet import Text, key

_TYPO = 0.002  # over the squared length: the chance of a rare spelling, one keystroke from another
_WEAK = 0.04  # that of a gap, or of a variant such as "Vol. 8" and "Vol. 9"
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


class NumberCells(NamedTuple):
    values: Array  # sorted, with any NaN last
    codes: Array  # each row's place among them
    places: Array  # for each value: its decimal places, which are negative for 1200

    @classmethod
    def of(cls, column: Array) -> "NumberCells":
        values, codes = np.unique(column, return_inverse=True)
        if values.dtype.kind == "f" and values.itemsize < 8:  # so that 0.1 has one decimal place
            values = values.astype(str)
        values = values.astype(np.float64)
        return cls(values, codes, _decimal_places(values))

    def orders(self) -> list[Array]:
        """Ranks of the rows, in which a slip lies next to the true value."""
        return [self.codes]

    def chances(self, rows: Array, others: Array, is_alone: Array) -> Array:
        a, b = self.codes[rows], self.codes[others]
        coarse, fine = np.where(self.places[a] < self.places[b], (a, b), (b, a))
        gap, step = np.abs(self.values[coarse] - self.values[fine]), 10.0 ** -self.places[coarse]
        is_rounded = (self.places[coarse] < self.places[fine]) & (gap <= 0.5000001 * step)
        # So many values are as near, and so many of those are as round.
        shares = np.bincount(self.codes) / len(self.codes)
        below, others_share = np.append(0, shares.cumsum()), 1 - shares[fine]
        low, high = self.values[fine] - 1.000001 * gap, self.values[fine] + 1.000001 * gap
        near = below[self.values.searchsorted(high)] - below[self.values.searchsorted(low)]
        least = self.places.min()
        as_round = np.bincount(self.places - least, shares).cumsum()[self.places[coarse] - least]
        # Rows that differ in several cells were found as neighbours, so any cell of theirs is near.
        near = np.where(is_alone, (near - shares[fine]) / others_share, 1)
        chances = np.maximum(
            near * np.minimum(as_round / others_share, 1), shares[coarse] / others_share
        )
        of_a_gap = np.where(is_alone, _chance_of_the_pair(shares[a], shares[b], _WEAK), 1)
        return np.where(np.isnan(gap), of_a_gap, np.where(is_rounded, chances, 1))


class TextCells(NamedTuple):
    values: list[str]  # sorted, without regard to case or spacing
    codes: Array

    @classmethod
    def of(cls, text: Text) -> "TextCells":
        keys = list(map(key, text.values))
        number = {value: i for i, value in enumerate(sorted(set(keys)))}
        return cls(list(number), np.array([number[each] for each in keys])[text.codes])

    def orders(self) -> list[Array]:
        """A typo near the start moves a text far in one order, but hardly in the other."""
        backward = sorted(range(len(self.values)), key=lambda i: self.values[i][::-1])
        return [self.codes, np.argsort(backward)[self.codes]]

    def chances(self, rows: Array, others: Array, is_alone: Array) -> Array:
        counts, size = np.bincount(self.codes, minlength=len(self.values)), len(self.values)
        pairs, pair_of = np.unique(
            self.codes[rows] * size + self.codes[others], return_inverse=True
        )
        a, b = np.divmod(pairs, size)
        found = np.array(
            [
                _of_texts(self.values[i], self.values[j], *sorted((counts[i], counts[j])))
                for i, j in zip(a.tolist(), b.tolist(), strict=True)
            ],
            float,
        )
        shares = counts / len(self.codes)
        weak = np.where(is_alone, _chance_of_the_pair(shares[a], shares[b], found)[pair_of], 1)
        return np.where(found[pair_of] >= _WEAK, weak, found[pair_of])


def _chance_of_the_pair(a: Array, b: Array, least: Array | float) -> Array:
    """Given the shares of two values. Between M and F, or x and a gap, there is no other choice."""
    return np.maximum(np.minimum(a, b) / (1 - np.maximum(a, b)), least)


def _of_texts(a: str, b: str, fewer: int, more: int) -> float:
    """Of two texts, which that many rows have."""
    if not a or not b:
        return _WEAK
    is_rare, typo = fewer == 1 or 10 * fewer <= more, _TYPO / max(len(a), len(b)) ** 2
    parts, others = _NUMBER.split(a), _NUMBER.split(b)
    if parts[::2] == others[::2]:  # only their numbers differ
        pairs = [pair for pair in zip(parts[1::2], others[1::2], strict=True) if len(set(pair)) > 1]
        if all(_is_rounded(*sorted(pair, key=len)) for pair in pairs):
            return typo if is_rare else _WEAK / 10
        is_rare &= len(a) != len(b)
    if max(len(a), len(b)) < (2 if is_rare else 4) or not _is_one_edit(a, b):
        return 1
    return typo if is_rare else _WEAK if fewer <= 2 else 1


def _is_rounded(coarse: str, fine: str) -> bool:
    places = len(coarse.partition(".")[2])
    return "." in fine and abs(float(coarse) - float(fine)) <= 0.5000001 * 10.0**-places


def _is_one_edit(a: str, b: str) -> bool:
    """One letter added, dropped or changed, or two swapped (Damerau, 1964)."""
    if abs(len(a) - len(b)) > 1:
        return False
    start = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a))
    start = min(start, len(b))
    a, b = a[start:], b[start:]
    is_swap = a[:2] == b[1::-1] and a[2:] == b[2:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or is_swap


def _decimal_places(values: Array) -> Array:
    places = np.full(len(values), 13)
    for count in range(12, -10, -1):
        scaled = values * 10.0**count
        is_whole = np.abs(scaled - scaled.round()) <= 4 * np.spacing(np.abs(scaled))
        places[is_whole & (np.abs(scaled) < 1e14)] = count
    return np.where(values == 0, 0, places)
