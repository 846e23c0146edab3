"""What classifiers and regressors do with their reference rows: list, explain, score, change."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._decisions.explanation import heaviest_rows
from .._decisions.vote import Voters
from .._decisions.weights import Weights, neighbor_weights, soft_weights
from .._utils.arrays import Array, Matrix
from .._utils.checks import as_row_numbers, check_integer, float_type
from .._utils.growing import appended
from ..neighbors._explanation import Explanation
from .estimator import all_or_nothing, uses_fitted_model
from .lazy import lazy_over_dask
from .reasons import Reasons
from .references import References
from .removal import Pending, positions_of
from .scikit_learn import request_setter


class NeighborsMixin(References):
    n_neighbors: int
    weights = "uniform"  # unless an estimator has this parameter

    @uses_fitted_model
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Find each row's nearest training rows, in the distance by which the model answers.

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
        blend, k = self._blend, int(n_neighbors or self.n_neighbors)
        queries = None if X is None else self._codes_of(self._match_columns(X), blend)
        distances, indices = self._index(blend).query(queries, k)
        indices = self._numbered(indices)
        dtype = float_type(self._codes if queries is None else queries)
        return (distances.astype(dtype, copy=False), indices) if return_distance else indices

    @uses_fitted_model
    def explain(self, X: ArrayLike | None = None, n_neighbors: int = 5) -> Explanation:
        """List the training rows that count most in each answer, with their real weights.

        Every answer is a weighted average of the training rows' classes or numbers. The weights
        here are the ones in that average, so those of a short list may sum to less than 1.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            The rows whose answers are to be explained. If None, they are the training rows, each
            left out of its own neighbours.
        n_neighbors : int, default=5
            How many training rows to list for each. If fewer have any weight, the next nearest
            fill the list.

        Returns
        -------
        Explanation
            Its `indices`, `targets`, `distances` and `weights` each have the shape
            (n_queries, n_neighbors), and come heaviest first. Its `columns` say how much each
            column moved each answer. It prints as a small table.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(2, weights="distance").fit([[0], [4], [9]], ["a", "b", "b"])
        >>> why = model.explain([[3]], n_neighbors=3)
        >>> why.indices.tolist(), why.targets.tolist(), why.weights.round(2).tolist()
        ([[1, 0, 2]], [['b', 'a', 'b']], [[0.75, 0.25, 0.0]])
        """
        check_integer("n_neighbors", n_neighbors, 1)
        rows = None if X is None else self._match_columns(X).copy()  # `columns` reads them later
        queries = self._query_codes(rows)
        left_out = self._left_out(rows)
        blocks = self._neighbor_weights(queries, left_out)
        found = self._heaviest(self._voters(self._blend), queries, left_out, blocks, n_neighbors)
        return Explanation(*found, self, rows)

    @lazy_over_dask
    @uses_fitted_model
    def score_samples(self, X: ArrayLike | None = None) -> Array:
        """Score how much each row is like the reference rows, so as to turn away the unknown.

        A learner measures this by its learned distance and the unlearned one together, so that it
        notices a row that is strange in any column.

        Set a threshold on held-out rows. A learner's training rows score a little higher, since
        training has drawn each toward its class.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), default=None
            The rows to score. If None, they are the training rows, each left out of its own
            neighbours.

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
        blend, given = self._blend_for_novelty, None if X is None else self._match_columns(X)
        queries, reference = self._codes_of(given, blend), self._voters(blend)
        left_out, scores = self._left_out(given), np.empty(queries.shape[0])
        if X is None:
            self._check_enough_rows(float(self._weights.sum()) - 1)
        for rows, query, point, distance, weight in neighbor_weights(
            reference, queries, left_out, self._k
        ):
            shares = weight * reference.copies_at(point, left_out[rows][query])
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
        rows = self._match_columns(X, are_added=True)
        self._add_targets(y, rows.shape[0])
        self._add_rows(rows)
        return self

    @all_or_nothing
    def remove(self, indices: ArrayLike) -> Self:
        """Forget some reference rows. The others keep their numbers.

        They count in no later answer, and are in no later file or pickle. A class goes with its
        last row. But a trained encoder has still seen them: to undo that, fit again.

        On average, it takes time in proportion to those rows. The next search rebuilds the index.

        Parameters
        ----------
        indices : int or array-like of int
            The rows' numbers, as `kneighbors` and `explain` give them.

        Returns
        -------
        self
            The estimator. If it lacks any of the rows, that is an error, and none is removed.

        Examples
        --------
        >>> from knntools import KNNClassifier
        >>> model = KNNClassifier(1).fit([[0], [1], [9]], ["cat", "dog", "cow"]).remove([1])
        >>> model.classes_.tolist(), model.kneighbors([[8]], return_distance=False).tolist()
        (['cat', 'cow'], [[2]])
        """
        self._check_fitted()
        if not len(numbers := as_row_numbers(indices)):
            return self
        earlier, sizes = self._pending or (numbers[:0], numbers[:0])
        positions = positions_of(numbers, self._removed, earlier, len(self._weights))
        gone = appended(earlier, positions)
        if len(sizes) == len(taken := self._class_sizes(positions)) and (sizes > taken).all():
            sizes = sizes - taken
        else:  # a class may have lost its last row, so count them all
            sizes = self._class_sizes(np.delete(np.arange(len(self._weights)), gone))
            if not sizes.any():
                raise ValueError("That would remove every row, and leave nothing to answer with.")
            self._keep_classes(sizes > 0)
        self._pending = Pending(gone, sizes[sizes > 0])
        if 8 * len(gone) > len(self._weights):
            self._drop_pending()
        return self

    set_score_request = request_setter("score")

    def _queries(self, X: ArrayLike | None) -> tuple[Array, Array]:
        """Their codes, and the reference row that each must leave out, or -1."""
        self._check_enough_rows(float(self._weights.sum()) - (X is None))
        rows = None if X is None else self._match_columns(X)
        return self._query_codes(rows), self._left_out(rows)

    def _left_out(self, X: Matrix | None) -> Array:
        if X is None:
            return np.where(self._weights > 0, np.cumsum(self._weights > 0) - 1, -1)
        return np.full(X.shape[0], -1)

    def _heaviest(
        self, voters: Voters, queries: Array, left_out: Array, blocks: Iterable[Weights], count: int
    ) -> tuple[Array, Array, Array, Array]:
        """The arrays of an `Explanation`."""
        if queries.shape[1] > (width := voters.index.X.shape[1]):
            queries = queries[:, :width]
        (targets, factors), rows = self._row_targets(), np.flatnonzero(self._weights)
        settings = int(count), self._prior_share(), factors[rows]
        found, distances, weights = heaviest_rows(voters, queries, left_out, blocks, *settings)
        return self._numbered(rows[found]), targets[rows[found]], distances, weights

    def _reasons(self, X: Matrix | None, chosen: slice) -> Reasons:
        return Reasons(self, X, chosen)

    def _query_codes(self, X: Matrix | None) -> Array:
        """The codes of X or of the training rows, and then any columns that weighing them needs."""
        return self._codes_of(X, self._blend)

    def _neighbor_weights(self, queries: Array, left_out: Array) -> Iterator[Weights]:
        """Those that make the answers."""
        raise NotImplementedError

    def _soft_weights(self, voters: Voters, queries: Array, left_out: Array) -> Iterator[Weights]:
        return soft_weights(voters, queries, left_out, self._calibrated(self._blend)[0])

    def _k_nearest(self, voters: Voters, queries: Array, left_out: Array) -> Iterator[Weights]:
        return neighbor_weights(voters, queries, left_out, self._k, self.weights == "distance")

    def _prior_share(self) -> float:
        """The share of each answer that is spread over all the training rows."""
        return 0

    def _row_targets(self) -> tuple[Array, Array]:
        """Each training row's class or number, and a factor on its weight."""
        raise NotImplementedError

    def _add_targets(self, y: Any, n_rows: int) -> None:
        raise NotImplementedError

    def _class_sizes(self, positions: Array) -> Array:
        """Among those rows, if they have any weight. A regressor's rows are all of one class."""
        return np.array([np.count_nonzero(self._weights[positions])])

    def _keep_classes(self, stays: Array) -> None:
        """A regressor has none to drop."""

    def _check_enough_rows(self, count: float) -> None:
        if self.n_neighbors > count * (1 + 1e-9):
            is_weighted = (self._weights != 1).any()
            weighted = " (sample_weight counts copies of rows)" if is_weighted else ""
            raise ValueError(
                f"n_neighbors={self.n_neighbors} is more than the {count:g} sample(s) that can "
                f"vote{weighted}. Lower n_neighbors."
            )

    @property
    def _k(self) -> int:
        """Any more would overflow a float's count of places, and could change nothing."""
        return min(int(self.n_neighbors), 2**53)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_neighbors", self.n_neighbors, 1)
