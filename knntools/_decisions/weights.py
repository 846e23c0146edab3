"""How much each of a query's nearest rows counts. Classes play no part here.

A query has k places to fill, and the nearest rows fill them first. Rows that tie for the last
places share them equally, so the order of the rows never matters. A row of sample weight w counts
as w copies of itself, so it can fill several places, or a part of one.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array
from ..neighbors._index import FixedIndex, Neighborhoods

SOFT_NEIGHBORS = 128
ROUNDING = 1e-12  # numbers that are this close to each other, as a share, count as equal


class Reference:
    """The rows that decide: an index of their codes, and their positive sample weights."""

    def __init__(self, index: FixedIndex, copies: Array) -> None:
        self.index, self.copies = index, copies
        self.one_copy = np.minimum(copies, 1)  # what leaving out each row takes away
        self._point_copies = np.bincount(index.point_of, copies)
        self._least_filled = np.cumsum(np.sort(self._point_copies))

    def points_to_fill(self, places: int) -> int:
        """How many points are sure to fill that many places, whichever points they are."""
        return int(np.searchsorted(self._least_filled, places)) + 1

    def left_out_copies(self, left_out: Array) -> Array:
        """How much is taken away by leaving out one copy of each of these rows. -1 is no row."""
        return self.one_copy[left_out] * (left_out >= 0)

    def copies_at(self, points: Array, left_out: Array) -> Array:
        """The copies of rows at each of these points, less one copy of the row beside it."""
        is_own = points == self.index.point_of[left_out]
        return self._point_copies[points] - is_own * self.left_out_copies(left_out)


class Weights(NamedTuple):
    """Pairs of a query and a point, by query, for the queries in `rows`.

    `weight` is that of one copy of a row at the point. Over all the copies, it sums to 1.
    """

    rows: slice
    query: Array
    point: Array
    distance: Array
    weight: Array

    def part(self, queries: slice) -> "Weights":
        """Those of some of the queries, which are counted from the first in `rows`."""
        first, last = np.searchsorted(self.query, (queries.start, queries.stop))
        query, point, distance, weight = (column[first:last] for column in self[1:])
        rows = slice(self.rows.start + queries.start, self.rows.start + queries.stop)
        return Weights(rows, query - queries.start, point, distance, weight)


def neighbor_weights(
    reference: Reference, queries: Array, left_out: Array, k: int, by_distance: bool = False
) -> Iterator[Weights]:
    """The weights of the k nearest rows, for one block of queries after another.

    They are equal, or in proportion to 1 / distance.

    For each query, `left_out` names a row of which one copy is ignored, or is -1. That is how a
    training row avoids being its own neighbour.
    """

    def falloff(distance: Array, closest: Array) -> Array:
        if not by_distance:
            return np.ones(1)
        # Rows at distance zero take the whole weight.
        return np.where(distance == 0, 1, closest / np.where(distance == 0, 1, distance))

    return _weights(reference, queries, left_out, k, falloff, copies_fill_places=True)


def soft_weights(
    reference: Reference, queries: Array, left_out: Array, temperature: float
) -> Iterator[Weights]:
    """The same for the 128 nearest points, in proportion to exp(-distance / temperature).

    Here a point fills one place however many copies it has, so their scale does not matter.
    """

    def falloff(distance: Array, closest: Array) -> Array:
        return np.exp((closest - distance) / temperature)

    return _weights(reference, queries, left_out, SOFT_NEIGHBORS, falloff, copies_fill_places=False)


def _weights(
    reference: Reference,
    queries: Array,
    left_out: Array,
    k: int,
    falloff: Callable[[Array, Array], Array],
    copies_fill_places: bool,
) -> Iterator[Weights]:
    width = (reference.points_to_fill(k) if copies_fill_places else k) + int(left_out.max() >= 0)
    for rows, found in reference.index.neighborhoods(queries, width):
        copies = reference.copies_at(found.point, left_out[rows][found.query])
        weight = _shares_of_places(found, copies if copies_fill_places else copies > 0, k)
        kept = np.flatnonzero(weight)
        query, point, distance, weight, copies = (a[kept] for a in (*found[:3], weight, copies))
        weight *= falloff(distance, least_by_query(query, distance)[query])
        weight /= np.bincount(query, weight * copies)[query]
        yield Weights(rows, query, point, distance, weight)


def _shares_of_places(found: Neighborhoods, copies: Array, k: int) -> Array:
    """1 for a point inside the k-th distance, 0 beyond it, and a fraction at it."""
    filled = copies[found.nearest].cumsum(axis=1)
    last = (filled[:, :-1] < k * (1 - ROUNDING)).sum(axis=1)
    radius = found.distance[found.nearest[np.arange(len(last)), last]][found.query]
    inside = found.distance < radius * (1 - ROUNDING)
    tied = ~inside & (found.distance <= radius * (1 + ROUNDING))
    places_left = k - np.bincount(found.query, copies * inside)
    share = places_left / np.maximum(np.bincount(found.query, copies * tied), places_left)
    return np.where(inside, 1, tied * share[found.query]) * (copies > 0)


def least_by_query(query: Array, values: Array) -> Array:
    """The least value of each query, for values that come query by query."""
    return np.minimum.reduceat(values, np.flatnonzero(np.diff(query, prepend=-1)))
