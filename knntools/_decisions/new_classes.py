"""Classes and categories that are added after training need some of the unlearned distance.

With too little, a new one lies on top of an old one. With too much, the old ones lose what
training gained. So try several blends on a sample of the reference rows, each left out in turn.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .._utils.arrays import Array, are_classes, sample_rows
from ..neighbors._index import FixedIndex
from .quiz import leave_one_out, make_voters
from .soft_vote import calibrate_soft_vote

_BLENDS = 0, 0.5, 1, 2, 4
_OLD_ROWS, _ADDED_ROWS = 4000, 1000
# Within this much log loss the larger blend wins, since a new class may be too small to show its
# need. Without one, the smaller wins.
_TOLERANCE = 0.01


def head_start(sizes: Array, is_new: Array) -> Array:
    """A factor for each class, under which a new one counts as no smaller than the usual one.

    A few examples of a class do not mean that it is rare, but the soft vote would take them so.
    """
    usual = np.median(sizes if is_new.all() else sizes[~is_new])
    return np.where(is_new, np.maximum(usual / sizes, 1), 1)


def best_blend(
    codes: Callable[[Array, float], Array],
    targets: Array,
    weights: Array,
    is_new: Array,
    n_trained: int,
    calibration: Sequence[float],
) -> float:
    """`codes(rows, blend)` gives blended codes. The rows from `n_trained` on were added."""
    added = n_trained + sample_rows(len(targets) - n_trained, _ADDED_ROWS)
    rows = np.append(sample_rows(n_trained, _OLD_ROWS), added)
    rows = rows[weights[rows] > 0]
    y, copies, strata = targets[rows], np.ones(len(rows)), (rows >= n_trained).astype(np.intp)
    if are_classes(targets):
        classes, y, sizes = np.unique(y, return_inverse=True, return_counts=True)
        copies = head_start(sizes, is_new[classes])[y]
        strata = y if is_new.any() else strata
    else:
        y = y / (y.std() or 1)

    losses = []
    for blend in _BLENDS:
        # Each class counts alike, however few its rows. Without a new one, old and added rows do.
        quizzes = [
            quiz._replace(counts=1 / np.bincount(strata)[strata[quiz.left_out]])
            for quiz in leave_one_out(make_voters(FixedIndex(codes(rows, blend)), copies, y), y)
        ]
        losses.append(calibrate_soft_vote(quizzes, fixed=calibration).loss if quizzes else 0)
    is_good = np.less_equal(losses, min(losses) + _TOLERANCE * (1 if is_new.any() else min(losses)))
    return _BLENDS[np.flatnonzero(is_good)[-1 if is_new.any() else 0]]
