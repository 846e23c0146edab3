"""Judge each label by what the row's neighbours say, under a distance learned from the labels.

A class scores one less its probability. It is suspect if another class is 20 times as likely. Three
times will do if that class is as likely as it usually is for its own rows (confident learning:
Northcutt, Jiang and Chuang, 2021).

A number scores its distance from the neighbours' median, over their spread.
"""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._decisions.regression import weighted_quantiles
from .._decisions.soft_vote import soft_vote
from .._training.folds import held_out_folds
from .._utils import checks
from .._utils.arrays import Array, blocks
from ..models import TabularKNNClassifier, TabularKNNRegressor

_EVIDENCE = 5  # rows
_FOLDS = 5  # of groups
_ODDS, _LONG_ODDS = 3, 20
_FAR = 5.0  # spreads, from which a number is reported
_LEVELS = np.array([0.1, 0.5, 0.9])
_BLEND = 0.3  # of the unlearned distance in the map, which would otherwise show only the label


class Labelled(NamedTuple):
    y: Array  # where there is none, a label of another row
    is_known: Array
    are_classes: bool


class Judged(NamedTuple):
    labelled: Labelled
    scores: Array
    suggested: Array
    is_suspect: Array
    evidence: Array
    codes: Array  # for the map
    accuracy: float  # of the suggestions: the share that are right, or R^2
    baseline: float  # the same, of the best constant


def as_labelled(y: Any, n_rows: int, task: str | None) -> Labelled:
    is_masked = np.ma.getmaskarray(y) if np.ma.isMaskedArray(y) else False
    y = y.to_pylist() if hasattr(y, "to_pylist") else y
    values = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"y needs a label for each of the {n_rows:,} rows, not shape {values.shape}."
        )
    cells = values.ravel().tolist()
    is_known = np.array([not (checks.is_missing(c) or c == "") for c in cells]) & ~np.ravel(
        is_masked
    )
    if is_known.sum() < 3:
        raise ValueError(f"Only {is_known.sum()} row(s) have a label. Leave out y, or give more.")
    filled = values.ravel()[np.where(is_known, np.arange(n_rows), is_known.argmax())]
    if filled.dtype == object and not any(isinstance(cell, str) for cell in filled):
        filled = np.array(filled.tolist())
    are_numbers = task is None and filled.dtype.kind in "iuf"
    if task == "regression" or (
        are_numbers and are_amounts(checks.as_targets(filled, n_rows)[is_known])
    ):
        return Labelled(checks.as_targets(filled, n_rows), is_known, False)
    return Labelled(checks.as_labels(filled, n_rows), is_known, True)


def are_amounts(y: Array) -> bool:
    """Or else the numbers name classes: they are whole, and either few or consecutive."""
    are_many = len(np.unique(y)) > max(len(y) / 2, 10)
    return bool((y % 1).any() or are_many or checks.looks_continuous(y))


def judge_labels(
    X: Any, labelled: Labelled, groups: Array | None, neighbors: Array, seed: int
) -> Judged:
    """A row without a label gets a suggestion, and a score of 0. `neighbors` are unlearned."""
    y, is_known, are_classes = labelled
    model: Any = (TabularKNNClassifier if are_classes else TabularKNNRegressor)(random_state=seed)
    model.fit(X, y, is_known.astype(float), groups=groups)

    answers = np.empty((len(y), 3))
    evidence = np.empty((len(y), min(_EVIDENCE, max(is_known.sum() // 2, 1))), np.intp)
    for others, rows in _without_own_groups(model, groups, seed):
        queries, left_out = others._queries(None)
        # A copy of a row would vouch for its label, right or wrong.
        voters = others._voters(0).leaving_out_repeats()
        for some in (rows[part] for part in blocks(len(rows), 8192)):
            asked = queries[some], left_out[some]
            weights = list(others._soft_weights(voters, *asked))
            evidence[some] = others._heaviest(voters, *asked, weights, evidence.shape[1])[0]
            if are_classes:
                answers[some] = _votes(others, voters, weights, asked[1], model._labels[some])
            else:
                answers[some] = weighted_quantiles(voters, weights, asked[1], _LEVELS)

    codes = model._codes_of(None, _BLEND if model._has_sketches else 0)
    found = (
        _of_classes(model, answers) if are_classes else _of_numbers(y, is_known, answers, neighbors)
    )
    scores, suggested, is_suspect, *quality = found
    return Judged(
        labelled, scores * is_known, suggested, is_suspect & is_known, evidence, codes, *quality
    )


def _without_own_groups(model: Any, groups: Array | None, seed: int) -> Iterator[tuple[Any, Array]]:
    """Models, each with the rows that it is to answer. It lacks the groups of those rows."""
    known, rest = np.flatnonzero(model._weights), np.arange(len(model._weights))
    if groups is not None:
        targets, rng = model._targets_to_vote()[known], np.random.default_rng(seed)
        for fold in held_out_folds(targets, _FOLDS, _FOLDS, rng, groups[known]):
            if len(rows := np.intersect1d(known[fold], rest)):
                others, rest = copy.copy(model), np.setdiff1d(rest, rows)
                others._weights = np.where(np.isin(np.arange(len(groups)), rows), 0, model._weights)
                yield others, rows
    yield model, rest


def _votes(model: Any, voters: Any, weights: list[Any], left_out: Array, labels: Array) -> Array:
    """For each row: the likeliest class, its probability, and that of the row's label."""
    shares = model._table_of_zeros(len(labels))
    winners = soft_vote(voters, weights, left_out, model._prior_share(), 1, shares)
    return np.column_stack([winners, shares.max(axis=1), shares[np.arange(len(labels)), labels]])


def _of_classes(model: Any, answers: Array) -> tuple[Array, Array, Array, float, float]:
    winners, best, own = answers.T
    winners, known = winners.astype(np.intp), model._labels >= 0
    labels = model._labels[known]
    usual = np.bincount(labels, own[known]) / (sizes := np.bincount(labels))
    is_suspect = best >= own * np.where(best >= usual[winners], _ODDS, _LONG_ODDS)
    quality = float(np.mean(winners[known] == labels)), float(sizes.max() / len(labels))
    return 1 - own, model.classes_[winners], is_suspect, *quality


def _of_numbers(
    y: Array, known: Array, answers: Array, neighbors: Array
) -> tuple[Array, Array, Array, float, float]:
    low, middle, high = answers.T
    misses = np.abs(y - middle)
    # The neighbours may agree by luck. And a column that sets only the size of the noise is
    # ignored by the learned distance, but not by the unlearned one.
    usual = np.quantile(misses[known], 0.68) or np.mean(misses[known]) or 1
    nearby = np.quantile(np.where(known, misses, usual)[neighbors], 0.68, axis=1)
    scores = misses / np.maximum(np.hypot((high - low) / 2.56, usual) / np.sqrt(2), nearby)
    limits = np.quantile(y[known], [0.02, 0.98])  # or one wild number would decide R^2
    truth, guesses = y[known].clip(*limits), middle[known].clip(*limits)
    accuracy = 1 - np.mean((truth - guesses) ** 2) / (truth.var() or 1)
    return scores, middle, scores >= _FAR, float(accuracy), 0.0
