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
from ..._training.rows import Rows
from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation
from ..._utils.arrays import Array, sample_rows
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
        or nothing if no class can spare a row.
        """
        # Few rows need several folds, and can afford them. The draws are always the same, so that
        # a linear fit needs no seed to be repeatable.
        rows = sample_rows(len(labels), _MOST_ROWS)
        count = min(max(3000 // len(rows), 1), 4)
        validation = Validation.of(rows, labels, count, 4, np.random.default_rng(0))
        if not validation.folds:
            self.strength = _STRENGTHS[1]
            return ()
        device, parameters, X = kernels.active(), self._encoder.parameters, self._X[rows]
        trains = [validation.training_rows(fold) for fold in range(count)]
        objectives = [objective(train) for train in trains]

        def codes(weights_of_folds: Array) -> list[Array]:
            networks = (Network(self._encoder.sizes, parameters=w) for w in weights_of_folds)
            return [device.to_host(network.forward(X)) for network in networks]

        start = device.xp.stack([parameters] * count)
        latest, best = state = device.xp.stack([start, start])
        stopping = EarlyStopping(losses := run.notes.setdefault("losses", []), best)
        for step in run.steps("validation", len(_STRENGTHS), state):
            self.strength = _STRENGTHS[step]
            for weights, plain, train in zip(latest, objectives, trains, strict=True):
                f = self.added_to(plain, len(train))
                weights[...] = lbfgs(f, weights, LINE_SEARCHES, tol=1e-5).x
            stopping.record(validation.calibration(codes(latest)).loss, latest)
            parameters[...] = best[0]
            run.report("validation", losses[-1])
            if stopping.is_out_of_patience(1):
                run.finish_stage()

        self.strength = _STRENGTHS[np.flatnonzero(np.equal(losses, min(losses)))[-1]]
        if not run.stopped:
            if validation.calibration(codes(start)).loss < min(losses):
                best, self.prefers_start = start, True
            advice = "The soft decision, more n_components or TabularKNNClassifier may do better."
            validation.warn_if_worse_than_plain(codes(best), self._X, k, advice)
        parameters[...] = best[0]
        return validation.calibration(codes(best))[:2]
