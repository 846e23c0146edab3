"""The rows that a learner trains on: without wild values, and without needless repeats.

A checkpoint is resumed under the rules that made it, since its weights suit only those. The first
release trained on the rows as they came.
"""

import numpy as np

from .._decisions.vote import vote_accuracy
from .._training.checkpoint import is_from_first_release
from .._utils.arrays import Array, sample_rows
from .._utils.sparse import is_sparse
from ..io._model_file import FilePath
from ..neighbors._duplicates import first_equal_rows
from ..neighbors._index import FixedIndex
from . import scaling
from .wild_values import tame


def without_wild_values(
    X: Array, checkpoint: FilePath | None, labels: Array | None = None, name: str = "X"
) -> Array:
    return X if is_from_first_release(checkpoint) else tame(X, labels, name)


def without_repeats(X: Array, labels: Array, k: int, checkpoint: FilePath | None) -> Array:
    """The numbers of the rows to train on.

    Repeats would be each other's nearest neighbours under any distance, and so would teach
    nothing. Equal rows are thinned to the fewest that keep their classes in the same proportion.
    """
    rows, n_classes = np.arange(len(labels)), labels.max() + 1
    originals = rows if is_from_first_release(checkpoint) else first_equal_rows(X)
    if np.mean(originals != rows) <= 0.1:  # so few do no harm
        return rows
    keys = originals * n_classes + labels
    groups, group_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    rarest = np.full(len(rows), len(rows))  # at each distinct row, the size of its smallest group
    np.minimum.at(rarest, groups // n_classes, sizes)
    ranks = np.argsort(group_of, kind="stable").argsort() - (sizes.cumsum() - sizes)[group_of]
    kept = ranks < np.rint(sizes[group_of] / rarest[originals])
    too_few = np.bincount(labels, kept) <= k  # such a class needs its repeats as neighbours
    return rows[kept | too_few[labels]]


def choose_scaling(
    X: Array, labels: Array, train: Array, scale: str | None, k: int, checkpoint: FilePath | None
) -> scaling.Scaling:
    """Under "auto", the scaling under which plain kNN does better on some of the `train` rows.

    That is never "global" if the columns are plainly in different units. With fewer rows than
    columns, the better score is mostly luck, so it is "global" if they plainly share their units.
    """
    if scale != "auto":
        return scaling.by_range(X, scale)
    rows = train[sample_rows(len(train))]
    sample, choices = X[rows], [scaling.by_range(X, name) for name in ("columns", "global")]
    accuracy = _first_release_accuracy if is_from_first_release(checkpoint) else vote_accuracy
    if is_sparse(X):
        return max(choices, key=lambda s: accuracy(s.apply(sample, np.float64), labels[rows], k))
    if accuracy is vote_accuracy:
        scaled = (sample - choices[1].offset) / choices[1].span
        if _units_differ(scaled):
            return choices[0]
        if len(train) < X.shape[1] and scaling.share_units(np.ptp(scaled, axis=0)):
            return choices[1]
    return max(choices, key=lambda s: accuracy((sample - s.offset) / s.span, labels[rows], k))


def _units_differ(X: Array) -> bool:
    """Whether one column drowns out all the others, or drowns out a common category."""
    variances, lowest, highest = X.var(axis=0), X.min(axis=0) == X, X.max(axis=0) == X
    categories = (lowest ^ highest).all(axis=0) & (abs(lowest.mean(axis=0) - 0.5) < 0.45)
    drowned = variances[categories] < 1e-2 * variances.max()
    return bool(variances.max() > 0.9 * variances.sum() or drowned.any())


def _first_release_accuracy(codes: Array, labels: Array, k: int) -> float:
    """Leave-one-out, with rows at equal distances taken in order of index."""
    votes = labels[FixedIndex(codes).query(k=min(k, len(codes) - 1))[1]]
    counts = np.stack([(votes == vote[:, None]).sum(axis=1) for vote in votes.T], axis=1)
    return float(np.mean(votes[np.arange(len(votes)), counts.argmax(axis=1)] == labels))
