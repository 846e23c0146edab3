"""Squared distances between all the codes and a block of them, and the way back to the codes.

As in `_subsets`, the block's rows are on the last axis. Codes are float64.
"""

import numpy as np

from ..._arrays import Array
from ._launch import call, jit


def gaussian_log_weights(codes: Array, rows: slice) -> Array:
    """-d(j, i), for every j and for i in `rows`; and -inf where j is i."""
    out = np.empty((len(codes), rows.stop - rows.start))
    call(_negative_distances, codes, codes[rows].T.copy(), out)
    np.fill_diagonal(out[rows], -np.inf)
    return out


def pair_gradient(codes: Array, rows: slice, weights: Array) -> Array:
    """The gradient of the sum of -weights[j, i] d(j, i), with respect to all the codes."""
    block = codes[rows].T.copy()
    gradient, block_gradient = np.empty_like(codes), np.zeros_like(block)
    call(_pair_gradient, codes, block, weights, gradient, block_gradient)
    gradient[rows] += 2 * block_gradient.T
    return gradient


@jit()
def _negative_distances(codes: Array, block: Array, out: Array) -> None:
    for j in range(len(codes)):
        row = out[j]
        for q in range(len(row)):
            row[q] = 0.0
        for column in range(len(block)):
            x, others = codes[j, column], block[column]
            for q in range(len(row)):
                row[q] -= (others[q] - x) * (others[q] - x)


@jit(reorder=True)
def _pair_gradient(
    codes: Array, block: Array, weights: Array, gradient: Array, block_gradient: Array
) -> None:
    for j in range(len(codes)):
        for column in range(len(block)):
            x, total = codes[j, column], 0.0
            for q in range(block.shape[1]):
                force = weights[j, q] * (block[column, q] - x)
                total += force
                block_gradient[column, q] -= force
            gradient[j, column] = 2 * total
