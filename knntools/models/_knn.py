"""Plain k-nearest neighbours."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.checks import check_choice, check_memory, exact_float_type
from ._classifier import Classifier


class KNNClassifier(Classifier):
    """Classify by the k nearest training rows, in exact Euclidean distance, without rescaling.

    Rows at equal distances count in order of index. A tied vote goes to the class of the nearer
    neighbour, so the names of the classes never matter.

    Parameters
    ----------
    n_neighbors : k.
    weights : "uniform", or "distance" for votes of 1 / distance.
    decision : "vote", or "energy" for the class that adds the least hinge loss, in which
        `weights` plays no part.
    device : "cpu", "cuda", or "auto" for a GPU if there is one.
    n_jobs : threads for the kernels; None uses every core. BLAS has its own setting.

    The first three are read at predict time, so changing them needs no new fit.

    >>> model = KNNClassifier(2).fit([[0], [10]], ["a", "b"])
    >>> model.predict([[9]]).tolist()
    ['b']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        decision: str = "vote",
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.decision = decision
        self.device = device
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the rows X (n, d) and their labels y (n,).

        A row of weight w counts as w copies of itself: at 0 it is absent, and at 2 it fills two
        of a query's k places.
        """
        with self._draft() as model:
            rows = model._learn_columns(X)
            model._learn_classes(y, len(rows), sample_weight)
            model._check_enough_rows(float(model._weights.sum()))
            dtype = exact_float_type(rows)
            size = rows.size * np.dtype(dtype).itemsize
            check_memory(size, "Keeping a copy of X", "Use fewer rows or columns.")
            model._remember(rows.astype(dtype, order="C"), peers_up_to=0)
        return self

    def _by_distance(self) -> bool:
        return self.weights == "distance"

    def _check_enough_rows(self, count: float) -> None:
        if self.n_neighbors > count * (1 + 1e-9):
            weighted = " (sample_weight counts copies of rows)" * bool((self._weights != 1).any())
            raise ValueError(
                f"n_neighbors={self.n_neighbors} is more than the {count:g} sample(s) that can "
                f"vote{weighted}. Lower n_neighbors."
            )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("weights", self.weights, "uniform", "distance")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        if self._codes.shape[1] != self.n_features_in_:
            raise ValueError("codes do not match n_features_in")
