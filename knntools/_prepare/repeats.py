"""Thin out repeated rows.

Repeats would be each other's nearest neighbours under any distance, and so would teach nothing.
"""

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.sparse import dense, is_sparse
from ..neighbors._duplicates import first_equal_rows, row_keys

_MOST_COPIES = 100
_HEAVIEST = 10  # times the mean weight. Heavier rows would leave a fit too few to learn from.


def first_repeats(X: Matrix) -> Array:
    """For each row, the first that equals it. Rows with the same gaps can be equal."""
    return first_equal_rows(_without_gaps(X))


def without_repeats(X: Matrix, targets: Array, k: int) -> Array:
    """The numbers of the rows to train on, when each needs k neighbours of its class."""
    originals, n = first_repeats(X), len(targets)
    if np.mean(originals != np.arange(n)) <= 0.1:  # so few do no harm
        return np.arange(n)
    rows, _, copies = _thinned(originals, targets, np.ones(n), k)
    return rows.repeat(copies)


def weighted_rows(X: Matrix, targets: Array, weights: Array, k: int) -> tuple[Array, Array]:
    """The same for a loss that can weigh its rows, with their weights, whose mean is about 1.

    Repeats become weight, and the rows are put in an order of their own. So a fit is the same for a
    row of weight 3 as for three copies of it, wherever they stand.
    """
    rows, totals, copies = _thinned(first_repeats(X), targets, weights, k)
    X = _without_gaps(X)
    # The first columns give an order that no change of units alters. The key settles their ties.
    first = [dense(X[:, j : j + 1])[rows, 0] for j in range(min(X.shape[1], 8))]
    numbers = targets[rows] if targets.dtype.kind == "f" else totals  # but never a class's name
    order = np.lexsort((numbers, row_keys(X)[rows], *first[::-1]))
    each = (totals / copies)[order].repeat(copies[order])
    return rows[order].repeat(copies[order]), np.minimum(each / each.mean(), _HEAVIEST)


def _thinned(originals: Array, targets: Array, weights: Array, k: int) -> tuple[Array, ...]:
    """A row for each distinct pair of row and target; its total weight; and the copies to keep.

    Those are the fewest that keep the targets of equal rows in proportion.
    """
    values, labels = np.unique(targets, return_inverse=True)
    keys, present = originals * len(values) + labels, np.flatnonzero(weights)
    _, firsts, pair_of = np.unique(keys[present], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    rows, totals = present[firsts[order]], np.bincount(pair_of, weights[present])[order]

    rarest = np.full(len(targets), np.inf)
    np.minimum.at(rarest, originals[rows], totals)
    copies = np.minimum(totals / rarest[originals[rows]], _MOST_COPIES).round()
    # A small class needs its repeats as neighbours, and any fit needs three rows.
    too_few = (np.bincount(labels[rows], copies)[labels[rows]] <= k) | (copies.sum() < 3)
    repeats = np.minimum(totals, max(k + 1, 3)).round()
    return rows, totals, np.maximum(copies, too_few * repeats).astype(np.intp)


def _without_gaps(X: Matrix) -> Matrix:
    if not is_sparse(X) and X.dtype.kind == "f" and np.isnan(X.min()):
        return np.where(np.isnan(X), np.pi * 1e9, X)
    return X
