"""Tabular kNN for classes. The method is in _tabular/."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .._base import ClassifierMixin, Seed, all_or_nothing, with_shared_entries
from .._training.checks import training_labels
from .._training.run import Callback
from ..io._model_file import FilePath
from ._tabular import TabularKNN


@with_shared_entries
class TabularKNNClassifier(TabularKNN, ClassifierMixin):
    """Classify the rows of a table by a learned distance, with no tuning or preprocessing.

    Every answer is a weighted vote of training rows, which `explain` lists.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The width of each member's codes, and of those that `transform` gives. "auto" is 32.
    n_estimators : int or "auto", default="auto"
        The number of members. "auto" is 8, falling to 3 on large tables. More are slower, and a
        little more accurate.
    max_iter : int or "auto", default="auto"
        The most iterations for each member, of 20 batches each. "auto" grows from 25 to 200 with
        the number of rows.
    $class_weight
    $learner_parameters

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features_in_,)
        How much shuffling each column of the input raises the loss on held-out rows. They sum to 1.
    settings_ : dict
        The sizes that the fit used, and the number of rows, `n_rows`, from which it chose them.
    $classes_
    $learner_attributes

    References
    ----------
    Ye, Yin, Zhan and Chao (2024). Revisiting nearest neighbor for tabular data.

    Examples
    --------
    >>> from knntools import datasets
    >>> wine = datasets.load("wine")
    >>> model = TabularKNNClassifier(random_state=0).fit(wine.X[::2], wine.y[::2])
    >>> model.score(wine.X[1::2], wine.y[1::2]) > 0.9
    True
    >>> model.explain(wine.X[[1]], n_neighbors=3).targets.tolist()
    [[0, 0, 0]]
    """

    decision = "soft"

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_estimators: int | str = "auto",
        max_iter: int | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        random_state: Seed = None,
        verbose: bool = False,
        callback: Callback | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_estimators = n_estimators
        self.max_iter = max_iter
        self.class_weight = class_weight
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
            Their classes: integers, booleans or strings.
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
        >>> model = TabularKNNClassifier(random_state=0).fit(X, X["colour"] == "red")
        >>> model.predict(X[:4]).tolist()
        [True, False, True, False]
        """
        X = self._learn_columns(X)
        self._learn_classes(y, len(X))
        self._fit(X, training_labels(self._labels, self.classes_, 1), checkpoint)
        self._keep_no_peers()
        return self
