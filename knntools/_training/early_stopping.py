"""Hold some rows out of fine-tuning, and keep the weights under which kNN does best on them."""

from typing import NamedTuple

import numpy as np

from .._decisions.vote import vote_accuracy
from .._utils.arrays import Array, random_ranks, sample_rows
from .checks import warn_if_worse_than_plain
from .rows import Rows
from .run import Run


def hold_out(labels: Array, share: float, rng: np.random.Generator) -> Array:
    """A mask of that share of each class, rounded down, so that every class still trains."""
    sizes = np.bincount(labels)
    held = random_ranks(labels, rng) < np.floor(share * sizes)[labels]
    if not held.any():
        raise ValueError(
            f"validation_fraction={share} holds out no rows, since the largest class has "
            f"{sizes.max()}. Raise it, or set early_stopping=False."
        )
    return held


class Validation(NamedTuple):
    """Some rows and their labels. Those that are `held` are classified by a vote of the others."""

    rows: Array
    labels: Array
    held: Array
    k: int

    def accuracy(self, codes: Rows) -> float:
        return vote_accuracy(codes[self.rows], self.labels, self.k, self.held)


class EarlyStopping:
    """Scores `parameters`, which training changes in place, and keeps the best.

    The scores and the best weights live in the run, so that a checkpoint holds them.
    """

    def __init__(self, run: Run, parameters: Array, validation: Validation, patience: int) -> None:
        self._run, self._parameters = run, parameters
        self._validation, self._patience = validation, patience
        self._best = run.keep("best", parameters.copy())

    def score(self) -> None:
        scores = self._run.scores
        scores.append(self._validation.accuracy(self._run.codes()))
        if scores[-1] == max(scores):  # of equals, the later has the lower loss
            self._best[...] = self._parameters

    def should_stop(self, grace: int = 0) -> bool:
        """Whether patience has run out. It is not counted during the first `grace` epochs."""
        scores = self._run.scores
        best = scores.index(max(scores)) + 1 if scores else 0
        return len(scores) >= max(best, grace) + self._patience

    def restore_best(self) -> None:
        if self._run.scores and not self._run.stopped:
            self._parameters[...] = self._best

    def warn_if_worse_than(self, inputs: Rows) -> None:
        """Compare the codes with the scaled inputs, on a sample that is small enough to hold."""
        rows, labels, held, k = self._validation
        some = sample_rows(len(rows), 5000)
        if self._run.scores and not self._run.stopped and 0 < held[some].sum() < len(some):
            sample = Validation(rows[some], labels[some], held[some], k)
            learned, plain = sample.accuracy(self._run.codes()), sample.accuracy(inputs)
            advice = "Try more epochs, DNetKNN.improved(), KNCA or KNNClassifier."
            warn_if_worse_than_plain(learned, plain, sample.held.sum(), advice)
