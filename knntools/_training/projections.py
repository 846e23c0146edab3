"""Starts for a linear encoder. Each is a matrix (columns, size) for centred rows X."""

import numpy as np

from .._utils.arrays import Array, Matrix

STARTS = "pca", "lda", "identity", "random"


def named_start(name: str, X: Array, labels: Array, size: int, rng: np.random.Generator) -> Array:
    if name == "identity":
        return np.eye(X.shape[1], size)
    if name == "random":
        return rng.standard_normal((X.shape[1], size))
    return principal_axes(X, size) if name == "pca" else discriminant_axes(X, labels, size)


def sparse_start(name: str, X: Matrix, labels: Array, size: int, rng: np.random.Generator) -> Array:
    """The same for sparse rows, which are not centred. It looks only among their main axes."""
    if name in ("identity", "random"):
        return named_start(name, X, labels, size, rng)
    basis = np.random.default_rng(0).standard_normal((X.shape[1], min(2 * size + 10, X.shape[1])))
    basis = main_subspace(X, basis, 4, centre=True)
    codes = X @ basis
    return basis @ named_start(name, codes - codes.mean(axis=0), labels, size, rng)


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


def discriminant_axes(X: Array, labels: Array, size: int) -> Array:
    """Fisher's directions, in which the class means differ most against the spread within them.

    There are at most c - 1. The rest are principal axes, since a column of zeros never moves.
    """
    basis = principal_axes(X, min(X.shape))
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.stack([X[labels == c].mean(axis=0) for c in range(len(counts))]) @ basis
    between = (means.T * counts) @ means
    total = basis.T @ (X.T @ (X @ basis)) if len(X) < X.shape[1] else basis.T @ (X.T @ X) @ basis
    variances, axes = np.linalg.eigh(total - between)
    # A little is added to each variance, or a direction with almost none would swamp the rest.
    whiten = axes / np.sqrt(variances.clip(0) + 1e-2 * (np.trace(total) / len(total) or 1))
    count = min(size, len(counts) - 1, len(total))
    found = basis @ whiten @ np.linalg.eigh(whiten.T @ between @ whiten)[1][:, ::-1][:, :count]

    projected = X @ found
    rest = X - projected @ np.linalg.lstsq(projected, X)[0] if count < size else X[:1]
    found /= np.linalg.norm(found, axis=0).mean() if count else 1
    return np.hstack([found, principal_axes(rest, size - count)])
