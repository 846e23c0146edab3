"""How much each of a query's nearest rows counts. Classes play no part here.

A query has k places to fill. A reference row of sample weight w counts as w copies of itself, so it
can fill several places, or a part of one.
"""

from collections.abc import Iterator

import numpy as np

from .._utils.arrays import Array, blocks
from ._index import Index

ROUNDING = 1e-12  # sums that are this close to each other count as equal


def neighbor_weights(
    index: Index, copies: Array, queries: Array, left_out: Array, k: int, by_distance: bool = False
) -> Iterator[tuple[slice, Array, Array]]:
    """For each block of queries: its slice, and its neighbours' indices and weights, nearest first.

    A query's weights sum to 1. `copies` holds the sample weights. For each query, `left_out` names
    a row of which one copy is ignored, or is -1: that is how a row avoids being its own neighbour.
    """
    width = rows_to_fill(copies, k + int(left_out.max() >= 0))
    for rows in blocks(len(queries), 2**22 // width):
        distances, indices = index.query(queries[rows], width)
        offered = np.maximum(copies[indices] - (indices == left_out[rows, None]), 0)
        filled = np.zeros_like(offered)  # by the nearer rows
        np.cumsum(offered[:, :-1], axis=1, out=filled[:, 1:])
        weights = np.where(k - filled > k * ROUNDING, np.minimum(k - filled, offered), 0)
        if by_distance:
            weights *= _closeness(np.where(weights > 0, distances, np.inf))
        yield rows, indices, weights / weights.sum(axis=1, keepdims=True)


def rows_to_fill(copies: Array, places: int) -> int:
    """How many rows are sure to fill that many places, whichever rows they are."""
    return min(int(np.searchsorted(np.cumsum(np.sort(copies)), places)) + 1, len(copies))


def _closeness(distances: Array) -> Array:
    """1 / distance, relative to the nearest. Rows at distance zero take the whole vote."""
    closest = distances.min(axis=1, keepdims=True)
    return np.where(distances == 0, 1, closest / np.where(distances == 0, 1, distances))
