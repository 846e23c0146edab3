"""Plain k-nearest neighbours."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from .._base import ClassifierMixin, all_or_nothing, with_shared_entries
from .._utils.checks import check_choice
from ..neighbors._index import METRICS


@with_shared_entries
@dataclass(eq=False, repr=False)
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
    $metric
    decision : {"vote", "soft", "energy"}, default="vote"
        $decisions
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

    n_neighbors: int = 5
    _: KW_ONLY
    weights: str = "uniform"
    metric: str = "euclidean"
    decision: str = "vote"
    class_weight: dict[Any, float] | str | None = None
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
        $y_classes
        $sample_weight
        $groups

        $returns_self

        Examples
        --------
        >>> model = KNNClassifier(4).fit([[0], [1]], ["a", "b"], sample_weight=[1, 3])
        >>> model.predict_proba([[0]])
        array([[0.25, 0.75]])
        """
        X = self._learn_input(X, y, sample_weight, groups)
        self._check_enough_rows(float(self._weights.sum()))
        self._keep_copy(X)
        self._keep_peers()
        return self

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("weights", self.weights, "uniform", "distance")
        check_choice("metric", self.metric, *METRICS)
        if self.decision == "energy" and self.metric != "euclidean":
            raise ValueError("decision='energy' needs metric='euclidean'. Use 'vote' or 'soft'.")
