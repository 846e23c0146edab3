"""The mean of the neighbours' targets under weights softmax(-distance), and its slopes."""

import math
from typing import Any

import numpy as np
from numpy import float32

from ..._utils.arrays import Array
from ._launch import jit, launch

_TAYLOR = tuple(float32(1 / math.factorial(k)) for k in range(6))  # of exp


def soft_means(squared: Array, targets: Array, own: Array, classes: bool) -> Array:
    """m_i, the sum over j of P_ij v_ij, where P_i = softmax(-r_i) and r = sqrt(squared).

    v_ij is targets[j] or, for `classes`, whether that equals own[i]. In place, `squared` becomes
    (dm_i / dr_ij) / r_ij. It must be positive, and is infinite for a pair that is left out.
    """
    means, nearest = np.empty_like(own), squared.min(axis=1)  # Numba's minimum does not vectorise
    launch(_soft_means, len(own), 4 * len(targets), squared, nearest, targets, own, classes, means)
    return means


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


@jit(reorder=True)
def _soft_means(
    start: int,
    stop: int,
    squared: Array,
    nearest: Array,
    targets: Array,
    own: Array,
    classes: bool,
    means: Array,
) -> None:
    for i in range(start, stop):
        row, shift, mine = squared[i], np.sqrt(nearest[i]), own[i]
        total = weighted = float32(0)
        for j in range(len(row)):
            distance = np.sqrt(row[j])
            weight = _decay(distance - shift)
            total += weight
            weighted += weight * _value(targets[j], mine, classes)
            row[j] = weight / distance
        means[i] = mean = weighted / total
        share = float32(1) / total
        for j in range(len(row)):
            row[j] *= share * (mean - _value(targets[j], mine, classes))
