"""The loss of maximally collapsing metric learning (MCML).

Query i picks code j, other than i, with a chance Q_ij in proportion to exp(-d_ij). Ideally it would
pick evenly among the other rows of its class, and never another: call that P_ij. The loss is

    sum over i and j of  P_ij log(P_ij / Q_ij),

and its gradient with respect to d_ij is P_ij - Q_ij. Where k-NCA is content with k good
neighbours, this asks for the whole class, and so keeps pulling when every row is already right.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array, blocks
from .._utils.checks import as_class_numbers, float_type


def mcml(codes: ArrayLike, y: ArrayLike) -> tuple[float, Array]:
    """Compute the loss of MCML, which collapses each class to a point.

    Each row picks another with weights exp(-d(i, j)), where d is the squared distance. Its loss is
    the KL divergence of that pick from an even pick among the rest of its class. A row that is
    alone in its class adds nothing. It takes O(n_samples^2 n_components) time, and memory for the
    codes.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The encoded rows.
    y : array-like of shape (n_samples,)
        Their classes.

    Returns
    -------
    value : float
        The loss, summed over the rows.
    gradient : ndarray of shape (n_samples, n_components)
        Its gradient with respect to the codes.

    References
    ----------
    Globerson and Roweis (2005). Metric learning by collapsing classes.

    Examples
    --------
    Each "a" has an even chance of picking the other, so the loss is 2 log 2:

    >>> value, gradient = mcml([[0.0], [0.0], [0.0]], ["a", "a", "b"])
    >>> round(value, 4)
    1.3863
    """
    codes = kernels.operand(codes, "codes")
    labels = as_class_numbers(y, len(codes))
    return mcml_unchecked(codes.astype(float_type(codes), copy=False), labels)


def mcml_unchecked(codes: Array, labels: Array, groups: Array | None = None) -> tuple[float, Array]:
    value, as_queries, as_neighbours = mcml_between(codes, codes, labels, groups)
    return value, as_queries + as_neighbours


def mcml_between(
    queries: Array, codes: Array, labels: Array, groups: Array | None = None
) -> tuple[float, Array, Array]:
    """The loss, and its gradients for the queries and for the codes. `labels` are class numbers.

    No query picks from its own group. One that is left alone in its class adds nothing.
    """
    device = kernels.active()
    xp, n, dtype = device.xp, len(codes), codes.dtype
    groups = np.arange(n) if groups is None else groups
    pairs = groups * (labels.max() + 1) + labels
    _, pair_of, barred = np.unique(pairs, return_inverse=True, return_counts=True)
    peers = np.bincount(labels)[labels] - barred[pair_of]
    if not peers.any():
        return 0.0, xp.zeros_like(queries), xp.zeros_like(codes)
    value = -float(np.log(np.maximum(peers, 1)).sum())  # the sum of P log P
    labels, groups, peers = map(device.to_device, (labels, groups, peers[:, None]))
    centre = codes.mean(axis=0, dtype=np.float64)  # or distances far from the origin would cancel
    queries, codes = queries - centre, codes - centre

    for_queries, for_codes = xp.zeros_like(queries), xp.zeros_like(codes)
    for rows in blocks(n, 2**20 * device.BLOCK_FACTOR // n):
        may_pick = groups[rows, None] != groups
        P = ((labels[rows, None] == labels) & may_pick) / xp.maximum(peers[rows], 1)
        # -d, but for |query|^2, which is the same for all the codes and so cancels.
        log_Q = 2 * queries[rows] @ codes.T - (codes * codes).sum(axis=1)
        log_Q = xp.where(may_pick, log_Q, -math.inf)
        log_Q -= log_Q.max(axis=1, keepdims=True)
        Q = xp.exp(log_Q)
        total = Q.sum(axis=1, keepdims=True)
        value -= float((P * xp.where(P > 0, log_Q - xp.log(total), 0)).sum())

        G = 2 * (Q * ((peers[rows] > 0) / total) - P)
        for_queries[rows] = G @ codes
        for_codes += G.T @ queries[rows] - G.sum(axis=0)[:, None] * codes
    return value, for_queries.astype(dtype), for_codes.astype(dtype)
