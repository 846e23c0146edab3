"""The loop of `neighbors._sweep.SweepSearch`."""

import numpy as np

from ..._utils.arrays import Array
from ._launch import call, jit

_RUN = 64  # rows that are measured before the sweep may change sides


def sweep(query: Array, rows: Array, places: Array, place: float, k: int, slack: float) -> Array:
    """The positions of the rows that may be as near to the query as its k-th nearest.

    `places` gives each row's place along an axis, in rising order, and `place` the query's.
    `slack` covers their rounding.
    """
    return call(_sweep, query, rows, places, int(places.searchsorted(place)), place, k, slack)


@jit(reorder=True)
def _squared_distance(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@jit()
def _sweep(
    query: Array, rows: Array, places: Array, start: int, place: float, k: int, slack: float
) -> Array:
    squares, least = np.empty(len(rows)), np.full(k + 1, np.inf)
    least[k] = -np.inf  # before it are the k least squares so far, in falling order
    low, high, radius = start, start, np.inf
    while True:
        below = place - places[low - 1] if low > 0 else np.inf
        above = places[high] - place if high < len(rows) else np.inf
        if high - low == len(rows) or min(below, above) > radius:
            return low + np.flatnonzero(squares[low:high] <= radius**2)
        if below < above:
            first, last = max(low - _RUN, 0), low
        else:
            first, last = high, min(high + _RUN, len(rows))
        for i in range(first, last):
            squares[i] = square = _squared_distance(query, rows[i])
            if square < least[0]:
                for j in range(k):
                    least[j] = max(least[j + 1], min(least[j], square))
        low, high, radius = min(low, first), max(high, last), np.sqrt(least[0]) + slack
