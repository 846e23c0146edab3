"""Tabular kNN for numbers. The method is in _tabular/."""

from typing import Self

from numpy.typing import ArrayLike

from .._base import RegressorMixin, Seed, all_or_nothing, with_shared_entries
from .._training.run import Callback
from ..io._model_file import FilePath
from ._tabular import TabularKNN


@with_shared_entries
class TabularKNNRegressor(TabularKNN, RegressorMixin):
    """Predict a number from the rows of a table by a learned distance, with no tuning.

    Every answer is a weighted mean of training targets, which `explain` lists. So it never leaves
    their range, and `predict_quantiles` can say how much they vary.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The width of each member's codes, and of those that `transform` gives. "auto" is 16.
    n_estimators : int or "auto", default="auto"
        The number of members. "auto" is 8, falling to 3 on large tables. More are slower, and a
        little more accurate.
    max_iter : int or "auto", default="auto"
        The most iterations for each member, of 20 batches each. "auto" grows from 25 to 200 with
        the number of rows.
    $learner_parameters

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features_in_,)
        How much shuffling each column of the input raises the loss on held-out rows. They sum to 1.
    settings_ : dict
        The sizes that the fit used, and the number of rows, `n_rows`, from which it chose them.
    $learner_attributes

    References
    ----------
    Ye, Yin, Zhan and Chao (2024). Revisiting nearest neighbor for tabular data.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).random((400, 4))
    >>> y = X[:, 0] * X[:, 1]
    >>> model = TabularKNNRegressor(n_estimators=2, random_state=0).fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.9, bool(model.feature_importances_[:2].sum() > 0.9)
    (True, True)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_estimators: int | str = "auto",
        max_iter: int | str = "auto",
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_estimators = n_estimators
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, *, checkpoint: FilePath | None = None) -> Self:
        """Learn the members, and keep their codes of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, with NaN for gaps. A pandas, polars or Arrow table may also hold
            text, categories, booleans and dates.
        y : array-like of shape (n_samples,)
            The number to predict for each.
        checkpoint : str or path-like, default=None
            A file in which to keep the progress. If it exists, the fit resumes from it.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import pandas as pd
        >>> X = pd.DataFrame({"colour": ["red", "blue", "red", None] * 9, "size": range(36)})
        >>> model = TabularKNNRegressor(n_estimators=2, random_state=0).fit(X, 2.5 * X["size"])
        >>> model.feature_importances_.round().tolist()
        [0.0, 1.0]
        """
        X = self._learn_columns(X)
        self._learn_targets(y, len(X))
        self._fit(X, self._targets, checkpoint)
        return self
