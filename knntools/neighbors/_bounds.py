"""Lower bounds on squared distances, at the speed of a float32 matrix product.

The expansion |q - x|^2 = |q|^2 + |x|^2 - 2 q.x is fast, but it cancels when the points are close
to each other and far from the origin. So the data are centred, and the greatest possible rounding
error is subtracted.
"""

import math
from collections.abc import Iterator

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks, ceil_div
from .._utils.sparse import is_sparse
from ..kernels import Candidates, search_sizes
from ._listing import Lister


class LowerBounds(Lister):
    """Lower bounds on (scale |q - x|)^2, for the `points` x among the rows of X.

    No value of X or of a query may be more than 2^20 times `largest`.
    """

    block_size = search_sizes.PRODUCT_BLOCK

    def __init__(self, X: Array, points: Array, largest: float) -> None:
        xp = kernels.active().xp
        # A median, because one far outlier would drag a mean away from all the other rows.
        self.centre = xp.median(self._placed(X[:: ceil_div(len(X), 64)]).astype(np.float64), axis=0)
        self.scale, width = scale_for(largest), len(self.centre)
        # Rounding moves |q|^2 + |x|^2 - 2 q.x by less than this share of |q|^2 + |x|^2.
        self.slack = (width + 8) * 2.0**-22
        self.underflow = (width + 1) * 2.0**-124

        # One product gives |x|^2 - 2 q.x, if x gains a last column |x|^2 and -2q gains a 1.
        self.lifted = xp.empty((len(points), width + 1), dtype=np.float32)

        def fill(rows: slice) -> None:
            self.lifted[rows, :-1], self.lifted[rows, -1] = self._centred(X[points[rows]])

        device = kernels.active()
        parts = list(blocks(len(points), 2**17 * device.BLOCK_FACTOR // width))
        list(device.in_order(fill, parts))

    def _placed(self, rows: Array, are_queries: bool = False) -> Array:
        """The rows in the space where distances are Euclidean. The cosine overrides this."""
        return rows

    def _centred(self, rows: Array, are_queries: bool = False) -> tuple[Array, Array]:
        """The rows, centred and scaled, and their squared lengths less the slack."""
        centred = self._placed(rows, are_queries) - self.centre
        centred *= self.scale
        return centred, (1 - self.slack) * kernels.active().xp.einsum("ij,ij->i", centred, centred)

    def lift(self, queries: Array) -> tuple[Array, Array]:
        """A matrix and a vector: the bounds are matrix @ self.lifted.T + vector - underflow."""
        centred, lengths = self._centred(queries, are_queries=True)
        lifted = kernels.active().xp.ones((len(queries), self.lifted.shape[1]), dtype=np.float32)
        lifted[:, :-1] = -2 * centred
        return lifted, lengths

    def allowance(self, lengths: Array) -> tuple[float, Array]:
        """A stretch, and a margin for each query. They make a limit from its k-th least score.

        If a point's bound is b, its squared distance is below stretch (b + 8 slack |q|^2). So a
        point whose score is above stretch x the k-th least + the margin is too far.
        """
        stretch = 1 / (1 - 5 * self.slack) if self.slack < 0.1 else 1.0
        margins = (stretch * (1 + 8 * self.slack) - 1) * lengths + 8 * self.underflow
        margins += 0 if self.slack < 0.1 else np.inf  # among so many columns, no bound is of use
        return stretch, margins

    def candidates(self, queries: Array, own: Array | None, k: int, most: int) -> Candidates | None:
        lifted, lengths = self.lift(queries)
        return kernels.active().shortlist(lifted, self.lifted, k, *self.allowance(lengths), most)


class CosineBounds(LowerBounds):
    """Lower bounds between the directions of rows, which are on the host.

    Between unit vectors, 1 - cos is half the squared Euclidean distance.
    """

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


def as_queries(lifted_points: Array) -> Array:
    """The matrix that `lift` would give for these points."""
    lifted = -2 * lifted_points
    lifted[:, -1] = 1
    return lifted


def pairs_within(X: Array, radii: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """The pairs of `FixedIndex.pairs_within`, from the bounds between all the rows of X."""
    device = kernels.active()
    xp = device.xp
    labels = device.to_device(labels, np.min_scalar_type(labels.max()))
    # With the widest radii first, half of the distance matrix serves both rows of each pair.
    order = xp.argsort(-radii, kind="stable")
    X, labels, n = X[order], labels[order], len(X)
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
        near &= labels[rows, None] != labels[rows.start :]
        hits = xp.flatnonzero(near)
        i, j = hits // width + rows.start, hits % width + rows.start
        i, j, hits = i[i < j], j[i < j], hits[i < j]
        mutual = buffer[hits] + lengths[i] <= reach[j]
        yield order[xp.append(i, j[mutual])], order[xp.append(j, i[mutual])]


def largest_value(X: Matrix) -> float:
    values = X.data if is_sparse(X) else X
    return max(abs(float(values.min())), abs(float(values.max()))) if values.size else 0.0


def scale_for(largest: float) -> float:
    """A power of two scales without rounding, and keeps the squares within float32's range."""
    return 2.0 ** -max(math.frexp(largest)[1], -1000)
