"""Holding the codes of the training rows, and searching among them."""

from typing import Annotated, Any

from numpy.typing import ArrayLike

from .._utils.arrays import Array
from .._utils.checks import check_integer
from ..neighbors import kneighbors
from .estimator import Estimator


class NeighborsMixin(Estimator):
    n_neighbors: int

    _codes: Annotated[Array, "f rows code"]
    _weights: Annotated[Array, "f rows"]  # sample weights, which count copies of the rows

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Find each row's nearest training rows, in the learned distance.

        Rows at equal distances come in order of index. Sample weights play no part.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            If None, each training row is a query, and is left out of its own list.
        n_neighbors : int, default=None
            How many to find. None means the estimator's `n_neighbors`.
        return_distance : bool, default=True
            If False, only the indices are returned.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Euclidean distances between codes, nearest first.
        indices : ndarray of shape (n_queries, n_neighbors)
            The training rows at those distances.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> KNNClassifier(2).fit([[0], [1], [5]], ["a", "a", "b"]).kneighbors([[4]])
        (array([[1., 3.]]), array([[2, 1]]))
        """
        with self._in_use():
            check_integer("n_neighbors", n_neighbors, 1, None)
            queries = None if X is None else self._encode(self._match_columns(X))
            found = kneighbors(self._codes, n_neighbors or self.n_neighbors, queries)
        return found if return_distance else found[1]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_neighbors", self.n_neighbors, 1)

    def _check_loaded(self) -> None:
        if self._codes.shape[1] != getattr(self, "n_components_", self.n_features_in_):
            raise ValueError("codes have the wrong number of columns")
