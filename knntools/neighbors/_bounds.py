"""Lower bounds on squared distances, at the speed of a float32 matrix product.

The expansion |q - x|^2 = |q|^2 + |x|^2 - 2 q.x is fast, but it cancels when the points are close
to each other and far from the origin. So the data are centred, and the greatest possible rounding
error is subtracted.
"""

import math

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks, ceil_div
from .._utils.sparse import is_sparse
from ._listing import Pairs


class LowerBounds:
    """Lower bounds on (scale |q - x|)^2, for the `points` x among the rows of X.

    No value of X or of a query may be more than 2^20 times `largest`.
    """

    block_size = 8192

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
        """The rows in the space where distances are Euclidean. Another metric overrides this."""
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

    def as_queries(self, points: Array) -> tuple[Array, Array]:
        """Like `lift`, for some of our own points."""
        rows = self.lifted[points]
        lifted = -2 * rows
        lifted[:, -1] = 1
        return lifted, rows[:, -1].astype(np.float64)

    def allowance(self, lengths: Array) -> tuple[float, Array]:
        """A stretch, and a margin for each query. They make a limit from its k-th least score.

        If a point's bound is b, its squared distance is below stretch (b + 8 slack |q|^2). So a
        point whose score is above stretch x the k-th least + the margin is too far.
        """
        stretch = 1 / (1 - 5 * self.slack) if self.slack < 0.1 else 1.0
        margins = (stretch * (1 + 8 * self.slack) - 1) * lengths + 8 * self.underflow
        margins += 0 if self.slack < 0.1 else np.inf  # among so many columns, no bound is of use
        return stretch, margins

    def candidates(self, queries: Array, k: int, most: int) -> Pairs | None:
        lifted, lengths = self.lift(queries)
        return kernels.active().shortlist(lifted, self.lifted, k, *self.allowance(lengths), most)


def largest_value(X: Matrix) -> float:
    values = X.data if is_sparse(X) else X
    return max(abs(float(values.min())), abs(float(values.max()))) if values.size else 0.0


def scale_for(largest: float) -> float:
    """A power of two scales without rounding, and keeps the squares within float32's range."""
    return 2.0 ** -max(math.frexp(largest)[1], -1000)
