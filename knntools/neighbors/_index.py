"""The index, through which every search for neighbours goes.

A search has three steps:

1. Merge equal rows into one point, so that duplicates cost no time (`_duplicates`).
2. List the points that may be as near as each query's k-th nearest. Each way of doing that is a
   `Lister`, and `_choice` picks one.
3. Measure those candidates by direct differences in float64 (`_space`).

So every way of listing gives the same result, unless an approximate one is asked for.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks, ceil_div
from .._utils.checks import check_memory
from ..kernels import search_sizes
from ._bounds import pairs_within
from ._choice import Listers
from ._duplicates import MergedRows
from ._listing import Lister
from ._space import Space

METHODS = "auto", "exact", "approximate"
METRICS = "euclidean", "cosine"


class Neighborhoods(NamedTuple):
    """Pairs of a query and a point, by query. They include every point that ties with the k-th.

    `nearest` (queries, k) says which pairs are each query's nearest, in order.
    """

    query: Array
    point: Array
    distance: Array
    nearest: Array

    def listed(self) -> tuple[Array, Array]:
        """The distances and the points of each query's nearest, as arrays (queries, k)."""
        return self.distance[self.nearest], self.point[self.nearest]

    def part(self, queries: slice) -> "Neighborhoods":
        """Those of some of the queries, numbered from 0."""
        first, last = np.searchsorted(self.query, (queries.start, queries.stop))
        query, point, distance = (column[first:last] for column in self[:3])
        return Neighborhoods(query - queries.start, point, distance, self.nearest[queries] - first)


class FixedIndex:
    """Searches among the rows X (n, d), which are already checked. They may be on the device.

    Rows at equal distances come in order of index or, given `rng`, in a random order. Equal rows
    are one point: `point_of` gives each row's point, and `points` one row of each point.

    `method` and `seed` are for `query`. `neighborhoods` is always exact.
    """

    def __init__(
        self,
        X: Matrix,
        metric: str = "euclidean",
        rng: np.random.Generator | None = None,
        method: str = "exact",
        seed: int = 0,
    ) -> None:
        self.X = X
        order = np.arange(len(self)) if rng is None else rng.permutation(len(self))
        self._rows = MergedRows(X, order)
        self._space = Space(self._rows, metric)
        self._listers = Listers(self._space, method, seed)

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def point_of(self) -> Array:
        return self._rows.point_of

    @property
    def points(self) -> Array:
        return self._rows.points

    def query(self, queries: Matrix | None = None, k: int = 5) -> tuple[Array, Array]:
        """The distances and indices of each query's k nearest rows, nearest first, on the host.

        Without queries, each row is a query, and is left out of its own list.
        """
        check_request(len(self), None if queries is None else queries.shape[0], k)
        skips_self, queries = queries is None, self.X if queries is None else queries
        n, length = queries.shape[0], k + skips_self
        distances, indices = np.empty((n, k)), np.empty((n, k), np.intp)
        width = min(length, len(self.points))
        lister = self._listers.fastest(queries, width, self._nearest_points)
        order = lister.order(queries, self._own(queries)) if n > search_sizes.CELL_PART else None

        def fill(order: Array | None) -> None:
            for part, found in self._search(lister, queries, width, order):
                rows = np.arange(part.start, part.stop) if order is None else order[part]
                lists = self._rows.first_rows(*found.listed(), length)
                distances[rows], indices[rows] = without_self(*lists, rows) if skips_self else lists

        if lister.leaves_threads_free and order is not None:
            list(kernels.host().in_order(fill, [order[s] for s in blocks(n, lister.block_size)]))
        else:
            fill(order)
        return distances, indices

    def expect(self, queries: Matrix) -> None:
        """Build whatever pays for all these queries, which will then come a few at a time."""
        if queries.shape[0] > search_sizes.CELL_PART:
            self._listers.exact(queries)

    def neighborhoods(self, queries: Matrix, k: int) -> Iterator[tuple[slice, Neighborhoods]]:
        """For each block of queries: its slice, and its k nearest points, with all their ties."""
        size = 1024 * kernels.active().BLOCK_FACTOR  # bounds the callers' memory
        lister = self._listers.exact(queries)
        for rows, found in self._search(lister, queries, min(k, len(self.points))):
            if len(found.nearest) <= size:
                yield rows, found
                continue
            for part in blocks(len(found.nearest), size):
                yield slice(rows.start + part.start, rows.start + part.stop), found.part(part)

    def distances(self, queries: Matrix, rows: Array) -> Array:
        """From each query to the rows that are listed for it, in an array (queries, k)."""
        space, k = self._space, rows.shape[1]
        scale = self._listers.exact(queries).scale
        query, point = np.arange(len(rows)).repeat(k), self.point_of[rows.ravel()]
        distances, _ = space.measure(space.as_block(queries), query, point, 1, scale)
        return kernels.active().to_host(distances).reshape(rows.shape)

    def pairs_within(self, radii: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
        """The pairs of dense rows (i, j) that are nearer than radii[i], and a few just beyond.

        Distances are Euclidean. Pairs of equal `labels` are skipped. The rest come as two
        arrays of indices, a block at a time. Only `labels` is on the host.
        """
        return pairs_within(self.X, radii, labels)

    def _search(
        self, lister: Lister, queries: Matrix, k: int, order: Array | None = None
    ) -> Iterator[tuple[slice, Neighborhoods]]:
        """List and measure the candidates of queries[order], a block at a time."""
        space, own, most = self._space, self._own(queries), search_sizes.MAX_CANDIDATES
        start, n = 0, queries.shape[0] if order is None else len(order)
        size = min(lister.block_size, ceil_div(most, 4 * k), space.most_queries(queries))
        while start < n:
            rows = slice(start, start + ceil_div(n - start, ceil_div(n - start, size)))
            chosen = rows if order is None else order[rows]
            block = space.as_block(queries[chosen])
            pairs = lister.candidates(block, None if own is None else own[chosen], k, most)
            if pairs is None:
                size = ceil_div(rows.stop - start, 4)
                continue
            measured = space.measure(block, *pairs, k, lister.scale)
            yield rows, Neighborhoods(*map(kernels.active().to_host, (*pairs, *measured)))
            start = rows.stop

    def _nearest_points(
        self, lister: Lister, queries: Matrix, k: int, rows: Array
    ) -> tuple[Array, Array]:
        parts = [found.listed() for _, found in self._search(lister, queries, k, rows)]
        distances, points = map(np.concatenate, zip(*parts, strict=True))
        return distances, points

    def _own(self, queries: Matrix) -> Array | None:
        return self.point_of if queries is self.X else None


def check_request(n_rows: int, n_queries: int | None, k: int) -> None:
    """Refuse a search that has no answer, or too large an answer. None means leave-one-out."""
    if k > (n := n_rows - (n_queries is None)):
        raise ValueError(f"Cannot find {k} neighbours: there are {max(n, 0)} rows to choose from.")
    n = n_rows if n_queries is None else n_queries
    check_memory(
        24 * n * k,
        f"Finding {k:,} neighbours for each of {n:,} rows",
        "Ask for fewer neighbours, or pass the queries in parts.",
    )


def without_self(distances: Array, indices: Array, own: Array) -> tuple[Array, Array]:
    """In place: take each row out of its own list. `own` are their numbers."""
    # A row comes first in its list, unless it has duplicates.
    misplaced = np.flatnonzero(indices[:, 0] != own)
    for rows in (misplaced[part] for part in blocks(len(misplaced))):
        others = indices[rows] != own[rows, None]
        others[others.all(axis=1), -1] = False  # they pushed the row off its own list
        for array in distances, indices:
            array[rows, 1:] = array[rows][others].reshape(len(rows), -1)
    return distances[:, 1:], indices[:, 1:]


class PrecomputedIndex(FixedIndex):
    """An index whose rows, and queries, each hold their distances to all the rows."""

    def query(self, queries: Array | None = None, k: int = 5) -> tuple[Array, Array]:
        if queries is not None:
            order = self._rows.order
            indices = order[np.argsort(queries[:, order], axis=1, kind="stable")[:, :k]]
            distances = np.take_along_axis(queries, indices, axis=1).astype(np.float64)
            return distances.clip(0), indices  # some may have rounded to below zero
        distances, indices = np.empty((len(self), k)), np.empty((len(self), k), np.intp)
        for rows in blocks(len(self), 2**22 // len(self)):
            block = self.X[rows].copy()
            np.fill_diagonal(block[:, rows], np.inf)
            distances[rows], indices[rows] = self.query(block, k)
        return distances, indices
