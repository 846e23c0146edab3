"""The bookkeeping of `remove`: which rows have gone, and which are about to.

A row's position in the arrays falls as earlier rows go, but its number never changes. The sorted
numbers of the rows that have gone are enough to turn one into the other.
"""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import check_rows_remain


class Pending(NamedTuple):
    """Rows that are removed, but still in the arrays. Dropping each at once would move the rest."""

    positions: Array
    sizes: Array  # of the classes without them, or less if rows have since been added


def numbers_at(positions: Array, removed: Array) -> Array:
    return positions + (removed - np.arange(len(removed))).searchsorted(positions, "right")


def positions_of(numbers: Array, removed: Array, pending: Array, n_stored: int) -> Array:
    """Raises ValueError unless all of those rows remain."""
    earlier = removed.searchsorted(numbers)
    positions = numbers - earlier
    is_gone = (removed.searchsorted(numbers, "right") > earlier) | np.isin(positions, pending)
    is_gone |= (positions < 0) | (positions >= n_stored)
    check_rows_remain(numbers[is_gone], n_stored + len(removed))
    return positions
