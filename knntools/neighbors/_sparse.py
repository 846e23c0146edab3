"""Lower bounds for sparse rows, on the host.

The product goes through an inverted index, which lists the points that use each column. Sparse rows
cannot be centred, so it is summed in float64.
"""

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks, ceil_div
from .._utils.sparse import with_values
from ..kernels import Candidates, search_sizes
from ._bounds import scale_for
from ._listing import Lister


class SparseBounds(Lister):
    """Lower bounds on (scale |q - x|)^2, or on that between the directions of q and x."""

    def __init__(self, points: Matrix, cosine: bool, largest: float) -> None:
        self.cosine, self.scale = cosine, scale_for(largest)
        self.block_size = ceil_div(search_sizes.SPARSE_PAIRS, points.shape[0])
        self.longest = int(np.diff(points.indptr).max())
        placed, self.lengths = self._placed(points)
        self.inverted = placed.T.tocsr()

    def _slack(self, rows: Matrix) -> Array:
        """Rounding moves |q|^2 + |x|^2 - 2 q.x by less than each row's slack times its |.|^2."""
        return (np.diff(rows.indptr) + 8) * 2.0**-50

    def _placed(self, rows: Matrix) -> tuple[Matrix, Array]:
        """The rows, scaled, and their squared lengths less the slack."""
        values, counts = rows.data.astype(np.float64), np.diff(rows.indptr)
        if self.cosine:
            values /= _by_row(np.maximum, np.abs(values), rows).repeat(counts)
            values /= np.sqrt(_by_row(np.add, values**2, rows)).repeat(counts)
            lengths = np.ones(len(counts))  # so a row of zeros is at right angles to everything
        else:
            values *= self.scale
            lengths = _by_row(np.add, values**2, rows)
        placed = with_values(rows, values)
        return placed, (1 - self._slack(rows)) * lengths

    def candidates(
        self, queries: Matrix, own: Array | None, k: int, most: int
    ) -> Candidates | None:
        host, (placed, lengths) = kernels.host(), self._placed(queries)
        scores = host.sparse_bounds(placed, lengths, self.inverted, self.lengths)
        # As for dense rows, the k-th least bound gives a limit.
        slack = self._slack(queries) + self.longest * 2.0**-50
        stretch, margins = 1 + 2.0**-20 + 8 * float(slack.max()), 8 * slack * lengths + 2.0**-124
        found = host.Shortlist(k, stretch, margins, most)
        for rows in blocks(len(scores), ceil_div(2**16, scores.shape[1])):
            found.offer(scores[rows], rows.start, 0)
        return found.pairs()


def _by_row(operation: np.ufunc, values: Array, rows: Matrix) -> Array:
    """Reduce the values that stand for each row's entries. An empty row gives 0."""
    out, filled = np.zeros(rows.shape[0]), np.flatnonzero(np.diff(rows.indptr))
    out[filled] = operation.reduceat(values, rows.indptr[filled])
    return out
