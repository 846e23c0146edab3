"""Predicting a number from the nearest training codes."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._decisions.conformal import LEVELS, place_of, quantile_shifts
from .._decisions.regression import weighted_means, weighted_quantiles
from .._decisions.vote import Voters
from .._decisions.weights import Weights
from .._utils.arrays import Array
from .._utils.checks import as_targets, as_weights
from .._utils.growing import appended
from .estimator import uses_fitted_model
from .lazy import lazy_over_dask
from .neighbors import NeighborsMixin
from .scikit_learn import flattened


class RegressorMixin(NeighborsMixin):
    _predicts_as = "regressor"
    _AVERAGES_SOFTLY = False  # or else over the k nearest
    _targets: Annotated[Array, "f rows"]

    @lazy_over_dask
    @uses_fitted_model
    def predict(self, X: ArrayLike | None = None) -> Array:
        """Predict the weighted mean of the neighbours' targets.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, the training rows are used, each left out of its own neighbours.

        Returns
        -------
        ndarray of shape (n_queries,)
            The predictions. They never leave the range of the training targets.

        Examples
        --------
        >>> from knntools import KNNRegressor
        >>> model = KNNRegressor(4).fit([[0], [1], [2], [3], [9]], [10, 20, 30, 60, 99])
        >>> model.predict([[1.5]])
        array([30.])
        """
        return self._means(*self._queries(X))

    @uses_fitted_model
    def predict_quantiles(self, X: ArrayLike, q: ArrayLike) -> Array:
        """Predict quantiles of the target, which are calibrated on held-out rows.

        They start as the weighted quantiles of the neighbours' targets. Each then moves outward by
        as much as it would have taken to hold on the held-out rows (conformal prediction).

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows to predict.
        q : float or array-like of shape (n_quantiles,)
            Levels from 0 to 1. [0.05, 0.95] gives an interval that should hold 90% of the targets.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_quantiles)
            For each level, a value below which that share of the targets of such rows should lie.

        Examples
        --------
        >>> from knntools import KNNRegressor
        >>> rng = np.random.default_rng(0)
        >>> X, y = rng.random((3000, 2)), rng.normal(size=3000)
        >>> model = KNNRegressor().fit(X[:999], y[:999])
        >>> low, high = model.predict_quantiles(X[999:], [0.1, 0.9]).T
        >>> round(float(np.mean((low <= y[999:]) & (y[999:] <= high))), 1)
        0.8
        """
        levels = np.atleast_1d(q)
        if levels.ndim > 1 or levels.dtype.kind not in "iuf" or not all(abs(levels - 0.5) <= 0.5):
            raise ValueError(f"q must be a number from 0 to 1, or a list of them, not {q!r}.")
        queries, left_out = self._queries(X)
        weights = self._neighbor_weights(queries, left_out)
        found = weighted_quantiles(self._voters(self._blend), weights, left_out, levels)
        found += self._shifts()[place_of(levels)]
        return found if np.ndim(q) else found[:, 0]

    @uses_fitted_model
    def score(
        self,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Measure R^2: one less the squared error, as a share of that of predicting the mean.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, the training rows are used, each left out of its own neighbours.
        y : array-like of shape (n_queries,), default=None
            The true targets. Without X, they default to the training targets.
        sample_weight : array-like of shape (n_queries,), default=None
            How much each row counts. Without X, they default to the training weights.

        Returns
        -------
        float
            1 if every prediction is right. For a constant y, it is otherwise 0.

        Examples
        --------
        >>> from knntools import KNNRegressor
        >>> model = KNNRegressor(4).fit([[0], [1], [2], [3], [9]], [10, 20, 30, 60, 99])
        >>> model.score([[1.5], [1.5]], [20, 40])
        0.0
        """
        predicted = np.asarray(self.predict(X))
        if X is None:
            y = self._targets if y is None else y
            sample_weight = self._weights if sample_weight is None else sample_weight
        y = as_targets(flattened(y, len(predicted)), len(predicted))
        weights = as_weights(sample_weight, len(y))
        error, spread = (
            weights @ (y - guess) ** 2 for guess in (predicted, np.average(y, 0, weights))
        )
        return float(1 - error / spread if np.ptp(y[weights > 0]) else error == 0)

    def _means(self, queries: Array, left_out: Array) -> Array:
        weights = self._neighbor_weights(queries, left_out)
        return weighted_means(self._voters(self._blend), weights, left_out)

    def _learn_targets(self, y: Any, n_rows: int, sample_weight: Any, groups: Any) -> None:
        self._targets = as_targets(flattened(y, n_rows), n_rows)
        self._learn_rows(n_rows, sample_weight, groups)

    def _add_targets(self, y: Any, n_rows: int) -> None:
        self._targets = appended(self._targets, as_targets(flattened(y, n_rows), n_rows))

    def _take_rows(self, kept: Array) -> None:
        super()._take_rows(kept)
        self._targets = self._targets[kept]

    def _targets_to_vote(self) -> Array:
        return self._targets

    def _shifts(self) -> Array:
        """Those of the quantiles: from `fit`, or else from `_quizzes`."""

        def from_quizzes() -> Array:
            quizzes, size = self._quizzes(0)
            if not quizzes:
                return np.zeros(len(LEVELS))
            parts = [
                (
                    weighted_quantiles(voters, self._weights_among(voters, Z, own), own, LEVELS),
                    *rest,
                )
                for voters, Z, own, *rest in quizzes
            ]
            quantiles, truth, counts = map(np.concatenate, zip(*parts, strict=True))
            return quantile_shifts(quantiles, truth, counts, size)

        if len(self._conformal):
            return self._conformal
        return self._cached(("shifts", self._k, self.weights), from_quizzes)

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        return self._weights_among(self._voters(self._blend), queries, left_out)

    def _weights_among(self, voters: Voters, queries: Array, left_out: Array) -> Iterator[Weights]:
        weigh = self._soft_weights if self._AVERAGES_SOFTLY else self._k_nearest
        return weigh(voters, queries, left_out)

    def _row_targets(self) -> tuple[Array, Array]:
        return self._targets, np.ones(len(self._targets))
