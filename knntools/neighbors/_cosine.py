"""Search among dense rows by cosine distance, 1 - cos.

Between unit vectors that is half the squared Euclidean distance, so the Euclidean bounds list the
candidates. They are then measured from the rows as given, on the host.
"""

from functools import cached_property

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import dense
from ._bounds import LowerBounds
from ._index import FixedIndex, Neighborhoods
from ._listing import Lister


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


class CosineIndex(FixedIndex):
    @cached_property
    def _host_rows(self) -> Array:
        check_memory(4 * self.X.size, f"Searching {len(self):,} rows", "Use fewer rows or columns.")
        return self._as_block(self.X)

    @cached_property
    def _bounds(self) -> LowerBounds:
        return CosineBounds(self._host_rows, self.points)

    def _lister(self, queries: Matrix) -> Lister:
        return self._bounds_or_cells(queries)

    def _are_out_of_range(self, queries: Matrix) -> bool:
        return False

    def _as_block(self, rows: Matrix) -> Matrix:
        return np.ascontiguousarray(dense(rows), exact_float_type(rows))

    def _measure(
        self, block: Matrix, query: Array, point: Array, k: int, scale: float
    ) -> Neighborhoods:
        query, point = map(kernels.active().to_host, (query, point))
        pairs = block, self._host_rows, query, self.points[point]
        return Neighborhoods.among(query, point, kernels.host().cosine_distances(*pairs), k)
