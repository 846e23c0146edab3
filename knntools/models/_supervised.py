"""What the estimators that learn a distance from labels share."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .._decisions import leave_one_out
from .._utils.arrays import Array, sample_rows
from .._utils.checks import listed, warn
from ._classifier import Classifier
from ._learner import Learner
from ._run import Run

_GROUP = 4  # the fewest rows of a class that go to a batch together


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
    """The rows of each visit. Batches are the same in every epoch, unless they are redrawn."""
    count = -(-len(labels) // batch_size)

    @lru_cache(maxsize=1)
    def batches(epoch: int) -> list[Array]:
        return deal(labels, count, run.rng("batches", epoch))

    return lambda visit: batches(visit // count if redraw else 0)[visit % count]


def deal(labels: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Random batches of nearly equal size, each with its share of every large class.

    A row learns nothing without others of its class. So a class that is too small to give every
    batch a few rows goes in groups, to only some of them.
    """
    places, sizes = random_places(labels, rng), np.bincount(labels)[labels]
    small = sizes < _GROUP * count
    # A group is known by its class and its number. The groups then come in random order.
    numbers = places % np.maximum(sizes // _GROUP, 1)
    groups = np.unique((labels * len(labels) + numbers)[small], return_inverse=True)[1]
    turns = labels * len(labels) + places
    turns[small] = turns.max() + 1 + rng.permutation(len(groups))[groups]

    batch_of = np.arange(len(labels)) % count  # for each turn: like cards, but groups stay whole
    batch_of[len(labels) - len(groups) :].sort()
    rows = np.argsort(turns, kind="stable")[np.argsort(batch_of, kind="stable")]
    return [np.sort(batch) for batch in np.array_split(rows, count)]


def random_places(labels: Array, rng: np.random.Generator) -> Array:
    """Each row's place, from 0, in a random order of its class."""
    order, sizes = np.lexsort((rng.permutation(len(labels)), labels)), np.bincount(labels)
    return np.argsort(order) - (sizes.cumsum() - sizes)[labels]
