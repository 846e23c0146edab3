"""Exact nearest neighbours, at the speed of a float32 matrix product.

The expansion |q - x|^2 = |q|^2 + |x|^2 - 2 q.x is fast, but it cancels when the points are close
to each other and far from the origin. So it is trusted only for a lower bound:

1. Centre the data. With a matrix product, shortlist each query's rows of lowest bound.
2. Rank the shortlist by direct differences in float64.
3. If the k-th distance is below the bound of every row left off the list, the answer is proven.
   Otherwise (ties, or tight clusters far apart), rank all the rows by direct differences.
"""

import math
from collections.abc import Iterator

import numpy as np

from . import kernels
from ._utils.arrays import Array, blocks, ceil_div
from ._utils.checks import check_memory, exact_float_type

_SPARE = 6  # rows on a shortlist beyond k: enough for step 3 to succeed nearly always
_QUERIES, _TILE = 1024, 2048  # queries and rows of X in one matrix product


def nearest(X: Array, k: int, queries: Array) -> tuple[Array, Array]:
    """Distances in float64, and indices, of each query's k nearest rows; 1 <= k <= len(X).

    Rows come in order of distance, and then of index. The results are on the host.
    """
    check_memory(
        24 * len(queries) * k + 4 * X.size,
        f"Finding {k:,} neighbours for each of {len(queries):,} rows",
        "Ask for fewer neighbours, or pass the queries in parts.",
    )
    device = kernels.active()
    xp = device.xp
    dtype = exact_float_type(X, queries)
    X = device.to_device(X, dtype)
    bounds = _LowerBounds(X, queries)
    every_row = xp.arange(len(X))[None]

    distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)
    for rows in blocks(len(queries), _QUERIES * device.BLOCK_FACTOR):
        block = device.to_device(queries[rows], dtype)
        shortlist, floor = bounds.shortlist(block, k + _SPARE)
        squared, found = device.nearest_by_differences(block, X, bounds.scale, shortlist, k)
        unproven = xp.flatnonzero(squared[:, -1] >= floor)
        if len(unproven):
            squared[unproven], found[unproven] = device.nearest_by_differences(
                block[unproven], X, bounds.scale, every_row, k
            )
        distances[rows] = np.sqrt(device.to_host(squared)) / bounds.scale
        indices[rows] = device.to_host(found)
    return distances, indices


def nearest_others(X: Array, k: int) -> tuple[Array, Array]:
    """`nearest` for the rows of X themselves, each left out by its index; k < len(X)."""
    distances, indices = nearest(X, k + 1, X)
    others = indices != np.arange(len(X))[:, None]
    others[others.all(axis=1), -1] = False  # earlier duplicates pushed the row off its own list
    return distances[others].reshape(-1, k), indices[others].reshape(-1, k)


def pairs_within(X: Array, radii: Array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Every pair of rows (i, j) of different labels that is nearer than radii[i], and a few just
    beyond. They come as two arrays of indices, a block at a time. Only `labels` is on the host.
    """
    device = kernels.active()
    xp = device.xp
    labels = device.to_device(labels, np.min_scalar_type(labels.max()))
    # With the widest radii first, half of the distance matrix serves both rows of each pair.
    order = xp.argsort(-radii, kind="stable")
    X, labels, n = X[order], labels[order], len(X)
    bounds = _LowerBounds(X, X)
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


class _LowerBounds:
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
