"""From the distances to a record's candidates, to the probability that each is the same thing.

A candidate's odds against "none of these" are log-linear in four numbers: its squared distance;
that of the furthest candidate, which shows how crowded that part of the list is; the log of their
ratio; and 1.

Between two lists that pair one to one, the candidates compete, and share a probability of at most
1. A candidate also loses if another record has a better claim to it. Within one list there may be
many copies, so each candidate stands alone.
"""

import numpy as np

from ..._utils.arrays import Array

_WORST_CLAIM = 4.0
_MOST_SHARED = 0.4  # of the likely matches, if the lists pair one to one


def with_claims(squared: Array, others: Array) -> Array:
    """The squared distances, raised where other records want the same candidate more."""
    least = np.full(others.max() + 1, np.inf)
    np.minimum.at(least, others, squared)
    behind = squared - least[others]
    totals = np.bincount(others.ravel(), np.exp(-behind).ravel())
    return squared + np.minimum(behind + np.log(totals[others]), _WORST_CLAIM)


def best_first(
    squared: Array, others: Array, unit: float, slopes: Array, compete: bool, are_telling: Array
) -> tuple[Array, Array]:
    """The probabilities and their candidates, given the nearest first. `slopes` has both modes'."""
    found = probabilities(squared, unit, slopes[int(compete)], compete, are_telling)
    likely = others[found[:, 0] > 0.5, 0]
    # Many orders may name one product, and then no claim rules out another.
    if not compete or np.sum(np.bincount(likely)[likely] > 1) > _MOST_SHARED * len(likely):
        return found, others
    order = np.argsort(squared := with_claims(squared, others), axis=1, kind="stable")
    squared, others = (np.take_along_axis(each, order, 1) for each in (squared, others))
    return probabilities(squared, unit, slopes[1], compete, are_telling), others


def features(squared: Array, unit: float) -> Array:
    x = squared / unit
    # A short list has no candidates far enough to show the crowding.
    furthest = x.max(axis=1, keepdims=True).clip(min=1 - x.shape[1] / 10)
    return np.stack(
        np.broadcast_arrays(x, np.log((x + 1e-12) / (furthest + 1e-6)), furthest, 1.0), axis=-1
    )


def probabilities(
    squared: Array, unit: float, slopes: Array, compete: bool, are_telling: Array
) -> Array:
    """For candidates that come nearest first. `unit` is the usual distance to the furthest."""
    odds = np.exp((features(squared, unit) @ slopes).clip(-200, 200))
    odds = np.minimum.accumulate(odds, axis=1)
    if not compete:
        return odds / (1 + odds)
    # Copies are one rival, but namesakes are several.
    is_copy = (np.diff(squared, axis=1, prepend=-1) < 1e-9 * unit) & are_telling[:, None]
    return odds / (1 + (odds * ~is_copy).sum(axis=1, keepdims=True))
