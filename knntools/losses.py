"""Losses. Each is a pure function from codes to (value, gradient with respect to the codes).

Values are sums over the rows, not means. Gradients have the shape and float type of the codes.
"""

import numpy as np
from numpy.typing import ArrayLike

from . import kernels
from ._arrays import Array
from ._checks import as_matrix, float_type

__all__ = ["cross_entropy", "triple_hinge"]


def triple_hinge(codes: ArrayLike, targets: ArrayLike, impostors: ArrayLike) -> tuple[float, Array]:
    """The large-margin loss of DNet-kNN (Min et al., 2009, Eq. 10).

    With d the squared distance between codes, it is the sum of

        max(0, 1 + d(i, l) - d(i, j))

    over every row i, each of its targets l and each of its impostors j. `codes` is (n, d);
    `targets` (n, k) and `impostors` (n, m) hold row indices, with -1 for none. Takes
    O(n (k + m) d) time, since a row's km triples share k + m distances.

    >>> triple_hinge([[0.0], [2.0], [1.0]], [[1], [-1], [-1]], [[2], [-1], [-1]])
    (4.0, array([[-2.],
           [ 4.],
           [-2.]]))
    """
    codes = as_matrix(codes, "codes")
    return kernels.active().triple_hinge(
        codes.astype(float_type(codes), copy=False),
        _as_indices(targets, "targets", len(codes)),
        _as_indices(impostors, "impostors", len(codes)),
    )


def cross_entropy(logits: ArrayLike, X: ArrayLike) -> tuple[float, Array]:
    """The autoencoder's loss: how badly p = logistic(logits) reconstructs X, which lies in [0, 1].

    It is the sum of -x log p - (1 - x) log(1 - p) over all the cells.

    >>> value, gradient = cross_entropy([[0.0, 0.0]], [[1.0, 0.0]])
    >>> round(value, 4), gradient
    (1.3863, array([[-0.5,  0.5]]))
    """
    device = kernels.active()
    xp = device.xp
    logits, X = as_matrix(logits, "logits"), as_matrix(X)
    if logits.shape != X.shape:
        raise ValueError(f"logits has shape {logits.shape}, but X has shape {X.shape}.")
    z: Array = logits.astype(float_type(logits), order="C")
    # The same as log(1 + e^z) - xz, but it cannot overflow.
    value = (xp.log1p(xp.exp(-xp.abs(z))) + xp.maximum(z, 0) - X * z).sum(dtype=np.float64)
    device.activate(z, xp.zeros(z.shape[1], dtype=z.dtype), True)
    z -= X
    return float(value), z


def _as_indices(indices: ArrayLike, name: str, n: int) -> Array:
    """Kernels do not check bounds, so this does."""
    indices = np.asarray(indices)
    if indices.ndim != 2 or len(indices) != n or (indices.size and indices.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must be a 2-D array of integers with a row for each of the {n} codes, but is "
            f"{indices.dtype} of shape {indices.shape}."
        )
    if indices.size and not -1 <= indices.min() <= indices.max() < n:
        raise ValueError(
            f"{name} must hold row indices from 0 to {n - 1}, or -1 for none, but runs from "
            f"{indices.min()} to {indices.max()}."
        )
    return np.ascontiguousarray(indices, dtype=np.intp)
