"""Hold some rows out of fine-tuning, and keep the weights under which kNN does best on them."""

from collections.abc import Callable

import numpy as np

from .._decisions import Examples, vote_shares
from .._utils.arrays import Array
from ._run import Run
from ._supervised import random_places


def hold_out(labels: Array, share: float, rng: np.random.Generator) -> Array:
    """A mask of that share of each class, rounded down, so that every class still trains."""
    sizes = np.bincount(labels)
    held = random_places(labels, rng) < np.floor(share * sizes)[labels]
    if not held.any():
        raise ValueError(
            f"validation_fraction={share} holds out no rows, since the largest class has "
            f"{sizes.max()}. Raise it, or set early_stopping=False."
        )
    return held


class EarlyStopping:
    """The scores and the best weights live in the run, so that a checkpoint holds them.

    Patience runs out only after the first `grace` epochs.
    """

    def __init__(
        self, run: Run, start: Array, accuracy: Callable[[], float], patience: int, grace: int
    ) -> None:
        self.best = run.keep("best", start.copy())
        self._scores, self._accuracy = run.scores, accuracy
        self._patience, self._grace = patience, grace

    def score(self, parameters: Array) -> None:
        self._scores.append(self._accuracy())
        if self._scores[-1] == max(self._scores):  # of equals, the later has the lower loss
            self.best[...] = parameters

    def is_exhausted(self) -> bool:
        best = self._scores.index(max(self._scores)) + 1 if self._scores else 0
        return len(self._scores) >= max(best, self._grace) + self._patience


def held_out_accuracy(codes: Array, labels: Array, held: Array, k: int) -> float:
    """Of the held rows, by a vote of the others."""
    train = Examples(codes[~held], labels[~held], np.ones(np.sum(~held)))
    shares = vote_shares(train, codes[held], np.full(held.sum(), -1), k, by_distance=False)
    return float(np.mean(shares.argmax(axis=1) == labels[held]))
