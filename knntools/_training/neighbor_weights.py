"""The weights of the training rows behind a tabular ensemble's answers.

Each member gives the k rows nearest to a query, in its own codes, the weights softmax(-r / T) of
their distances r. The ensemble's weights are the mean of the members'. For classes, a small share
of the whole is spread evenly over all the training rows, which adds the prior. A member has
memorised its training rows, so T and that share are fitted on the rows that it held out.

A mean of neighbours is biased where they lie mostly on one side of the query, as at the edge of the
data. So for numbers, the weights w are tilted as in local linear regression:

    w_j <- w_j max(0, 1 + (q - m)' (C + ridge)^-1 (z_j - m)),

where q is the query's code, and m and C are the mean and covariance of the neighbours' codes z_j
under w. The clipping keeps every answer a weighted average.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Array, blocks
from ..losses._soft_neighbors import are_classes
from ..neighbors._index import Index

_CLASS_NEIGHBORS, _NUMBER_NEIGHBORS = 96, 64  # with fewer, probabilities are noisy
_TEMPERATURES = np.array([0.35, 0.5, 0.7, 1, 1.4, 2, 3])  # training was at 1
_PRIOR_SHARES = np.array([0.001, 0.003, 0.01, 0.03, 0.1])
_RIDGE = 0.03  # as a share of the trace of C


@dataclass(frozen=True)
class Weighting:
    n_neighbors: int  # for each member
    temperature: float
    prior_share: float
    tilted: bool


def neighbor_weights(
    indexes: Sequence[Index], queries: Sequence[Array], weighting: Weighting
) -> tuple[Array, Array, Array]:
    """The distances, indices and weights of each query's neighbours. All are on the host.

    `indexes` and `queries` hold each member's codes. The members' lists lie side by side, so a row
    may be listed several times. A query's weights sum to 1 - prior_share.
    """
    lists = []
    for index, codes in zip(indexes, queries, strict=True):
        distances, indices = index.query(codes, min(weighting.n_neighbors, len(index)))
        weights = _softmax(distances, weighting.temperature)
        if weighting.tilted:
            weights = _tilt(weights, codes, index.X, indices)
        lists.append((distances, indices, weights))
    distances, indices, weights = map(np.hstack, zip(*lists, strict=True))
    return distances, indices, weights * ((1 - weighting.prior_share) / len(indexes))


def fit_weighting(indexes: Sequence[Index], folds: Sequence[Array], targets: Array) -> Weighting:
    """The weighting under which each member best predicts its fold, from all the other rows."""
    classes, parts = are_classes(targets), []
    k = _CLASS_NEIGHBORS if classes else _NUMBER_NEIGHBORS
    for index, held in zip(indexes, folds, strict=True):
        distances, indices = _others(index, held, k)
        weights = np.array([_softmax(distances, T) for T in _TEMPERATURES])
        if classes:
            values = targets[indices] == targets[held, None]
        else:
            values = targets[indices]
            weights = np.array([_tilt(w, index.X[held], index.X, indices) for w in weights])
        parts.append((weights * values).sum(axis=2))
    means, own = np.hstack(parts), targets[np.concatenate(folds)]  # a row for each temperature
    if not classes:
        errors = ((means - own) ** 2).sum(axis=1)
        return Weighting(k, float(_TEMPERATURES[errors.argmin()]), prior_share=0.0, tilted=True)

    prior, shares = np.bincount(targets)[own] / len(targets), _PRIOR_SHARES[:, None, None]
    losses = -np.log((1 - shares) * means + shares * prior).sum(axis=2)
    share, temperature = np.unravel_index(losses.argmin(), losses.shape)
    return Weighting(k, float(_TEMPERATURES[temperature]), float(_PRIOR_SHARES[share]), False)


def _others(index: Index, rows: Array, k: int) -> tuple[Array, Array]:
    """The neighbours of some of the index's own rows, each left out of its own list."""
    distances, indices = index.query(index.X[rows], min(k + 1, len(index)))
    others = indices != rows[:, None]
    others[others.all(axis=1), -1] = False  # duplicates pushed the row off its own list
    return distances[others].reshape(len(rows), -1), indices[others].reshape(len(rows), -1)


def _softmax(distances: Array, temperature: float) -> Array:
    weights = np.exp((distances[:, :1] - distances) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def _tilt(weights: Array, queries: Array, codes: Array, indices: Array) -> Array:
    tilted, identity = np.empty_like(weights), np.eye(codes.shape[1], dtype=codes.dtype)
    for rows in blocks(len(weights), 64):  # which stay in the processor's cache
        w, Z = weights[rows, None].astype(codes.dtype), codes[indices[rows]]
        mean = w @ Z
        Z -= mean
        C = (w * Z.transpose(0, 2, 1)) @ Z
        # The constant serves where the neighbours coincide, and C is 0.
        C += (_RIDGE * np.trace(C, axis1=1, axis2=2) + 1e-3)[:, None, None] * identity
        direction = np.linalg.solve(C, (queries[rows, None] - mean).transpose(0, 2, 1))
        tilted[rows] = weights[rows] * np.maximum(1 + (Z @ direction)[..., 0], 0)
    return tilted / tilted.sum(axis=1, keepdims=True)
