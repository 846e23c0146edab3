"""The triple hinge, Eqs. 9 to 11 of Min et al. (2009), without a list of the triples."""

from typing import Any

import numpy as np

from ..._utils.arrays import Array, ceil_div
from ._launch import jit, launch

# Codes are padded to a multiple of this width, so that vectorised loops leave no scalar remainder.
_LANES = 32

Triples = tuple[Array, Array, Array]  # the targets, the impostors and their starts
# Each row's loss, and the number of violated triples that each target and impostor is in.
Tally = tuple[Array, Array, Array]


def triple_hinge(
    codes: Array, targets: Array, impostors: Array, starts: Array, pull: float
) -> tuple[float, Array]:
    """The hinge, plus `pull` times the squared distances to the targets; and the gradient.

    Row i's impostors are impostors[starts[i] : starts[i + 1]]. Indices are not checked; negative
    ones are skipped.
    """
    n, width = codes.shape
    padded = np.zeros((n, ceil_div(width, _LANES) * _LANES), dtype=codes.dtype)
    padded[:, :width] = codes
    losses = np.zeros(n)
    pulls = np.zeros(targets.shape, dtype=np.int32)
    pushes = np.zeros(impostors.shape, dtype=np.int32)
    gradient = np.zeros_like(padded)

    work = (targets.shape[1] + len(impostors) // n) * padded.shape[1]
    triples, tally = (targets, impostors, starts), (losses, pulls, pushes)
    shared = padded, triples, codes.dtype.type(pull), tally
    launch(_count_violations, n, work, *shared)
    launch(_add_differences, n, work, *shared, gradient, in_order=True)
    return float(losses.sum()), np.ascontiguousarray(gradient[:, :width])


@jit(reorder=True)
def _squared_distance(codes: Array, i: int, j: int) -> Any:
    total = np.float32(0)  # widens if the codes are float64
    for column in range(codes.shape[1]):
        difference = codes[i, column] - codes[j, column]
        total += difference * difference
    return total


@jit(reorder=True)
def _violations(perimeter: Any, distances: Array, pushes: Array) -> tuple[Any, int]:
    """The hinge of one target against all the impostors, and how many of them violate it."""
    loss, count = np.float32(0), 0
    for s in range(len(distances)):
        inside = distances[s] < perimeter
        loss += max(perimeter - distances[s], np.float32(0))
        pushes[s] += inside
        count += inside
    return loss, count


@jit()
def _hinge_in_order(perimeter: Any, distances: Array) -> Any:
    """For LMNN's float64. Its lists hold harmless impostors, and a resumed fit lists other ones.

    They would change how a vectorised sum is rounded, but they cannot change this one.
    """
    loss = 0.0
    for distance in distances:
        loss += max(perimeter - distance, 0.0)
    return loss


@jit()
def _count_violations(
    start: int, stop: int, codes: Array, triples: Triples, pull: Any, tally: Tally
) -> None:
    (targets, impostors, starts), (losses, pulls, pushes) = triples, tally
    for i in range(start, stop):
        others, counts = impostors[starts[i] : starts[i + 1]], pushes[starts[i] : starts[i + 1]]
        distances, nearest = np.empty(len(others), dtype=codes.dtype), np.inf
        for s in range(len(others)):
            distances[s] = _squared_distance(codes, i, others[s]) if others[s] >= 0 else np.inf
            nearest = min(nearest, distances[s])
        for t in range(targets.shape[1]):
            if targets[i, t] >= 0:
                distance = _squared_distance(codes, i, targets[i, t])
                perimeter = np.float32(1) + distance
                # Codes that overflow must not pass for a loss of zero.
                losses[i] += pull * distance if distance < np.inf else np.inf
                if nearest < perimeter < np.inf:
                    loss, pulls[i, t] = _violations(perimeter, distances, counts)
                    is_double = codes.itemsize == 8
                    losses[i] += _hinge_in_order(perimeter, distances) if is_double else loss


@jit()
def _add_pair(codes: Array, i: int, j: int, weight: Any, gradient: Array) -> None:
    """Add the gradient of weight * d(i, j)."""
    for column in range(codes.shape[1]):
        force = (weight + weight) * (codes[i, column] - codes[j, column])
        gradient[i, column] += force
        gradient[j, column] -= force


@jit()
def _add_differences(
    start: int, stop: int, codes: Array, triples: Triples, pull: Any, tally: Tally, gradient: Array
) -> None:
    (targets, impostors, starts), (losses, pulls, pushes) = triples, tally
    for i in range(start, stop):
        if losses[i] == 0:
            continue
        for t in range(targets.shape[1]):
            if targets[i, t] >= 0 and (pull or pulls[i, t]):
                _add_pair(codes, i, targets[i, t], pull + np.float32(pulls[i, t]), gradient)
        for s in range(starts[i], starts[i + 1]):
            if pushes[s]:
                _add_pair(codes, i, impostors[s], np.float32(-pushes[s]), gradient)
