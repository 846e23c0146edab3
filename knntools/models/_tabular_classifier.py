"""Tabular kNN for classes. The method is in _tabular/."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from .._base import ClassifierMixin, Seed, all_or_nothing, with_shared_entries
from .._training.checks import check_classes
from .._training.run import Callback
from ..io._model_file import FilePath
from ._tabular import TabularKNN


@with_shared_entries
@dataclass(eq=False, repr=False)
class TabularKNNClassifier(TabularKNN, ClassifierMixin):
    """Classify the rows of a table by a learned distance, with no tuning or preprocessing.

    Every answer is a weighted vote of training rows, which `explain` lists.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The width of each encoder's codes, and of those that `transform` gives. "auto" is 16.
    $tabular_parameters
    $class_weight
    $learner_parameters

    Attributes
    ----------
    $tabular_attributes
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

    n_components: int | str = "auto"
    _: KW_ONLY
    n_estimators: int | str = "auto"
    max_iter: int | str = "auto"
    class_weight: dict[Any, float] | str | None = None
    random_state: Seed = None
    verbose: bool = False
    callback: Callback | None = None
    device: str = "cpu"
    n_jobs: int | None = None

    decision = "soft"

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
        $y_classes
        $sample_weight
        $groups
        $checkpoint

        $returns_self

        Examples
        --------
        >>> import pandas as pd
        >>> X = pd.DataFrame({"colour": ["red", "blue", "red", None] * 9, "size": range(36)})
        >>> model = TabularKNNClassifier(random_state=0).fit(X, X["colour"] == "red")
        >>> model.predict(X[:4]).tolist()
        [True, False, True, False]
        """
        X = self._learn_input(X, y, sample_weight, groups)
        check_classes(self._labels, self.classes_, 1, self._given_groups)
        self._fit(X, checkpoint)
        self._keep_no_peers()
        return self
