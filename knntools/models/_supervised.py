"""What the estimators that learn a distance from labels share."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .._arrays import Array, sample_rows
from .._checks import listed, warn
from .._decisions import leave_one_out
from ._classifier import Classifier
from ._learner import Learner
from ._run import Run


class Supervised(Learner, Classifier):
    def _training_labels(self) -> Array:
        """The classes, numbered as they first appear.

        Numbering in sorted order would let the classes' names change the order of sums, and so
        the fitted model.
        """
        _, first_rows, sizes = np.unique(self._labels, return_index=True, return_counts=True)
        if len(sizes) == 1:
            raise ValueError(
                f"y has only one class, {self.classes_.tolist()[0]!r}. Learning a distance needs "
                "two or more."
            )
        if sizes.max() == 1:
            raise ValueError(
                "Every class has one row, so no row has a neighbour of its own class. Is y an "
                "identifier, or a continuous value?"
            )
        if small := self.classes_[sizes <= self.n_neighbors].tolist():
            warn(
                f"{len(small)} of the {len(sizes)} classes ({listed(small)}) have "
                f"n_neighbors={self.n_neighbors} rows or fewer. "
                "Their rows use the rest of their class as neighbours, and may be outvoted."
            )
        return np.argsort(np.argsort(first_rows))[self._labels]

    def _warn_if_nothing_learned(self, advice: str) -> None:
        advice = f"Check that the columns tell the classes apart, or try {advice}."
        # Every loss here measures squared distances against 1.
        if self._codes.var(axis=0, dtype=np.float64).sum() < 1e-2:
            warn(f"Training learned nothing: the codes collapsed to one point. {advice}")
            return
        rows = sample_rows(len(self._codes))
        accuracy = leave_one_out(self._codes[rows], self._labels[rows], self.n_neighbors)
        if accuracy <= np.bincount(self._labels[rows]).max() / len(rows):
            warn(
                "Training learned nothing: on the training rows, the codes do no better than "
                f"always guessing the largest class. {advice}"
            )

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self._codes.shape[1] != self.n_components_:
            raise ValueError("codes do not match n_components")


def dealer(run: Run, labels: Array, batch_size: int, redraw: bool) -> Callable[[int], Array]:
    """The rows of each visit: random batches of nearly equal size, each with its share of every
    class. They are the same in every epoch, unless they are to be redrawn.
    """
    count = -(-len(labels) // batch_size)

    @lru_cache(maxsize=1)
    def order(epoch: int) -> Array:
        return np.lexsort((run.rng("batches", epoch).permutation(len(labels)), labels))

    return lambda visit: np.sort(order(visit // count if redraw else 0)[visit % count :: count])
