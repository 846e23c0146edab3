"""Measures of the quality of codes or of an embedding. None of them needs n x n memory."""

import numpy as np
from numpy.typing import ArrayLike

from ._utils.arrays import Array, blocks
from ._utils.checks import as_class_numbers, as_matrix, check_integer
from .neighbors import kneighbors
from .neighbors._vote import vote_accuracy

__all__ = ["knn_accuracy", "neighbor_recall", "trustworthiness"]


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
    codes = as_matrix(codes, "codes")
    labels = as_class_numbers(y, len(codes))
    check_integer("k", k, 1)
    if k >= len(codes):
        raise ValueError(f"k={k} must be less than the {len(codes)} rows.")
    return vote_accuracy(codes, labels, int(k))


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
