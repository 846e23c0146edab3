"""The index, through which every search for neighbours goes.

A search has three steps:

1. Merge equal rows into one point, so that duplicates cost no time.
2. List the points that may be as near as each query's k-th nearest. A float32 matrix product does
   that (`_bounds`). Large searches skip parts of it (`_cells`), or use a tree (`_tree`). A lone
   query sweeps along one axis (`_sweep`). An approximate search may follow links (`_graph`).
3. Measure those candidates by direct differences in float64.

So every way of listing gives the same result, unless an approximate one is asked for.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks, ceil_div, group_by_class, ragged_range
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import dense, is_sparse
from ..kernels import search_sizes
from . import _approximate
from ._bounds import LowerBounds, largest_value, scale_for
from ._cells import Cells, CellSearch
from ._duplicates import first_equal_rows
from ._graph import GraphSearch
from ._listing import Lister
from ._sweep import Sweep
from ._tree import Tree

_MAX_CANDIDATES = 2**22  # for one block of queries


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

    This class is for dense rows and Euclidean distance. `make_index` picks among its subclasses.
    """

    def __init__(
        self,
        X: Matrix,
        rng: np.random.Generator | None = None,
        method: str = "exact",
        seed: int = 0,
    ) -> None:
        self.X, self._method, self._seed = X, method, seed
        self._for_few: dict[int, Lister] = {}  # the approximate search for few queries, by k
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

    def query(self, queries: Matrix | None = None, k: int = 5) -> tuple[Array, Array]:
        """The distances and indices of each query's k nearest rows, nearest first, on the host.

        Without queries, each row is a query, and is left out of its own list.
        """
        check_request(len(self), None if queries is None else queries.shape[0], k)
        skips_self, queries = queries is None, self.X if queries is None else queries
        n, length = queries.shape[0], k + skips_self
        distances, indices = np.empty((n, k)), np.empty((n, k), np.intp)
        width = min(length, len(self.points))
        lister = self._approximate_lister(queries, width) or self._lister(queries)
        order = self._nearby_first(lister, queries)

        def fill(order: Array | None) -> None:
            for part, found in self._search(lister, queries, width, order):
                rows = np.arange(part.start, part.stop) if order is None else order[part]
                lists = self._first_rows(*found.listed(), length)
                distances[rows], indices[rows] = without_self(*lists, rows) if skips_self else lists

        if isinstance(lister, GraphSearch) and order is not None:
            # Listing is then so quick that the threads must share the other steps too.
            list(kernels.host().in_order(fill, [order[s] for s in blocks(n, lister.block_size)]))
        else:
            fill(order)
        return distances, indices

    def neighborhoods(self, queries: Matrix, k: int) -> Iterator[tuple[slice, Neighborhoods]]:
        """For each block of queries: its slice, and its k nearest points, with all their ties."""
        size = 1024 * kernels.active().BLOCK_FACTOR  # bounds the callers' memory
        for rows, found in self._search(self._lister(queries), queries, min(k, len(self.points))):
            if len(found.nearest) <= size:
                yield rows, found
                continue
            for part in blocks(len(found.nearest), size):
                yield slice(rows.start + part.start, rows.start + part.stop), found.part(part)

    def distances(self, queries: Matrix, rows: Array) -> Array:
        """From each query to the rows that are listed for it, in an array (queries, k)."""
        to_device, scale = kernels.active().to_device, self._lister(queries).scale
        query, point = np.arange(len(rows)).repeat(rows.shape[1]), self.point_of[rows.ravel()]
        if not is_sparse(self.X):
            query, point = to_device(query), to_device(point)
        found = self._measure(self._as_block(queries), query, point, 1, scale)
        return found.distance.reshape(rows.shape)

    def _search(
        self, lister: Lister, queries: Matrix, k: int, order: Array | None = None
    ) -> Iterator[tuple[slice, Neighborhoods]]:
        """List and measure the candidates of queries[order], a block at a time."""
        start, n = 0, queries.shape[0] if order is None else len(order)
        size = min(lister.block_size, ceil_div(_MAX_CANDIDATES, 4 * k), self._most_rows(queries))
        while start < n:
            rows = slice(start, start + ceil_div(n - start, ceil_div(n - start, size)))
            chosen = rows if order is None else order[rows]
            block = self._as_block(queries[chosen])
            given = self.point_of[chosen] if isinstance(lister, GraphSearch) else block
            if (pairs := lister.candidates(given, k, _MAX_CANDIDATES)) is None:
                size = ceil_div(rows.stop - start, 4)
            else:
                yield rows, self._measure(block, *pairs, k, lister.scale)
                start = rows.stop

    def _most_rows(self, queries: Matrix) -> int:
        """A block of queries is copied, and made dense."""
        return ceil_div(2**23 * kernels.active().BLOCK_FACTOR, queries.shape[1])

    def _as_block(self, rows: Matrix) -> Matrix:
        return kernels.active().to_device(dense(rows), exact_float_type(rows))

    def _measure(
        self, block: Matrix, query: Array, point: Array, k: int, scale: float
    ) -> Neighborhoods:
        device, (X, points, _) = kernels.active(), self._rows
        starts = device.xp.searchsorted(query, device.xp.arange(len(block) + 1))
        found = device.nearest_by_differences(block, X, scale, starts, points[point], k)
        return Neighborhoods(*map(device.to_host, (query, point, *found)))

    def _lister(self, queries: Matrix) -> Lister:
        """The fastest exact way to list the candidates of these queries."""
        sizes = self._sizes(queries)
        if self._are_out_of_range(queries):
            return LowerBounds(*self._rows[:2], largest_value(queries))
        if _on_cpu() and search_sizes.tree_pays(*sizes, "_tree" in vars(self)):
            return self._tree
        if _on_cpu() and search_sizes.sweep_pays(*sizes):
            return self._sweep
        return self._bounds_or_cells(queries)

    def _bounds_or_cells(self, queries: Matrix) -> Lister:
        sizes = self._sizes(queries)
        if _on_cpu() and search_sizes.cells_pay(*sizes, "_cells" in vars(self)):
            return CellSearch(self._cells)
        return self._bounds

    def _sizes(self, queries: Matrix) -> tuple[int, int, int]:
        return len(self.points), queries.shape[0], queries.shape[1]

    def _are_out_of_range(self, queries: Matrix) -> bool:
        """Whether they would overflow at the scale that suits the rows."""
        return queries is not self.X and largest_value(queries) > 2**20 * self._rows[2]

    def _approximate_lister(self, queries: Matrix, k: int) -> Lister | None:
        """None if the search is to be exact: it was asked to be, or that is as fast."""
        if self._method == "exact" or not _on_cpu():
            return None
        sizes = self._sizes(queries)
        if not search_sizes.approximation_pays(*sizes, self._method == "approximate"):
            return None
        if self._are_out_of_range(queries):
            return None
        if queries.shape[0] >= 4 * _approximate.SAMPLE:
            return self._checked_lister(queries, k, may_link=queries is self.X)
        # A sample would be too much of the work, so the index's own rows stand in.
        if k not in self._for_few:
            self._for_few[k] = self._checked_lister(self.X, min(k + 1, len(self.points)), False)
        return self._for_few[k]

    def _checked_lister(self, queries: Matrix, k: int, may_link: bool) -> Lister:
        rows = np.random.default_rng(self._seed).permutation(queries.shape[0])[
            : _approximate.SAMPLE
        ]

        def search(lister: Lister) -> tuple[Array, Array]:
            parts = [found.listed() for _, found in self._search(lister, queries, k, rows)]
            distances, points = map(np.concatenate, zip(*parts, strict=True))
            return distances, points

        return _approximate.choose_lister(self._cells, dense(queries[rows]), search, may_link)

    def _nearby_first(self, lister: Lister, queries: Matrix) -> Array | None:
        """An order in which neighbouring queries come together, and so read the same memory."""
        if queries.shape[0] <= search_sizes.CELL_PART:
            return None
        if isinstance(lister, Tree):
            return np.argsort(dense(queries[:, :1])[:, 0])
        if isinstance(lister, CellSearch | GraphSearch):
            cells = lister.cells
            homes = cells.cell_of[self.point_of] if queries is self.X else cells.homes(queries)
            return np.argsort(homes.astype(np.uint16), kind="stable")
        return None

    @cached_property
    def _rows(self) -> tuple[Array, Array, float]:
        """X and `points` on the device, and the largest value."""
        check_memory(4 * self.X.size, f"Searching {len(self):,} rows", "Use fewer rows or columns.")
        to_device = kernels.active().to_device
        X = to_device(self.X, exact_float_type(self.X))
        return X, to_device(self.points), largest_value(X)

    @cached_property
    def _bounds(self) -> LowerBounds:
        return LowerBounds(*self._rows)

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self._bounds, np.random.default_rng(self._seed))

    @cached_property
    def _tree(self) -> Tree:
        X, points, largest = self._rows
        return Tree(X[points], scale_for(largest))

    @cached_property
    def _sweep(self) -> Sweep:
        X, points, largest = self._rows
        return Sweep(X, points, scale_for(largest))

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


def check_request(n_rows: int, n_queries: int | None, k: int) -> None:
    """Refuse a search that has no answer, or too large an answer. None means leave-one-out."""
    if k > (n := n_rows - (n_queries is None)):
        raise ValueError(f"Cannot find {k} neighbours: there are {n} rows to choose from.")
    n = n_rows if n_queries is None else n_queries
    check_memory(
        24 * n * k,
        f"Finding {k:,} neighbours for each of {n:,} rows",
        "Ask for fewer neighbours, or pass the queries in parts.",
    )


def without_self(distances: Array, indices: Array, own: Array) -> tuple[Array, Array]:
    """Take each row out of its own list. `own` are their numbers."""
    # A row comes first in its list, unless it has duplicates.
    rows = np.flatnonzero(indices[:, 0] != own)
    others, k = indices[rows] != own[rows, None], indices.shape[1] - 1
    others[others.all(axis=1), -1] = False  # they pushed the row off its own list
    kept = distances[:, 1:].copy(), indices[:, 1:].copy()
    for part, whole in zip(kept, (distances, indices), strict=True):
        part[rows] = whole[rows][others].reshape(-1, k)
    return kept


def _on_cpu() -> bool:
    """A GPU is fast enough with the whole product."""
    return kernels.active() is kernels.host()


class PrecomputedIndex(FixedIndex):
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
