"""What kt-SNE keeps of the data: how likely each row is to be among another's k neighbours.

Row i gives its nearest rows Gaussian weights v_ij = exp(-beta_i d_ij), for the squared distance d.
As in t-SNE, beta_i is set so that the perplexity of the normalised weights (the exponential of
their entropy: in effect, a count of neighbours) is the one asked for. P_ij is then the probability
that j is in a k-subset drawn with those weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import kernels, subsets
from ._utils.arrays import Array, blocks, strips
from ._utils.checks import as_matrix, check_integer, check_number
from .neighbors._index import FixedIndex

__all__ = ["calibrate", "data_marginals"]


def calibrate(squared_distances: ArrayLike, perplexity: float) -> Array:
    """Choose each row's Gaussian bandwidth to give it a set perplexity.

    Parameters
    ----------
    squared_distances : array-like of shape (n_samples, n_neighbors)
        From each row to its neighbours.
    perplexity : float
        The effective number of neighbours, from 1 to n_neighbors. If more entries than this tie
        for nearest, they share all the weight.

    Returns
    -------
    ndarray of shape (n_samples, n_neighbors)
        The log weights -beta_i (d_ij - the least d_ij of row i).

    References
    ----------
    Van der Maaten and Hinton (2008). Visualizing data using t-SNE.

    Examples
    --------
    >>> p = np.exp(calibrate([[100, 101, 102, 105]], 2))
    >>> p /= p.sum()
    >>> float(np.exp(-np.sum(p * np.log(p))).round(6))
    2.0
    """
    d = as_matrix(squared_distances, "squared_distances").astype(np.float64)
    check_number("perplexity", perplexity, 1, math.inf)
    if perplexity > d.shape[1]:
        raise ValueError(f"perplexity={perplexity} is more than the {d.shape[1]} entries in a row.")
    d -= d.min(axis=1, keepdims=True)
    d /= np.where(d.any(axis=1), d.max(axis=1), 1)[:, None]
    for rows in blocks(len(d), 512):
        d[rows] *= -np.exp(_solve(d[rows], math.log(perplexity)))[:, None]
    return d


def _solve(d: Array, target: float) -> Array:
    """log beta for distances in [0, 1]: Newton's method, and bisection wherever that strays."""
    least = np.where(d > 1e-100, d, 1).min(axis=1)
    low, high = np.full(len(d), -25.0), np.log(100 / least)  # from all even, to only the ties
    log_beta, rows = np.full(len(d), 2.0), np.arange(len(d))
    for _ in range(100):
        z = d[rows] * np.exp(log_beta[rows, None])
        p = np.exp(-np.minimum(z, 300))
        total = p.sum(axis=1)
        p *= z < 300
        mean = np.einsum("ij,ij->i", p, z) / total
        variance = np.einsum("ij,ij,ij->i", p, z, z) / total - mean**2
        excess = np.log(total) + mean - target  # of entropy, whose slope is -variance

        going = (np.abs(excess) > 1e-9) & (high[rows] - low[rows] > 1e-9)
        rows, excess, variance = rows[going], excess[going], variance[going]
        if not len(rows):
            break
        low[rows] = np.where(excess > 0, log_beta[rows], low[rows])
        high[rows] = np.where(excess < 0, log_beta[rows], high[rows])
        newton = log_beta[rows] + excess / np.maximum(variance, 1e-100)
        inside = (low[rows] < newton) & (newton < high[rows])
        log_beta[rows] = np.where(inside, newton, (low[rows] + high[rows]) / 2)
    return log_beta


def data_marginals(X: ArrayLike, k: int, perplexity: float = 30) -> Any:
    """Compute the probability that each row is among another row's k neighbours in the data.

    Only each row's 3 max(perplexity, k) nearest rows, in Euclidean distance, get any weight.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    k : int
        The size of the subsets of neighbours.
    perplexity : float, default=30
        The effective number of rows that each row draws from.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_samples)
        P for `losses.ktsne`. Each row sums to k.

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> P = data_marginals(np.arange(40.0)[:, None], 2, perplexity=3)
    >>> P.shape, P.nnz, float(P.sum().round(9))
    ((40, 40), 360, 80.0)
    """
    X = as_matrix(X)
    check_integer("k", k, 1)
    check_number("perplexity", perplexity, 1, math.inf)
    if max(k, perplexity) >= len(X):
        raise ValueError(f"k and perplexity must be less than the {len(X)} rows of X.")
    return find_affinities(FixedIndex(X), k, perplexity).to_sparse()


class Affinities(NamedTuple):
    """Each query's nearest rows, nearest first, with their distances and their marginals P."""

    distances: Array
    indices: Array
    marginals: Array
    entropy: float  # of the distributions over subsets, summed over the queries

    def to_sparse(self) -> Any:
        """P as a square SciPy array, for queries that are the rows themselves."""
        n, length = self.indices.shape
        kind = np.int32 if n * length < 2**31 else np.int64
        indices, starts = self.indices.astype(kind), np.arange(n + 1, dtype=kind) * length
        table = self.marginals.ravel(), indices.ravel(), starts
        return kernels.import_slow("scipy.sparse").csr_array(table, shape=(n, n))


def find_affinities(
    index: FixedIndex, k: int, perplexity: float, queries: Array | None = None
) -> Affinities:
    """Neighbours, then Gaussian weights, then marginals. By default the rows are the queries."""
    length = list_length(len(index) - (queries is None), k, perplexity)
    return weigh_neighbors(*index.query(queries, length), k, perplexity)


def weigh_neighbors(
    distances: Array,
    indices: Array,
    k: int,
    perplexity: float,
    dtype: type[np.floating] = np.float64,
) -> Affinities:
    """The affinities of neighbours that are already found. The marginals are kept as `dtype`."""
    device, P = kernels.active(), np.empty(distances.shape, dtype)

    def block(rows: slice) -> float:
        d = distances[rows].astype(np.float64)
        log_weights = calibrate((d / np.where(d[:, -1:] > 0, d[:, -1:], 1)) ** 2, perplexity)
        # Further than this from the k-th weight, a row is in or out for certain. Larger numbers
        # would only make the entropy cancel.
        log_weights = (log_weights - log_weights[:, k - 1, None]).clip(-100, 100).T
        found = subsets.partition_and_marginals(device.to_device(log_weights.copy()), k)
        log_e, marginals = map(device.to_host, found)
        P[rows] = marginals.T.clip(0, 1)
        return log_e.sum() - (marginals * log_weights).sum()

    size = 4 * device.queries_per_block(distances.shape[1], k)
    return Affinities(
        distances, indices, P, float(sum(device.in_order(block, strips(0, len(P), size))))
    )


def list_length(available: int, k: int, perplexity: float) -> int:
    """How many neighbours get any weight."""
    return min(available, math.ceil(3 * max(k, perplexity)))


def max_perplexity(n_rows: int) -> float:
    return max((n_rows - 1) / 3, 1)
