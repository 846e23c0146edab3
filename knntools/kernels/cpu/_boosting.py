"""Grow and apply oblivious trees, in which all the nodes of a level make the same cut.

So a tree is a column and a cut for each level, and a row's leaf is the number whose bits say which
cuts it lies above. Tables come as (columns, rows).
"""

import math
from typing import Any

import numpy as np
from numpy import float32, uint8, uintp

from ..._utils.arrays import Array
from ._launch import jit, launch

_COARSE = 32  # groups of bins, by which the columns are compared
_LONGEST_STEP = 4.0  # in log odds. Newton's step overshoots where a class was thought impossible.


def add_trees(X: Array, columns: Array, cuts: Array, leaves: Array, scores: Array) -> None:
    """In place: add to the `scores` (rows, outputs) each row's leaf in each tree.

    >>> X, scores = np.array([[1.0, 3, 3], [9, 5, 9]]), np.zeros((3, 1), np.float32)
    >>> leaves = np.float32([[[0], [10], [20], [30]]])
    >>> add_trees(X, np.array([[0, 1]]), np.array([[2.0, 7]]), leaves, scores)
    >>> scores.T
    array([[10., 20., 30.]], dtype=float32)
    """
    launch(_add_trees, len(scores), columns.size // 4, X, columns, cuts, leaves, scores)


def grow_trees(
    data: tuple[Array, Array, Array, Array],
    draws: tuple[Array, Array, Array, Array],
    rate: float,
    penalty: float,
    trees: tuple[Array, Array, Array],
    scores: Array,
) -> None:
    """Fill the `trees` in turn, each by a Newton step on the loss of the `scores`, which it moves.

    `data` are the bins, the number of bins in each column, the targets (rows, outputs) and the
    rows' weights. One output means squared error, and more mean the log loss of their softmax.
    For each tree, `draws` are its rows; the output that chooses its cuts; and for each level, the
    columns on offer and an offset for the groups of bins.
    """
    rows, _, offered, _ = draws
    work = rows.shape[1] * offered[0].size + 10 * scores.size
    sizes = float32(rate), float32(penalty)
    launch(_grow_trees, len(rows), work, data, draws, sizes, trees, scores, in_order=True)


@jit()
def _add_tree(
    first: int, X: Array, columns: Array, cuts: Array, leaves: Array, leaf: Array, scores: Array
) -> None:
    """For the rows from `first` on, of which `leaf` has room for each."""
    for i in range(len(leaf)):
        leaf[i] = 0
    for level in range(len(columns)):
        x, cut = X[columns[level], first:], cuts[level]
        for i in range(len(leaf)):
            leaf[i] = 2 * leaf[i] + (x[i] > cut)
    for i in range(len(leaf)):
        for k in range(scores.shape[1]):
            scores[uintp(first + i), k] += leaves[leaf[i], k]


@jit()
def _add_trees(
    start: int, stop: int, X: Array, columns: Array, cuts: Array, leaves: Array, scores: Array
) -> None:
    leaf = np.empty(stop - start, uint8)
    for t in range(len(columns)):
        _add_tree(start, X, columns[t], cuts[t], leaves[t], leaf, scores)


@jit()
def _slopes(rows: Array, scores: Array, Y: Array, weights: Array, slopes: Array) -> None:
    """For each output and row: minus the loss's first derivative, and its second."""
    for i in range(len(rows)):
        row = rows[i]
        if Y.shape[1] == 1:
            slopes[0, i, 0] = weights[row] * (Y[row, 0] - scores[row, 0])
            slopes[0, i, 1] = weights[row]
            continue
        top, total = scores[row, 0], float32(0)
        for k in range(Y.shape[1]):
            top = max(top, scores[row, k])
        for k in range(Y.shape[1]):
            slopes[k, i, 0] = math.exp(max(scores[row, k] - top, float32(-20)))
            total += slopes[k, i, 0]
        for k in range(Y.shape[1]):
            p = slopes[k, i, 0] / total
            slopes[k, i, 0] = weights[row] * (Y[row, k] - p)
            slopes[k, i, 1] = weights[row] * p * (float32(1) - p)


@jit(reorder=True)
def _best_cut(table: Array, n_groups: int, n_nodes: int, penalty: Any) -> tuple[Any, int]:
    """The gain of the best cut, and the last group below it.

    `table` is flat, and holds the two sums of `_slopes` for each group of bins and each node.
    """
    width = uintp(2 * n_nodes)
    for group in range(1, n_groups):
        here, before = table[group * width :], table[(group - 1) * width :]
        for j in range(width):
            here[j] += before[j]
    best, found, whole = float32(-1), 0, table[(n_groups - 1) * width :]
    for group in range(n_groups - 1):
        gain, below = float32(0), table[group * width :]
        for node in range(uintp(n_nodes)):
            g, h = below[uintp(2 * node)], below[uintp(2 * node + 1)]
            g2, h2 = whole[uintp(2 * node)] - g, abs(whole[uintp(2 * node + 1)] - h)
            gain += g * g / (h + penalty) + g2 * g2 / (h2 + penalty)
        if gain > best:
            best, found = gain, group
    return best, found


@jit()
def _tabulate(
    x: Array, rows: Array, node: Array, slopes: Array, places: Array, size: int, table: Array
) -> None:
    """Fill the first `size` of the `table`, in which the row for bin b starts at places[b]."""
    for j in range(2 * size):
        table[j] = 0
    for i in range(len(rows)):
        at = uintp(2) * (uintp(places[x[rows[i]]]) + uintp(node[i]))
        g, h = table[at] + slopes[i, 0], table[at + uintp(1)] + slopes[i, 1]
        table[at], table[at + uintp(1)] = g, h


@jit()
def _fill_leaves(node: Array, slopes: Array, sizes: tuple[Any, Any], leaves: Array) -> None:
    """Each node takes Newton's step, with a penalty that draws it toward its parent's."""
    (rate, penalty), n = sizes, len(leaves)
    longest = float32(_LONGEST_STEP if len(slopes) > 1 else np.inf)
    heap = np.empty((2 * n, 2), float32)  # node j has the children 2j and 2j + 1
    for k in range(len(slopes)):
        for j in range(2 * n):
            heap[j, 0] = heap[j, 1] = 0
        for i in range(len(node)):
            heap[uintp(n + node[i]), 0] += slopes[k, i, 0]
            heap[uintp(n + node[i]), 1] += slopes[k, i, 1]
        for j in range(2 * n - 1, 1, -1):
            heap[j // 2, 0] += heap[j, 0]
            heap[j // 2, 1] += heap[j, 1]
        for j in range(1, 2 * n):
            heap[j, 0] = (heap[j, 0] + penalty * heap[j // 2, 0]) / (heap[j, 1] + penalty)
        for j in range(n):
            leaves[j, k] = rate * min(max(heap[n + j, 0], -longest), longest)


@jit()
def _grow_trees(
    start: int,
    stop: int,
    data: tuple[Array, Array, Array, Array],
    draws: tuple[Array, Array, Array, Array],
    sizes: tuple[Any, Any],
    trees: tuple[Array, Array, Array],
    scores: Array,
) -> None:
    (bins, n_bins, Y, weights), (samples, outputs, offered, offsets) = data, draws
    columns, cuts, leaves = trees
    slopes = np.empty((Y.shape[1], samples.shape[1], 2), float32)
    node, leaf = np.empty(samples.shape[1], uint8), np.empty(len(Y), uint8)
    table, places = np.empty(256 * leaves.shape[1], float32), np.empty(256, np.uint16)
    for t in range(start, stop):
        rows = samples[t]
        _slopes(rows, scores, Y, weights, slopes)
        for i in range(len(node)):
            node[i] = 0
        for level in range(columns.shape[1]):
            # Compare the columns by coarse groups of bins. The winner then gets a last, fine look.
            best, n_offered = float32(-1), offered.shape[2]
            for turn in range(n_offered + 1):
                column = offered[t, level, turn] if turn < n_offered else columns[t, level]
                shift = 0
                while turn < n_offered and n_bins[column] > _COARSE << shift:
                    shift += 1
                offset = offsets[t, level] & ((1 << shift) - 1)
                for b in range(n_bins[column]):
                    places[b] = ((b + offset) >> shift) << level
                n_groups = ((n_bins[column] - 1 + offset) >> shift) + 1
                x, shaping = bins[column], slopes[outputs[t]]
                _tabulate(x, rows, node, shaping, places, n_groups << level, table)
                gain, cut = _best_cut(table, n_groups, 1 << level, sizes[1])
                if gain > best or turn == n_offered:
                    best, columns[t, level], cuts[t, level] = gain, column, cut
            x, cut = bins[columns[t, level]], cuts[t, level]
            for i in range(len(node)):
                node[i] = 2 * node[i] + (x[rows[i]] > cut)
        _fill_leaves(node, slopes, sizes, leaves[t])
        _add_tree(0, bins, columns[t], cuts[t], leaves[t], leaf, scores)
