"""KTSNE's metrics: the input that each allows, and the index that searches under it."""

from typing import Any

import numpy as np

from ... import kernels
from ..._prepare.choosing import choose_scaling
from ..._prepare.scaling import Scaling
from ..._prepare.wild_values import tame
from ..._utils.arrays import Array, Matrix
from ..._utils.checks import float_type
from ..._utils.sparse import entry_rows, is_sparse, with_values
from ...io._columns import Columns
from ...neighbors._index import FixedIndex, PrecomputedIndex

METRICS = "euclidean", "cosine", "precomputed"


def refuse_sparse_distances(X: Any, metric: str) -> None:
    if metric == "precomputed" and hasattr(X, "nnz"):
        raise ValueError(
            "Precomputed distances must be dense: the gaps in a sparse matrix would be read as "
            "distances of zero."
        )


def prepare_rows(
    X: Matrix, metric: str, scale: str | None, neighbors: object, columns: Columns | None
) -> tuple[Matrix, Matrix, Scaling]:
    """The rows to search; the same with wild values limited, for the start; and their scaling.

    Each row has a bandwidth of its own, so a wild value moves only that row. It is kept as it is,
    short of a size at which the search could no longer bound the other distances.
    """
    if scale == "auto" and (metric == "precomputed" or not isinstance(neighbors, str)):
        scale = "global"  # the caller has chosen the distances
    rows = np.arange(X.shape[0])
    limited = tame(X, columns=columns)[0] if metric == "euclidean" else X
    scaling = choose_scaling(limited, rows, scale, "range", columns=columns)
    if limited is X or is_sparse(X):
        return limited, limited, scaling
    reach = 1e9 * np.ptp(limited.astype(np.float64), axis=0)
    return X.clip(limited - reach, limited + reach).astype(float_type(X)), limited, scaling


def check_rows(X: Matrix, metric: str, width: int) -> None:
    """`width` is that of the space in which the training rows are kept."""
    # A distance that is worked out by subtraction can round to just below zero.
    if metric == "precomputed" and X.min() < -1e-6 * X.max():
        row, column = np.unravel_index(X.argmin(), X.shape)
        raise ValueError(
            f"Negative values in data: the distance at row {row}, column {column} is {X.min():g}."
        )
    if metric == "cosine" and width == X.shape[1]:
        for row in np.flatnonzero(_are_zero(X))[:1]:
            raise ValueError(
                f"Row {row} is all zeros, so it is equally far from every training row, and has no "
                "place among them. Leave it out, or fit with such a row."
            )


def training_space(X: Matrix, metric: str, scaling: Scaling) -> Matrix:
    width = X.shape[1] + (metric == "cosine" and bool(_are_zero(X).any()))
    check_rows(X, metric, width)
    if metric == "precomputed":
        _check_square(X)
    return to_space(X, metric, scaling, width)


def to_space(X: Matrix, metric: str, scaling: Scaling, width: int) -> Matrix:
    """Rows between which the metric is Euclidean. Precomputed distances stay as they are."""
    if metric == "cosine":
        # On the unit sphere, the squared distance is twice the cosine distance. A row of zeros has
        # no direction, so it gets one of its own, in an extra column.
        if is_sparse(X):
            return _sparse_directions(X, scaling.span, width)
        rows = np.divide(X, scaling.span, dtype=np.float64, order="C")
        if width > X.shape[1]:
            rows = np.column_stack([rows, _are_zero(X)])
        rows /= np.abs(rows).max(axis=1, keepdims=True)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)
    if scaling.name == "columns":
        return scaling.apply(X, np.float64, limit=1e150)
    return X.astype(float_type(X), copy=False)


def make_index(space: Matrix, metric: str, seed: int, method: str = "exact") -> FixedIndex:
    """The seed orders the rows that are at equal distances, and guides an approximate search."""
    rng = np.random.default_rng(seed)
    if metric == "precomputed":
        return PrecomputedIndex(space, rng=rng)
    return FixedIndex(space, "euclidean", rng, method, seed)


def _are_zero(X: Matrix) -> Array:
    return np.diff(X.indptr) == 0 if is_sparse(X) else ~X.any(axis=1)


def _sparse_directions(X: Matrix, span: Array, width: int) -> Matrix:
    rows = with_values(X, X.data / span[X.indices])
    if width > X.shape[1]:
        extra = type(X)(_are_zero(X)[:, None].astype(np.float64))
        rows = kernels.import_slow("scipy.sparse").hstack([rows, extra], format="csr")
    owners = entry_rows(rows)
    values = rows.data / np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1])[owners]
    return with_values(rows, values / np.sqrt(np.bincount(owners, values**2))[owners])


def _check_square(distances: Array) -> None:
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(f"Precomputed distances must be square, but have shape {distances.shape}.")
    for row in np.flatnonzero(distances.diagonal() > 1e-3 * distances.max())[:1]:
        raise ValueError(
            f"Row {row} is at a distance of {distances[row, row]:g} from itself. Are these "
            "similarities, and not distances?"
        )
