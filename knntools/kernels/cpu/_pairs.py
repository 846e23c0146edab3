"""Weights between pairs of codes, and the way back from those weights to the codes.

As in `_subsets`, a block's rows are on the last axis. Codes are float64.
"""

import numpy as np

from ..._utils.arrays import Array, blocks
from .._threads import in_order
from ._launch import call, jit
from ._subsets import sum_of_logs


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


def attraction(
    starts: Array, columns: Array, strengths: Array, codes: Array
) -> tuple[float, Array]:
    """Half the sum of S_ij log(1 + d(i, j)) on a 2-D embedding, and its gradient.

    S is symmetric, and comes as the three arrays of the CSR form.
    """
    graph, gradient = (starts, columns, strengths), np.empty_like(codes)

    def block(rows: slice) -> float:
        p = strengths[starts[rows.start] : starts[rows.stop]]
        inverse_weights = np.empty(len(p))
        call(_attract, rows.start, rows.stop, *graph, codes, gradient, inverse_weights)
        return sum_of_logs(p, inverse_weights)

    size = 2**17 * len(codes) // len(columns)
    return sum(in_order(block, list(blocks(len(codes), size)))) / 2, gradient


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


@jit(reorder=True)
def _attract(
    start: int,
    stop: int,
    starts: Array,
    columns: Array,
    strengths: Array,
    codes: Array,
    gradient: Array,
    inverse_weights: Array,
) -> None:
    for i in range(start, stop):
        first, last = starts[i], starts[i + 1]
        others, p = columns[first:last], strengths[first:last]
        out = inverse_weights[first - starts[start] :]
        x, y, fx, fy = codes[i, 0], codes[i, 1], 0.0, 0.0
        for s in range(len(others)):
            j = np.uintp(others[s])
            dx, dy = x - codes[j, 0], y - codes[j, 1]
            out[s] = 1 + dx * dx + dy * dy
            fx += p[s] / out[s] * dx
            fy += p[s] / out[s] * dy
        gradient[i, 0], gradient[i, 1] = 2 * fx, 2 * fy
