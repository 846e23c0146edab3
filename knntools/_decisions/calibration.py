"""Fit how fast a neighbour's weight falls with its distance, on rows whose answers are known.

A neighbour at the distance r has a weight in proportion to exp(-r / T). For classes, a share s of
the whole then goes to the classes in proportion to their sizes, so that none is impossible. The
temperature T and that share are the ones with the least loss: log loss, or squared error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array, are_classes

_PRIOR_SHARES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9])


class Calibration(NamedTuple):
    temperature: float
    prior_share: float
    loss: float  # the mean, on the rows to which it was fitted
    losses: Array  # of each of those rows


def prior_shares(least: float) -> Array:
    """Those to try."""
    return _PRIOR_SHARES[np.searchsorted(_PRIOR_SHARES, min(least, 0.1)) :]


def calibrate(
    answers_at: Callable[[float], Array],
    temperatures: Array,
    shares: Array,
    truth: Array,
    priors: Array,
    counts: Array,
    tolerance: float = 1e-9,
) -> Calibration:
    """`answers_at(temperature)` gives the vote for each row's true class, or its predicted number.

    `priors` are those of the true classes, and `counts` the rows' sample weights. Of temperatures
    within `tolerance` of the least loss, the highest is the most cautious.
    """

    def at(temperature: float) -> Calibration:
        answers = answers_at(temperature)
        if not are_classes(truth):
            errors = (answers - truth) ** 2
            return Calibration(temperature, 0.0, float(np.average(errors, 0, counts)), errors)
        losses = -np.log((1 - shares[:, None]) * answers + shares[:, None] * priors)
        best = int((means := np.average(losses, 1, counts)).argmin())
        return Calibration(temperature, float(shares[best]), float(means[best]), losses[best])

    found = list(kernels.host().in_order(at, temperatures.tolist()))
    least = min(each.loss for each in found)
    return [each for each in found if each.loss <= least + tolerance][-1]
