"""The main axes of centred rows X, as the columns of a matrix."""

import numpy as np

from .._utils.arrays import Array, Matrix


def main_basis(X: Matrix, size: int) -> tuple[Array, Array]:
    """For sparse rows, which cannot be centred: a basis that holds their `size` main axes, and
    their centred coordinates in it.
    """
    basis = np.random.default_rng(0).standard_normal((X.shape[1], min(2 * size + 10, X.shape[1])))
    basis = main_subspace(X, basis, 4, centre=True)
    coordinates = X @ basis
    return basis, coordinates - coordinates.mean(axis=0)


def main_subspace(X: Matrix, basis: Array, rounds: int, *, centre: bool) -> Array:
    """Turn a basis toward the main axes of X, without forming a table of columns by columns.

    This is subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    for _ in range(rounds):
        codes = X @ basis
        basis = np.linalg.qr(X.T @ (codes - codes.mean(axis=0) if centre else codes))[0]
    return basis


def principal_axes(X: Array, size: int) -> Array:
    """The directions of most variance. Any beyond the number of rows are left as zeros."""
    if len(X) < X.shape[1]:
        found = np.linalg.svd(X, full_matrices=False)[2][:size].T
    else:
        found = np.linalg.eigh(X.T @ X)[1][:, ::-1][:, :size]
    return np.pad(_fix_signs(found), [(0, 0), (0, size - found.shape[1])])


def principal_coordinates(X: Array) -> Array:
    """The rows of a wide X on its principal axes, which keeps every distance between them."""
    variances, axes = np.linalg.eigh(X @ X.T)
    kept = np.flatnonzero(variances >= 1e-12 * variances[-1])[::-1]
    return _fix_signs(axes[:, kept]) * np.sqrt(variances[kept])


def _fix_signs(axes: Array) -> Array:
    """The sign of each axis is arbitrary, and must not be left to the rounding."""
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
