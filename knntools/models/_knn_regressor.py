"""Plain k-nearest-neighbour regression."""

from typing import Self

from numpy.typing import ArrayLike

from .._base import RegressorMixin, all_or_nothing, with_shared_entries
from .._utils.checks import check_choice
from ..neighbors._factory import METRICS


@with_shared_entries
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
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between rows. "cosine" is 1 - cos, which suits text and embeddings.
    $device_parameters

    Attributes
    ----------
    $input_attributes

    Examples
    --------
    >>> KNNRegressor(2).fit([[0], [1], [10]], [3.0, 5.0, 90.0]).predict([[2]])
    array([4.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.device = device
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Keep a copy of the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, dense or sparse. A pandas, polars or Arrow table may hold text, dates
            and gaps, which are encoded as by `read_table`.
        y : array-like of shape (n_samples,)
            The number to predict for each.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight w counts as w copies of itself. At 0 it is absent, and at 2 it fills
            two of a query's k places.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> KNNRegressor(4).fit([[0], [1]], [10, 50], sample_weight=[1, 3]).predict([[0]])
        array([40.])
        """
        X = self._learn_columns(X)
        self._learn_targets(y, X.shape[0], sample_weight)
        self._index_copy(X)
        return self

    @property
    def _takes_sparse(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("weights", self.weights, "uniform", "distance")
        check_choice("metric", self.metric, *METRICS)
