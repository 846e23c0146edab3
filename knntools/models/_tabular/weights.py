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

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._decisions.calibration import Calibration, calibrate, prior_shares
from ..._decisions.conformal import LEVELS, quantile_shifts
from ..._decisions.weights import Reference, Weights
from ..._training.validation import Validation
from ..._utils.arrays import Array, are_classes, blocks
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


class HeldOut:
    """Each member's nearest rows to the rows of its fold, among those that it trained on."""

    def __init__(self, codes: Array, validation: Validation) -> None:
        self._validation, self._codes = validation, codes
        self._classifies, n = are_classes(validation.targets), len(validation.rows)
        self.k = min(_CLASS_NEIGHBORS if self._classifies else _NUMBER_NEIGHBORS, n - 1)
        length, lists = min(self.k, n - max(map(len, validation.folds))), []
        for fold, (Z, asked) in enumerate(zip(codes, validation.asked, strict=True)):
            rest = validation.training_rows(fold)
            distances, found = FixedIndex(Z[rest]).query(Z[asked], length)
            lists.append((asked, np.full(len(asked), fold), distances, rest[found]))
        self.rows, self._member, self._distances, self.neighbors = map(
            np.concatenate, zip(*lists, strict=True)
        )

    def weights(self, temperature: float) -> Array:
        """Those of the `neighbors`, which sum to 1 for each of the `rows`."""
        weights = _softmax(self._distances, self._validation.weights[self.neighbors], temperature)
        if self._classifies:
            return weights
        (_, n, width), member = self._codes.shape, self._member
        listed = self.neighbors + n * member[:, None]
        return _tilt(
            weights, self._codes[member, self.rows], self._codes.reshape(-1, width), listed
        )

    def calibration(self) -> tuple[Calibration, float]:
        """And its loss, as a share of that of always predicting the prior or the mean."""
        _, targets, weights, *_ = validation = self._validation
        truth, values = targets[self.rows], targets[self.neighbors]
        if self._classifies:
            values, priors = values == truth[:, None], np.bincount(targets, weights)[truth]
            priors /= weights.sum()
        else:
            priors = np.full(len(truth), np.average(targets, 0, weights))
        known = prior_shares(validation.least_share), truth, priors, validation.counts
        found = calibrate(lambda T: (self.weights(T) * values).sum(axis=1), _TEMPERATURES, *known)
        guesses = -np.log(priors) if self._classifies else (truth - priors) ** 2
        baseline = np.average(guesses, 0, validation.counts)
        return found, float(found.loss / baseline) if baseline else 1.0

    def weighting(self, found: Calibration) -> Weighting:
        """`found` suits one member. A mean of several is smoother, and so wants sharper weights."""
        temperature = found.temperature * (0.75 + 0.25 / len(self._codes))
        return Weighting(self.k, temperature, found.prior_share, tilted=not self._classifies)

    def squared_gain(self, temperature: float, truth: Array, limited: Array) -> float:
        """By how much averaging the `limited` targets beats averaging the true ones."""
        weights, own = self.weights(temperature), truth[self.rows]
        a, b = ((weights * each[self.neighbors]).sum(axis=1) for each in (truth, limited))
        return float(np.average((a - b) * (a + b - 2 * own), 0, self._validation.counts))

    def shifts(self, temperature: float, truth: Array, averaged: Array) -> Array:
        """Those that make the quantiles of the `averaged` targets hold the `truth`."""
        order = np.argsort(averaged[self.neighbors], axis=1)
        below = np.take_along_axis(self.weights(temperature), order, 1).cumsum(axis=1)[:, :-1]
        places = np.array([np.searchsorted(row, LEVELS - 1e-9) for row in below])
        ranked = averaged[np.take_along_axis(self.neighbors, order, 1)]
        quantiles, validation = np.take_along_axis(ranked, places, 1), self._validation
        # These are the misses of single members. Their mixture is wider, and better centred.
        count = len(self._codes)
        shifts = quantile_shifts(
            quantiles, truth[self.rows], validation.counts, count * validation.size
        )
        return (0.875 + 0.125 / count) * shifts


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
