"""Step 3 of a search: what depends on the metric, and on whether the rows are sparse."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, ceil_div
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import dense, is_sparse
from ._bounds import CosineBounds, LowerBounds, largest_value
from ._duplicates import MergedRows
from ._listing import Lister
from ._sparse import SparseBounds


class Space(ABC):
    """The points of `rows`, under a metric. Nothing is copied before the first search."""

    def __init__(self, rows: MergedRows, cosine: bool) -> None:
        self.rows, self.cosine = rows, cosine

    @cached_property
    def X(self) -> Matrix:
        """The rows, where they are measured."""
        self._check_memory(4 * self.rows.X.size)
        return self.as_block(self.rows.X)

    @cached_property
    def largest(self) -> float:
        """The largest value, which sets the scale. The cosine works on unit vectors."""
        return 1.0 if self.cosine else largest_value(self.X)

    def are_out_of_range(self, queries: Matrix) -> bool:
        """Whether they would overflow at the scale that suits the rows."""
        if self.cosine or queries is self.rows.X:
            return False
        return largest_value(queries) > 2**20 * self.largest

    def most_queries(self, queries: Matrix) -> int:
        """In one block, which is copied and made dense."""
        return ceil_div(2**23 * kernels.active().BLOCK_FACTOR, queries.shape[1])

    @abstractmethod
    def as_block(self, rows: Matrix) -> Matrix:
        """Some rows, in the form and on the device in which they are listed and measured."""

    @abstractmethod
    def bounds(self, largest: float) -> Lister:
        """The lister that takes the whole matrix product, at the scale that suits `largest`."""

    @abstractmethod
    def measure(
        self, block: Matrix, query: Array, point: Array, k: int, scale: float
    ) -> tuple[Array, Array]:
        """Each pair's distance in float64, and which pairs are each query's k nearest."""

    def _check_memory(self, size: int) -> None:
        check_memory(size, f"Searching {len(self.rows):,} rows", "Use fewer rows or columns.")


class EuclideanSpace(Space):
    """Dense rows, on the device."""

    @cached_property
    def _points(self) -> Array:
        return kernels.active().to_device(self.rows.points)

    def as_block(self, rows: Matrix) -> Array:
        return kernels.active().to_device(dense(rows), exact_float_type(rows))

    def bounds(self, largest: float) -> Lister:
        return LowerBounds(self.X, self._points, largest)

    def measure(
        self, block: Array, query: Array, point: Array, k: int, scale: float
    ) -> tuple[Array, Array]:
        device = kernels.active()
        starts = device.xp.searchsorted(device.to_device(query), device.xp.arange(len(block) + 1))
        candidates = self._points[device.to_device(point)]
        return device.nearest_by_differences(block, self.X, scale, starts, candidates, k)


class CosineSpace(Space):
    """Dense rows. They are measured as they were given, on the host."""

    def as_block(self, rows: Matrix) -> Array:
        return np.ascontiguousarray(dense(rows), exact_float_type(rows))

    def bounds(self, largest: float) -> Lister:
        return CosineBounds(self.X, self.rows.points)

    def measure(
        self, block: Array, query: Array, point: Array, k: int, scale: float
    ) -> tuple[Array, Array]:
        query, point = map(kernels.active().to_host, (query, point))
        distance = kernels.host().cosine_distances(block, self.X, query, self.rows.points[point])
        return distance, _nearest(distance, query, k)


class SparseSpace(Space):
    """Canonical CSR rows under either metric, on the host."""

    def __init__(self, rows: MergedRows, cosine: bool) -> None:
        super().__init__(rows, cosine)
        self.X = rows.X
        self._check_memory(48 * self.X.nnz + 16 * self.X.shape[1])

    def most_queries(self, queries: Matrix) -> int:
        return queries.shape[0] if is_sparse(queries) else super().most_queries(queries)

    def as_block(self, rows: Matrix) -> Matrix:
        return rows if is_sparse(rows) else type(self.X)(rows.astype(exact_float_type(rows)))

    def bounds(self, largest: float) -> Lister:
        return SparseBounds(self.X[self.rows.points], self.cosine, largest)

    def measure(
        self, block: Matrix, query: Array, point: Array, k: int, scale: float
    ) -> tuple[Array, Array]:
        pairs = block, self.X, query, self.rows.points[point]
        distance = kernels.host().sparse_distances(*pairs, self.cosine, scale)
        return distance, _nearest(distance, query, k)


def make_space(rows: MergedRows, metric: str) -> Space:
    cosine = metric == "cosine"
    if is_sparse(rows.X):
        return SparseSpace(rows, cosine)
    return CosineSpace(rows, cosine) if cosine else EuclideanSpace(rows, cosine)


def _nearest(distance: Array, query: Array, k: int) -> Array:
    starts = np.searchsorted(query, np.arange(query[-1] + 2))
    return kernels.host().least_positions(distance, starts, k)
