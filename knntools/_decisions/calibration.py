"""Fit how fast a neighbour's weight falls with its distance, on rows whose answers are known.

A neighbour at the distance r has a weight in proportion to exp(-r / T). For classes, a share s of
the whole then goes to the classes in proportion to their sizes, so that none is impossible. The
temperature T and that share are the ones with the least loss: log loss, or squared error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import kernels
from .._utils.arrays import Array

PRIOR_SHARES = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.3])


class Calibration(NamedTuple):
    temperature: float
    prior_share: float
    loss: float  # the mean, on the rows to which it was fitted


def calibrate(
    losses_at: Callable[[float, Array], Array],
    temperatures: Array,
    prior_shares: Array = PRIOR_SHARES,
    tolerance: float = 1e-9,
) -> Calibration:
    """`losses_at(temperature, prior_shares)` is the mean loss under each of those shares.

    Of the temperatures within `tolerance` of the least loss, the highest is the most cautious.
    """
    found = kernels.host().in_order(lambda T: losses_at(T, prior_shares), temperatures.tolist())
    table = np.array(list(found))
    best = np.flatnonzero(table.min(axis=1) <= table.min() + tolerance)[-1]
    share = prior_shares[table[best].argmin()]
    return Calibration(float(temperatures[best]), float(share), float(table[best].min()))


def log_losses(votes: Array, priors: Array, shares: Array, counts: Array | None = None) -> Array:
    """The mean under each share, given the votes and the priors of the rows' true classes."""
    chances = (1 - shares[:, None]) * votes + shares[:, None] * priors
    return np.average(-np.log(chances), axis=1, weights=counts)
