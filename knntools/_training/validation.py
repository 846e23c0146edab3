"""Judge a fit on rows that it does not train on. Every learner does that with these parts.

`held_out_folds` picks the rows, and `EarlyStopping` says when to stop. `Validation` scores codes
on the folds, and compares them with the unlearned distance. The same folds calibrate the answers
(_decisions/calibration.py).
"""

from typing import NamedTuple, Self

import numpy as np

from .. import kernels
from .._decisions.calibration import Calibration
from .._decisions.soft_vote import calibrate_soft_vote
from .._decisions.vote import split_voters, vote_accuracy
from .._utils.arrays import Array, group_by_class, sample_rows
from .._utils.checks import warn
from .._utils.sparse import is_sparse
from ..losses._soft_neighbors import are_classes
from .rows import Rows


def held_out_folds(
    targets: Array, count: int, one_in: float, rng: np.random.Generator
) -> list[Array]:
    """`count` folds, each of one row in `one_in`, as row numbers in random order.

    `targets` are class numbers, or floats. A fold has its share of each class, or of each range of
    the numbers, but never a whole class. So if every class has one row, there are no folds.
    """
    rows = group_by_class(rng.permutation(len(targets)), targets)
    if are_classes(targets):
        sizes = np.bincount(targets)
        rows = rows[sizes[targets[rows]] > 1]
    if not len(rows):
        return []

    stride, folds = min(one_in, len(rows)), []
    for fold in range(count):
        held = rows[np.arange(fold % stride, len(rows) - 1e-6, stride).astype(np.intp)]
        if are_classes(targets):
            classes, firsts, taken = np.unique(targets[held], return_index=True, return_counts=True)
            held = np.delete(held, firsts[taken == sizes[classes]])
        folds.append(rng.permutation(held))
    return folds


class EarlyStopping:
    """Keeps the `losses` on held-out rows, and in `best` the weights that had the least.

    The caller owns both, so that a checkpoint can hold them. Of losses within the share
    `tolerance` of each other, the later wins.
    """

    def __init__(self, losses: list[float], best: Array, tolerance: float = 0) -> None:
        self.losses, self.best, self._tolerance = losses, best, tolerance

    def record(self, loss: float, weights: Array) -> None:
        self.losses.append(loss)
        if loss - self._tolerance * abs(loss) <= min(self.losses):
            self.best[...] = weights

    def is_out_of_patience(self, patience: int, grace: int = 0) -> bool:
        """Whether that many losses have followed the least, not counting the first `grace`."""
        until_least = int(np.argmin(self.losses)) + 1 if self.losses else 0
        return len(self.losses) >= max(until_least, grace) + patience


class Validation(NamedTuple):
    """Some `rows` and their class numbers. Each fold is classified by the rest of them.

    The folds are positions in `rows`. Each method takes, for each fold, the codes of these rows.
    """

    rows: Array
    labels: Array
    folds: list[Array]

    @classmethod
    def of(
        cls, rows: Array, labels: Array, count: int, one_in: float, rng: np.random.Generator
    ) -> Self:
        """`labels` are those of all the rows, of which `rows` are some."""
        return cls(rows, labels[rows], held_out_folds(labels[rows], count, one_in, rng))

    def training_rows(self, fold: int = 0) -> Array:
        return np.delete(self.rows, self.folds[fold])

    def accuracy(self, codes: list[Array], k: int) -> float:
        pairs = zip(codes, self.folds, strict=True)
        scores = [vote_accuracy(Z, self.labels, k, held) for Z, held in pairs]
        return float(np.average(scores, weights=list(map(len, self.folds))))

    def calibration(self, codes: list[Array]) -> Calibration:
        pairs = zip(codes, self.folds, strict=True)
        return calibrate_soft_vote([split_voters(Z, self.labels, held) for Z, held in pairs])

    def warn_if_worse_than_plain(self, codes: list[Array], X: Rows, k: int, advice: str) -> None:
        """Compare the codes with all the scaled rows X, on a sample small enough to hold."""
        some = sample_rows(len(self.rows), 5000)
        folds = [np.flatnonzero(np.isin(some, held)) for held in self.folds]
        if not all(0 < len(held) < len(some) for held in folds):
            return
        sample = Validation(self.rows[some], self.labels[some], folds)
        codes, X = [Z[some] for Z in codes], kernels.active().to_host(X[sample.rows])
        plain = sample.accuracy([X] * len(folds), 5)
        if not is_sparse(X):  # whose rarest columns this would magnify
            X /= np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
            plain = max(plain, sample.accuracy([X] * len(folds), 5))

        learned, luck = sample.accuracy(codes, k), max(0.01, 7.5 / sum(map(len, folds)))
        found = f"On held-out rows, the learned distance is right {learned:.1%} of the time"
        if plain - learned > luck:
            warn(f"{found}, but plain 5-NN on the scaled columns {plain:.1%}. {advice}")
        elif k < 5 and (wider := sample.accuracy(codes, 5)) - learned > luck:  # noisy labels
            warn(
                f"{found} with n_neighbors={k}, but {wider:.1%} with 5. Try more, or "
                "decision='soft'."
            )
