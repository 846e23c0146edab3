"""A column of a few values, with a flag for each.

A value that training did not see shares in the flags of those that are spelt like it. The flags of
a training row sum to 1, so the direction (1, ..., 1) is free. The k-th value that `add` brings
moves k steps back along it, which sets it apart from all the others, but means nothing to an
encoder.
"""

from zlib import crc32

import numpy as np

from ..._utils.arrays import Array
from .._columns import Column
from .._numbers import is_blank
from .cells import places_among, value_key
from .ngrams import Vocabulary

_HASHED = "(hash "


def find_values(column: Column, values: list[str]) -> tuple[Array, Array]:
    """Each one's position among the categories and added ones, or -1; and whether it is a gap."""
    known = *column.categories, *column.added
    is_gap = np.array([is_blank(value) and value not in known for value in values])
    places = np.full(len(values), -1)
    places[~is_gap] = places_among(known, [values[i] for i in np.flatnonzero(~is_gap)])
    if hashes := {name: place for place, name in enumerate(known) if name.startswith(_HASHED)}:
        for i in np.flatnonzero(~is_gap & (places < 0)):
            places[i] = hashes.get(hashed(values[i]), -1)
    return places, is_gap


def hashed(name: str) -> str:
    """What stands for an added value whose name may not be kept. The value is still recognised."""
    return (
        name
        if name.startswith(_HASHED)
        else f"{_HASHED}{crc32(ascii(value_key(name)).encode()):08x})"
    )


def flags(column: Column, values: list[str], places: Array, is_gap: Array) -> Array:
    """A row for each value, as `find_values` has placed it. A gap is NaN."""
    width = len(column.categories)
    table = (places[:, None] == np.arange(width)).astype(float)
    table[is_gap] = np.nan
    unseen = np.flatnonzero(~is_gap & ~table.any(axis=1))
    if len(unseen) and column.places_unseen:
        known = dict(enumerate((*column.categories, *column.added)))
        names = {place: name for place, name in known.items() if not name.startswith(_HASHED)}
        spelt = [names.get(places[i], values[i]) for i in unseen]
        table[unseen] = _likeness(spelt, list(column.categories))
    steps = np.maximum(places[unseen] - width + 1, 0)
    table[unseen] -= steps[:, None] * np.sqrt(2 / width)  # as far as two categories are apart
    return table


def _likeness(values: list[str], known: list[str]) -> Array:
    """Shares that sum to nearly 1 for a slip of the pen, and to nearly 0 for another word."""
    vocabulary, theirs = Vocabulary.learn(known, words=False)
    strengths = (vocabulary.weigh(values, words=False) @ theirs.T).toarray() ** 4
    return strengths / (strengths.sum(axis=1, keepdims=True) + 0.02)
