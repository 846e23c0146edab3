"""Hold some rows out of fine-tuning, and keep the weights under which kNN does best on them."""

import numpy as np

from .._utils.arrays import Array, random_ranks
from ..neighbors._vote import vote_accuracy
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


class EarlyStopping:
    """Scores `parameters`, which training changes in place, by a vote of k on the `held` rows.

    The scores and the best weights live in the run, so that a checkpoint holds them.
    """

    def __init__(
        self, run: Run, parameters: Array, labels: Array, held: Array, k: int, patience: int
    ) -> None:
        self._run, self._parameters, self._patience = run, parameters, patience
        self._test = labels, k, held
        self._best = run.keep("best", parameters.copy())

    def score(self) -> None:
        scores = self._run.scores
        scores.append(vote_accuracy(self._run.codes(), *self._test))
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
