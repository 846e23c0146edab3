"""Keep a few huge targets from deciding a regression, as they would under squared error.

Let r be the targets' distances from their mean. The reach t is the one at which the n rows' clipped
squares add up to log n rows' worth (Wang, Zheng, Zhou and Zhou, 2021):

    sum of min(r^2, t^2) = t^2 log n.

So fewer than log n rows lie beyond it, and none do unless they hold most of the variance. Training
limits those targets. Answers use them as they were, if that lowers Huber's loss on held-out rows.
"""

import math

import numpy as np

from ..._utils.arrays import Array
from ..._utils.checks import warn


def reach_of(targets: Array) -> float:
    distances = np.abs(targets - targets.mean())
    unit = distances.max() or 1.0  # the squares themselves could overflow
    squares, squared_reach = (distances / unit) ** 2, math.inf
    for _ in range(30):
        squared_reach = np.minimum(squares, squared_reach).sum() / math.log(len(targets))
    return float(unit * math.sqrt(squared_reach))


def within_reach(targets: Array, train: Array) -> Array:
    middle, reach = targets[train].mean(), reach_of(targets[train])
    return targets.clip(middle - reach, middle + reach)


def warn_of_a_cut_tail(targets: Array, limited: Array) -> None:
    """If the cut moves the mean enough to matter to someone who adds up the answers."""
    before, after = targets.mean(), limited.mean()
    if abs(before - after) > 0.1 * np.abs(targets - before).mean():
        warn(
            f"y has {np.count_nonzero(targets != limited)} value(s) so large that they would swamp "
            "the answers near them, and the columns do not predict them. Answers limit them, which "
            f"moves the mean from {before:.3g} to {after:.3g}. Allow for that in any total."
        )


def huber_losses(errors: Array, reach: float) -> Array:
    """Squares within the reach, and straight lines beyond it, in units of the reach squared."""
    sizes = np.abs(errors) / (reach or 1)
    return np.minimum(sizes, 1) * (2 * sizes - np.minimum(sizes, 1))
