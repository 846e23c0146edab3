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

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._decisions.calibration import calibrate, log_losses
from ..._decisions.weights import Reference, Weights
from ..._utils.arrays import Array, blocks
from ...losses._soft_neighbors import are_classes
from ...neighbors._index import FixedIndex

_CLASS_NEIGHBORS, _NUMBER_NEIGHBORS = 96, 64  # with fewer, probabilities are noisy
_TEMPERATURES = np.array([0.35, 0.5, 0.7, 1, 1.4, 2, 3])  # training was at 1
_RIDGE = 0.03  # as a share of the trace of C


class Weighting(NamedTuple):
    n_neighbors: int  # for each member
    temperature: float
    prior_share: float
    tilted: bool


class MemberIndexes:
    """Each member's codes of a reference's points, (members, points, width), and its index."""

    def __init__(self, codes: Array) -> None:
        self.codes, self.indexes = codes, [FixedIndex(each) for each in codes]


def member_weights(
    reference: Reference,
    members: MemberIndexes,
    queries: Array,
    left_out: Array,
    weighting: Weighting,
) -> Iterator[Weights]:
    """As `neighbor_weights`, for each member's codes of the queries: (members, queries, width).

    The members' lists lie side by side, so a query may have several pairs with one point.
    """
    count, n_points, width = members.codes.shape
    k = min(weighting.n_neighbors + int(left_out.max() >= 0), n_points)
    for rows in blocks(len(left_out), 1024):
        block = queries[:, rows]
        found = [index.query(codes, k) for index, codes in zip(members.indexes, block, strict=True)]
        # From here there is a list for each query and each member, in that order.
        distances, points = (np.hstack(part).reshape(-1, k) for part in zip(*found, strict=True))
        query, member = np.divmod(np.arange(len(points)), count)
        copies = reference.copies_at(points, left_out[rows][query, None])
        weights = _softmax(distances, copies, weighting.temperature)
        if weighting.tilted:
            codes, listed = members.codes.reshape(-1, width), points + n_points * member[:, None]
            weights = _tilt(weights, block[member, query], codes, listed)
        weights /= count * np.where(copies > 0, copies, 1)
        yield Weights(rows, query.repeat(k), points.ravel(), distances.ravel(), weights.ravel())


def fit_weighting(codes: Array, folds: Sequence[Array], targets: Array) -> tuple[Weighting, float]:
    """The weighting under which each member best predicts its fold, from all the other rows.

    `targets` are class numbers, or floats. Also returns the loss of those predictions, as a share
    of that of always predicting the prior or the mean.
    """
    classifies, own = are_classes(targets), targets[np.concatenate(folds)]
    k = min(_CLASS_NEIGHBORS if classifies else _NUMBER_NEIGHBORS, len(targets) - 1)
    lists = [FixedIndex(Z).query(Z[held], k + 1) for Z, held in zip(codes, folds, strict=True)]

    def answers(temperature: float) -> Array:
        """For each held-out row: the vote for its class, or the predicted number."""
        parts = []
        for Z, held, (distances, indices) in zip(codes, folds, lists, strict=True):
            weights = _softmax(distances, indices != held[:, None], temperature)
            if classifies:
                parts.append((weights * (targets[indices] == targets[held, None])).sum(axis=1))
            else:
                parts.append((_tilt(weights, Z[held], Z, indices) * targets[indices]).sum(axis=1))
        return np.concatenate(parts)

    if classifies:
        priors = np.bincount(targets)[own] / len(targets)
        found = calibrate(lambda T, shares: log_losses(answers(T), priors, shares), _TEMPERATURES)
        baseline = -np.log(priors).mean()
    else:
        no_share = np.zeros(1)
        found = calibrate(
            lambda T, _: np.mean((answers(T) - own) ** 2, keepdims=True), _TEMPERATURES, no_share
        )
        baseline = np.mean((own - targets.mean()) ** 2)
    # That suits one member. A mean of several is smoother, and so wants sharper weights.
    temperature = found.temperature * (0.75 + 0.25 / len(codes))
    best = Weighting(k, temperature, found.prior_share, tilted=not classifies)
    return best, float(found.loss / baseline) if baseline else 1.0


def _softmax(distances: Array, copies: Array, temperature: float) -> Array:
    distances = np.where(copies > 0, distances, np.inf)
    weights = copies * np.exp((distances.min(axis=1, keepdims=True) - distances) / temperature)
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
        slopes = (Z @ direction)[..., 0].astype(np.float64)
        # Their mean is 0 but for rounding, which a far query magnifies until all would be clipped.
        slopes -= (weights[rows] * slopes).sum(axis=1, keepdims=True)
        tilted[rows] = weights[rows] * np.maximum(1 + slopes, 0)
    return tilted / tilted.sum(axis=1, keepdims=True)
