"""Plain k-nearest neighbours."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .._base import ClassifierMixin, all_or_nothing, with_shared_entries
from .._utils.checks import check_choice
from ..neighbors._factory import METRICS


@with_shared_entries
class KNNClassifier(ClassifierMixin):
    """Classify by the k nearest training rows, in exact distance, without rescaling.

    Rows that tie at the k-th distance share the remaining votes, and a tied vote goes to the class
    of the nearer neighbour. So neither the order of the rows nor the names of the classes matter.
    No parameter needs a new fit to change.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours, k.
    weights : {"uniform", "distance"}, default="uniform"
        "distance" weighs each vote by 1 / distance. It applies only to decision="vote".
    metric : {"euclidean", "cosine"}, default="euclidean"
        The distance between rows. "cosine" is 1 - cos, which suits text and embeddings.
    $decision
    $class_weight
    $device_parameters

    Attributes
    ----------
    $classes_
    $input_attributes

    References
    ----------
    Cover and Hart (1967). Nearest neighbor pattern classification.

    Examples
    --------
    >>> model = KNNClassifier(2).fit([[0], [10]], ["a", "b"])
    >>> model.predict([[9]]).tolist()
    ['b']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        decision: str = "vote",
        class_weight: dict[Any, float] | str | None = None,
        device: str = "cpu",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.decision = decision
        self.class_weight = class_weight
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
            Their classes: integers, booleans or strings.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight w counts as w copies of itself. At 0 it is absent, and at 2 it fills
            two of a query's k places.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> model = KNNClassifier(4).fit([[0], [1]], ["a", "b"], sample_weight=[1, 3])
        >>> model.predict_proba([[0]])
        array([[0.25, 0.75]])
        """
        X = self._learn_columns(X)
        self._learn_classes(y, X.shape[0], sample_weight)
        self._index_copy(X)
        self._keep_peers(up_to=0)
        return self

    @property
    def _takes_sparse(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("weights", self.weights, "uniform", "distance")
        check_choice("metric", self.metric, *METRICS)
        if self.decision == "energy" and self.metric != "euclidean":
            raise ValueError("decision='energy' needs metric='euclidean'. Use 'vote' or 'soft'.")
