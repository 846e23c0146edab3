"""The loss of predicting rows by weights softmax(-distance), and its slopes."""

from numpy import float32

from ..._utils.arrays import Array
from ..cpu import _soft_neighbors as cpu
from ._launch import LANES, cuda, from_cpu, kernel, launch, xp

_root, _decay, _value = from_cpu(cpu._root), from_cpu(cpu._decay), from_cpu(cpu._value)
_loss_and_slope = from_cpu(cpu._loss_and_slope)


def soft_losses(squared: Array, targets: Array, own: Array, weights: Array, classes: bool) -> Array:
    sums, losses = xp.empty((2, len(own), LANES), squared.dtype), squared.min(axis=1)
    threads, known = (LANES, len(own)), (squared, targets, own, classes, sums, losses)
    launch(_weigh, threads, *known)
    launch(_slopes, threads, *known, weights)
    return losses


@kernel()
def _weigh(
    squared: Array, targets: Array, own: Array, classes: bool, sums: Array, nearest: Array
) -> None:
    """A warp for each row. Each lane leaves its part of the two sums, and weight / distance."""
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(own), ny):
        total = weighted = float32(0)
        shift = _root(nearest[i])
        for j in range(lane, len(targets), LANES):
            distance = _root(squared[i, j])
            weight = _decay(distance - shift)
            total += weight
            weighted += weight * _value(targets[j], own[i], classes)
            squared[i, j] = weight / distance
        sums[0, i, lane], sums[1, i, lane] = total, weighted


@kernel()
def _slopes(
    out: Array,
    targets: Array,
    own: Array,
    classes: bool,
    sums: Array,
    losses: Array,
    weights: Array,
) -> None:
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(own), ny):
        total = weighted = float32(0)
        for part in range(LANES):
            total += sums[0, i, part]
            weighted += sums[1, i, part]
        mean = weighted / total
        loss, slope = _loss_and_slope(mean, own[i], classes)
        if lane == 0:
            losses[i] = weights[i] * loss
        for j in range(lane, len(targets), LANES):
            out[i, j] *= weights[i] * slope / total * (mean - _value(targets[j], own[i], classes))
