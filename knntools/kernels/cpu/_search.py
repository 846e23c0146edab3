"""Selection of the smallest values in each row.

A row's best (value, index) pairs so far are kept in a max-heap, so the pair to beat is at
position 0. Equal values are ordered by index.
"""

from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ._launch import jit, launch
from ._prefetch import prefetch

_AHEAD = 8  # candidates
_FEW = 32  # if most of so few values are kept, counting sorts them faster than a heap


def nearest_by_differences(
    queries: Array, X: Array, scale: float, starts: Array, candidates: Array, k: int
) -> tuple[Array, Array]:
    """|scale (q - x)| / scale in float64 for each candidate, and where each query's k least are.

    Query i has the rows candidates[starts[i] : starts[i + 1]] of X, which are at least k.
    """
    out, nearest = np.empty(len(candidates)), np.empty((len(queries), k), np.intp)
    work = len(candidates) // len(queries) * (X.shape[1] + 30)
    launch(_nearest, len(queries), work, queries, X, scale, starts, candidates, out, nearest)
    return out, nearest


def least_positions(distances: Array, starts: Array, k: int) -> Array:
    """Where the k least of each run distances[starts[i] : starts[i + 1]] are, in order."""
    n = len(starts) - 1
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


@jit(reorder=True)
def _squared_distance(a: Array, b: Array, scale: float) -> float:
    total = 0.0
    for j in range(len(a)):
        total += _scaled_difference(a[j], b[j], scale) ** 2
    return total


@jit()
def _scaled_difference(a: Any, b: Any, scale: float) -> Any:
    # Apart from the sum, so that the compiler may not move `scale` outside the square.
    return (np.float64(a) - np.float64(b)) * scale


@jit()
def _nearest(
    start: int,
    stop: int,
    queries: Array,
    X: Array,
    scale: float,
    starts: Array,
    candidates: Array,
    out: Array,
    nearest: Array,
) -> None:
    for i in range(start, stop):
        for j in range(starts[i], starts[i + 1]):
            prefetch(X, candidates[min(j + _AHEAD, len(candidates) - 1)])
            # Not the square: two squares that differ can have one root, and that is a tie.
            out[j] = np.sqrt(_squared_distance(queries[i], X[candidates[j]], scale)) * (1 / scale)
    _least_positions(start, stop, out, starts, nearest)


@jit()
def _rank(values: Array, first: int, out: Array) -> None:
    """out[r] becomes first + the position of the value that has r others before it."""
    for j, value in enumerate(values):
        rank = 0
        for i in range(len(values)):
            rank += (values[i] < value) | ((values[i] == value) & (i < j))
        if rank < len(out):
            out[rank] = first + j


@jit()
def _least_positions(start: int, stop: int, distances: Array, starts: Array, out: Array) -> None:
    values = np.empty(out.shape[1])
    for i in range(start, stop):
        found = out[i]
        values[:], found[:] = np.inf, -1
        if starts[i + 1] - starts[i] <= min(2 * len(found), _FEW):
            _rank(distances[starts[i] : starts[i + 1]], starts[i], found)
            continue
        for j in range(starts[i], starts[i + 1]):
            if distances[np.uintp(j)] < values[0]:  # an equal one has a later index, so it loses
                _replace_top(values, found, len(values), distances[j], j)
        for last in range(len(values) - 1, 0, -1):  # heapsort
            value, index = values[last], found[last]
            values[last], found[last] = values[0], found[0]
            _replace_top(values, found, last, value, index)
