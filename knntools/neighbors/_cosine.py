"""Search among dense rows by cosine distance, 1 - cos.

Between unit vectors that is half the squared Euclidean distance, so the Euclidean bounds list the
candidates. They are then measured from the rows as given, on the host.
"""

from functools import cached_property

import numpy as np

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import Rows, dense
from ._bounds import LowerBounds
from ._index import Index, Neighborhoods, Searcher


class CosineBounds(LowerBounds):
    """Lower bounds between the directions of rows, which are on the host."""

    def __init__(self, X: Array, points: Array) -> None:
        super().__init__(X, points, 1.0)
        self.underflow += 2.0**-60  # covers the rounding in making the unit vectors

    def _placed(self, rows: Array, are_queries: bool = False) -> Array:
        # A row of zeros is at right angles to everything, even to another. So such points get an
        # extra axis of their own, and such queries get a second.
        units = np.zeros((len(rows), rows.shape[1] + 2))
        units[:, :-2], units[:, -1 if are_queries else -2] = rows, ~rows.any(axis=1)
        units /= np.abs(units).max(axis=1, keepdims=True)  # so that the squares are in range
        units /= np.sqrt(np.einsum("ij,ij->i", units, units))[:, None]
        return kernels.active().to_device(units)


class CosineIndex(Index):
    @cached_property
    def _on_host(self) -> tuple[Array, CosineBounds]:
        check_memory(4 * self.X.size, f"Searching {len(self):,} rows", "Use fewer rows or columns.")
        X = np.ascontiguousarray(self.X, exact_float_type(self.X))
        return X, CosineBounds(X, self.points)

    def _searcher(self, queries: Rows) -> Searcher:
        return self._search_by_angle

    def _search_by_angle(self, queries: Rows, k: int) -> Neighborhoods | None:
        X, bounds = self._on_host
        block = np.ascontiguousarray(dense(queries), exact_float_type(queries))
        if (pairs := bounds.candidates(block, k)) is None:
            return None
        query, point = map(kernels.active().to_host, pairs)
        distance = kernels.host().cosine_distances(block, X, query, self.points[point])
        return Neighborhoods.among(query, point, distance, k)
