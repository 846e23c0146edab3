"""Judge each label by what the row's neighbours say, under a distance learned from the labels.

A model that trained on a row may have learned its wrong label by heart. So each row is also
answered by a smaller model that never saw it, and the two answers are averaged.

A class scores one less its probability. It is suspect if the columns make it three times less
likely than its size alone would, and another class is 20 times as likely. Three times will do if
that class is as likely as it usually is for its own rows (confident learning: Northcutt, Jiang and
Chuang, 2021).

A number scores its distance from the neighbours' median, over their spread.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._decisions.regression import weighted_quantiles
from .._decisions.soft_vote import soft_vote
from .._training.folds import held_out_folds
from .._utils.arrays import Array, blocks
from ..models import TabularKNNClassifier, TabularKNNRegressor
from .target import Labelled

UNCHECKED = 0.03  # labels are not checked, if the columns explain less
_EVIDENCE = 5  # rows
_FOLDS = 5
_MOST_MEMORISED = 20_000  # rows. The encoders are too small to learn more by heart.
_LEAST_GROUPS = 20  # of repeats, for folds to be made of those
_ODDS, _LONG_ODDS = 3, 20
_FAR = 5.0  # spreads, from which a number is reported
_LEVELS = np.array([0.1, 0.5, 0.9])
_BLEND = 0.3  # of the unlearned distance in the map, which would otherwise show only the label


class Judged(NamedTuple):
    labelled: Labelled
    scores: Array
    suggested: Array
    is_suspect: Array
    explained: float  # the share of the log loss, or of the variance, that the columns remove
    evidence: Array
    codes: Array  # for the map


def judge_labels(
    X: Any,
    labelled: Labelled,
    groups: Array | None,
    duplicate_of: Array,
    neighbors: Array,
    seed: int,
) -> Judged:
    """A row without a label gets a suggestion, and a score of 0. `neighbors` are unlearned."""
    y, is_known, are_classes = labelled
    cls: Any = TabularKNNClassifier if are_classes else TabularKNNRegressor
    model = cls(random_state=seed).fit(X, y, is_known.astype(float), groups=groups)
    count = min(_EVIDENCE, max(int(is_known.sum()) // 3, 1))
    answers, evidence = _answers(model, np.arange(len(y)), count)

    unseen = answers.copy()
    for rows in _folds(model, groups, duplicate_of, seed):
        weights = is_known.astype(float)
        weights[rows] = 0
        try:
            other = cls(n_estimators=2, random_state=seed).fit(X, y, weights, groups=groups)
        except ValueError:  # what is left of a tiny table may have nothing to learn from
            continue
        unseen[rows], evidence[rows] = _answers(other, rows, count)
    # With groups, the first model also heard the rest of each row's group.
    answers = unseen if groups is not None else (answers + unseen) / 2

    judge = (
        partial(_of_classes, model) if are_classes else partial(_of_numbers, y, is_known, neighbors)
    )
    (scores, suggested, is_suspect, _), explained = judge(answers), judge(unseen)[-1]
    if are_classes and explained < UNCHECKED:  # then only a class of one row stands out
        is_suspect &= np.bincount(model._labels[is_known])[model._labels] == 1
    codes = model._codes_of(None, _BLEND if model._has_sketches else 0)
    found = scores * is_known, suggested, is_suspect & is_known
    return Judged(labelled, *found, explained, evidence, codes)


def _folds(model: Any, groups: Array | None, duplicate_of: Array, seed: int) -> list[Array]:
    known, n = np.flatnonzero(model._weights), len(duplicate_of)
    if groups is None and len(known) > _MOST_MEMORISED:
        return []
    if groups is None and np.sum(duplicate_of < 0) >= _LEAST_GROUPS:
        groups = np.where(duplicate_of < 0, np.arange(n), duplicate_of)
    targets, rng = model._targets_to_vote()[known], np.random.default_rng(seed)
    folds = held_out_folds(targets, _FOLDS, _FOLDS, rng, None if groups is None else groups[known])
    return [known[fold] for fold in folds if len(fold)]


def _answers(model: Any, rows: Array, count: int) -> tuple[Array, Array]:
    """For those of its rows: each class's log probability, or three quantiles; and the evidence."""
    queries, left_out = model._queries(None)
    voters = model._voters(
        0
    ).leaving_out_repeats()  # a copy would vouch for a label, right or wrong
    classifies, evidence = hasattr(model, "classes_"), np.empty((len(rows), count), np.intp)
    answers = model._table_of_zeros(len(rows)) if classifies else np.empty((len(rows), 3))
    for part in blocks(len(rows), 8192):
        codes, own = queries[rows[part]], left_out[rows[part]]
        weights = list(model._soft_weights(voters, codes, own))
        evidence[part] = model._heaviest(voters, codes, own, weights, count)[0]
        if classifies:
            soft_vote(voters, weights, own, model._prior_share(), 1, answers[part])
            answers[part] = np.log(answers[part] + 1e-9)
        else:
            answers[part] = weighted_quantiles(voters, weights, own, _LEVELS)
    return answers, evidence


def _of_classes(model: Any, logs: Array) -> tuple[Array, Array, Array, float]:
    shares, labels, known = np.exp(logs), model._labels, model._labels >= 0
    shares /= shares.sum(axis=1, keepdims=True)
    winners, best, own = (
        shares.argmax(axis=1),
        shares.max(axis=1),
        shares[range(len(labels)), labels],
    )
    sizes = np.bincount(labels[known])
    usual, prior = np.bincount(labels[known], own[known]) / sizes, sizes[labels] / sizes.sum()
    is_suspect = best >= own * np.where(best >= usual[winners], _ODDS, _LONG_ODDS)
    is_suspect &= (_ODDS * own <= prior) | (sizes[labels] == 1)
    explained = 1 - np.log(own[known] + 0.01).sum() / np.log(prior[known] + 0.01).sum()
    return 1 - own, model.classes_[winners], is_suspect, float(explained)


def _of_numbers(
    y: Array, known: Array, neighbors: Array, answers: Array
) -> tuple[Array, Array, Array, float]:
    low, middle, high = answers.T
    misses = np.abs(y - middle)
    # The neighbours may agree by luck. And a column that sets only the size of the noise is
    # ignored by the learned distance, but not by the unlearned one.
    usual = np.quantile(misses[known], 0.68) or np.mean(misses[known]) or 1
    nearby = np.quantile(np.where(known, misses, usual)[neighbors], 0.68, axis=1)
    scores = misses / np.maximum(np.hypot((high - low) / 2.56, usual) / np.sqrt(2), nearby)
    limits = np.quantile(y[known], [0.02, 0.98])  # or one wild number would decide the variance
    truth, guesses = y[known].clip(*limits), middle[known].clip(*limits)
    explained = 1 - np.mean((truth - guesses) ** 2) / (truth.var() or 1)
    return scores, middle, scores >= _FAR, float(explained)
