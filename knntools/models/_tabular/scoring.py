"""What the two scorers share. They are the linear model and the trees.

A scorer gives a row one score for a number, or a score for each class, whose softmax is a guess at
the probabilities. It is fitted once without each fold, and the fits stop together, when the loss on
the folds no longer falls. A training row keeps the scores of the fit that never saw it, and a new
row gets the mean of all the fits' scores.

A scorer never answers by itself. Its guess is a code, and the training rows of like codes answer.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..._utils.arrays import Array, are_classes, blocks

N_FOLDS = 5
_MOST_SCORES = 2**21  # of one fit, in training. So a large table is sampled.


class Rows(NamedTuple):
    X: Array  # which may have gaps
    features: Array

    def take(self, rows: Array) -> "Rows":
        return Rows(self.X[rows], self.features[rows])


class Sources(NamedTuple):
    """The input column from which each came. A category is one input, but many columns."""

    of_columns: Array
    of_features: Array
    n_inputs: int


class Scorer(Protocol):
    def scores(self, rows: Rows, fits: slice = ...) -> Array:
        """(rows, outputs): the mean over those fits."""

    def changes(self, fit: int, rows: Rows, others: Rows, sources: Sources) -> Array:
        """(inputs, rows, outputs): how the scores move if one input is taken from the others."""

    def check(self, n_columns: int) -> None:
        """Raise ValueError if arrays from a file do not fit together."""

    def _asdict(self) -> dict[str, Array]: ...


class Task(NamedTuple):
    """The rows that a scorer learns from, in random order."""

    rows: Array  # positions among the training rows
    Y: Array  # (rows, outputs): indicators of the classes, or one column of numbers
    weights: Array
    fold_of: Array  # -1 for a row that cannot be held out

    def sample(self, most: int) -> "Task":
        return Task._make(part[:most] for part in self)

    @property
    def start(self) -> Array:
        """The best scores that are the same for every row."""
        means = np.average(self.Y, 0, self.weights)
        return means if len(means) == 1 else np.log(means + 0.1 / len(self.Y))

    def first_scores(self) -> Array:
        """(folds, rows, outputs): each fit's scores of every row."""
        return np.tile(self.start, (N_FOLDS, len(self.Y), 1))

    def best_length(self, scores: Array, steps: Iterator[object], patience: int) -> int:
        """Take `steps`, which change the `scores`. Returns how many gave the least loss."""
        held = np.flatnonzero(self.fold_of >= 0)[:10_000]
        folds, Y, weights = self.fold_of[held], self.Y[held], self.weights[held]
        losses = [weights @ row_losses(scores[folds, held], Y)]
        for _ in steps:
            losses.append(weights @ row_losses(scores[folds, held], Y))
            if len(losses) - 1 - np.argmin(losses) >= patience:
                break
        return int(np.argmin(losses))


def make_task(targets: Array, weights: Array, fold_of: Array, rng: np.random.Generator) -> Task:
    n_outputs = targets.max() + 1 if are_classes(targets) else 1
    rows = rng.permutation(len(targets))[: _MOST_SCORES // max(n_outputs, 8)]
    Y = np.arange(n_outputs) == targets[rows, None] if are_classes(targets) else targets[rows, None]
    return Task(rows, Y.astype(np.float32), weights[rows].astype(np.float32), fold_of[rows])


def held_out_codes(scorer: Scorer, rows: Rows, fold_of: Array) -> Array:
    """Each training row's, from the fit that held it out."""
    order, parts = np.argsort(fold_of, kind="stable"), []
    for fold in range(-1, N_FOLDS):
        held, fits = (
            order[fold_of[order] == fold],
            slice(fold, fold + 1) if fold >= 0 else slice(None),
        )
        parts += [scorer.scores(rows.take(held[part]), fits) for part in blocks(len(held))]
    return as_codes(np.concatenate(parts))[np.argsort(order)].astype(np.float32)


def guesses(scores: Array) -> Array:
    """The numbers, or the probabilities, along the last axis."""
    if scores.shape[-1] == 1:
        return scores
    odds = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -30))
    return odds / odds.sum(axis=-1, keepdims=True)


def row_losses(scores: Array, Y: Array) -> Array:
    if scores.shape[-1] == 1:
        return ((scores - Y) ** 2)[..., 0]
    return -np.log((guesses(scores) * Y).sum(axis=-1) + 1e-3)


def as_codes(scores: Array) -> Array:
    """Between roots of probabilities, a distance is equally easy to see in a vote anywhere."""
    return scores if scores.shape[1] == 1 else np.sqrt(guesses(scores))
