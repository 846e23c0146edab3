"""DNet-kNN's loss: a hinge on every triple of a row, a target and an impostor."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array
from .._utils.checks import float_type


def triple_hinge(codes: ArrayLike, targets: ArrayLike, impostors: ArrayLike) -> tuple[float, Array]:
    """Compute the large-margin loss of DNet-kNN.

    With d the squared distance between codes, it is the sum of::

        max(0, 1 + d(i, l) - d(i, j))

    over every row i, each of its targets l and each of its impostors j. A row's k m triples share
    k + m distances, so it takes O(n_samples (k + m) n_components) time.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The encoded rows.
    targets : array-like of int, of shape (n_samples, k)
        The rows that each row should be near, with -1 for none.
    impostors : array-like of int, of shape (n_samples, m)
        The rows that it should be far from. `neighbors.targets_and_impostors` finds both lists.

    Returns
    -------
    value : float
        The loss, summed over the rows.
    gradient : ndarray of shape (n_samples, n_components)
        Its gradient with respect to the codes.

    References
    ----------
    Min, Stanley, Yuan, Bonner and Zhang (2009). Large-margin kNN classification using a deep
    encoder network. The loss is Eqs. 9 and 10, and its gradient is Eq. 11.

    Examples
    --------
    >>> from itertools import product
    >>> from knntools.neighbors import targets_and_impostors
    >>> z = np.random.default_rng(0).normal(size=(12, 2))
    >>> targets, impostors = targets_and_impostors(z, np.arange(12) % 3, k=2, m=2)
    >>> value, gradient = triple_hinge(z, targets, impostors)

    The same in plain Python, one triple at a time:

    >>> total, slopes = 0, np.zeros_like(z)
    >>> for i in range(12):
    ...     for l, j in product(targets[i], impostors[i]):
    ...         hinge = 1 + sum((z[i] - z[l]) ** 2) - sum((z[i] - z[j]) ** 2)  # Eq. 9
    ...         if hinge > 0:
    ...             total += hinge  # Eq. 10
    ...             slopes[i] += 2 * (z[j] - z[l])  # the three sums of Eq. 11
    ...             slopes[l] += 2 * (z[l] - z[i])
    ...             slopes[j] += 2 * (z[i] - z[j])
    >>> np.allclose(value, total), np.allclose(gradient, slopes)
    (True, True)
    """
    device, codes = kernels.active(), kernels.operand(codes, "codes")
    targets = as_indices(targets, "targets", len(codes))
    impostors = as_indices(impostors, "impostors", len(codes))
    starts = device.xp.arange(len(codes) + 1) * impostors.shape[1]
    codes = codes.astype(float_type(codes), copy=False)
    # The kernel, in kernels/cpu/_hinge.py, does what the example above does.
    return device.triple_hinge(codes, targets, impostors.ravel(), starts, 0.0)


def as_indices(indices: ArrayLike, name: str, n: int) -> Array:
    """A checked table of row indices, on the device. The kernels do not check bounds."""
    device = kernels.active()
    if device.holds(indices):  # then they came from this package
        return cast(Array, indices)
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
    return device.to_device(indices, np.intp)
