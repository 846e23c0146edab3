"""Weights between pairs of codes, and the way back from those weights to the codes.

As in `_subsets`, a block's rows are on the last axis. Codes are float64.
"""

import numpy as np

from ..._utils.arrays import Array
from ._launch import call, jit


def gaussian_log_weights(codes: Array, rows: slice) -> Array:
    """-d(j, i), for every j and for i in `rows`; and -inf where j is i."""
    if _suits_products(codes):
        out, lengths = codes @ (2 * codes[rows].T), np.einsum("ij,ij->i", codes, codes)
        call(_subtract_lengths, out, lengths, lengths[rows])
    else:
        out = np.empty((len(codes), rows.stop - rows.start))
        call(_negative_distances, codes, codes[rows].T.copy(), out)
    np.fill_diagonal(out[rows], -np.inf)
    return out


def student_weights(codes: Array, rows: slice) -> Array:
    """1 / (1 + d(j, i)), for every j and for i in `rows`; and 0 where j is i."""
    out = gaussian_log_weights(codes, rows)
    call(_student, out)
    return out


def pair_gradient(codes: Array, rows: slice, weights: Array) -> Array:
    """The gradient of the sum of -weights[j, i] d(j, i), with respect to all the codes."""
    if _suits_products(codes):
        gradient = weights @ (2 * codes[rows])
        gradient -= (weights @ np.full(weights.shape[1], 2.0))[:, None] * codes
        totals = np.ones(len(codes)) @ weights
        gradient[rows] += 2 * (weights.T @ codes - totals[:, None] * codes[rows])
        return gradient
    block = codes[rows].T.copy()
    gradient, block_gradient = np.empty_like(codes), np.zeros_like(block)
    call(_pair_gradient, codes, block, weights, gradient, block_gradient)
    gradient[rows] += 2 * block_gradient.T
    return gradient


def _suits_products(codes: Array) -> bool:
    """Matrix products are faster on wide codes, but they cancel far from the origin."""
    return codes.shape[1] >= 8 and float(np.vdot(codes, codes)) < 1e8


@jit()
def _subtract_lengths(products: Array, lengths: Array, block_lengths: Array) -> None:
    for j in range(len(products)):
        row = products[j]
        for q in range(len(row)):
            row[q] = min(row[q] - lengths[j] - block_lengths[q], 0.0)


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


@jit()
def _student(negative_distances: Array) -> None:
    for j in range(len(negative_distances)):
        row = negative_distances[j]
        for q in range(len(row)):
            row[q] = 1 / (1 - row[q])
