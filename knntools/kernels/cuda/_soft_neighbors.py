"""The mean of the neighbours' targets under weights softmax(-distance), and its slopes."""

import math

from numpy import float32

from ..._utils.arrays import Array
from ..cpu import _soft_neighbors as cpu
from ._launch import LANES, cuda, from_cpu, kernel, launch, xp

_decay, _value = from_cpu(cpu._decay), from_cpu(cpu._value)


def soft_means(squared: Array, targets: Array, own: Array, classes: bool) -> Array:
    sums = xp.empty((2, len(own), LANES), squared.dtype)
    launch(_weigh, (LANES, len(own)), squared, squared.min(axis=1), targets, own, classes, sums)
    totals, weighted = sums.sum(axis=2)
    means = weighted / totals
    launch(_slopes, (len(targets), len(own)), squared, targets, own, classes, totals, means)
    return means


@kernel()
def _weigh(
    squared: Array, nearest: Array, targets: Array, own: Array, classes: bool, sums: Array
) -> None:
    """A warp for each row. Each lane leaves its part of the two sums, and weight / distance."""
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(own), ny):
        total = weighted = float32(0)
        shift = math.sqrt(nearest[i])
        for j in range(lane, len(targets), LANES):
            distance = math.sqrt(squared[i, j])
            weight = _decay(distance - shift)
            total += weight
            weighted += weight * _value(targets[j], own[i], classes)
            squared[i, j] = weight / distance
        sums[0, i, lane], sums[1, i, lane] = total, weighted


@kernel()
def _slopes(
    out: Array, targets: Array, own: Array, classes: bool, totals: Array, means: Array
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(own), ny):
        for j in range(x, len(targets), nx):
            out[i, j] *= (means[i] - _value(targets[j], own[i], classes)) / totals[i]
