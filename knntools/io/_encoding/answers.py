"""What the spelling of a text says of the target: the answers of ridge regressions on its TF-IDF.

Each column of text answers twice. Once it is alone. Once it gives its part of a joint answer, from
all the columns, so that it does not repeat what the others say.

A training row must get answers that have not seen its target, or a model would trust them too
much. So they come from other folds: seven of the other nine. With all nine, two rows of a rare
value would get equal answers just when their targets were equal, and that too would leak.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array, Matrix, are_classes
from .._columns import Columns
from .calendar import periods, running_time
from .spelling import Spelling

_FOLDS, _SEEN = 10, 7
_PENALTY = 0.7  # for a text of unit length
_MOST_OUTPUTS = 128
_TOLERANCE, _MOST_STEPS = 0.02, 60  # of conjugate gradient


class Lesson(NamedTuple):
    """What a supervised fit knows of each row."""

    targets: Array  # class numbers, or floats
    weights: Array
    groups: Array | None

    @property
    def n_outputs(self) -> int:
        n_classes = int(self.targets.max()) + 1 if are_classes(self.targets) else 0
        return min(n_classes, _MOST_OUTPUTS) if n_classes > 2 else 1

    def outputs(self) -> Array:
        """Centred: the number without its wildest values, or a flag for each class."""
        targets, present = self.targets, self.targets[self.weights > 0]
        if not are_classes(targets):
            ends = np.quantile(present, [0.005, 0.995], method="inverted_cdf")
            Y = targets.clip(*ends)[:, None] if ends[0] < ends[1] else targets[:, None]
        else:
            codes = np.eye(present.max() + 1, self.n_outputs, dtype=np.float32)
            if len(codes) > _MOST_OUTPUTS:  # random codes are nearly as far apart as flags
                codes = np.random.default_rng(0).standard_normal(codes.shape, np.float32)
            Y = codes[targets]
        Y = Y - np.average(Y, 0, self.weights)
        return (Y / (np.abs(Y[self.weights > 0]).max() or 1)).astype(np.float32)


def learn_answers(
    columns: Columns, X: Array, texts: dict[int, tuple[list[str], Array]], lesson: Lesson
) -> Columns:
    """Fill in the training rows' answers, in X. Returns columns that can answer for other rows.

    `texts` has the values and the codes of each of `columns.features` that is spelt.
    """
    from scipy.sparse import hstack

    spellings = {number: Spelling.of(columns, number) for number in texts}
    tf_idf = {n: spellings[n].vocabulary.weigh(v)[codes] for n, (v, codes) in texts.items()}
    Y, weights = lesson.outputs(), lesson.weights / lesson.weights[lesson.weights > 0].mean()
    folds, size = _folds(columns, X, lesson), Y.shape[1]
    projections = {number: spelling.projection.copy() for number, spelling in spellings.items()}

    def answer(numbers: list[int], A: Matrix, first: int) -> None:
        """By one regression on A, whose first columns are the TF-IDF of those `numbers`."""
        ends = np.cumsum([tf_idf[number].shape[1] for number in numbers])
        for fold, slopes in enumerate(_ridge(A, Y, weights, folds)):
            for number, own in zip(numbers, np.split(slopes, ends), strict=False):
                column = columns.features[number]
                if fold < _FOLDS:
                    start = columns.spans[number].stop - column.n_answers + first
                    X[folds == fold, start : start + size] = tf_idf[number][folds == fold] @ own
                else:
                    start = column.n_block // 2 + first
                    projections[number][:, start : start + size] = own

    for number, A in tf_idf.items():
        answer([number], A, 0)
    if len(columns.features) > 1:
        answer(
            [*texts], hstack([*tf_idf.values(), _other_features(columns, X)], format="csr"), size
        )
    learned = {f"{number}.projection": projection for number, projection in projections.items()}
    return replace(columns, arrays=columns.arrays | learned)


def _folds(columns: Columns, X: Array, lesson: Lesson) -> Array:
    """The rows of a group share a fold. Without groups, a period's do, or else equal rows."""
    groups = lesson.groups
    if groups is None and (times := running_time(X, columns)) is not None:
        groups = periods(times)
    elif groups is None:  # so that the order of the rows plays no part
        mix = np.random.default_rng(0).random((X.shape[1],))
        for column, span in zip(columns.features, columns.spans, strict=True):
            mix[span.stop - column.n_answers : span.stop] = 0
        groups = (np.nan_to_num(X, nan=np.pi) * mix).sum(axis=1)
    groups = np.unique(groups, return_inverse=True)[1]
    count = groups.max() + 1
    return np.random.default_rng(0).permutation(count)[groups] * _FOLDS // count


def _other_features(columns: Columns, X: Array) -> Matrix:
    """Those that are no spelling, each on about the scale of a flag."""
    from scipy.sparse import csr_array

    kept = np.ones(X.shape[1], bool)
    for column, span in zip(columns.features, columns.spans, strict=True):
        if column.n_block:
            kept[span.start + (column.kind == "mixed") + len(column.parts) : span.stop] = False
    known = np.ma.masked_invalid(X[:, kept])
    is_flag = ((known == 0) | (known == 1)).all(axis=0)
    scores = ((known - known.mean(axis=0)) / known.std(axis=0)).clip(-3, 3) / 2
    return csr_array(
        np.where(np.ma.filled(is_flag, False), known.filled(0), scores.filled(0)).astype(np.float32)
    )


def _ridge(A: Matrix, Y: Array, weights: Array, folds: Array) -> Iterator[Array]:
    """The slopes for each fold in turn, from the `_SEEN` that follow it; and then from them all.

    They are A' a, where (A A' + penalty / weights) a = Y. That is solved without forming A A'.
    """
    duals = np.zeros_like(Y)
    for fold in range(_FOLDS + 1):
        is_seen = ((folds - fold - 1) % _FOLDS < _SEEN) | (fold == _FOLDS)
        rows = np.flatnonzero(is_seen & (weights > 0))
        seen, extra = A[rows], (_PENALTY / weights[rows, None]).astype(np.float32)
        duals[rows] = _solve(seen, extra, Y[rows], duals[rows])
        yield seen.T @ duals[rows]


def _solve(A: Matrix, extra: Array, Y: Array, x: Array) -> Array:
    """Conjugate gradient for (A A' + extra) x = Y, from that x, for all the columns at once."""
    across = A.T.tocsr()

    def times(v: Array) -> Array:
        return A @ (across @ v) + extra * v

    residual = Y - times(x)
    direction, size = residual, (residual**2).sum(axis=0)
    for _ in range(_MOST_STEPS):
        if size.sum() <= _TOLERANCE**2 * (Y**2).sum():
            break
        moved = times(direction)
        step = size / ((direction * moved).sum(axis=0) + 1e-30)
        x, residual, last = x + step * direction, residual - step * moved, size
        size = (residual**2).sum(axis=0)
        direction = residual + size / (last + 1e-30) * direction
    return x
