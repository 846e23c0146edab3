"""Learn from rows without labels, by virtual adversarial training (Miyato et al., 2018).

A row's soft vote among the labelled rows should stay the same when the row is moved a little, in
the direction that changes the vote most. That needs no label, and it pushes the borders between
classes out of the places where rows are dense.
"""

from functools import partial

import numpy as np

from ... import kernels
from ..._utils.arrays import Array
from ...losses._vote_divergence import class_chances, vote_divergence
from ...network import Network, backpropagation
from ...optimize import Objective
from .adversarial import unit_rows

_PROBE = 0.01  # the first, random move, as a share of the real one


def with_unlabeled(
    objective: Objective,
    network: Network,
    unlabeled: Array,
    X: Array,
    labels: Array,
    distance: float,
    rng: np.random.Generator,
) -> Objective:
    """`objective`, plus the change in the votes of the `unlabeled` rows as they move by `distance`.

    The voters are the rows X. Their codes, and the votes to keep, are those of the present weights.
    """
    codes = network.forward(X)
    wanted = class_chances(network.forward(unlabeled), codes, labels)
    change = partial(vote_divergence, codes=codes, labels=labels, wanted=wanted)

    # The change has no slope at the row itself. A step aside, its slope points the steepest way.
    noise = kernels.active().to_device(rng.standard_normal(unlabeled.shape, np.float32))
    _, slopes = change(network.forward(unlabeled + _PROBE * distance * unit_rows(noise)))
    moved = unlabeled + distance * unit_rows(network.input_gradient(unit_rows(slopes)))
    penalty = backpropagation(network, moved, change)

    def both(parameters: Array) -> tuple[float, Array]:
        (value, gradient), (extra, extra_gradient) = objective(parameters), penalty(parameters)
        gradient += extra_gradient
        return value + extra, gradient

    return both
