"""Step 1 of a search: find the rows that are equal to each other, and merge them."""

from functools import cached_property

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks, group_by_class, ragged_range
from .._utils.sparse import is_sparse


class MergedRows:
    """The rows X, with equal ones merged into a point. Ties between rows are broken by `order`."""

    def __init__(self, X: Matrix, order: Array) -> None:
        self.X, self.order = X, order

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def point_of(self) -> Array:
        """Points are numbered as they first appear in the order that breaks ties."""
        originals, first = first_equal_rows(self.X), np.full(len(self), len(self))
        np.minimum.at(first, originals[self.order], np.arange(len(self)))
        return np.cumsum(np.bincount(first, minlength=len(self)))[first[originals]] - 1

    @cached_property
    def points(self) -> Array:
        points = np.empty(self.point_of.max() + 1, np.intp)
        points[self.point_of] = np.arange(len(self))
        return points

    @cached_property
    def _members(self) -> tuple[Array, Array, Array]:
        """The rows, as positions in `order`, point by point; and each point's start and size."""
        sizes = np.bincount(self.point_of)
        positions = group_by_class(np.arange(len(self)), self.point_of[self.order])
        return positions, sizes.cumsum() - sizes, sizes

    def first_rows(self, distances: Array, points: Array, k: int) -> tuple[Array, Array]:
        """From each query's nearest points to its k nearest rows."""
        if len(self.points) == len(self):
            return distances, self.points[points]
        positions, starts, sizes = self._members
        # A level is a run of points at one distance. Its rows come after those of earlier levels.
        is_new = np.diff(distances, axis=1, prepend=-1) > 0
        before = sizes[points].cumsum(axis=1) - sizes[points]
        room = k - np.maximum.accumulate(before * is_new, axis=1)
        counts = np.clip(room, 0, sizes[points])
        pair, member = ragged_range(counts.ravel())
        position = positions[starts[points.ravel()[pair]] + member]
        order = np.argsort(is_new.cumsum()[pair] * len(self) + position)
        totals = counts.sum(axis=1)
        chosen = order[(totals.cumsum() - totals)[:, None] + np.arange(k)]
        return distances.ravel()[pair[chosen]], self.order[position[chosen]]


def row_keys(X: Matrix) -> Array:
    """A number for each row, which is the same for equal rows and seldom for others."""
    factors = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    if is_sparse(X):
        return X @ factors
    keys = np.empty(len(X))
    for rows in blocks(len(X), 2**17 * kernels.active().BLOCK_FACTOR // X.shape[1]):
        # Not a matrix product, whose rounding may depend on where in the matrix a row is. On a GPU,
        # even einsum is one.
        block = np.ascontiguousarray(kernels.active().to_host(X[rows]), np.float64)
        keys[rows] = np.einsum("ij,j->i", block, factors)
    return keys


def first_equal_rows(X: Matrix) -> Array:
    """For each row, the first row that equals it. That is often itself."""
    keys, originals = row_keys(X), np.arange(X.shape[0])
    ordered = np.sort(keys)
    unsettled = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))
    # A key can be shared by chance. The rows that it misleads get a few more tries.
    for _ in range(8 if len(unsettled) else 0):
        _, firsts, groups = np.unique(keys[unsettled], return_index=True, return_inverse=True)
        guesses, equal = unsettled[firsts[groups]], np.zeros(len(unsettled), bool)
        for part in blocks(len(unsettled), 2**20 // (X.size // X.shape[0] + 1)):
            equal[part] = _are_equal(X[unsettled[part]], X[guesses[part]])
        originals[unsettled[equal]] = guesses[equal]
        unsettled = unsettled[~equal]
    return originals


def _are_equal(A: Matrix, B: Matrix) -> Array:
    if is_sparse(A):
        return np.diff((A != B).indptr) == 0
    return kernels.active().to_host((A == B).all(1))
