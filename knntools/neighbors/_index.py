"""The index, through which every search for neighbours goes.

A search is exact, and has three steps:

1. Merge equal rows into one point, so that duplicates cost no time.
2. With a float32 matrix product, list the points that may be as near as each query's k-th nearest.
3. Measure those candidates by direct differences in float64.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array, blocks, ceil_div, group_by_class, ragged_range
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import Rows, dense, is_sparse
from ._bounds import LowerBounds, largest_value
from ._duplicates import first_equal_rows

_QUERIES = 1024  # in one matrix product
_SMALL = 2**18  # arithmetic steps


class Neighborhoods(NamedTuple):
    """Pairs of a query and a point, by query. They include every point that ties with the k-th.

    `nearest` (queries, k) says which pairs are each query's nearest, in order.
    """

    query: Array
    point: Array
    distance: Array
    nearest: Array

    @classmethod
    def among(cls, query: Array, point: Array, distance: Array, k: int) -> "Neighborhoods":
        """From measured pairs on the host, in order of query and then of point."""
        starts = np.searchsorted(query, np.arange(query[-1] + 2))
        return cls(query, point, distance, kernels.host().least_positions(distance, starts, k))


# Searches for a block of queries, given k. None means that the block must be made smaller.
Searcher = Callable[[Rows, int], Neighborhoods | None]


class Index:
    """Searches among the rows X (n, d), which are already checked. They may be on the device.

    Rows at equal distances come in order of index or, given `rng`, in a random order. Equal rows
    are one point: `point_of` gives each row's point, and `points` one row of each point.

    This class is for dense rows and Euclidean distance. `make_index` picks among its subclasses.
    """

    def __init__(self, X: Rows, rng: np.random.Generator | None = None) -> None:
        self.X = X
        self._order = np.arange(len(self)) if rng is None else rng.permutation(len(self))

    def __len__(self) -> int:
        return self.X.shape[0]

    @cached_property
    def point_of(self) -> Array:
        """Points are numbered as they first appear in the order that breaks ties."""
        originals, first = first_equal_rows(self.X), np.full(len(self), len(self))
        np.minimum.at(first, originals[self._order], np.arange(len(self)))
        return np.cumsum(np.bincount(first, minlength=len(self)))[first[originals]] - 1

    @cached_property
    def points(self) -> Array:
        points = np.empty(self.point_of.max() + 1, np.intp)
        points[self.point_of] = np.arange(len(self))
        return points

    def query(self, queries: Rows | None = None, k: int = 5) -> tuple[Array, Array]:
        """The distances and indices of each query's k nearest rows, nearest first, on the host.

        Without queries, each row is a query, and is left out of its own list.
        """
        if k > (n := len(self) - (queries is None)):
            raise ValueError(f"Cannot find {k} neighbours: there are {n} rows to choose from.")
        if queries is None:
            distances, indices = self.query(self.X, k + 1)
            others = indices != np.arange(len(self))[:, None]
            others[others.all(axis=1), -1] = False  # duplicates pushed the row off its own list
            return distances[others].reshape(-1, k), indices[others].reshape(-1, k)

        n = queries.shape[0]
        check_memory(
            24 * n * k,
            f"Finding {k:,} neighbours for each of {n:,} rows",
            "Ask for fewer neighbours, or pass the queries in parts.",
        )
        distances, indices = np.empty((n, k)), np.empty((n, k), np.intp)
        for rows, found in self.neighborhoods(queries, k):
            nearest = found.distance[found.nearest], found.point[found.nearest]
            distances[rows], indices[rows] = self._first_rows(*nearest, k)
        return distances, indices

    def neighborhoods(self, queries: Rows, k: int) -> Iterator[tuple[slice, Neighborhoods]]:
        """For each block of queries: its slice, and its k nearest points, with all their ties."""
        k, n = min(k, len(self.points)), queries.shape[0]
        search = self._searcher(queries)
        start, size = 0, min(self._block_size(queries), ceil_div(2**19, k))
        while start < n:
            rows = slice(start, start + ceil_div(n - start, ceil_div(n - start, size)))
            if (found := search(queries[rows], k)) is None:
                size = ceil_div(rows.stop - start, 4)
            else:
                yield rows, found
                start = rows.stop

    def _block_size(self, queries: Rows) -> int:
        size = _QUERIES * kernels.active().BLOCK_FACTOR
        return min(size, ceil_div(2**22, queries.shape[1])) if is_sparse(queries) else size

    def _searcher(self, queries: Rows) -> Searcher:
        X, points, largest, bounds = self._on_device
        if (furthest := largest_value(queries)) > 2**20 * largest:
            bounds = LowerBounds(X, points, furthest)
        return partial(self._search, bounds)

    def _search(self, bounds: LowerBounds, queries: Rows, k: int) -> Neighborhoods | None:
        device, (X, points, *_) = kernels.active(), self._on_device
        xp, block = device.xp, device.to_device(dense(queries), exact_float_type(queries))
        pairs: tuple[Array, Array] | None
        if len(block) == 1 and len(points) * (X.shape[1] + 8) <= _SMALL:
            # Listing the candidates would take longer than measuring every point.
            pairs, rows = (xp.zeros(len(points), dtype=np.intp), xp.arange(len(points))), points
        elif (pairs := bounds.candidates(block, k)) is None:
            return None
        else:
            rows = points[pairs[1]]
        starts = xp.searchsorted(pairs[0], xp.arange(len(block) + 1))
        found = device.nearest_by_differences(block, X, bounds.scale, starts, rows, k)
        query, point, squared, nearest = map(device.to_host, (*pairs, *found))
        return Neighborhoods(query, point, np.sqrt(squared) / bounds.scale, nearest)

    @cached_property
    def _on_device(self) -> tuple[Array, Array, float, LowerBounds]:
        check_memory(4 * self.X.size, f"Searching {len(self):,} rows", "Use fewer rows or columns.")
        to_device = kernels.active().to_device
        X, points = to_device(self.X, exact_float_type(self.X)), to_device(self.points)
        largest = largest_value(X)
        return X, points, largest, LowerBounds(X, points, largest)

    @cached_property
    def _members(self) -> tuple[Array, Array, Array]:
        """The rows, as positions in `_order`, point by point; and each point's start and size."""
        sizes = np.bincount(self.point_of)
        positions = group_by_class(np.arange(len(self)), self.point_of[self._order])
        return positions, sizes.cumsum() - sizes, sizes

    def _first_rows(self, distances: Array, points: Array, k: int) -> tuple[Array, Array]:
        """From each query's nearest points to its k nearest rows."""
        if len(self.points) == len(self):
            return distances, self.points[points]
        positions, starts, sizes = self._members
        # A level is a run of points at one distance. Its rows come after those of earlier levels.
        is_new = np.diff(distances, axis=1, prepend=-1) > 0
        before = sizes[points].cumsum(axis=1) - sizes[points]
        room = k - np.maximum.accumulate(before * is_new, axis=1)
        counts = np.clip(room, 0, sizes[points])
        pair, member = ragged_range(counts.ravel())
        position = positions[starts[points.ravel()[pair]] + member]
        order = np.argsort(is_new.cumsum()[pair] * len(self) + position)
        totals = counts.sum(axis=1)
        chosen = order[(totals.cumsum() - totals)[:, None] + np.arange(k)]
        return distances.ravel()[pair[chosen]], self._order[position[chosen]]

    def pairs_within(self, radii: Array, groups: Array) -> Iterator[tuple[Array, Array]]:
        """The pairs of rows (i, j) that are nearer than radii[i], and a few just beyond.

        Pairs within one of the `groups` are skipped. The rest come as two arrays of indices, a
        block at a time. Only `groups` is on the host.
        """
        device = kernels.active()
        xp = device.xp
        groups = device.to_device(groups, np.min_scalar_type(groups.max()))
        # With the widest radii first, half of the distance matrix serves both rows of each pair.
        order = xp.argsort(-radii, kind="stable")
        X, groups, n = self.X[order], groups[order], len(self)
        bounds = LowerBounds(X, xp.arange(n), largest_value(X))
        queries, lengths = bounds.lift(X)
        with np.errstate(over="ignore"):
            reach = (radii[order] * bounds.scale) ** 2 * (1 + 2.0**-20) + bounds.underflow
            limits = xp.nextafter((reach - lengths).astype(np.float32), np.float32(np.inf))
        size = max(2**21 // n, 64) * device.BLOCK_FACTOR
        buffer = xp.empty(min(size, n) * n, dtype=np.float32)
        for rows in blocks(n, size):
            width = n - rows.start
            scores = buffer[: (rows.stop - rows.start) * width].reshape(-1, width)
            device.matmul(queries[rows], bounds.lifted[rows.start :].T, scores)
            near = scores < limits[rows, None]
            near &= groups[rows, None] != groups[rows.start :]
            hits = xp.flatnonzero(near)
            i, j = hits // width + rows.start, hits % width + rows.start
            i, j, hits = i[i < j], j[i < j], hits[i < j]
            mutual = buffer[hits] + lengths[i] <= reach[j]
            yield order[xp.append(i, j[mutual])], order[xp.append(j, i[mutual])]


class PrecomputedIndex(Index):
    """An index whose rows, and queries, each hold their distances to all the rows."""

    def query(self, queries: Array | None = None, k: int = 5) -> tuple[Array, Array]:
        if queries is not None:
            indices = self._order[np.argsort(queries[:, self._order], axis=1, kind="stable")[:, :k]]
            distances = np.take_along_axis(queries, indices, axis=1).astype(np.float64)
            return distances.clip(0), indices  # some may have rounded to below zero
        distances, indices = np.empty((len(self), k)), np.empty((len(self), k), np.intp)
        for rows in blocks(len(self), 2**22 // len(self)):
            block = self.X[rows].copy()
            np.fill_diagonal(block[:, rows], np.inf)
            distances[rows], indices[rows] = self.query(block, k)
        return distances, indices
