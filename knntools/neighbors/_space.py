"""Step 3 of a search: what depends on the metric, and on whether the rows are sparse."""

from functools import cached_property
from types import ModuleType

from .. import kernels
from .._utils.arrays import Array, Matrix, ceil_div
from .._utils.checks import check_memory, exact_float_type
from .._utils.sparse import dense, is_sparse
from ._bounds import CosineBounds, LowerBounds, largest_value
from ._duplicates import MergedRows
from ._listing import Lister
from ._sparse import SparseBounds


class Space:
    """The points of `rows`, under a metric. Nothing is copied before the first search."""

    def __init__(self, rows: MergedRows, metric: str) -> None:
        self.rows, self.cosine, self.sparse = rows, metric == "cosine", is_sparse(rows.X)

    @cached_property
    def X(self) -> Matrix:
        """The rows, where they are measured."""
        X = self.rows.X
        size = 48 * X.nnz + 16 * X.shape[1] if self.sparse else 4 * X.size
        check_memory(size, f"Searching {len(self.rows):,} rows", "Use fewer rows or columns.")
        return self.as_block(X)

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
        """In one block, which may be copied and made dense."""
        if self.sparse and is_sparse(queries):
            return queries.shape[0]
        return ceil_div(2**23 * kernels.active().BLOCK_FACTOR, queries.shape[1])

    def as_block(self, rows: Matrix) -> Matrix:
        """Some rows, in the form and on the device in which they are measured."""
        if not self.sparse:
            return self._device().to_device(dense(rows), exact_float_type(rows))
        return rows if is_sparse(rows) else type(self.X)(rows.astype(exact_float_type(rows)))

    def bounds(self, largest: float) -> Lister:
        """The lister that takes the whole matrix product, at the scale that suits `largest`."""
        if self.sparse:
            return SparseBounds(self.X[self._points], self.cosine, largest)
        if self.cosine:
            return CosineBounds(self.X, self._points)
        return LowerBounds(self.X, self._points, largest)

    def measure(
        self, block: Matrix, query: Array, point: Array, k: int, scale: float
    ) -> tuple[Array, Array]:
        """Each pair's distance in float64, and which pairs are each query's k nearest."""
        device = self._device()
        move = kernels.active().to_host if device is kernels.host() else device.to_device
        query, rows = move(query), self._points[move(point)]
        if self.sparse:
            distance = device.sparse_distances(block, self.X, query, rows, self.cosine, scale)
        elif self.cosine:
            distance = device.cosine_distances(block, self.X, query, rows)
        else:
            distance = device.euclidean_distances(block, self.X, query, rows, scale)
        starts = device.xp.searchsorted(query, device.xp.arange(block.shape[0] + 1))
        return distance, device.least_positions(distance, starts, k)

    def _device(self) -> ModuleType:
        """A GPU measures only Euclidean distances between dense rows."""
        return kernels.host() if self.sparse or self.cosine else kernels.active()

    @cached_property
    def _points(self) -> Array:
        return self._device().to_device(self.rows.points)
