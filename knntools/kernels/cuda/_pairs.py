"""Weights between pairs of codes, and the way back from those weights to the codes. In float64."""

import math

from numpy import float64

from ..._utils.arrays import Array, ceil_div
from ._launch import LANES, ROWS, cuda, kernel, launch, xp

_EACH = LANES // ROWS  # distances that one thread sums
_PADDED = LANES + 1  # so that a column of a tile does not lie in one bank of shared memory


def squared_distances(A: Array, B: Array, factor: float = 1.0) -> Array:
    """factor |a - b|^2, for every row a of A and b of B, by direct differences."""
    out = xp.empty((len(A), len(B)))
    launch(_squared_distances, (len(B), ceil_div(len(A), _EACH)), A, B, factor, out)
    return out


def gaussian_log_weights(codes: Array, rows: slice) -> Array:
    out = squared_distances(codes, codes[rows], -1.0)
    xp.fill_diagonal(out[rows], -math.inf)
    return out


def student_weights(codes: Array, rows: slice) -> Array:
    out = gaussian_log_weights(codes, rows)
    return xp.divide(1, xp.subtract(1, out, out=out), out=out)


def pair_gradient(codes: Array, rows: slice, weights: Array) -> Array:
    """By matrix products: the sum over i of w_ji (e_i - e_j) is (W e)_j - (W 1)_j e_j."""
    codes = codes - codes[rows].mean(axis=0)  # or the two terms would cancel far from the origin
    block = codes[rows]
    gradient = xp.dot(weights, block) - weights.sum(axis=1)[:, None] * codes
    gradient[rows] += xp.dot(weights.T, codes) - weights.sum(axis=0)[:, None] * block
    return 2 * gradient


@kernel()
def _squared_distances(A: Array, B: Array, factor: float, out: Array) -> None:
    """A block makes a square tile of the result, from tiles of A and B in shared memory."""
    a = cuda.shared.array((LANES, _PADDED), float64)
    b = cuda.shared.array((LANES, _PADDED), float64)
    totals = cuda.local.array(_EACH, float64)
    lane, own = cuda.threadIdx.x, cuda.threadIdx.y * _EACH
    for top in range(cuda.blockIdx.y * LANES, len(A), cuda.gridDim.y * LANES):
        for left in range(cuda.blockIdx.x * LANES, len(B), cuda.gridDim.x * LANES):
            for r in range(_EACH):
                totals[r] = 0.0
            for first in range(0, A.shape[1], LANES):
                width = min(LANES, A.shape[1] - first)
                if lane < width:
                    for row in range(own, own + _EACH):  # rows past the end repeat the last
                        a[row, lane] = A[min(top + row, len(A) - 1), first + lane]
                        b[row, lane] = B[min(left + row, len(B) - 1), first + lane]
                cuda.syncthreads()
                for column in range(width):
                    for r in range(_EACH):
                        difference = a[own + r, column] - b[lane, column]
                        totals[r] += difference * difference
                cuda.syncthreads()
            for r in range(_EACH):
                if top + own + r < len(A) and left + lane < len(B):
                    out[top + own + r, left + lane] = factor * totals[r]
