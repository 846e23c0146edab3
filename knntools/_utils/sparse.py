"""Sparse rows. SciPy is never imported here: whoever holds a sparse matrix has imported it."""

import math
import sys
from typing import Any

import numpy as np

from .arrays import Array, Matrix
from .checks import LARGEST, as_matrix, float_type, not_finite

CSR_PARTS = "data", "indices", "indptr"


def is_sparse(X: object) -> bool:
    sparse = None if isinstance(X, np.ndarray) else sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def is_mostly_zeros(X: Any) -> bool:
    """Sparse rows that are over a tenth full are better dense: faster, and not much larger."""
    return is_sparse(X) and 10 * X.nnz <= math.prod(X.shape)


def dense(block: Matrix) -> Array:
    """A few checked rows as an array."""
    return block.toarray() if is_sparse(block) else block


def parts_of(X: Matrix) -> list[Array]:
    """Arrays that hold all of X. Those of equal matrices are equal, whatever their index types."""
    return [X.data, X.indices.astype(np.int64), X.indptr.astype(np.int64)] if is_sparse(X) else [X]


def with_values(X: Matrix, values: Array) -> Matrix:
    """A sparse matrix with the entries of X, but these values in them."""
    return type(X)((values, X.indices, X.indptr), shape=X.shape)


def entry_rows(X: Matrix) -> Array:
    """The row of each stored value."""
    return np.arange(X.shape[0]).repeat(np.diff(X.indptr))


def as_rows(X: Any, name: str = "X") -> Matrix:
    """Like `as_matrix`, but a sparse matrix becomes a canonical CSR array of floats.

    Canonical means that each row's columns are in order, none twice, and no zero is stored. So
    equal rows are stored alike. The result may share the caller's memory: never write to it.
    """
    if not is_sparse(X):
        return as_matrix(X, name)
    if X.ndim != 2 or 0 in X.shape or X.dtype.kind == "c":
        as_matrix(np.broadcast_to(X.dtype.type(0), X.shape), name)  # raises the usual error

    X = sys.modules["scipy.sparse"].csr_array(X)
    try:
        X.check_format()  # the kernels trust the column numbers
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}.") from None
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    if X.nnz and not -LARGEST <= X.data.min() <= X.data.max() <= LARGEST:
        entry = np.argmin(np.abs(X.data) <= LARGEST)
        raise not_finite(name, X.data[entry], entry_rows(X)[entry], X.indices[entry])
    return X.astype(float_type(X), copy=False)
