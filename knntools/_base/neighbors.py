"""Holding the codes of the training rows, searching among them, and weighing the neighbours."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._decisions.explanation import heaviest_rows
from .._decisions.weights import Reference, Weights, neighbor_weights
from .._utils.arrays import Array, Matrix
from .._utils.checks import as_weights, check_integer, check_memory, exact_float_type, float_type
from .._utils.growing import appended
from .._utils.sparse import is_sparse
from ..neighbors._duplicates import first_equal_rows
from ..neighbors._explanation import Explanation
from ..neighbors._index import FixedIndex
from .estimator import Estimator, all_or_nothing, uses_fitted_model
from .scikit_learn import request_setter

T = TypeVar("T")


class NeighborsMixin(Estimator):
    n_neighbors: int
    metric, weights = "euclidean", "uniform"  # unless an estimator has these parameters

    _codes: Annotated[Array, "f rows code"]
    _weights: Annotated[Array, "f rows"]  # sample weights, which count copies of the rows

    @uses_fitted_model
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
            Euclidean distances between codes, or those of the `metric`, nearest first.
        indices : ndarray of shape (n_queries, n_neighbors)
            The training rows at those distances.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> KNNClassifier(2).fit([[0], [1], [5]], ["a", "a", "b"]).kneighbors([[4]])
        (array([[1., 3.]]), array([[2, 1]]))
        """
        check_integer("n_neighbors", n_neighbors, 1, None)
        queries = None if X is None else self._encode(self._match_columns(X))
        distances, indices = self._index().query(queries, int(n_neighbors or self.n_neighbors))
        dtype = float_type(self._codes if queries is None else queries)
        return (distances.astype(dtype, copy=False), indices) if return_distance else indices

    @uses_fitted_model
    def explain(self, X: ArrayLike, n_neighbors: int = 5) -> Explanation:
        """List the training rows that count most in each answer, with their real weights.

        Every answer is a weighted average of the training rows' classes or numbers. The weights
        here are the ones in that average, so those of a short list may sum to less than 1.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows whose answers are to be explained.
        n_neighbors : int, default=5
            How many training rows to list for each. If fewer have any weight, the next nearest
            fill the list.

        Returns
        -------
        Explanation
            Its `indices`, `targets`, `distances` and `weights` each have the shape
            (n_queries, n_neighbors), and come heaviest first.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(2, weights="distance").fit([[0], [4], [9]], ["a", "b", "b"])
        >>> why = model.explain([[3]], n_neighbors=3)
        >>> why.indices.tolist(), why.targets.tolist(), why.weights.round(2).tolist()
        ([[1, 0, 2]], [['b', 'a', 'b']], [[0.75, 0.25, 0.0]])
        """
        check_integer("n_neighbors", n_neighbors, 1)
        queries = self._query_codes(self._match_columns(X))
        blocks = self._neighbor_weights(queries, np.full(queries.shape[0], -1))
        if queries.shape[1] > self._codes.shape[1]:
            queries = queries[:, : self._codes.shape[1]]
        (targets, factors), rows = self._row_targets(), np.flatnonzero(self._weights)
        settings = int(n_neighbors), self._prior_share(), factors[rows]
        found, distances, weights = heaviest_rows(self._reference(), queries, blocks, *settings)
        return Explanation(rows[found], targets[rows[found]], distances, weights)

    @uses_fitted_model
    def score_samples(self, X: ArrayLike) -> Array:
        """Score how much each row is like the reference rows, so as to turn away the unknown.

        Set a threshold on held-out rows. The training rows will not do: each is at a distance of
        zero from itself, and training has drawn it toward its class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_queries,)
            Minus the mean distance to the `n_neighbors` nearest reference rows. Higher is more
            alike, and 0 is the highest.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> KNNClassifier(2).fit([[0], [1], [5]], ["a", "a", "b"]).score_samples([[0.5], [20]])
        array([ -0.5, -17. ])
        """
        queries, reference = self._encode(self._match_columns(X)), self._reference()
        none, scores = np.full(queries.shape[0], -1), np.empty(queries.shape[0])
        for rows, query, point, distance, weight in neighbor_weights(
            reference, queries, none, self._k
        ):
            shares = weight * reference.copies_at(point, none[rows][query])
            scores[rows] = 0 - np.bincount(query, shares * distance)
        return scores

    @all_or_nothing
    def add(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Add reference rows, without training. They may be of classes that `fit` never saw.

        It takes time in proportion to the new rows. The next search rebuilds the index, so add
        rows in groups. If it fails, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_new, n_features)
            Rows with the columns that `fit` was given. They are numbered after the earlier ones.
        y : array-like of shape (n_new,)
            Their classes, of the same type as `classes_`; or for a regressor, their numbers.

        Returns
        -------
        self
            The estimator.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(1).fit([[0], [1]], ["cat", "dog"]).add([[9]], ["cow"])
        >>> model.classes_.tolist(), model.predict([[8]]).tolist()
        (['cat', 'cow', 'dog'], ['cow'])
        """
        self._check_fitted()
        rows = self._match_columns(X)
        self._add_targets(y, rows.shape[0])
        self._weights = appended(self._weights, np.ones(rows.shape[0]))
        self._add_rows(rows)
        return self

    set_score_request = request_setter("score")

    def _queries(self, X: ArrayLike | None) -> tuple[Array, Array]:
        """Their codes, and the reference row that each must leave out, or -1."""
        self._check_enough_rows(float(self._weights.sum()) - (X is None))
        queries = self._query_codes(None if X is None else self._match_columns(X))
        if X is None:
            return queries, np.where(self._weights > 0, np.cumsum(self._weights > 0) - 1, -1)
        return queries, np.full(queries.shape[0], -1)

    def _query_codes(self, X: Array | None) -> Array:
        """The codes of X or of the training rows, and then any columns that weighing them needs."""
        return self._codes if X is None else self._encode(X)

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        by_distance = self.weights == "distance"
        return neighbor_weights(self._reference(), queries, left_out, self._k, by_distance)

    def _prior_share(self) -> float:
        """The share of each answer that is spread over all the training rows."""
        return 0

    def _reference(self) -> Reference:
        raise NotImplementedError

    def _row_targets(self) -> tuple[Array, Array]:
        """Each training row's class or number, and a factor on its weight."""
        raise NotImplementedError

    def _add_targets(self, y: Any, n_rows: int) -> None:
        raise NotImplementedError

    def _add_rows(self, X: Matrix) -> None:
        codes = self._encode(X)
        if codes is X:  # there is no encoder
            codes = X.astype(exact_float_type(X), copy=False)
        else:
            codes = codes[first_equal_rows(X)].astype(self._codes.dtype)
        self._codes = appended(self._codes, codes)

    def _reference_rows(self, targets: Array) -> tuple[FixedIndex, Array, Array]:
        """The index, the sample weights and the targets of the rows that have any weight."""
        kept = self._weights > 0
        index = self._index() if kept.all() else FixedIndex(self._codes[kept], self.metric)
        return index, self._weights[kept], targets[kept]

    def _check_enough_rows(self, count: float) -> None:
        if self.n_neighbors > count * (1 + 1e-9):
            is_weighted = (self._weights != 1).any()
            weighted = " (sample_weight counts copies of rows)" if is_weighted else ""
            raise ValueError(
                f"n_neighbors={self.n_neighbors} is more than the {count:g} sample(s) that can "
                f"vote{weighted}. Lower n_neighbors."
            )

    def _index_rows(self, X: Array) -> None:
        """Keep the codes of the training rows. Equal rows get equal codes, despite any rounding."""
        self._codes = self._encode(X)[first_equal_rows(X)]

    def _index_copy(self, X: Array) -> None:
        """Keep the rows themselves as the codes."""
        self._check_enough_rows(float(self._weights.sum()))
        dtype = np.dtype(exact_float_type(X))
        check_memory(X.size * dtype.itemsize, "Keeping a copy of X", "Use fewer rows or columns.")
        self._codes = X.astype(dtype) if is_sparse(X) else X.astype(dtype, order="C")

    def _index(self) -> FixedIndex:
        return self._cached("index", lambda: FixedIndex(self._codes, self.metric))

    @property
    def _code_width(self) -> int:
        return self._width

    @property
    def _k(self) -> int:
        """Any more would overflow a float's count of places, and could change nothing."""
        return min(int(self.n_neighbors), 2**53)

    def _cached(self, name: object, make: Callable[[], T]) -> T:
        """Something that is made from the codes once for each device, and not at every call."""
        cache, key = self._shared().cache, (name, self.metric, kernels.active())
        codes, made = cache.get(key, (None, None))
        if codes is not self._codes:  # a call that began before an `add` may have left its own
            cache[key] = self._codes, (made := make())
        return made

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_neighbors", self.n_neighbors, 1)

    def _check_loaded(self) -> None:
        if self._codes.shape[1] != self._code_width:
            raise ValueError("codes have the wrong number of columns")
        as_weights(self._weights, self._codes.shape[0])
