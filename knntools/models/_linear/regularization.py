"""Keep a linear encoder from overfitting, by a penalty whose strength is cross-validated.

The penalty is the group lasso (Yuan and Lin, 2006), with a group for each column of the input:

    strength sqrt(n) sum over the columns j of |w_j|,

where w_j holds the weights of column j. It silences the columns that do not earn their place.

Each fold trains on three quarters of the rows, under one strength after another, from none to
strong. The best strength is the one whose soft vote has the least log loss on the other quarter.
If none does as well as the starting weights, as with a few rows of each class, those are kept.
The same folds calibrate the answers, and may show that the unlearned distance does better.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from ... import kernels
from ..._decisions.calibration import Calibration
from ..._prepare import Prepared
from ..._prepare.unlearned import judge
from ..._training.rows import Rows
from ..._training.run import Run
from ..._training.validation import EarlyStopping, Validation, Verdict
from ..._utils.arrays import Array
from ...network import Network
from ...optimize import Objective, lbfgs

LINE_SEARCHES = 15  # for each strength, and then for the fit to all the rows
_STRENGTHS = 0, 0.15, 0.5, 1.5, 4.5
_MOST_ROWS = 4000  # that the folds use
_SMOOTHING = 1e-3  # under the square root, which has no slope at 0

OnRows = Callable[[Array], Objective]  # the plain loss on some of the training rows


class GroupLasso:
    """For a linear `encoder` of the rows X. Its strength is 0 until `cross_validate` sets it.

    `weight` makes up for the size of the loss.
    """

    def __init__(self, encoder: Network, X: Rows, unit: float, weight: float = 1) -> None:
        self.encoder, self.X, self._unit, self._weight = encoder, X, unit, weight
        self.strength = 0.0
        self.prefers_start = False  # whether the folds did best with no training at all

    def added_to(self, objective: Objective, n_rows: int, share: float = 1) -> Objective:
        """For an objective that covers that `share` of `n_rows` training rows."""
        factor = share * self._weight * self.strength * math.sqrt(n_rows)

        def penalised(parameters: Array) -> tuple[float, Array]:
            value, gradient = objective(parameters)
            W = self._unit * self.encoder.layers[0][0]
            lengths = ((W * W).sum(axis=1, keepdims=True) + _SMOOTHING) ** 0.5
            gradient[: W.size] += (factor * self._unit * W / lengths).ravel()
            return value + factor * float(lengths.sum()), gradient

        return penalised if factor else objective

    def cross_validate(self, run: Run, objective: OnRows, data: Prepared) -> Verdict:
        """Choose the strength, and leave the encoder at the first fold's weights for it."""
        if not (validation := _folds(data)).folds:  # no class can spare a row
            self.strength = _STRENGTHS[2]
            return Verdict()
        device, parameters, count = kernels.active(), self.encoder.parameters, len(validation.folds)
        trains = [validation.training_rows(fold) for fold in range(count)]
        objectives = [objective(train) for train in trains]
        calibration = partial(_calibration, validation, self.encoder, self.X[validation.rows])

        start = device.xp.stack([parameters] * count)
        latest, best = state = device.xp.stack([start, start])
        stopping = EarlyStopping(losses := run.notes.setdefault("losses", []), best)
        for step in run.steps("validation", len(_STRENGTHS), state):
            self.strength = _STRENGTHS[step]
            for weights, plain, train in zip(latest, objectives, trains, strict=True):
                f = self.added_to(plain, len(train))
                weights[...] = lbfgs(f, weights, LINE_SEARCHES, tol=1e-5).x
            stopping.record(calibration(latest).loss, latest)
            parameters[...] = best[0]
            run.report("validation", losses[-1])
            # Too weak a penalty may show no gain over none, although a stronger one would.
            if stopping.is_out_of_patience(1, grace=2):
                run.finish_stage()

        self.strength = _STRENGTHS[np.flatnonzero(np.equal(losses, min(losses)))[-1]]
        learned = calibration(best)
        if not run.stopped and (untrained := calibration(start)).loss < learned.loss:
            learned, best, self.prefers_start = untrained, start, True
        parameters[...] = best[0]
        verdict = judge(data, validation, learned)
        return verdict._replace(prefers_unlearned=False) if run.stopped else verdict


def only_calibrate(
    encoder: Network, X: Rows, objective: OnRows, data: Prepared, max_iter: int, tol: float
) -> Verdict:
    """For the paper's objective: fit it on each fold, and put the encoder back at its start."""
    if not (validation := _folds(data)).folds:
        return Verdict()
    start, folds = encoder.parameters.copy(), range(len(validation.folds))
    fits = [
        lbfgs(objective(validation.training_rows(f)), start, max_iter, tol=tol).x for f in folds
    ]
    encoder.parameters[...] = start
    return validation.verdict(_calibration(validation, encoder, X[validation.rows], fits))


def _folds(data: Prepared) -> Validation:
    """Few rows need several folds, and can afford them.

    The draws are always the same, so that a linear fit needs no seed to be repeatable.
    """
    count = min(max(3000 // len(data.train), 1), 4) if data.groups is None else 4
    return data.validation(count, 4, np.random.default_rng(0), _MOST_ROWS)


def _calibration(
    validation: Validation, encoder: Network, X: Array, weights_of_folds: Iterable[Array]
) -> Calibration:
    networks = (Network(encoder.sizes, parameters=w) for w in weights_of_folds)
    return validation.calibration([kernels.active().to_host(n.forward(X)) for n in networks])
