"""The loss of predicting rows by weights softmax(-distance), and its slopes, in one pass."""

import math
from typing import Any

from numpy import float32

from ..._utils.arrays import Array, as_rows
from ._launch import jit, launch

_SMOOTHING = 1e-3  # under the square root, which has no slope at 0
_FLOOR = 1e-3  # under a probability, so that a mislabelled row cannot pull without limit
_TAYLOR = tuple(float32(1 / math.factorial(k)) for k in range(6))  # of exp


def soft_losses(squared: Array, targets: Array, own: Array, weights: Array, classes: bool) -> Array:
    """Each row's weighted loss, as losses/_soft_neighbors.py defines it. `own` are their targets.

    In place, each squared distance becomes (d loss_i / dr_ij) / r_ij. It is infinite for a pair
    that is left out. Given a stack of matrices, the other arrays have a row for each.

    >>> import numpy as np
    >>> squared, y = np.float32([[np.inf, 1, 4], [1, np.inf, 2]]), np.float32([0, 1, 3])
    >>> r = np.sqrt(squared + 0.001)
    >>> P = np.exp(-r) / np.exp(-r).sum(axis=1, keepdims=True)
    >>> means = P @ y[:, None]
    >>> errors = means - y[:2, None]
    >>> np.allclose(soft_losses(squared, y, y[:2], np.ones(2, "f"), False), errors.T**2)
    True
    >>> np.allclose(squared, 2 * errors * P * (means - y) / r, atol=1e-5)
    True
    """
    losses = squared.min(axis=-1)  # at first, because Numba's minimum does not vectorise
    arrays = *as_rows(squared, targets), own.ravel(), weights.ravel(), classes, losses.ravel()
    launch(_soft_losses, own.size, 4 * targets.shape[-1], *arrays)
    return losses


@jit()
def _root(squared: Any) -> Any:
    return math.sqrt(abs(squared) + float32(_SMOOTHING))  # rounding can take it below zero


@jit()
def _decay(x: Any) -> Any:
    """exp(-x) for x >= 0, in a form that vectorises: a short series for exp(-x / 64), to the 64th.

    It is 0 from x = 30, which keeps slow subnormal numbers out of the matrix products.
    """
    c, r = _TAYLOR, min(x, float32(30)) * float32(-1 / 64)
    power = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * c[5]))))
    for _ in range(6):
        power *= power
    return power if x < float32(30) else float32(0)


@jit()
def _value(target: Any, own: Any, classes: bool) -> Any:
    return float32(target == own) if classes else target


@jit()
def _loss_and_slope(mean: Any, own: Any, classes: bool) -> tuple[Any, Any]:
    if classes:
        return -math.log(mean + float32(_FLOOR)), float32(-1) / (mean + float32(_FLOOR))
    return (mean - own) * (mean - own), float32(2) * (mean - own)


@jit(reorder=True)
def _soft_losses(
    start: int,
    stop: int,
    squared: Array,
    targets: Array,
    own: Array,
    weights: Array,
    classes: bool,
    losses: Array,
) -> None:
    for i in range(start, stop):
        row, shift, mine = squared[i], _root(losses[i]), own[i]
        theirs = targets[i * len(targets) // len(own)]
        total = weighted = float32(0)
        for j in range(len(row)):
            distance = _root(row[j])
            weight = _decay(distance - shift)
            total += weight
            weighted += weight * _value(theirs[j], mine, classes)
            row[j] = weight / distance
        mean = weighted / total
        loss, slope = _loss_and_slope(mean, mine, classes)
        losses[i], factor = weights[i] * loss, weights[i] * slope / total
        for j in range(len(row)):
            row[j] *= factor * (mean - _value(theirs[j], mine, classes))
