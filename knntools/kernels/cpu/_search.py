"""Selection of the smallest values in each row.

A row's best (value, index) pairs so far are kept in a max-heap, so the pair to beat is at
position 0. Equal values are ordered by index.
"""

from typing import Any

import numpy as np
from numpy import uint32

from ..._utils.arrays import Array
from .. import search_sizes
from ._launch import jit, launch

_FEW = 512  # if most of so few values are kept, buckets sort them faster than a heap


def least_positions(distances: Array, starts: Array, k: int) -> Array:
    """Where the k least of each run distances[starts[i] : starts[i + 1]] are, in order."""
    n = len(starts) - 1
    if n * (longest := np.diff(starts).max()) <= search_sizes.PLAIN_PAIRS:
        places = starts[:-1, None] + np.arange(longest)
        table = np.where(places < starts[1:, None], distances.take(places, mode="clip"), np.inf)
        return starts[:-1, None] + table.argsort(kind="stable")[:, :k]
    out = np.empty((n, k), np.intp)
    launch(_least_positions, n, len(distances) // n * 30, distances, starts, out)
    return out


@jit()
def _after(value: Any, index: int, other_value: Any, other_index: int) -> bool:
    return value > other_value or (value == other_value and index > other_index)


@jit()
def _replace_top(values: Array, indices: Array, size: int, value: Any, index: int) -> None:
    """Drop the largest pair from a heap of `size` pairs, and let the new one sink into place."""
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and _after(
            values[child + 1], indices[child + 1], values[child], indices[child]
        ):
            child += 1
        if not _after(values[child], indices[child], value, index):
            break
        values[hole], indices[hole] = values[child], indices[child]
        hole = child
    values[hole], indices[hole] = value, index


@jit()
def _sort(values: Array, ends: Array, order: Array) -> None:
    """`order` becomes the positions of the values, least first. `ends` is room to count.

    A pass into evenly spaced buckets nearly sorts them, and insertion does the rest.
    """
    n, low, high = len(values), values[0], values[0]
    for j in range(n):
        low, high, ends[j] = min(low, values[j]), max(high, values[j]), 0
    scale = n / (high - low)
    for j in range(n):
        ends[_bucket((values[j] - low) * scale, n)] += 1
    for j in range(1, n):
        ends[j] += ends[j - 1]
    for j in range(n - 1, -1, -1):
        bucket = _bucket((values[j] - low) * scale, n)
        ends[bucket] -= 1
        order[ends[bucket]] = j
    for j in range(1, n):
        moved, hole = order[j], j
        while hole and _after(values[order[hole - 1]], order[hole - 1], values[moved], moved):
            order[hole], hole = order[hole - 1], hole - 1
        order[hole] = moved


@jit()
def _bucket(place: float, n: int) -> Any:
    return np.uintp(place if place < n else n - 1)  # also for NaN, if all the values are equal


@jit()
def _least_positions(start: int, stop: int, distances: Array, starts: Array, out: Array) -> None:
    values, ends, order = np.empty(out.shape[1]), np.empty(_FEW, uint32), np.empty(_FEW, uint32)
    for i in range(start, stop):
        found = out[i]
        values[:], found[:] = np.inf, -1
        if starts[i + 1] - starts[i] <= min(2 * len(found), _FEW):
            _sort(distances[starts[i] : starts[i + 1]], ends, order)
            for j in range(len(found)):
                found[j] = starts[i] + np.intp(order[j])
            continue
        for j in range(starts[i], starts[i + 1]):
            if distances[np.uintp(j)] < values[0]:  # an equal one has a later index, so it loses
                _replace_top(values, found, len(values), distances[j], j)
        for last in range(len(values) - 1, 0, -1):  # heapsort
            value, index = values[last], found[last]
            values[last], found[last] = values[0], found[0]
            _replace_top(values, found, last, value, index)
