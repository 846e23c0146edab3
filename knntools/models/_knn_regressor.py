"""Plain k-nearest-neighbour regression."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

from numpy.typing import ArrayLike

from .._base import RegressorMixin, all_or_nothing, with_shared_entries
from .._utils.checks import check_choice
from ..neighbors._index import METRICS


@with_shared_entries
@dataclass(eq=False, repr=False)
class KNNRegressor(RegressorMixin):
    """Predict the mean target of the k nearest training rows, in exact distance, without rescaling.

    Rows that tie at the k-th distance share the remaining weight, so the order of the rows does
    not matter. No parameter needs a new fit to change.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours, k.
    weights : {"uniform", "distance"}, default="uniform"
        "distance" weighs each neighbour by 1 / distance.
    $metric
    $device_parameters

    Attributes
    ----------
    $input_attributes

    Examples
    --------
    >>> KNNRegressor(2).fit([[0], [1], [10]], [3.0, 5.0, 90.0]).predict([[2]])
    array([4.])
    """

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"
    metric: str = "euclidean"
    device: str = "cpu"
    n_jobs: int | None = None

    _takes_sparse = True

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Keep a copy of the training rows.

        Parameters
        ----------
        $X
        $y_numbers
        $sample_weight
        $groups

        $returns_self

        Examples
        --------
        >>> KNNRegressor(4).fit([[0], [1]], [10, 50], sample_weight=[1, 3]).predict([[0]])
        array([40.])
        """
        X = self._learn_input(X, y, sample_weight, groups)
        self._check_enough_rows(float(self._weights.sum()))
        self._keep_copy(X)
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("weights", self.weights, "uniform", "distance")
        check_choice("metric", self.metric, *METRICS)
