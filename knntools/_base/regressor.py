"""Predicting a number from the nearest training codes."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from .._decisions.regression import Examples, weighted_means, weighted_quantiles
from .._utils.arrays import Array, blocks
from .._utils.checks import as_targets, as_weights
from .._utils.growing import appended
from .estimator import uses_fitted_model
from .neighbors import NeighborsMixin
from .scikit_learn import flattened


class RegressorMixin(NeighborsMixin):
    _targets: Annotated[Array, "f rows"]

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
        queries, left_out = self._queries(X)
        weights = self._neighbor_weights(queries, left_out)
        return weighted_means(self._reference(), weights, left_out)

    @uses_fitted_model
    def predict_quantiles(self, X: ArrayLike, q: ArrayLike) -> Array:
        """Predict quantiles of the neighbours' targets, by their weights.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows to predict.
        q : float or array-like of shape (n_quantiles,)
            Levels from 0 to 1. [0.05, 0.95] gives an interval that should hold 90% of the targets.

        Returns
        -------
        ndarray of shape (n_queries,) or (n_queries, n_quantiles)
            For each level, the least target at or below which the neighbours have that weight.

        Examples
        --------
        >>> from knntools import KNNRegressor
        >>> model = KNNRegressor(4).fit([[0], [1], [2], [3], [9]], [10, 20, 30, 60, 99])
        >>> model.predict_quantiles([[1.5]], [0.25, 0.5, 1])
        array([[10., 20., 60.]])
        """
        levels = np.atleast_1d(q)
        if levels.ndim > 1 or levels.dtype.kind not in "iuf" or not all(abs(levels - 0.5) <= 0.5):
            raise ValueError(f"q must be a number from 0 to 1, or a list of them, not {q!r}.")
        (queries, left_out), examples = self._queries(X), self._reference()
        found = np.empty((queries.shape[0], len(levels)))
        # Equal rows may have many different targets, and each of those takes memory.
        for rows in blocks(queries.shape[0], 2**18 // examples.most_ballots):
            weights = self._neighbor_weights(queries[rows], left_out[rows])
            found[rows] = weighted_quantiles(examples, weights, left_out[rows], levels)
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
        predicted = self.predict(X)
        if X is None:
            y = self._targets if y is None else y
            sample_weight = self._weights if sample_weight is None else sample_weight
        y = as_targets(flattened(y, len(predicted)), len(predicted))
        weights = as_weights(sample_weight, len(y))
        error, spread = (
            weights @ (y - guess) ** 2 for guess in (predicted, np.average(y, 0, weights))
        )
        return float(1 - error / spread if np.ptp(y[weights > 0]) else error == 0)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.required = True
        return tags

    def _learn_targets(self, y: Any, n_rows: int, sample_weight: Any = None) -> None:
        self._targets = as_targets(flattened(y, n_rows), n_rows)
        self._weights = as_weights(sample_weight, n_rows)

    def _add_targets(self, y: Any, n_rows: int) -> None:
        self._targets = appended(self._targets, as_targets(flattened(y, n_rows), n_rows))

    def _reference(self) -> Examples:
        return self._cached("reference", lambda: Examples(*self._reference_rows(self._targets)))

    def _row_targets(self) -> tuple[Array, Array]:
        return self._targets, np.ones(len(self._targets))
