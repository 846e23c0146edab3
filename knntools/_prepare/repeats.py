"""Thin out repeated rows.

Repeats would be each other's nearest neighbours under any distance, and so would teach nothing.
"""

import numpy as np

from .._utils.arrays import Array, Matrix
from .._utils.sparse import is_sparse
from ..neighbors._duplicates import first_equal_rows


def first_repeats(X: Matrix) -> Array:
    """For each row, the first that equals it. Rows with the same gaps can be equal."""
    if not is_sparse(X) and X.dtype.kind == "f" and np.isnan(X.min()):
        X = np.where(np.isnan(X), np.pi * 1e9, X)
    return first_equal_rows(X)


def without_repeats(X: Matrix, targets: Array, k: int) -> Array:
    """The numbers of the rows to train on, when each needs k neighbours of its class.

    Equal rows are thinned to the fewest that keep their targets in the same proportion.
    """
    rows, originals = np.arange(len(targets)), first_repeats(X)
    if np.mean(originals != rows) <= 0.1:  # so few do no harm
        return rows
    values, labels = np.unique(targets, return_inverse=True)
    keys = originals * len(values) + labels
    groups, group_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    rarest = np.full(len(rows), len(rows))  # at each distinct row, the size of its smallest group
    np.minimum.at(rarest, groups // len(values), sizes)
    ranks = np.argsort(group_of, kind="stable").argsort() - (sizes.cumsum() - sizes)[group_of]
    kept = ranks < np.rint(sizes[group_of] / rarest[originals])
    too_few = np.bincount(labels, kept) <= k  # such a class needs its repeats as neighbours
    kept |= too_few[labels]
    return rows[kept] if kept.sum() >= 3 else rows
