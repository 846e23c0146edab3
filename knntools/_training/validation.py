"""Judge a fit on rows that it does not train on. Every learner does that with these parts.

folds.py picks the rows, and `EarlyStopping` says when to stop. `Validation` scores codes on the
folds. Its `Verdict` calibrates the answers, and says whether the unlearned distance does better.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from .._decisions.calibration import Calibration
from .._decisions.conformal import effective_size, least_chances
from .._decisions.quiz import Quiz, make_voters
from .._decisions.soft_vote import calibrate_soft_vote
from .._decisions.vote import vote_accuracy
from .._utils.arrays import Array, Matrix, are_classes, sample_rows
from .._utils.sparse import is_sparse
from ..neighbors._index import FixedIndex
from .folds import held_out_folds
from .rows import room_for

_MOST_ASKED = 3000  # held-out rows, over all the folds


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

    def is_out_of_patience(self, patience: int, grace: int = 0, slack: float = 0) -> bool:
        """Whether that many losses have followed the least, not counting the first `grace`.

        A loss within the share `slack` of the least counts as the least.
        """
        least = min(self.losses, default=0)
        are_least = np.less_equal(self.losses, least + slack * abs(least))
        until_least = int(are_least.argmax()) + 1 if self.losses else 0
        return len(self.losses) >= max(until_least, grace) + patience


class Verdict(NamedTuple):
    """What the held-out rows showed. It is plain numbers, so that a checkpoint can hold it."""

    calibration: Sequence[float] = ()  # the temperature and the prior share
    conformal: Sequence[float] = ()  # as _decisions/conformal.py gives it
    best_unlearned: int = 0  # of those that were tried
    prefers_unlearned: bool = False


class Validation(NamedTuple):
    """Some `rows`, with their targets, weights and groups. Each fold is answered by the rest.

    The folds are positions in `rows`. `codes` are, for each fold, the codes of all these rows.
    """

    rows: Array
    targets: Array
    weights: Array
    groups: Array | None
    folds: list[Array]

    @classmethod
    def of(
        cls,
        targets: Array,
        weights: Array,
        groups: Array | None,
        count: int,
        one_in: float,
        rng: np.random.Generator,
        most: int | None = None,
    ) -> Self:
        """Of all the rows that have those targets, or of a sample of `most`."""
        rows = sample_rows(len(targets), most or len(targets))
        groups = None if groups is None else groups[rows]
        folds = held_out_folds(targets[rows], count, one_in, rng, groups)
        return cls(rows, targets[rows], weights[rows], groups, folds)

    def training_rows(self, fold: int = 0) -> Array:
        return np.delete(self.rows, self.folds[fold])

    @property
    def asked(self) -> list[Array]:
        """As much of each fold as is worth scoring."""
        return [held[: _MOST_ASKED // len(self.folds) + 1] for held in self.folds]

    @property
    def counts(self) -> Array:
        return self.weights[np.concatenate(self.asked)]

    @property
    def size(self) -> float:
        """How many independent rows are asked."""
        asked = np.concatenate(self.asked)
        return effective_size(self.counts, asked if self.groups is None else self.groups[asked])

    def accuracy(self, codes: Array, k: int) -> float:
        """On the first fold."""
        return vote_accuracy(codes, self.targets, k, self.folds[0])

    def quizzes(
        self, codes: Callable[[int, Array], Matrix], metric: str = "euclidean", most: int = 0
    ) -> list[Quiz]:
        """`codes(fold, positions)` gives codes. If `most` is given, only so many rows vote."""
        found = []
        for fold, (held, asked) in enumerate(zip(self.folds, self.asked, strict=True)):
            rest = np.delete(np.arange(len(self.rows)), held)
            rest = rest[sample_rows(len(rest), most or len(rest))]
            index = FixedIndex(codes(fold, rest), metric)
            voters = make_voters(index, self.weights[rest], self.targets[rest])
            known = self.targets[asked], self.weights[asked]
            found.append(Quiz(voters, codes(fold, asked), np.full(len(asked), -1), *known))
        return found

    def calibration(self, codes: list[Array]) -> Calibration:
        return self._calibrated(self.quizzes(lambda fold, rows: codes[fold][rows]))

    def verdict(self, learned: Calibration) -> Verdict:
        """`learned` is from these folds. For numbers, the caller must add the `conformal` table."""
        calibration, chances = learned[:2], []
        if are_classes(self.targets):
            chances = least_chances(learned.losses, self.counts, self.size).tolist()
        return Verdict(calibration, chances)

    def compare(
        self, learned: Calibration, X: Matrix, train: Array, unlearned: list[Callable[..., Matrix]]
    ) -> tuple[int, bool]:
        """Which of the functions `unlearned` scales the rows X[train] best, and whether it wins."""
        most = max(room_for(X) // 16 * X.shape[0] // max(X.size, 1), 2000)
        metric = "cosine" if is_sparse(X) else "euclidean"

        def calibration(scale: Callable[..., Matrix]) -> Calibration:
            quizzes = self.quizzes(lambda _, rows: scale(X[train[self.rows[rows]]]), metric, most)
            return self._calibrated(quizzes)

        plain = list(map(calibration, unlearned))
        best = int(np.argmin([each.loss for each in plain]))
        # The folds understate a learner, whose last fit has more rows. So it wins a near tie, and
        # the fewer the rows, the more standard errors count as near.
        doubt = min(0.5 + 100 / self.size, 2.5)
        gains = learned.losses - plain[best].losses
        gain = np.average(gains, 0, self.counts)
        error = np.sqrt(np.average((gains - gain) ** 2, 0, self.counts) / self.size)
        return best, bool(gain > doubt * error + 1e-9)

    def _calibrated(self, quizzes: list[Quiz]) -> Calibration:
        return calibrate_soft_vote(quizzes, self.least_share)

    @property
    def least_share(self) -> float:
        """So many rows cannot show that mistakes are rarer than one in as many."""
        return 1 / (self.size + 1)
