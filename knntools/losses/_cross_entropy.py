"""The autoencoder's loss."""

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import float_type


def cross_entropy(logits: ArrayLike, X: ArrayLike) -> tuple[float, Array]:
    """Compute how badly p = logistic(logits) reconstructs X.

    The loss is the sum of -x log p - (1 - x) log(1 - p) over all the cells.

    Parameters
    ----------
    logits : array-like of shape (n_samples, n_features)
        The decoder's output, before the logistic function.
    X : array-like of shape (n_samples, n_features)
        The rows to reconstruct, with values in [0, 1].

    Returns
    -------
    value : float
        The loss.
    gradient : ndarray of shape (n_samples, n_features)
        Its gradient with respect to the logits, which is p - X.

    References
    ----------
    Hinton and Salakhutdinov (2006). Reducing the dimensionality of data with neural networks.

    Examples
    --------
    >>> value, gradient = cross_entropy([[0.0, 0.0]], [[1.0, 0.0]])
    >>> round(value, 4), gradient
    (1.3863, array([[-0.5,  0.5]]))
    """
    device = kernels.active()
    xp = device.xp
    logits, X = kernels.operand(logits, "logits"), kernels.operand(X)
    if logits.shape != X.shape:
        raise ValueError(f"logits has shape {logits.shape}, but X has shape {X.shape}.")
    z: Array = logits.astype(float_type(logits), order="C")
    # The same as log(1 + e^z) - xz, but it cannot overflow.
    value = (xp.log1p(xp.exp(-xp.abs(z))) + xp.maximum(z, 0) - X * z).sum(dtype=np.float64)
    device.activate(z, xp.zeros(z.shape[1], dtype=z.dtype), True)
    z -= X
    return float(value), z
