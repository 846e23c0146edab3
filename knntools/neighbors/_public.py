"""The index as callers see it: it checks their input, keeps its own rows, and can grow."""

import sys
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._utils.arrays import Array, Matrix
from .._utils.checks import (
    as_matrix,
    check_choice,
    check_integer,
    check_memory,
    exact_float_type,
    float_type,
)
from .._utils.sparse import as_rows, is_sparse
from ..io._formats.frames import column_names
from . import _index
from ._index import METHODS, METRICS, FixedIndex
from ._kneighbors import check_names, check_width


class Index:
    """Rows that can be searched many times, and added to.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to search. The index keeps a copy. Sparse rows stay sparse.
    method : {"auto", "exact", "approximate"}, default="auto"
        An approximate search may miss a few neighbours, but its distances are exact. "auto" is
        exact unless the search is large. Sparse rows are always searched exactly.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The cosine distance is 1 - cos. A row of zeros is at 1 from every row.
    random_state : int, Generator or RandomState, default=None
        Seeds the approximate search. An exact search does not depend on it.

    Examples
    --------
    >>> index = Index([[0.0], [3.0]]).add([[4.0]])
    >>> len(index), index.query([[5.0]], k=2)
    (3, (array([[1., 2.]]), array([[2, 1]])))
    """

    _names: list[str] | None = None  # of the columns, if X was a frame

    def __init__(
        self,
        X: ArrayLike,
        *,
        method: str = "auto",
        metric: str = "euclidean",
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> None:
        check_choice("method", method, *METHODS)
        check_choice("metric", metric, *METRICS)
        if not isinstance(random_state, np.random.Generator | np.random.RandomState):
            check_integer("random_state", random_state, 0, None)
            random_state = np.random.default_rng(random_state)
        self._method, self._metric = method, metric
        self._seed = int.from_bytes(random_state.bytes(6))
        self._parts, self._names = [_copy(as_rows(X))], column_names(X)
        self._built: _index.FixedIndex | None = None
        self._lock = threading.Lock()  # or a query that joins the parts could drop a new one

    def __len__(self) -> int:
        return sum(part.shape[0] for part in self._parts)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": list(self._parts), "_built": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def add(self, X: ArrayLike) -> Self:
        """Add rows, which are numbered after those already here.

        This only checks and copies the new rows. The next query rebuilds the index.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_new, n_features)
            They are kept sparse if the first rows were, and otherwise dense.

        Returns
        -------
        self
            The index. After an error it is as it was.

        Examples
        --------
        >>> len(Index([[0, 0]]).add([[1, 0], [0, 1]]))
        3
        """
        first, rows = self._parts[0], as_rows(X)
        check_width(first, rows, "X")
        check_names(self._names, X, "X")
        if is_sparse(rows) and not is_sparse(first):
            rows = as_matrix(rows)
        elif is_sparse(first) and not is_sparse(rows):
            rows = type(first)(rows.astype(exact_float_type(rows)))
        with self._lock:
            self._parts.append(_copy(rows))
        return self

    def query(self, queries: ArrayLike | None = None, k: int = 5) -> tuple[Array, Array]:
        """Find the k nearest rows to each query. Rows at equal distances come in order of index.

        Parameters
        ----------
        queries : array-like or sparse matrix of shape (n_queries, n_features), default=None
            If None, each row of the index is a query. It is left out of its own list, but its
            duplicates are not.
        k : int, default=5
            The number of neighbours.

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Nearest first. They are float32 for float32 queries, and otherwise float64.
        indices : ndarray of shape (n_queries, k)
            The rows at those distances.

        Examples
        --------
        >>> Index([[1, 0], [5, 0], [0, 2]], metric="cosine").query(k=1)[0].tolist()
        [[0.0], [0.0], [1.0]]
        """
        check_integer("k", k, 1)
        if queries is not None:
            given, queries = queries, as_rows(queries, "queries")
            check_width(self._parts[0], queries, "queries")
            check_names(self._names, given, "queries")
        index = self._up_to_date()
        distances, indices = index.query(queries, int(k))
        dtype = float_type(index.X if queries is None else queries)
        return distances.astype(dtype, copy=False), indices

    def _up_to_date(self) -> _index.FixedIndex:
        with self._lock:
            self._parts = [X := _stack(self._parts)]
            if self._built is None or self._built.X is not X:
                self._built = FixedIndex(X, self._metric, method=self._method, seed=self._seed)
            return self._built


def _copy(rows: Matrix) -> Matrix:
    check_memory(_size(rows), "Keeping a copy of X", "Use fewer rows or columns.")
    return rows.copy()


def _stack(parts: list[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    check_memory(sum(map(_size, parts)), "Joining the added rows", "Use fewer rows or columns.")
    if is_sparse(parts[0]):
        return sys.modules["scipy.sparse"].vstack(parts, format="csr")
    return np.concatenate(parts)


def _size(rows: Matrix) -> int:
    return rows.data.nbytes + rows.indices.nbytes if is_sparse(rows) else rows.nbytes
