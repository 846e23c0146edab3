"""Cluster the points into cells, so that a query can skip the cells that are too far away.

Write s_j(x) = |c_j|^2 - 2 x.c_j, which is least for the nearest centre c_j: the *home* of x. For a
query q with home i, and any point x in cell j,

    2 |c_j - c_i| |x - q|  >=  s_j(q) - s_i(q) + s_i(x) - s_j(x).

The least s_i(x) - s_j(x) in cell j is its *gap* from cell i. So one small product gives a lower
bound on the distance from q to every cell. A query searches its home, which gives it a radius, and
then the cells within `reach` times that radius.

With a reach of 1 the search is exact. Few neighbours lie where their cell comes nearest, so a
shorter reach misses few, and skips many more cells. That is the approximate search.
"""

import threading
from typing import Any

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks
from .._utils.checks import check_memory
from .._utils.sparse import dense
from ..kernels import Candidates, search_sizes
from ._bounds import LowerBounds, as_queries
from ._listing import Lister


class KMeansCells:
    """The cells of the points of `bounds`, on the host. All is in its centred, scaled space."""

    def __init__(self, bounds: LowerBounds, rng: np.random.Generator) -> None:
        self.bounds, points, host = bounds, bounds.lifted, kernels.host()
        count = search_sizes.cell_count(len(points))
        size = points.nbytes + 40 * count**2
        check_memory(size, f"Indexing {len(points):,} rows", "Use fewer rows or columns.")
        self._centres = _chained(k_means(points, count, rng))

        gaps, lock = np.full((len(self._centres),) * 2, np.inf, np.float32), threading.Lock()

        def place(rows: slice) -> Array:
            scores, homes = assign(points[rows], self._centres)
            with lock:  # the gaps are least values, so the order of the parts does not matter
                host.narrow_gaps(gaps, scores, homes)
            return homes

        parts = list(blocks(len(points), 2**18 // count))
        self.cell_of = np.concatenate(list(host.in_order(place, parts)))
        self.panels = host.Panels(points, self.cell_of, len(gaps))
        self._gaps, self._factors = self._allow_for_rounding(gaps)

    def _allow_for_rounding(self, gaps: Array) -> tuple[Array, Array]:
        """The gaps and 1 / (2 |c_j - c_i|), as [i, j], each made small enough to be safe."""
        slack, underflow = self.bounds.slack, self.bounds.underflow
        centres, longest = self._centres[:, :-1].astype(np.float64), np.zeros(len(gaps), np.float32)
        np.maximum.at(longest, self.cell_of, self.bounds.lifted[:, -1])
        lengths = np.einsum("ij,ij->i", centres, centres)
        both = lengths[:, None] + lengths
        apart = np.sqrt(both * (1 + 2.0**-30) - 2 * centres @ centres.T + underflow)
        gaps = gaps.T - 4 * slack * (both + longest) - 8 * underflow
        return gaps.astype(np.float32, "C"), ((1 - slack) / (2 * apart)).astype(np.float32)

    def order(self, queries: Matrix, own: Array | None) -> Array:
        """The queries, home by home. `own` is as for a `Lister`."""

        def nearest(rows: slice) -> Array:
            return (self.bounds.lift(dense(queries[rows]))[0] @ self._centres.T).argmin(axis=1)

        if own is None:
            parts = list(blocks(queries.shape[0], 2**18 // max(self._centres.shape)))
            homes = np.concatenate(list(kernels.host().in_order(nearest, parts)))
        else:
            homes = self.cell_of[own]
        return np.argsort(homes.astype(np.uint16), kind="stable")

    def around(self, homes: Array) -> Array:
        """The cells whose centres are among the nearest to those of some cells."""
        count = search_sizes.cells_around(len(self._centres))
        return np.union1d(homes, np.argpartition(-self._factors[homes], count - 1)[:, :count])

    def distances(
        self, lifted: Array, lengths: Array, among: Array | None = None
    ) -> tuple[Array, Array]:
        """The homes of lifted queries, and lower bounds on their squared distances to each cell.

        Given `among`, it is as if those were the only cells.
        """
        scores = lifted @ (self._centres if among is None else self._centres[among]).T
        homes, errors = scores.argmin(axis=1), (4 * self.bounds.slack * lengths).astype(np.float32)
        rows, tables = homes, [self._gaps, self._factors]
        if among is not None:  # such queries have few homes, so few rows are copied
            used, rows = np.unique(homes, return_inverse=True)
            tables = [table[among[used]].take(among, 1) for table in tables]
        kernels.host().to_cell_distances(scores, homes, errors, rows, *tables)
        return homes, scores

    def reaches(self, queries: Array, furthest: Array) -> Array:
        """For each query and cell, a reach with which the query is sure to visit the cell.

        A search's radius is never less than the distance to the `furthest` true neighbour.
        """
        lifted, lengths = self.bounds.lift(queries)
        to_furthest = self.bounds.lifted[furthest, :-1] + lifted[:, :-1] / 2
        radii = np.square(to_furthest, dtype=np.float64).sum(axis=1) + self.bounds.underflow
        return np.sqrt(self.distances(lifted, lengths)[1] / radii[:, None])

    def search(
        self,
        lifted: Array,
        lengths: Array,
        k: int,
        reach: float,
        most: int,
        among: Array | None = None,
    ) -> Any:
        """A `Shortlist` of the points in the cells within reach. It runs on one thread."""
        host, names = kernels.host(), np.arange(len(self._centres)) if among is None else among
        found = host.Shortlist(k, *self.bounds.allowance(lengths), most)
        homes, distances = self.distances(lifted, lengths, among)
        distances[np.arange(len(homes)), homes] = np.nan  # marks a cell as visited
        found.visit(lifted, self.panels, names[np.sort(homes)], np.argsort(homes))
        # The nearer cells come first, since they shrink the radius. A short search has too few.
        for share in search_sizes.REACH_STEPS if among is None else [1.0]:
            radii = ((share * reach) ** 2 * (found.limits + lengths)).astype(np.float32)
            counts, visitors = host.take_visits(distances, radii)
            found.visit(lifted, self.panels, names.repeat(counts), visitors)
        return found


class CellSearch(Lister):
    """Lists the candidates in the cells within reach."""

    def __init__(self, cells: KMeansCells, reach: float = 1.0) -> None:
        self.cells, self.reach, self.scale = cells, reach, cells.bounds.scale
        n, d = cells.bounds.lifted.shape
        self._part = search_sizes.queries_per_part(int(n * reach) + 1, d, search_sizes.CELL_PART)
        self.block_size = search_sizes.PARTS * self._part

    def order(self, queries: Matrix, own: Array | None) -> Array:
        return self.cells.order(queries, own)

    def candidates(self, queries: Array, own: Array | None, k: int, most: int) -> Candidates | None:
        def search(rows: slice, most: int) -> Candidates | None:
            found = self.cells.search(*self.cells.bounds.lift(queries[rows]), k, self.reach, most)
            return found.pairs(self.cells.panels.points)

        # The parts ignore the number of threads: an approximate result may depend on rounding.
        size = min(self._part, max(len(queries) // 8, self._part // 4))
        return kernels.host().in_parts(search, len(queries), size, most)


def assign(points: Array, centres: Array) -> tuple[Array, Array]:
    """s_j(x) for each point and centre, and each point's home. Both end in their squared length."""
    scores = as_queries(points) @ centres.T
    return scores, scores.argmin(axis=1)


def k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` centres, from a few rounds of Lloyd's algorithm on a sample."""
    size = min(count * search_sizes.SAMPLE_PER_CELL, len(points))
    sample = points[rng.choice(len(points), size, replace=False)]
    parts = [sample[rows] for rows in blocks(size, 2**18 // count)]
    centres = sample[:count].copy()
    for _ in range(search_sizes.ROUNDS):
        found = kernels.host().in_order(lambda part, old=centres: assign(part, old)[1], parts)
        homes = np.concatenate(list(found))
        sizes = np.bincount(homes)
        sizes = sizes[sizes > 0]
        sums = np.add.reduceat(sample[np.argsort(homes, kind="stable")], sizes.cumsum() - sizes)
        centres = (sums / sizes[:, None]).astype(np.float32)
        centres[:, -1] = np.einsum("ij,ij->i", centres[:, :-1], centres[:, :-1], dtype=np.float64)
    return centres


def _chained(centres: Array) -> Array:
    """Each centre is followed by the nearest that is left, so like queries can come together."""
    scores, order, taken = assign(centres, centres)[0], [0], np.zeros(len(centres), np.float32)
    while len(order) < len(centres):
        taken[order[-1]] = np.inf
        order.append(int((scores[order[-1]] + taken).argmin()))
    return centres[order]
