"""Weights between pairs of codes, and the way back from those weights to the codes.

As in `_subsets`, a block's rows are on the last axis. Codes are float64.
"""

import numpy as np

from ..._utils.arrays import Array
from ._launch import call, jit


def gaussian_log_weights(codes: Array, rows: slice) -> Array:
    """-d(j, i), for every j and for i in `rows`; and -inf where j is i."""
    if _suits_products(codes):
        out = codes @ codes[rows].T
        call(_from_products, out, codes, rows.start)
    else:
        out = np.empty((len(codes), rows.stop - rows.start))
        call(_negative_distances, codes, codes[rows].T.copy(), out)
    np.fill_diagonal(out[rows], -np.inf)
    return out


def student_weights(codes: Array, rows: slice) -> Array:
    """1 / (1 + d(j, i)), for every j and for i in `rows`; and 0 where j is i."""
    out = gaussian_log_weights(codes, rows)
    return np.divide(1, np.subtract(1, out, out=out), out=out)


def pair_gradient(codes: Array, rows: slice, weights: Array) -> Array:
    """The gradient of the sum of -weights[j, i] d(j, i), with respect to all the codes."""
    if _suits_products(codes):
        gradient, block_gradient = weights @ codes[rows], weights.T @ codes
        call(_finish_gradient, gradient, block_gradient, codes, rows.start, weights)
        return gradient
    block = codes[rows].T.copy()
    gradient, block_gradient = np.empty_like(codes), np.zeros_like(block)
    call(_pair_gradient, codes, block, weights, gradient, block_gradient)
    gradient[rows] += 2 * block_gradient.T
    return gradient


def _suits_products(codes: Array) -> bool:
    """Matrix products are faster on wide codes, but they cancel far from the origin."""
    return codes.shape[1] >= 8 and float(np.vdot(codes, codes)) < 1e8


# The next two could be NumPy, but threads would then queue for the GIL between its short steps.


@jit(reorder=True)
def _from_products(products: Array, codes: Array, first: int) -> None:
    """In place: 2 a.b - |a|^2 - |b|^2."""
    lengths = np.zeros(len(codes))
    for j in range(len(codes)):
        for column in range(codes.shape[1]):
            lengths[j] += codes[j, column] ** 2
    block_lengths = lengths[first:]
    for j in range(len(products)):
        row, length = products[j], lengths[j]
        for q in range(len(row)):
            row[q] = min(2 * row[q] - length - block_lengths[q], 0.0)


@jit(reorder=True)
def _finish_gradient(
    gradient: Array, block_gradient: Array, codes: Array, first: int, weights: Array
) -> None:
    """In place: from the weighted sums of the other codes, those of the differences from them."""
    block_totals = np.zeros(len(block_gradient))
    for j in range(len(codes)):
        total = 0.0
        for q in range(len(block_totals)):
            total += weights[j, q]
            block_totals[q] += weights[j, q]
        for column in range(codes.shape[1]):
            gradient[j, column] = 2 * (gradient[j, column] - total * codes[j, column])
    for q, total in enumerate(block_totals):
        row, code = gradient[first + q], codes[first + q]
        for column in range(len(row)):
            row[column] += 2 * (block_gradient[q, column] - total * code[column])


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
