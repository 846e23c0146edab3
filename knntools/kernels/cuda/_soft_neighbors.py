"""The loss of predicting rows by weights softmax(-distance), and its slopes."""

from numpy import float32

from ..._utils.arrays import Array, as_rows
from ..cpu import _soft_neighbors as cpu
from ._launch import LANES, cuda, from_cpu, kernel, launch, xp

_root, _decay, _value = from_cpu(cpu._root), from_cpu(cpu._decay), from_cpu(cpu._value)
_loss_and_slope = from_cpu(cpu._loss_and_slope)


def soft_losses(squared: Array, targets: Array, own: Array, weights: Array, classes: bool) -> Array:
    sums, losses = xp.empty((2, own.size, LANES), squared.dtype), squared.min(axis=-1)
    known = *as_rows(squared, targets), own.ravel(), classes, sums, losses.ravel()
    launch(_weigh, (LANES, own.size), *known)
    launch(_slopes, (LANES, own.size), *known, weights.ravel())
    return losses


@kernel()
def _weigh(
    squared: Array, targets: Array, own: Array, classes: bool, sums: Array, nearest: Array
) -> None:
    """A warp for each row. Each lane leaves its part of the two sums, and weight / distance."""
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(own), ny):
        batch = i * len(targets) // len(own)
        total = weighted = float32(0)
        shift = _root(nearest[i])
        for j in range(lane, targets.shape[1], LANES):
            distance = _root(squared[i, j])
            weight = _decay(distance - shift)
            total += weight
            weighted += weight * _value(targets[batch, j], own[i], classes)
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
        batch = i * len(targets) // len(own)
        total = weighted = float32(0)
        for part in range(LANES):
            total += sums[0, i, part]
            weighted += sums[1, i, part]
        mean = weighted / total
        loss, slope = _loss_and_slope(mean, own[i], classes)
        if lane == 0:
            losses[i] = weights[i] * loss
        for j in range(lane, targets.shape[1], LANES):
            out[i, j] *= (
                weights[i] * slope / total * (mean - _value(targets[batch, j], own[i], classes))
            )
