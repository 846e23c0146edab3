"""Lists of nearest rows under each of KTSNE's metrics."""

from typing import Any

import numpy as np

from .._search import nearest, nearest_others
from .._utils.arrays import Array, blocks
from .._utils.checks import float_type
from ._scaling import Scaling

METRICS = "euclidean", "cosine", "precomputed"


def refuse_sparse_distances(X: Any, metric: str) -> None:
    if metric == "precomputed" and hasattr(X, "nnz"):
        raise ValueError(
            "Precomputed distances must be dense: the gaps in a sparse matrix would be read as "
            "distances of zero."
        )


def check_rows(X: Array, metric: str) -> None:
    if metric == "precomputed" and X.min() < 0:
        row, column = np.unravel_index(X.argmin(), X.shape)
        raise ValueError(
            f"Negative values in data: the distance at row {row}, column {column} is {X.min():g}."
        )
    if metric == "cosine":
        for row in np.flatnonzero(~X.any(axis=1))[:1]:
            raise ValueError(f"Row {row} is all zeros, so it has no cosine distance to any row.")


def to_space(X: Array, metric: str, scaling: Scaling) -> Array:
    """Rows between which the metric is Euclidean. Precomputed distances stay as they are."""
    check_rows(X, metric)
    if metric == "cosine":
        # On the unit sphere, the squared distance is twice the cosine distance.
        rows = np.divide(X, scaling.span, dtype=np.float64, order="C")
        rows /= np.abs(rows).max(axis=1, keepdims=True)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)
    if scaling.name == "columns":
        return scaling.apply(X, np.float64, limit=1e150)
    return X.astype(float_type(X), copy=False)


def neighbours(rows: Array, metric: str, length: int, queries: Array) -> tuple[Array, Array]:
    """The distances and indices of each query's nearest rows."""
    if metric != "precomputed":
        return nearest(rows, length, queries)
    indices = np.argsort(queries, axis=1, kind="stable")[:, :length].copy()
    return np.take_along_axis(queries, indices, axis=1).astype(np.float64), indices


def neighbours_of_rows(space: Array, metric: str, length: int) -> tuple[Array, Array]:
    """The same for the training rows, each left out of its own list."""
    if metric != "precomputed":
        return nearest_others(space, length)
    if space.shape[0] != space.shape[1]:
        raise ValueError(f"Precomputed distances must be square, but have shape {space.shape}.")
    for row in np.flatnonzero(space.diagonal() > 1e-3 * space.max())[:1]:
        raise ValueError(
            f"Row {row} is at a distance of {space[row, row]:g} from itself. Are these "
            "similarities, and not distances?"
        )
    parts = []
    for rows in blocks(len(space), 2**22 // len(space)):
        block = space[rows].copy()
        np.fill_diagonal(block[:, rows], np.inf)
        parts.append(neighbours(space, metric, length, block))
    distances, indices = zip(*parts, strict=True)
    return np.vstack(distances), np.vstack(indices)


def first_equal_rows(distances: Array, indices: Array) -> Array:
    """For each row, the first row at a distance of zero from it, which is often itself."""
    rows = np.arange(len(indices))
    first = np.where(distances[:, 0] == 0, np.minimum(indices[:, 0], rows), rows)
    while (first != first[first]).any():  # precomputed zeros can form chains
        first = first[first]
    return first
