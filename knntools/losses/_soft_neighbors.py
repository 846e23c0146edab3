"""The loss of predicting each row from the others, as in NCA and ModernNCA.

Row i gives row j, other than itself, the weight P_ij = softmax(-r_i)_j, where r_ij is the distance
between their codes, not squared. Let v_ij be the target of j or, for classes, whether j is of the
class of i. The prediction, and its slope, are

    m_i = sum over j of P_ij v_ij,    dm_i / dr_ij = P_ij (m_i - v_ij),

and the loss of row i is (m_i - y_i)^2 for numbers, or -log(m_i + 0.001) for classes.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array, are_classes, blocks
from .._utils.checks import as_array, as_class_numbers, as_matrix, float_type


def soft_neighbors(codes: ArrayLike, targets: ArrayLike) -> tuple[float, Array]:
    """Compute the loss of predicting each row by a weighted mean of the others.

    The weights are softmax(-r), where r = sqrt(d(i, j) + 0.001) is the distance, not squared. For
    classes, a row's loss is -log(p + 0.001), where p is the weight on its own class. For numbers,
    it is the squared error. It takes O(n_samples^2 n_components) time, and memory for the codes.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The encoded rows. There must be at least two.
    targets : array-like of shape (n_samples,)
        The type decides: floats are numbers to predict, even if they are whole. Integers, booleans
        and strings are classes.

    Returns
    -------
    value : float
        The loss, summed over the rows.
    gradient : ndarray of shape (n_samples, n_components)
        Its gradient with respect to the codes.

    References
    ----------
    Goldberger, Roweis, Hinton and Salakhutdinov (2004). Neighbourhood components analysis.

    Ye, Yin, Zhan and Chao (2024). Revisiting nearest neighbor for tabular data.

    Examples
    --------
    Both losses in plain NumPy:

    >>> codes, y = np.random.default_rng(0).normal(size=(6, 2)), np.array([0, 0, 0, 1, 1, 1])
    >>> weights = np.exp(-np.sqrt(((codes[:, None] - codes) ** 2).sum(axis=2) + 0.001))
    >>> np.fill_diagonal(weights, 0)
    >>> P = weights / weights.sum(axis=1, keepdims=True)
    >>> own_class = (P * (y[:, None] == y)).sum(axis=1)
    >>> np.allclose(soft_neighbors(codes, y)[0], -np.log(own_class + 0.001).sum())
    True
    >>> np.allclose(soft_neighbors(codes, y.astype(float))[0], ((P @ y - y) ** 2).sum())
    True
    """
    codes, numbers = kernels.operand(codes, "codes"), as_array(targets, "targets")
    if len(codes) < 2:
        raise ValueError("codes must have at least two rows, since each is predicted by the rest.")
    if numbers.shape != (len(codes),):
        raise ValueError(f"targets must have shape ({len(codes)},), not {numbers.shape}.")
    if are_classes(numbers):
        numbers = as_class_numbers(targets, len(codes))
    else:
        numbers = as_matrix(numbers[:, None], "targets")[:, 0]
        numbers = numbers - numbers.mean(dtype=np.float64)  # or float32 would lose the differences
    # Distances come from matrix products, which cancel if clusters are tight and far apart.
    value, gradient = soft_neighbors_unchecked(codes.astype(np.float64), numbers)
    return float(value), gradient.astype(float_type(codes))


def soft_neighbors_unchecked(
    codes: Array, targets: Array, weights: Array | None = None, groups: Array | None = None
) -> tuple[Array, Array]:
    """The same, in the float type of the codes. `targets` are class numbers, or floats.

    Each row's loss has its weight. No row is predicted from its group, unless there is no other.
    A stack of batches, (batches, rows, components), gives a loss and a gradient for each.
    """
    device = kernels.active()
    xp, classes = device.xp, are_classes(targets)
    values = device.to_device(targets, codes.dtype)
    counts = xp.ones_like(values) if weights is None else device.to_device(weights, codes.dtype)
    lifted = _lift(codes, _mean(codes))
    value, sums, n = xp.zeros(codes.shape[:-2]), xp.zeros_like(lifted), codes.shape[-2]
    if groups is not None:
        groups = device.to_device(np.where(np.ptp(groups, -1, keepdims=True), groups, np.arange(n)))
    for rows, S in _squared_distances(lifted, lifted):
        S.reshape(*S.shape[:-2], -1)[..., rows.start :: n + 1] = math.inf  # the diagonal
        if groups is not None:
            S[groups[..., rows, None] == groups[..., None, :]] = math.inf
        value += device.soft_losses(S, values, values[..., rows], counts[..., rows], classes).sum(
            -1
        )
        # Pair (i, j) adds S_ij (code_i - code_j) to the gradient at i, and takes it from that at j.
        # The column of ones in `lifted` gives the sums of those factors.
        sums[..., rows, :] += S @ lifted
        sums += S.swapaxes(-1, -2) @ lifted[..., rows, :]
    return value, sums[..., -1:] * lifted[..., :-2] - sums[..., :-2]


def query_losses(queries: Array, own: Array, codes: Array, targets: Array) -> Array:
    """The loss of predicting each of `own`, the targets of the queries, from other rows."""
    device, centre = kernels.active(), _mean(codes)
    values, own = (device.to_device(each, codes.dtype) for each in (targets, own))
    ones = device.xp.ones_like(own)
    losses = [
        device.to_host(device.soft_losses(S, values, own[rows], ones[rows], are_classes(targets)))
        for rows, S in _squared_distances(_lift(queries, centre), _lift(codes, centre))
    ]
    return np.concatenate(losses, dtype=np.float64)


def _mean(codes: Array) -> Array:
    sums = kernels.active().xp.einsum("...ij->...j", codes)  # quicker than `mean`
    return sums[..., None, :] / codes.shape[-2]


def _lift(codes: Array, centre: Array) -> Array:
    """[z, |z|^2, 1], where z are the codes less the centre."""
    xp, z = kernels.active().xp, codes - centre
    lifted = xp.ones((*z.shape[:-1], z.shape[-1] + 2), z.dtype)
    lifted[..., :-2], lifted[..., -2] = z, xp.einsum("...j,...j->...", z, z)
    return lifted


def _squared_distances(queries: Array, codes: Array) -> Iterator[tuple[slice, Array]]:
    """[q, |q|^2, 1] . [-2 z, 1, |z|^2], in blocks of rows that stay in the processor's cache."""
    right = -2 * codes
    right[..., -2], right[..., -1] = 1, codes[..., -2]
    size = max(2**17 // right.shape[-2], 16) * kernels.active().BLOCK_FACTOR ** 2
    for rows in blocks(queries.shape[-2], size):
        yield rows, queries[..., rows, :] @ right.swapaxes(-1, -2)
