"""Fit the weights of the neighbours on held-out rows: the temperatures, and the shares.

There are up to three kinds of member: the encoders, and each scorer. A kind gets the temperature
that suits it alone. The shares of the kinds are then those whose mixture has the least loss. So
that a few rows cannot decide that, it is the mean of the choices of many resamples (Breiman, 1996).
"""

from functools import cache
from itertools import product

import numpy as np

from ... import kernels
from ..._decisions.calibration import Calibration, calibrate, prior_shares
from ..._decisions.conformal import LEVELS, quantile_shifts
from ..._training.validation import Validation
from ..._utils.arrays import Array, are_classes
from ...neighbors._index import FixedIndex
from .tails import huber_losses, reach_of
from .weights import SCORER_REACH, Weighting, softmax, tilt

_CLASS_NEIGHBORS, _NUMBER_NEIGHBORS = 96, 64  # with fewer, probabilities are noisy
# The temperatures to try are a unit times powers of this. Few rows of a class need very low ones.
_RUNG, _POWERS = 2**0.5, range(-9, 4)
_PARTS, _RESAMPLES = 10, 64  # a resample chooses shares in tenths
_LEAST_SHARE = 0.05  # a scorer with less is not worth its search


class FoldNeighbors:
    """For one kind of member, each asked row's nearest among the rows of other folds."""

    def __init__(self, codes: list[Array], validation: Validation, k: int) -> None:
        """`codes` are those of all the rows, for each fold."""
        self._codes, self._validation = codes, validation

        def search(fold: int) -> tuple[Array, Array]:
            # In random order, because the rows are sorted, and the first would win every tie.
            rest = np.random.default_rng(0).permutation(validation.training_rows(fold))
            queries = codes[fold][asked[fold]].astype(np.float64)  # as a prediction's are
            distances, found = FixedIndex(codes[fold][rest]).query(queries, k)
            return distances, rest[found]

        asked, k = validation.asked, min(k, len(codes[0]) - max(map(len, validation.folds)))
        self._lists = list(kernels.active().in_order(search, range(len(codes))))
        self.distances, self.neighbors = map(np.concatenate, zip(*self._lists, strict=True))

    def weights(self, temperature: float) -> Array:
        """Those of the `neighbors`, which sum to 1 for each row."""
        validation, asked = self._validation, self._validation.asked

        def of_fold(fold: int) -> Array:
            (distances, neighbors), codes = self._lists[fold], self._codes[fold]
            weights = softmax(distances, validation.weights[neighbors], temperature)
            if are_classes(validation.targets):
                return weights
            return tilt(weights, codes[asked[fold]], codes, neighbors)

        return np.concatenate(list(kernels.host().in_order(of_fold, range(len(asked)))))


class HeldOut:
    """The mixture of the members' weights for the asked rows, and what was fitted to them.

    The first of the `temperatures` and of the `shares` is the encoders'.
    """

    def __init__(self, encoders: list[Array], scorers: list[Array], validation: Validation) -> None:
        """Given each member's codes of the training rows."""
        self.validation, self._count = validation, len(encoders)
        self._rows, targets = np.concatenate(validation.asked), validation.targets
        self._truth, self._classifies = targets[self._rows], are_classes(targets)
        self._k = min(_CLASS_NEIGHBORS if self._classifies else _NUMBER_NEIGHBORS, len(targets) - 1)
        self._priors = np.full(len(self._rows), np.average(targets, 0, validation.weights))
        if self._classifies:
            self._priors = np.bincount(targets, validation.weights)[self._truth]
            self._priors /= validation.weights.sum()

        lists = [FoldNeighbors(encoders, validation, self._k)]
        for codes in scorers:
            lists.append(FoldNeighbors([codes] * len(encoders), validation, SCORER_REACH * self._k))
        # The encoders were trained at a temperature of 1. A scorer's codes have no such unit.
        units = [1.0, *(float(np.mean(each.distances)) + 1e-9 for each in lists[1:])]
        self.temperatures, weights, answers = zip(*map(self._tempered, lists, units), strict=True)
        self.shares = self._best_shares(np.array(answers))
        self.calibration = self._calibrated(self.shares @ np.array(answers))
        self._neighbors = np.hstack([lists[kind].neighbors for kind in np.flatnonzero(self.shares)])
        self._weights = np.hstack(
            [self.shares[i] * weights[i] for i in np.flatnonzero(self.shares)]
        )

    @property
    def of_scorers(self) -> list[tuple[float, float]]:
        """The temperature and the share of each."""
        return list(zip(self.temperatures[1:], self.shares[1:].tolist(), strict=True))

    @property
    def relative_loss(self) -> float:
        """As a share of that of always predicting the prior or the mean."""
        baseline = self._calibrated(self._priors).loss
        return self.calibration.loss / baseline if baseline else 1.0

    @property
    def weighting(self) -> Weighting:
        """The fitted temperature suits one encoder. A mean of several wants sharper weights."""
        temperature = self.temperatures[0] * (0.6 + 0.4 / self._count)
        return Weighting(
            self._k, temperature, self.calibration.prior_share, 0 if self._classifies else 2
        )

    def loss(self, truth: Array, averaged: Array) -> float:
        """Huber's, if the `averaged` numbers stand in for the neighbours' true ones."""
        answers = (self._weights * averaged[self._neighbors]).sum(axis=1)
        losses = huber_losses(answers - truth[self._rows], reach_of(truth))
        return float(np.average(losses, 0, self.validation.counts))

    def shifts(self, truth: Array, averaged: Array) -> Array:
        """Those that make the quantiles of the `averaged` targets hold the `truth`."""
        order = np.argsort(values := averaged[self._neighbors], axis=1)
        below = np.take_along_axis(self._weights, order, 1).cumsum(axis=1)[:, :-1]
        levels = LEVELS - 1e-9
        places = np.array([row.searchsorted(levels) for row in below])
        quantiles = np.take_along_axis(values, np.take_along_axis(order, places, 1), 1)
        # These are the misses of single encoders. Their mixture is wider, and better centred.
        counts, size = self.validation.counts, self._count * self.validation.size
        shifts = quantile_shifts(quantiles, truth[self._rows], counts, size)
        return (0.875 + 0.125 / self._count) * shifts

    def _tempered(self, lists: FoldNeighbors, unit: float) -> tuple[float, Array, Array]:
        """Climb down to the best temperature. Returns it, with its weights and their answers."""
        values = self.validation.targets[lists.neighbors]
        values = values == self._truth[:, None] if self._classifies else values

        @cache
        def at(rung: int) -> tuple[float, float, Array, Array]:
            weights = lists.weights(temperature := unit * _RUNG**rung)
            answers = np.einsum("ij,ij->i", weights, values)
            return self._calibrated(answers).loss, temperature, weights, answers

        rung = 0
        for step in 1, -1:
            while rung + step in _POWERS and at(rung + step)[0] < at(rung)[0]:
                rung += step
        return at(rung)[1:]

    def _calibrated(self, answers: Array) -> Calibration:
        """With the best prior share. An answer is a number, or the vote for the true class."""
        validation = self.validation
        known = (
            prior_shares(validation.least_share / 2),
            self._truth,
            self._priors,
            validation.counts,
        )
        return calibrate(lambda _: answers, np.ones(1), *known)

    def _best_shares(self, answers: Array) -> Array:
        """`answers` has a row for each kind."""
        parts = product(range(_PARTS + 1), repeat=len(answers))
        grid = np.array([each for each in parts if sum(each) == _PARTS and each[0]]) / _PARTS
        mixed, floor = grid @ answers, self.validation.least_share * self._priors
        losses = -np.log(mixed + floor) if self._classifies else (mixed - self._truth) ** 2
        resamples = np.random.default_rng(0).exponential(size=(len(self._rows), _RESAMPLES))
        shares = grid[((losses * self.validation.counts) @ resamples).argmin(axis=0)].mean(axis=0)
        shares[shares < _LEAST_SHARE] = 0
        return shares / shares.sum()
