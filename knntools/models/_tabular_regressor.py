"""Tabular kNN for numbers. The method is in _tabular/."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

from numpy.typing import ArrayLike

from .._base import RegressorMixin, Seed, all_or_nothing, with_shared_entries
from .._training.run import Callback
from ..io._model_file import FilePath
from ._tabular import TabularKNN


@with_shared_entries
@dataclass(eq=False, repr=False)
class TabularKNNRegressor(TabularKNN, RegressorMixin):
    """Predict a number from the rows of a table by a learned distance, with no tuning.

    Every answer is a weighted mean of training targets, which `explain` lists. So it never leaves
    their range, and `predict_quantiles` can say how much they vary.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The width of each encoder's codes, and of those that `transform` gives. "auto" is 16.
    $tabular_parameters
    $learner_parameters

    Attributes
    ----------
    $tabular_attributes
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

    n_components: int | str = "auto"
    _: KW_ONLY
    n_estimators: int | str = "auto"
    max_iter: int | str = "auto"
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    _AVERAGES_SOFTLY = True

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Learn the members, and keep their codes of the training rows.

        Parameters
        ----------
        $X_with_gaps
        $y_numbers
        $sample_weight
        $groups
        $checkpoint

        $returns_self

        Examples
        --------
        >>> import pandas as pd
        >>> X = pd.DataFrame({"colour": ["red", "blue", "red", None] * 9, "size": range(36)})
        >>> model = TabularKNNRegressor(n_estimators=2, random_state=0).fit(X, 2.5 * X["size"])
        >>> model.feature_importances_.round().tolist()
        [0.0, 1.0]
        """
        X = self._learn_input(X, y, sample_weight, groups)
        self._targets = self._fit(X, checkpoint)
        return self
