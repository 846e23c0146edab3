"""The triple hinge, Eqs. 9 to 11 of Min et al. (2009), with a warp for each row.

Many rows push on one impostor at once. Floats would then be summed in a different order on each
run, so the forces are summed as 64-bit integers, in units as small as cannot overflow.
"""

import math
from typing import Any

import numpy as np
from numpy import float32, int32, int64

from ..._utils.arrays import Array
from ..cpu import _hinge as cpu
from ._launch import LANES, cuda, from_cpu, helper, kernel, launch, xp

_squared_distance = from_cpu(cpu._squared_distance)


def triple_hinge(
    codes: Array, targets: Array, impostors: Array, starts: Array, pull: float
) -> tuple[float, Array]:
    codes = xp.ascontiguousarray(codes)
    (n, width), real = codes.shape, codes.dtype.type
    distances, losses = xp.zeros(targets.shape, real), xp.empty((n, LANES), real)
    pulls, pushes = xp.zeros(targets.shape, int32), xp.zeros(impostors.shape, int32)
    triples = codes, targets, impostors, starts, pulls, pushes
    launch(_measure_targets, targets.shape, codes, targets, distances)
    launch(_count_violations, (LANES, n), *triples, distances, losses)

    value = float(losses.sum(dtype=np.float64) + pull * distances.sum(dtype=np.float64))
    if not math.isfinite(value):  # codes that overflow must not pass for a loss of zero
        return math.inf, xp.zeros_like(codes)
    weight = 2 * int(pulls.sum(dtype=int64)) + pull * targets.size
    bound = 2 * weight * float((codes.max(axis=0) - codes.min(axis=0)).max())
    scale = 2.0 ** min(62 - math.frexp(bound)[1], np.finfo(real).maxexp - 2)
    sums = xp.zeros(codes.shape, int64)
    if bound:
        launch(_add_differences, (width, n), *triples, real(pull), real(scale), sums)
    return value, (sums * (2 / scale)).astype(real)


@kernel()
def _measure_targets(codes: Array, targets: Array, distances: Array) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for t in range(y, targets.shape[1], ny):
        for i in range(x, targets.shape[0], nx):
            if targets[i, t] >= 0:
                distances[i, t] = _squared_distance(codes, i, targets[i, t])


@kernel()
def _count_violations(
    codes: Array,
    targets: Array,
    impostors: Array,
    starts: Array,
    pulls: Array,
    pushes: Array,
    distances: Array,
    losses: Array,
) -> None:
    """The number of violated triples that each target and impostor is in, and each lane's loss."""
    (lane, y), (_, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(codes), ny):
        loss = float32(0)
        for s in range(starts[i] + lane, starts[i + 1], LANES):
            if impostors[s] < 0:
                continue
            distance = _squared_distance(codes, i, impostors[s])
            for t in range(targets.shape[1]):
                perimeter = float32(1) + distances[i, t]
                if targets[i, t] >= 0 and distance < perimeter:
                    loss += perimeter - distance
                    pushes[s] += 1
                    cuda.atomic.add(pulls, (i, t), 1)
        losses[i, lane] = loss


@helper
def _pull(codes: Array, i: int, j: int, column: int, weight: Any, scale: Any, sums: Array) -> Any:
    """Give row j its half of the force between two rows, and return row i's."""
    force = int64((codes[i, column] - codes[j, column]) * scale * weight)
    cuda.atomic.add(sums, (j, column), -force)
    return force


@kernel()
def _add_differences(
    codes: Array,
    targets: Array,
    impostors: Array,
    starts: Array,
    pulls: Array,
    pushes: Array,
    pull: Any,
    scale: Any,
    sums: Array,
) -> None:
    (x, y), (nx, ny) = cuda.grid(2), cuda.gridsize(2)
    for i in range(y, len(codes), ny):
        for column in range(x, codes.shape[1], nx):
            own = int64(0)
            for t in range(targets.shape[1]):
                weight = pull + float32(pulls[i, t])
                if targets[i, t] >= 0 and weight > float32(0):
                    own += _pull(codes, i, targets[i, t], column, weight, scale, sums)
            for s in range(starts[i], starts[i + 1]):
                if pushes[s]:
                    own += _pull(codes, i, impostors[s], column, -float32(pushes[s]), scale, sums)
            cuda.atomic.add(sums, (i, column), own)
