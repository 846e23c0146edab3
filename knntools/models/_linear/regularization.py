"""Keep a linear encoder from overfitting, by a penalty whose strength is cross-validated.

The penalty is the group lasso (Yuan and Lin, 2006), with a group for each column of the input:

    strength sqrt(n) sum over the columns j of |w_j|,

where w_j holds the weights of column j. It silences the columns that do not earn their place.

Each fold trains on three quarters of the rows, under one strength after another, from weak to
strong. The best strength is the one whose soft vote has the least log loss on the other quarter.
If none does as well as the starting weights, as with a few rows of each class, those are kept.
"""

import math
from collections.abc import Callable

import numpy as np

from ... import kernels
from ..._decisions.soft_vote import calibrate_on_held_out
from ..._decisions.vote import vote_accuracy
from ..._training.rows import Rows
from ..._training.run import Run
from ..._utils.arrays import Array, random_ranks, sample_rows
from ..._utils.checks import warn
from ..._utils.sparse import is_sparse
from ...network import Network
from ...optimize import Objective, lbfgs

LINE_SEARCHES = 15  # for each strength, and then for the fit to all the rows
_STRENGTHS = 0.15, 0.5, 1.5, 4.5
_MOST_ROWS = 4000  # that the folds use
_SMOOTHING = 1e-3  # under the square root, which has no slope at 0


class GroupLasso:
    """For a linear `encoder` of the rows X. Its strength is 0 until `cross_validate` sets it.

    `weight` makes up for the size of the loss.
    """

    def __init__(self, encoder: Network, X: Rows, unit: float, weight: float = 1) -> None:
        self._encoder, self._X, self._unit, self._weight = encoder, X, unit, weight
        self.strength = 0.0
        self.prefers_start = False  # whether the folds did best with no training at all

    def added_to(self, objective: Objective, n_rows: int, share: float = 1) -> Objective:
        """For an objective that covers that `share` of `n_rows` training rows."""
        factor = share * self._weight * self.strength * math.sqrt(n_rows)

        def penalised(parameters: Array) -> tuple[float, Array]:
            value, gradient = objective(parameters)
            W = self._unit * self._encoder.layers[0][0]
            lengths = ((W * W).sum(axis=1, keepdims=True) + _SMOOTHING) ** 0.5
            gradient[: W.size] += (factor * self._unit * W / lengths).ravel()
            return value + factor * float(lengths.sum()), gradient

        return penalised if factor else objective

    def cross_validate(
        self, run: Run, objective: Callable[[Array], Objective], labels: Array, k: int
    ) -> tuple[float, ...]:
        """Choose the strength, and leave the encoder at the first fold's weights for it.

        `objective(rows)` is the plain loss on those rows. Returns the calibration of the soft vote,
        or nothing if the classes are too small to spare any row.
        """
        rows, folds = _folds(labels)
        if not folds:
            self.strength = _STRENGTHS[1]
            return ()
        device, parameters = kernels.active(), self._encoder.parameters
        X, y, objectives = self._X[rows], labels[rows], [objective(rows[~held]) for held in folds]

        def codes(weights: Array) -> Array:
            parameters[...] = weights
            return device.to_host(self._encoder.forward(X))

        def calibration(weights: Array) -> Array:
            pairs = zip(map(codes, weights), folds, strict=True)
            return np.mean([calibrate_on_held_out(Z, y, held) for Z, held in pairs], axis=0)

        state = device.xp.empty((2, len(folds), len(parameters)))
        state[...] = parameters
        start = state[0].copy()
        latest, best, losses = state[0], state[1], run.scores
        for step in run.steps("validation", len(_STRENGTHS), state):
            if losses and losses[-1] > min(losses):
                break
            self.strength = _STRENGTHS[step]
            for weights, plain, held in zip(latest, objectives, folds, strict=True):
                f = self.added_to(plain, int(np.sum(~held)))
                weights[...] = lbfgs(f, weights, LINE_SEARCHES, tol=1e-5, callback=_go_on).x
            losses.append(float(calibration(latest)[2]))
            if losses[-1] == min(losses):
                best[...] = latest
            parameters[...] = best[0]
            run.report("validation", losses[-1])

        self.strength = _STRENGTHS[len(losses) - 1 - losses[::-1].index(min(losses))]
        if not run.stopped:
            if calibration(start)[2] < min(losses):
                best, self.prefers_start = start, True
            _warn_if_worse_than_plain(device.to_host(X), list(map(codes, best)), y, folds, k)
        temperature, prior_share, _ = calibration(best)
        parameters[...] = best[0]
        return float(temperature), float(prior_share)


def _go_on(parameters: Array, value: float) -> bool:
    return False


def _folds(labels: Array) -> tuple[Array, list[Array]]:
    """Some rows, and masks of the ones to hold out. Few rows need several folds, and can afford it.

    The draws are always the same, so a linear fit needs no seed to be repeatable.
    """
    rows = sample_rows(len(labels), _MOST_ROWS)
    y, count = labels[rows], min(max(3000 // len(rows), 1), 4)
    ranks, can_spare = random_ranks(y, np.random.default_rng(0)), np.bincount(y)[y] > 2
    folds = [(ranks % 4 == fold) & can_spare for fold in range(count)]
    return rows, [held for held in folds if held.any()]


def _warn_if_worse_than_plain(
    X: Array, codes: list[Array], labels: Array, folds: list[Array], k: int
) -> None:
    # Standardising sparse columns would magnify the rarest.
    standardised = X if is_sparse(X) else X / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
    sizes = np.sum(folds, axis=1)

    def accuracy(spaces: list[Array], k: int) -> float:
        scores = [vote_accuracy(Z, labels, k, held) for Z, held in zip(spaces, folds, strict=True)]
        return float(np.average(scores, weights=sizes))

    learned, luck = accuracy(codes, k), max(0.01, 7.5 / sizes.sum())
    found = f"On held-out rows, a vote by the learned distance is right {learned:.1%} of the time"
    if (plain := accuracy([standardised] * len(folds), 5)) - learned > luck:
        warn(
            f"{found}, but 5-NN on the standardised columns {plain:.1%}. The soft decision, more "
            "n_components or TabularKNNClassifier may do better."
        )
    elif k < 5 and (wider := accuracy(codes, 5)) - learned > luck:  # a sign of noisy labels
        warn(f"{found} with n_neighbors={k}, but {wider:.1%} with 5. Try more, or decision='soft'.")
