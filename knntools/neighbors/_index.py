"""The index, through which every search for neighbours goes.

A search is exact, and has three steps:

1. With a float32 matrix product, shortlist the rows that may be nearest to each query.
2. Rank the shortlist by direct differences in float64.
3. If the k-th distance is below the lower bound of every row left off the list, the answer is
   proven. Otherwise (ties, or tight clusters far apart), rank all the rows by direct differences.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array, blocks
from .._utils.checks import as_matrix, check_integer, check_memory, exact_float_type, float_type
from ._bounds import LowerBounds

_SPARE = 6  # rows on a shortlist beyond k: enough for step 3 to succeed nearly always
_QUERIES = 1024  # in one matrix product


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

    >>> X, queries = np.random.default_rng(0).random((2, 50, 3))
    >>> plain = np.linalg.norm(queries[:, None] - X, axis=2).argsort(axis=1)[:, :4]
    >>> np.array_equal(kneighbors(X, 4, queries)[1], plain)
    True
    """
    X = as_matrix(X)
    check_integer("k", k, 1)
    available = len(X) - (queries is None)
    if k > available:
        raise ValueError(f"Cannot find {k} neighbours: there are {available} rows to choose from.")
    if queries is not None:
        queries = as_matrix(queries, "queries")
        if queries.shape[1] != X.shape[1]:
            raise ValueError(f"queries has {queries.shape[1]} columns, but X has {X.shape[1]}.")
    distances, indices = Index(X).query(queries, int(k))
    return distances.astype(float_type(X if queries is None else queries), copy=False), indices


class Index:
    """Searches among the rows X (n, d), which are already checked. They may be on the device."""

    def __init__(self, X: Array) -> None:
        self.X = X

    def __len__(self) -> int:
        return len(self.X)

    def query(self, queries: Array | None = None, k: int = 5) -> tuple[Array, Array]:
        """The distances and indices of each query's k nearest rows, on the host.

        Rows come in order of distance, and then of index. Without queries, each row is a query,
        and is left out of its own list.
        """
        if queries is not None:
            return self._nearest(queries, k)
        distances, indices = self._nearest(self.X, k + 1)
        others = indices != np.arange(len(self))[:, None]
        others[others.all(axis=1), -1] = False  # earlier duplicates pushed the row off its own list
        return distances[others].reshape(-1, k), indices[others].reshape(-1, k)

    def _nearest(self, queries: Array, k: int) -> tuple[Array, Array]:
        check_memory(
            24 * len(queries) * k + 4 * self.X.size,
            f"Finding {k:,} neighbours for each of {len(queries):,} rows",
            "Ask for fewer neighbours, or pass the queries in parts.",
        )
        device = kernels.active()
        xp = device.xp
        dtype = exact_float_type(self.X, queries)
        X = device.to_device(self.X, dtype)
        bounds = LowerBounds(X, queries)
        every_row = xp.arange(len(X))[None]

        distances, indices = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)
        for rows in blocks(len(queries), _QUERIES * device.BLOCK_FACTOR):
            block = device.to_device(queries[rows], dtype)
            shortlist, floor = bounds.shortlist(block, k + _SPARE)
            squared, found = device.nearest_by_differences(block, X, bounds.scale, shortlist, k)
            unproven = xp.flatnonzero(squared[:, -1] >= floor)
            if len(unproven):
                squared[unproven], found[unproven] = device.nearest_by_differences(
                    block[unproven], X, bounds.scale, every_row, k
                )
            distances[rows] = np.sqrt(device.to_host(squared)) / bounds.scale
            indices[rows] = device.to_host(found)
        return distances, indices

    def pairs_within(self, radii: Array, groups: Array) -> Iterator[tuple[Array, Array]]:
        """The pairs of rows (i, j) that are nearer than radii[i], and a few just beyond.

        Pairs within one of the `groups` are skipped. The rest come as two arrays of indices, a
        block at a time. Only `groups` is on the host.
        """
        device = kernels.active()
        xp = device.xp
        groups = device.to_device(groups, np.min_scalar_type(groups.max()))
        # With the widest radii first, half of the distance matrix serves both rows of each pair.
        order = xp.argsort(-radii, kind="stable")
        X, groups, n = self.X[order], groups[order], len(self)
        bounds = LowerBounds(X, X)
        queries, lengths = bounds.lift(X)
        with np.errstate(over="ignore"):
            reach = (radii[order] * bounds.scale) ** 2 * (1 + 2.0**-20) + bounds.underflow
            limits = xp.nextafter((reach - lengths).astype(np.float32), np.float32(np.inf))
        size = max(2**21 // n, 64) * device.BLOCK_FACTOR
        buffer = xp.empty(min(size, n) * n, dtype=np.float32)
        for rows in blocks(n, size):
            width = n - rows.start
            scores = buffer[: (rows.stop - rows.start) * width].reshape(-1, width)
            device.matmul(queries[rows], bounds.lifted[rows.start :].T, scores)
            near = scores < limits[rows, None]
            near &= groups[rows, None] != groups[rows.start :]
            hits = xp.flatnonzero(near)
            i, j = hits // width + rows.start, hits % width + rows.start
            i, j, hits = i[i < j], j[i < j], hits[i < j]
            mutual = buffer[hits] + lengths[i] <= reach[j]
            yield order[xp.append(i, j[mutual])], order[xp.append(j, i[mutual])]


class PrecomputedIndex(Index):
    """An index whose rows, and queries, each hold their distances to all the rows."""

    def query(self, queries: Array | None = None, k: int = 5) -> tuple[Array, Array]:
        if queries is not None:
            indices = np.argsort(queries, axis=1, kind="stable")[:, :k].copy()
            return np.take_along_axis(queries, indices, axis=1).astype(np.float64), indices
        distances, indices = np.empty((len(self), k)), np.empty((len(self), k), np.intp)
        for rows in blocks(len(self), 2**22 // len(self)):
            block = self.X[rows].copy()
            np.fill_diagonal(block[:, rows], np.inf)
            distances[rows], indices[rows] = self.query(block, k)
        return distances, indices
