"""The energy of giving a query each class. `_decisions.energy.lowest_energy` states the formula.

Training rows are sorted by class: class c is rows bounds[c] to bounds[c + 1]. A row of weight w
stands for w copies. `peers` lists each row's nearest rows of its own class, itself among them,
and `radii` the squared distances to them, plus the margin.
"""

from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ._launch import jit, launch


def class_energies(queries: Array, left_out: Array, tables: list[Array], k: int) -> Array:
    """Three arrays of shape (queries, classes): the hinge, the sum of the squared distances to the
    targets, and the number of targets.

    Query q is judged without one copy of training row left_out[q], or with all if that is -1.
    """
    codes, weights, bounds, peers, radii = tables
    out = np.zeros((3, len(queries), len(bounds) - 1))
    work = len(codes) * (codes.shape[1] + len(bounds) * k)
    perimeters = radii.max(axis=1)  # no query invades a row from further off
    training = codes, weights, bounds, peers, radii, perimeters, k
    launch(_energies, len(queries), work, queries, left_out, training, out)
    return out


@jit(reorder=True)
def _squared_distances(query: Array, codes: Array, out: Array) -> None:
    for j in range(len(codes)):
        total = 0.0
        for column in range(len(query)):
            total += (np.float64(query[column]) - np.float64(codes[j, column])) ** 2
        out[j] = total


@jit(reorder=True)
def _hinge_sum(perimeter: float, distances: Array, copies: Array) -> float:
    total = 0.0
    for j in range(len(distances)):
        total += copies[j] * max(perimeter - distances[j], 0.0)
    return total


@jit()
def _next_nearest(distances: Array, first: int, last: int, previous: int) -> int:
    """The row in first..last that follows `previous` in order of distance, or -1."""
    floor = distances[previous] if previous >= 0 else -1.0
    best, lowest = -1, np.inf
    for j in range(first, last):
        if distances[j] < lowest and (
            distances[j] > floor or (distances[j] == floor and j > previous)
        ):
            best, lowest = j, distances[j]
    return best


@jit()
def _own_triples(
    distances: Array, copies: Array, first: int, last: int, k: int
) -> tuple[float, float, float]:
    """The hinge of the query's targets in rows first..last against all the other rows."""
    energy = pull = taken = 0.0
    target = _next_nearest(distances, first, last, -1)
    while target >= 0 and taken < k:
        share = min(copies[target], k - taken)
        perimeter = distances[target]
        energy += share * _hinge_sum(perimeter, distances[:first], copies[:first])
        energy += share * _hinge_sum(perimeter, distances[last:], copies[last:])
        pull += share * distances[target]
        taken += share
        target = _next_nearest(distances, first, last, target)
    return energy, pull, taken


@jit()
def _invasion(i: int, distance: float, copies: Array, peers: Array, radii: Array, k: int) -> float:
    """The hinge of training row i's targets against a query at `distance` from it."""
    energy = taken = 0.0
    for p in range(peers.shape[1]):
        peer = peers[i, p]
        if peer < 0 or taken >= k:
            break
        others = max(copies[peer] - 1, 0.0) if peer == i else copies[peer]
        share = min(others, k - taken)
        energy += share * max(radii[i, p] - distance, 0.0)
        taken += share
    return copies[i] * energy


@jit()
def _energies(
    start: int, stop: int, queries: Array, left_out: Array, training: tuple[Any, ...], out: Array
) -> None:
    codes, weights, bounds, peers, radii, perimeters, k = training
    n_classes = len(bounds) - 1
    distances, invaded = np.empty(len(codes)), np.empty(n_classes)
    for q in range(start, stop):
        _squared_distances(queries[q], codes, distances)
        copies = weights.copy()
        if left_out[q] >= 0:
            copies[left_out[q]] = max(copies[left_out[q]] - 1, 0.0)

        for c in range(n_classes):
            invaded[c] = 0.0
            for i in range(bounds[c], bounds[c + 1]):
                if distances[i] < perimeters[i]:
                    invaded[c] += _invasion(i, distances[i], copies, peers, radii, k)
        for c in range(n_classes):
            energy, out[1, q, c], out[2, q, c] = _own_triples(
                distances, copies, bounds[c], bounds[c + 1], k
            )
            for other in range(n_classes):
                if other != c:
                    energy += invaded[other]
            out[0, q, c] = energy
