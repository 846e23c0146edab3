"""The search for neighbours, as one checked function."""

from numpy.typing import ArrayLike

from .._utils.arrays import Array
from .._utils.checks import as_matrix, check_integer, float_type
from ._index import Index


def kneighbors(X: ArrayLike, k: int, queries: ArrayLike | None = None) -> tuple[Array, Array]:
    """Find the k nearest rows of X to each query, exactly, in Euclidean distance.

    Rows at equal distances come in order of index. The search takes O(n_samples n_queries
    n_features) time, and memory for one copy of X.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows to search.
    k : int
        The number of neighbours.
    queries : array-like of shape (n_queries, n_features), default=None
        If None, each row of X is a query. It is left out of its own list, but its duplicates
        are not.

    Returns
    -------
    distances : ndarray of shape (n_queries, k)
        Nearest first. They are float32 for float32 queries, and otherwise float64.
    indices : ndarray of shape (n_queries, k)
        The rows of X at those distances.

    Examples
    --------
    >>> distances, indices = kneighbors([[0.0], [3.0], [4.0]], 1)
    >>> distances.tolist(), indices.tolist()
    ([[3.0], [1.0], [1.0]], [[1], [2], [1]])

    The same search in plain NumPy:

    >>> import numpy as np
    >>> X, queries = np.random.default_rng(0).random((2, 50, 3))
    >>> plain = np.linalg.norm(queries[:, None] - X, axis=2).argsort(axis=1)[:, :4]
    >>> np.array_equal(kneighbors(X, 4, queries)[1], plain)
    True
    """
    X = as_matrix(X)
    check_integer("k", k, 1)
    if queries is not None:
        queries = as_matrix(queries, "queries")
        if queries.shape[1] != X.shape[1]:
            raise ValueError(f"queries has {queries.shape[1]} columns, but X has {X.shape[1]}.")
    distances, indices = Index(X).query(queries, int(k))
    return distances.astype(float_type(X if queries is None else queries), copy=False), indices
