"""KTSNE's metrics: the input that each allows, and the index that searches under it."""

from typing import Any

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import float_type
from ..neighbors._index import Index, PrecomputedIndex
from .scaling import Scaling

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


def make_index(space: Array, metric: str) -> Index:
    return PrecomputedIndex(space) if metric == "precomputed" else Index(space)


def check_square(distances: Array) -> None:
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(f"Precomputed distances must be square, but have shape {distances.shape}.")
    for row in np.flatnonzero(distances.diagonal() > 1e-3 * distances.max())[:1]:
        raise ValueError(
            f"Row {row} is at a distance of {distances[row, row]:g} from itself. Are these "
            "similarities, and not distances?"
        )


def first_equal_rows(distances: Array, indices: Array) -> Array:
    """For each row, the first row at a distance of zero from it, which is often itself."""
    rows = np.arange(len(indices))
    first = np.where(distances[:, 0] == 0, np.minimum(indices[:, 0], rows), rows)
    while (first != first[first]).any():  # precomputed zeros can form chains
        first = first[first]
    return first
