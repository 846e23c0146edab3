"""Lower bounds on squared distances, at the speed of a float32 matrix product.

The expansion |q - x|^2 = |q|^2 + |x|^2 - 2 q.x is fast, but it cancels when the points are close
to each other and far from the origin. So the data are centred, and the greatest possible rounding
error is subtracted.
"""

import math

import numpy as np

from .. import kernels
from .._utils.arrays import Array, blocks, ceil_div

_TILE = 2048  # rows of X in one matrix product


class LowerBounds:
    """Lower bounds on (scale |q - x|)^2 for the rows x of X."""

    def __init__(self, X: Array, queries: Array) -> None:
        xp = kernels.active().xp
        # A median, because one far outlier would drag a mean away from all the other rows.
        self.centre = xp.median(X[:: ceil_div(len(X), 64)].astype(np.float64), axis=0)
        # A power of two scales without rounding, and keeps the squares within float32's range.
        largest = max(abs(float(value)) for A in (X, queries) for value in (A.min(), A.max()))
        self.scale = 2.0 ** -max(math.frexp(largest)[1], -1000)
        # Rounding moves |q|^2 + |x|^2 - 2 q.x by less than this share of |q|^2 + |x|^2.
        self.slack = (X.shape[1] + 8) * 2.0**-22
        self.underflow = (X.shape[1] + 1) * 2.0**-124

        # One product gives |x|^2 - 2 q.x, if x gains a last column |x|^2 and -2q gains a 1.
        self.lifted = xp.empty((len(X), X.shape[1] + 1), dtype=np.float32)
        for rows in blocks(len(X)):
            self.lifted[rows, :-1], self.lifted[rows, -1] = self._centred(X[rows])

    def _centred(self, rows: Array) -> tuple[Array, Array]:
        """The rows, centred and scaled, and their squared lengths less the slack."""
        centred = rows - self.centre
        centred *= self.scale
        return centred, (1 - self.slack) * kernels.active().xp.einsum("ij,ij->i", centred, centred)

    def lift(self, queries: Array) -> tuple[Array, Array]:
        """A matrix and a vector: the bounds are matrix @ self.lifted.T + vector - underflow."""
        centred, lengths = self._centred(queries)
        lifted = kernels.active().xp.ones((len(queries), self.lifted.shape[1]), dtype=np.float32)
        lifted[:, :-1] = -2 * centred
        return lifted, lengths

    def shortlist(self, queries: Array, size: int) -> tuple[Array, Array]:
        """Each query's `size` rows of lowest bound, and a bound that holds for all the others."""
        device = kernels.active()
        xp = device.xp
        if size >= len(self.lifted):
            return xp.arange(len(self.lifted))[None], xp.full(len(queries), np.inf)

        lifted, lengths = self.lift(queries)
        kept_scores = xp.full((len(queries), size), np.inf, dtype=np.float32)
        kept = xp.zeros((len(queries), size), dtype=np.intp)
        width = min(_TILE * device.BLOCK_FACTOR, len(self.lifted))
        buffer = xp.empty(len(queries) * width, dtype=np.float32)
        for tile in blocks(len(self.lifted), width):
            scores = buffer[: len(queries) * (tile.stop - tile.start)].reshape(len(queries), -1)
            device.matmul(lifted, self.lifted[tile].T, scores)
            device.keep_smallest(scores, tile.start, kept_scores, kept)
        return kept, kept_scores[:, 0] + lengths - self.underflow
