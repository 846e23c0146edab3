"""How far the soft votes of some queries are from the votes that they should have.

Query i picks code j with a chance Q_ij in proportion to exp(-d_ij), and so class c with the chance
q_ic, the sum of Q_ij over that class. Given the wanted chances p, the loss is

    sum over i and c of  p_ic log(p_ic / q_ic),

and its gradient with respect to d_ij is Q_ij (p_ic / q_ic - 1), where c is the class of j.
"""

import numpy as np

from .. import kernels
from .._utils.arrays import Array

_FLOOR = 1e-200  # on every weight, so that no class has a chance of exactly zero


def class_chances(queries: Array, codes: Array, labels: Array) -> Array:
    """q, with a column for each class that is among the `labels`."""
    return _picks(queries, codes) @ _one_hot(labels)


def vote_divergence(
    queries: Array, codes: Array, labels: Array, wanted: Array
) -> tuple[float, Array]:
    """The loss, and its gradient with respect to the queries."""
    xp, Q, members = kernels.active().xp, _picks(queries, codes), _one_hot(labels)
    ratios = wanted / (Q @ members)
    value = float((wanted * xp.log(xp.maximum(ratios, _FLOOR))).sum())
    return value, (2 * (Q * (1 - ratios @ members.T)) @ codes).astype(queries.dtype)


def _picks(queries: Array, codes: Array) -> Array:
    centre = codes.mean(axis=0, dtype=np.float64)  # or distances far from the origin would cancel
    queries, codes = queries - centre, codes - centre
    scores = 2 * queries @ codes.T - (codes * codes).sum(axis=1)
    weights = kernels.active().xp.exp(scores - scores.max(axis=1, keepdims=True)) + _FLOOR
    return weights / weights.sum(axis=1, keepdims=True)


def _one_hot(labels: Array) -> Array:
    return kernels.active().to_device(labels[:, None] == np.unique(labels), np.float64)
