"""Search among sparse rows, on the host.

The steps are those of the dense index. The product goes through an inverted index, which lists the
points that use each column. Sparse rows cannot be centred, so it is summed in float64.
"""

from functools import cached_property, partial

import numpy as np

from .. import kernels
from .._utils.arrays import Array, ceil_div
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import Rows, is_sparse
from ._bounds import largest_value, scale_for
from ._index import Index, Neighborhoods, Searcher

_PAIRS = 2**21  # of a query and a point, in one block. Every one of them may be a tie.


class SparseBounds:
    """Lower bounds on (scale |q - x|)^2, or on that between the directions of q and x."""

    def __init__(self, points: Rows, cosine: bool, largest: float) -> None:
        self.cosine, self.scale = cosine, scale_for(largest)
        self.longest = int(np.diff(points.indptr).max())
        placed, self.lengths = self._placed(points)
        self.inverted = placed.T.tocsr()

    def _slack(self, rows: Rows) -> Array:
        """Rounding moves |q|^2 + |x|^2 - 2 q.x by less than each row's slack times its |.|^2."""
        return (np.diff(rows.indptr) + 8) * 2.0**-50

    def _placed(self, rows: Rows) -> tuple[Rows, Array]:
        """The rows, scaled, and their squared lengths less the slack."""
        values, counts = rows.data.astype(np.float64), np.diff(rows.indptr)
        if self.cosine:
            values /= _by_row(np.maximum, np.abs(values), rows).repeat(counts)
            values /= np.sqrt(_by_row(np.add, values**2, rows)).repeat(counts)
            lengths = np.ones(len(counts))  # so a row of zeros is at right angles to everything
        else:
            values *= self.scale
            lengths = _by_row(np.add, values**2, rows)
        placed = type(rows)((values, rows.indices, rows.indptr), shape=rows.shape)
        return placed, (1 - self._slack(rows)) * lengths

    def candidates(self, queries: Rows, k: int) -> tuple[Array, Array]:
        """The pairs (query, point), in order, that may be as near as the query's k-th nearest."""
        host, (placed, lengths) = kernels.host(), self._placed(queries)
        scores = host.sparse_bounds(placed, lengths, self.inverted, self.lengths)
        # As for dense rows, the k-th least bound gives a limit.
        slack = self._slack(queries) + self.longest * 2.0**-50
        stretch, margins = 1 + 2.0**-20 + 8 * float(slack.max()), 8 * slack * lengths + 2.0**-124
        heaps = np.full((len(scores), k), np.inf, np.float32), np.zeros((len(scores), k), np.intp)
        work = np.empty(scores.shape, np.int32)
        query, point = host.near_smallest(scores, 0, heaps, stretch, margins, work)
        return query, point.astype(np.intp)


def _by_row(operation: np.ufunc, values: Array, rows: Rows) -> Array:
    """Reduce the values that stand for each row's entries. An empty row gives 0."""
    out, filled = np.zeros(rows.shape[0]), np.flatnonzero(np.diff(rows.indptr))
    out[filled] = operation.reduceat(values, rows.indptr[filled])
    return out


class SparseIndex(Index):
    """An index of canonical CSR rows, by Euclidean or cosine distance."""

    def __init__(self, X: Rows, rng: np.random.Generator | None, cosine: bool) -> None:
        super().__init__(X, rng)
        self._cosine = cosine
        size = 48 * X.nnz + 16 * X.shape[1]
        check_memory(size, f"Searching {len(self):,} rows", "Use fewer rows or columns.")

    @cached_property
    def _bounds(self) -> tuple[float, SparseBounds]:
        largest = largest_value(self.X)
        return largest, SparseBounds(self.X[self.points], self._cosine, largest)

    def _block_size(self, queries: Rows) -> int:
        width = 0 if is_sparse(queries) else queries.shape[1]
        return ceil_div(_PAIRS, max(len(self.points), width))

    def _searcher(self, queries: Rows) -> Searcher:
        largest, bounds = self._bounds
        if not self._cosine and (furthest := largest_value(queries)) > 2**20 * largest:
            bounds = SparseBounds(self.X[self.points], False, furthest)
        return partial(self._search_inverted, bounds)

    def _search_inverted(self, bounds: SparseBounds, queries: Rows, k: int) -> Neighborhoods:
        if not is_sparse(queries):
            queries = type(self.X)(queries.astype(exact_float_type(queries)))
        query, point = bounds.candidates(queries, k)
        pairs = queries, self.X, query, self.points[point]
        distance = kernels.host().sparse_distances(*pairs, self._cosine, bounds.scale)
        return Neighborhoods.among(query, point, distance, k)
