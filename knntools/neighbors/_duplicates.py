"""Find the rows that are equal to each other."""

import numpy as np

from .. import kernels
from .._utils.arrays import Array, Matrix, blocks
from .._utils.sparse import is_sparse


def row_keys(X: Matrix) -> Array:
    """A number for each row, which is the same for equal rows and seldom for others."""
    factors = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    if is_sparse(X):
        return X @ factors
    device = kernels.active()
    factors, keys = device.to_device(factors), np.empty(len(X))
    for rows in blocks(len(X), 2**17 * device.BLOCK_FACTOR // X.shape[1]):
        # Not a matrix product, whose rounding may depend on where in the matrix a row is.
        block = device.to_device(X[rows], np.float64)
        keys[rows] = device.to_host(device.xp.einsum("ij,j->i", block, factors))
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
