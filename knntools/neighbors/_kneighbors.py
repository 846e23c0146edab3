"""The search for neighbours, as one checked function."""

from numpy.typing import ArrayLike

from .._utils.arrays import Array, Matrix
from .._utils.checks import check_choice, check_integer, float_type, listed
from .._utils.sparse import as_rows
from ..io._formats.frames import column_names
from ._dask import as_row_chunks, is_dask_array, search_chunks
from ._index import METRICS, FixedIndex


def kneighbors(
    X: ArrayLike, k: int, queries: ArrayLike | None = None, *, metric: str = "euclidean"
) -> tuple[Array, Array]:
    """Find the k nearest rows of X to each query, exactly.

    Rows at equal distances come in order of index. The search takes O(n_samples n_queries
    n_features) time, and memory for one copy of X.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to search. Sparse rows stay sparse. A Dask array is searched a chunk at a time,
        by the current scheduler.
    k : int
        The number of neighbours.
    queries : array-like or sparse matrix of shape (n_queries, n_features), default=None
        If None, each row of X is a query. It is left out of its own list, but its duplicates
        are not.
    metric : {"euclidean", "cosine"}, default="euclidean"
        The cosine distance is 1 - cos. A row of zeros is at 1 from every row.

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
    check_integer("k", k, 1)
    check_choice("metric", metric, *METRICS)
    rows, chunked = _checked(X, "X", True), is_dask_array(X)
    given = None if queries is None else _checked(queries, "queries", chunked)
    if given is not None:
        check_width(rows, given, "queries")
        check_names(column_names(X), queries, "queries")
    if chunked:
        distances, indices = search_chunks(rows, given, int(k), metric)
    else:
        distances, indices = FixedIndex(rows, metric).query(given, int(k))
    return distances.astype(float_type(rows if given is None else given), copy=False), indices


def _checked(X: ArrayLike, name: str, keep_chunks: bool) -> Matrix:
    return as_row_chunks(X, name) if keep_chunks and is_dask_array(X) else as_rows(X, name)


def check_width(X: Matrix, rows: Matrix, name: str) -> None:
    if rows.shape[1] != X.shape[1]:
        raise ValueError(
            f"{name} has {rows.shape[1]} columns, but the rows to search have {X.shape[1]}."
        )


def check_names(names: list[str] | None, rows: ArrayLike | None, name: str) -> None:
    """If both sides have named columns, they must be the same ones, in the same order."""
    if names and (given := column_names(rows)) and given != names:
        first = next(
            i for i, pair in enumerate(zip(given, names, strict=True)) if len(set(pair)) > 1
        )
        raise ValueError(
            f"Column {first} of {name} is named {given[first]!r}, but the rows to search have "
            f"{names[first]!r} there. The names and their order must be these: {listed(names, 10)}."
        )
