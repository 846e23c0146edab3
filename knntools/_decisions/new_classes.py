"""Classes that are added after training, which need some of the unlearned distance blended in.

With too little, a new class lies on top of an old one. With too much, the old classes lose what
training gained. So try several blends on a sample of the reference rows, each left out in turn.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .._utils.arrays import Array, sample_rows
from ..neighbors._index import FixedIndex
from .quiz import leave_one_out
from .soft_vote import calibrate_soft_vote
from .vote import Voters

_BLENDS = 0, 0.5, 1, 2, 4
_OLD_ROWS, _ADDED_ROWS = 4000, 1000
# Within this much log loss the larger blend wins: the new rows may be too few to show their need.
_TOLERANCE = 0.01


def head_start(sizes: Array, is_new: Array) -> Array:
    """A factor for each class, under which a new one counts as no smaller than the usual one.

    A few examples of a class do not mean that it is rare, but the soft vote would take them so.
    """
    return np.where(is_new, np.maximum(np.median(sizes[~is_new]) / sizes, 1), 1)


def best_blend(
    codes: Callable[[Array, float], Array],
    labels: Array,
    is_new: Array,
    n_trained: int,
    calibration: Sequence[float],
) -> float:
    """`codes(rows, blend)` gives blended codes. The rows from `n_trained` on were added."""
    added = n_trained + sample_rows(len(labels) - n_trained, _ADDED_ROWS)
    rows = np.append(sample_rows(n_trained, _OLD_ROWS), added)
    rows = rows[labels[rows] >= 0]
    classes, y, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    copies = head_start(sizes, is_new[classes])[y]

    losses = []
    for blend in _BLENDS:
        voters = Voters(FixedIndex(codes(rows, blend)), copies, y)
        # Each class counts alike, however few rows it has.
        quizzes = [
            quiz._replace(counts=1 / np.bincount(quiz.truth)[quiz.truth])
            for quiz in leave_one_out(voters, y)
        ]
        losses.append(calibrate_soft_vote(quizzes, fixed=calibration).loss if quizzes else 0)
    return _BLENDS[np.flatnonzero(np.less_equal(losses, min(losses) + _TOLERANCE))[-1]]
