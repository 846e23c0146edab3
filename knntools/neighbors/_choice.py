"""The choice among the ways of listing candidates. `kernels/search_sizes.py` says when each pays.

A sweep, a tree and the cells all skip parts of the matrix product, and list the same neighbours. An
approximate search is chosen by checking it against exact searches for a sample of the queries.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix
from .._utils.sparse import dense
from ..kernels import search_sizes
from ._bounds import largest_value, scale_for
from ._cells import CellSearch, KMeansCells
from ._graph import build_graph
from ._listing import EveryPoint, Lister
from ._space import Space
from ._sweep import SweepSearch
from ._tree import TreeSearch

# (lister, queries, k, rows) -> the distances and the points of the k nearest to queries[rows]
SampleSearch = Callable[[Lister, Matrix, int, Array], tuple[Array, Array]]


class Listers:
    """Chooses a lister for each search of a space, and keeps what it builds for later ones."""

    def __init__(self, space: Space, method: str, seed: int) -> None:
        self._space, self._method, self._seed = space, method, seed
        self._n_searches = 0
        self._tree: TreeSearch | None = None
        self._cells: KMeansCells | None = None

    def exact(self, queries: Matrix) -> Lister:
        """The fastest way that misses no neighbour."""
        space, sizes = self._space, self._sizes(queries)
        if space.are_out_of_range(queries):
            return space.bounds(largest_value(queries))
        self._n_searches += 1
        is_on_host = kernels.active() is kernels.host()
        if is_on_host and search_sizes.measuring_all_pays(sizes[1], self._n_searches - 1):
            return EveryPoint(sizes[0], scale_for(space.largest))
        if not self._can_skip():
            return self._bounds
        if not space.cosine and search_sizes.tree_pays(*sizes, self._tree is not None):
            if self._tree is None:
                self._tree = TreeSearch(space.X[space.rows.points], scale_for(space.largest))
            return self._tree
        if not space.cosine and search_sizes.sweep_pays(*sizes):
            return self._sweep
        if search_sizes.cells_pay(*sizes, self._cells is not None):
            return CellSearch(self._built_cells())
        return self._bounds

    def fastest(self, queries: Matrix, k: int, search: SampleSearch) -> Lister:
        """An approximate way if the method allows it and it pays, or else an exact one."""
        rows, sizes = self._space.rows, self._sizes(queries)
        if (
            self._method == "exact"
            or not self._can_skip()
            or not search_sizes.approximation_pays(*sizes, self._method == "approximate")
            or self._space.are_out_of_range(queries)
        ):
            return self.exact(queries)
        if queries.shape[0] < 4 * search_sizes.LEAST_SAMPLE:  # too few to measure the recall on
            return CellSearch(self._built_cells())
        return self._checked(queries, k, search, may_link=queries is rows.X)

    def _checked(self, queries: Matrix, k: int, search: SampleSearch, may_link: bool) -> Lister:
        """The fastest search that finds enough. `may_link` says that every point is a query."""
        cells, rng = self._built_cells(), np.random.default_rng(self._seed)
        sample = rng.permutation(queries.shape[0])[
            : min(search_sizes.SAMPLE, queries.shape[0] // 4)
        ]
        distances, points = search(CellSearch(cells), queries, k, sample)
        # A query that is itself a point always finds that one, which would flatter the recall.
        counted = distances > 0
        if not counted.any():
            return CellSearch(cells)
        reaches = cells.reaches(dense(queries[sample]), points[:, -1])
        needed = np.take_along_axis(reaches, cells.cell_of[points], 1)[counted]
        recalls = search_sizes.FIRST_RECALL, search_sizes.RECALL
        enough = np.quantile(needed, recalls, method="higher")
        short, full = enough.clip(search_sizes.LEAST_REACH, 1)

        def scanned(reach: float) -> float:
            return float((reaches <= reach).mean(axis=0) @ cells.panels.sizes)

        sizes = len(cells.cell_of), queries.shape[1], k, scanned(short), scanned(full)
        if may_link and search_sizes.graph_pays(*sizes):
            graph = build_graph(cells, search_sizes.graph_width(k), short)
            if graph is not None:
                missed = search(graph, queries, k, sample)[0] > distances[:, -1:]
                if missed.sum() <= (1 - search_sizes.RECALL) * counted.sum():
                    return graph
        return CellSearch(cells, full)

    def _sizes(self, queries: Matrix) -> tuple[int, int, int]:
        return len(self._space.rows.points), queries.shape[0], queries.shape[1]

    def _can_skip(self) -> bool:
        """Sparse rows have only their product, and a GPU is fast enough with the whole of one."""
        return not self._space.sparse and kernels.active() is kernels.host()

    @cached_property
    def _bounds(self) -> Any:
        """For dense rows these are `LowerBounds`, on which the cells are built."""
        return self._space.bounds(self._space.largest)

    @cached_property
    def _sweep(self) -> Lister:
        space = self._space
        return SweepSearch(space.X, space.rows.points, scale_for(space.largest))

    def _built_cells(self) -> KMeansCells:
        if self._cells is None:
            self._cells = KMeansCells(self._bounds, np.random.default_rng(self._seed))
        return self._cells
