"""Holding the codes of the training rows, and searching among them."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import check_integer, float_type
from ..neighbors._index import Index
from .estimator import Estimator

T = TypeVar("T")


class NeighborsMixin(Estimator):
    __slots__ = ("_cache",)  # not among the attributes, since it is neither fitted nor saved
    _cache: tuple[Array, dict[object, Any]]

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
            distances, indices = self._index().query(queries, int(n_neighbors or self.n_neighbors))
        dtype = float_type(self._codes if queries is None else queries)
        return (distances.astype(dtype, copy=False), indices) if return_distance else indices

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def _index(self) -> Index:
        return self._cached("index", lambda: Index(self._codes))

    def _cached(self, name: object, make: Callable[[], T]) -> T:
        """Something that is made from the codes once for each device, and not at every call."""
        if not hasattr(self, "_cache") or self._cache[0] is not self._codes:
            self._cache = self._codes, {}
        made, key = self._cache[1], (name, kernels.active())
        if key not in made:
            made[key] = make()
        return made[key]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_neighbors", self.n_neighbors, 1)

    def _check_loaded(self) -> None:
        if self._codes.shape[1] != getattr(self, "n_components_", self._width):
            raise ValueError("codes have the wrong number of columns")
