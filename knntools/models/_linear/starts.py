"""Starts for a linear encoder. Each is a matrix (columns, size) for centred rows X."""

import numpy as np

from ..._training.projections import main_basis, principal_axes
from ..._utils.arrays import Array, Matrix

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
    basis, coordinates = main_basis(X, size)
    return basis @ named_start(name, coordinates, labels, size, rng)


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
