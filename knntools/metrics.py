"""Measures of the quality of codes or of an embedding. None of them needs n x n memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._decisions.vote import vote_accuracy
from ._utils.arrays import Array, blocks
from ._utils.checks import as_class_numbers, as_labels, as_matrix, check_integer
from ._utils.sparse import as_rows
from .io._formats.frames import column_names
from .neighbors import kneighbors
from .neighbors._index import FixedIndex
from .neighbors._kneighbors import check_names

__all__ = ["knn_accuracy", "neighbor_recall", "retrieval", "trustworthiness"]


def knn_accuracy(codes: ArrayLike, y: ArrayLike, k: int = 5) -> float:
    """Compute the leave-one-out accuracy of a k-nearest-neighbour vote.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The rows among which to find neighbours, by Euclidean distance.
    y : array-like of shape (n_samples,)
        The class of each row.
    k : int, default=5
        The number of neighbours that vote. It must be less than n_samples.

    Returns
    -------
    float
        The share of rows whose k nearest other rows vote for their class. A tied vote goes to the
        class of the nearer neighbour.

    Examples
    --------
    >>> knn_accuracy([[0], [1], [5], [6]], ["a", "a", "b", "a"], 1)
    0.5
    """
    rows = as_rows(codes, "codes")
    labels = as_class_numbers(y, rows.shape[0])
    check_integer("k", k, 1)
    if k >= len(labels):
        raise ValueError(f"k={k} must be less than the {len(labels)} rows.")
    return vote_accuracy(rows, labels, int(k))


class Retrieval(NamedTuple):
    """What `retrieval` returns. Each is a mean over the queries, from 0 to 1."""

    precision_at_1: float
    r_precision: float
    map_at_r: float


def retrieval(
    codes: ArrayLike,
    y: ArrayLike,
    queries: ArrayLike | None = None,
    query_y: ArrayLike | None = None,
) -> Retrieval:
    """Measure how well each query finds the rows of its own class.

    Let R be the number of those rows. A query for which R is 0 is left out. Rows at equal distances
    come in a fixed random order, so that sorting the rows by class cannot raise the scores.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The rows to search, by Euclidean distance. They may be sparse.
    y : array-like of shape (n_samples,)
        The class of each row.
    queries : array-like of shape (n_queries, n_components), default=None
        If None, each row is a query, and is left out of its own list.
    query_y : array-like of shape (n_queries,), default=None
        The class of each query.

    Returns
    -------
    precision_at_1 : float
        The share of queries whose nearest row is of their class.
    r_precision : float
        The mean share of the nearest R rows that are.
    map_at_r : float
        The mean of (the sum of the precision at each of those ranks whose row is right) / R.

    References
    ----------
    Musgrave, Belongie and Lim (2020). A metric learning reality check. Section 3.2.

    Examples
    --------
    The two nearest rows are wrong and then right, so MAP@R is (0 + 1/2) / 2:

    >>> retrieval([[1], [2], [3]], ["b", "a", "a"], [[0]], ["a"])
    Retrieval(precision_at_1=0.0, r_precision=0.5, map_at_r=0.25)
    """
    if (queries is None) != (query_y is None):
        raise ValueError("Give both queries and query_y, or neither.")
    rows, leave_out = as_rows(codes, "codes"), queries is None
    asked = rows if leave_out else as_rows(queries, "queries")
    if asked.shape[1] != rows.shape[1]:
        raise ValueError(f"queries has {asked.shape[1]} columns, but codes has {rows.shape[1]}.")
    check_names(column_names(codes), queries, "queries")
    classes, labels = np.unique(as_labels(y, rows.shape[0]), return_inverse=True)
    numbers = {name: number for number, name in enumerate(classes.tolist())}
    names = as_labels(y if leave_out else query_y, asked.shape[0]).tolist()
    wanted = np.array([numbers.get(name, -1) for name in names])
    R = np.append(np.bincount(labels) - leave_out, 0)[wanted]
    if not R.any():
        raise ValueError("No query has another row of its class to find.")

    index, totals = FixedIndex(rows, rng=np.random.default_rng(0)), np.zeros(3)
    scored = np.argsort(R, kind="stable")[np.sum(R == 0) :]  # so that a block has similar R
    for block in blocks(len(scored), 2**20 // R.max()):
        some, r = scored[block], R[scored[block]]
        found = index.query(asked[some], int(r.max()) + leave_out)[1]
        others = (found != some[:, None]) | (not leave_out)
        ranks = others.cumsum(axis=1)
        right = others & (ranks <= r[:, None]) & (labels[found] == wanted[some, None])
        precisions = right * right.cumsum(axis=1) / np.maximum(ranks, 1)
        totals += np.sum(right & (ranks == 1)), right.sum(1) @ (1 / r), precisions.sum(1) @ (1 / r)
    return Retrieval(*(totals / len(scored)).tolist())


def neighbor_recall(X: ArrayLike, codes: ArrayLike, k: int = 10) -> float:
    """Measure how many of each row's nearest neighbours the codes keep.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The original rows.
    codes : array-like of shape (n_samples, n_components)
        The codes or the embedding of the same rows.
    k : int, default=10
        The number of neighbours to compare. It must be less than n_samples.

    Returns
    -------
    float
        The share of a row's k nearest rows in X that are among its k nearest in the codes,
        averaged over the rows.

    Examples
    --------
    >>> neighbor_recall([[0], [1], [5], [6]], [[0], [1], [1.5], [6]], 1)
    0.5
    """
    X, codes = _matched(X, codes)
    both = np.sort(np.hstack([kneighbors(X, k)[1], kneighbors(codes, k)[1]]), axis=1)
    return float(np.sum(both[:, 1:] == both[:, :-1]) / (len(X) * k))


def trustworthiness(X: ArrayLike, codes: ArrayLike, k: int = 5) -> float:
    """Measure how far the neighbours in the codes are also neighbours in X.

    Each of a row's k nearest in the codes costs the amount by which its rank in X exceeds k.
    Takes O(n^2 (d + k)) time, for n rows of d columns.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The original rows.
    codes : array-like of shape (n_samples, n_components)
        The codes or the embedding of the same rows.
    k : int, default=5
        The number of neighbours to check. It must be less than half of n_samples.

    Returns
    -------
    float
        From 0 to 1. It is 1 if each row's k nearest in the codes are its k nearest in X, and about
        0.5 for random codes.

    References
    ----------
    Venna and Kaski (2001). Neighborhood preservation in nonlinear projection methods: an
    experimental study.

    Examples
    --------
    >>> trustworthiness([[0], [1], [5], [6]], [[0], [1], [1.5], [6]], 1)
    0.75
    """
    X, codes = _matched(X, codes)
    check_integer("k", k, 1)
    n, k = len(X), int(k)
    if 2 * k >= n:
        raise ValueError(f"k={k} must be less than half of the {n} rows.")
    neighbours = kneighbors(codes, k)[1]
    X = X.astype(np.float64)
    X -= np.median(X, axis=0)  # or distances far from the origin would cancel
    X = np.ldexp(X, -np.frexp(np.abs(X).max())[1])
    lengths, index, cost = np.einsum("ij,ij->i", X, X), np.arange(n), 0
    for rows in blocks(n, 2**21 // n):
        scores = lengths - 2 * X[rows] @ X.T  # in the order of the distances
        np.fill_diagonal(scores[:, rows], np.inf)
        for j in neighbours[rows].T[:, :, None]:
            own = np.take_along_axis(scores, j, axis=1)
            nearer = np.count_nonzero((scores < own) | ((scores == own) & (index < j)), axis=1)
            cost += int(np.maximum(nearer + 1 - k, 0).sum())
    return 1 - 2 * cost / (n * k * (2 * n - 3 * k - 1))


def _matched(X: ArrayLike, codes: ArrayLike) -> tuple[Array, Array]:
    X, codes = as_matrix(X), as_matrix(codes, "codes")
    if len(X) != len(codes):
        raise ValueError(f"X has {len(X)} rows, but codes has {len(codes)}.")
    return X, codes
