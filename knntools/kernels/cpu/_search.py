"""Selection of the smallest values in each row.

A row's best (value, index) pairs so far are kept in a max-heap, so the pair to beat is at
position 0. Equal values are ordered by index.
"""

from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ._launch import jit, launch

_CHUNK = 128


def keep_smallest(scores: Array, first: int, kept_scores: Array, kept: Array) -> None:
    """In place: offer each row's scores, numbered from `first`, to that row's heap.

    Start `kept_scores` at infinity. `kept_scores[:, 0]` is always the largest score kept.
    """
    launch(_keep_smallest, len(scores), scores.shape[1], scores, first, kept_scores, kept)


def nearest_by_differences(
    queries: Array, X: Array, scale: float, candidates: Array, k: int
) -> tuple[Array, Array]:
    """Each query's k nearest candidate rows of X, by sum((scale (q - x))^2) in float64.

    `candidates` has a row for each query, or one row for all. Returns those sums and the indices.
    """
    squared = np.full((len(queries), k), np.inf)
    indices = np.full((len(queries), k), -1, dtype=np.intp)
    work = candidates.shape[1] * (X.shape[1] + 30)
    launch(_nearest, len(queries), work, queries, X, scale, candidates, squared, indices)
    return squared, indices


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
def _any_below(row: Array, first: int, last: int, limit: Any) -> bool:
    found = False
    for j in range(np.uintp(first), np.uintp(last)):  # unsigned: no test for a negative index
        found |= row[j] < limit
    return found


@jit()
def _keep_smallest(
    start: int, stop: int, scores: Array, first: int, kept_scores: Array, kept: Array
) -> None:
    for i in range(start, stop):
        row, values, indices = scores[i], kept_scores[i], kept[i]
        for chunk in range(0, len(row), _CHUNK):
            end = min(chunk + _CHUNK, len(row))
            # Nearly every chunk holds nothing of interest, and that test vectorises.
            if not _any_below(row, chunk, end, values[0]):
                continue
            for j in range(chunk, end):
                if row[j] < values[0]:
                    _replace_top(values, indices, len(values), row[j], first + j)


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
    candidates: Array,
    squared: Array,
    indices: Array,
) -> None:
    for i in range(start, stop):
        values, found = squared[i], indices[i]
        for j in candidates[i % len(candidates)]:
            distance = _squared_distance(queries[i], X[j], scale)
            if _after(values[0], found[0], distance, j):
                _replace_top(values, found, len(values), distance, j)
        for last in range(len(values) - 1, 0, -1):  # heapsort
            value, index = values[last], found[last]
            values[last], found[last] = values[0], found[0]
            _replace_top(values, found, last, value, index)
