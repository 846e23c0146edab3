"""kt-SNE's loss.

In the embedding, row i gives row j the weight w_ij = 1 / (1 + |e_i - e_j|^2). With P the data's
marginals and Q the embedding's, the cross-entropy of the two distributions over k-subsets is

    sum over i of  log e_k(w_i)  -  sum over i, j of  P_ij log w_ij
                   (repulsion)                        (attraction)

and with G = (P - Q) w, its gradient at e_i is 2 sum over j of (G_ij + G_ji) (e_i - e_j).
Exaggeration multiplies P in the gradient only, so the value is always the true one.

The authors' slides print the weight as exp(-w_ij). We take that as a misprint, since only w_ij
itself gives t-SNE at k = 1.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import kernels
from .._utils.arrays import Array, strips
from .._utils.checks import as_matrix, check_integer, float_type
from ..subsets import partition_and_marginals

EmbeddingLoss = Callable[..., tuple[float, Array]]  # of the codes and the exaggeration

ANGLE = 0.45  # the largest radius / distance at which the tree takes a cell whole


def ktsne(codes: ArrayLike, P: Any, k: int) -> tuple[float, Array]:
    """Compute kt-SNE's cross-entropy between the k-subsets of the data and of the embedding.

    Let w_ij = 1 / (1 + d(i, j)), where d is the squared distance. The loss is the sum over rows i
    of log e_k(w_i) - sum_j P_ij log w_ij, with e_k as in `knntools.subsets`. It takes
    O(n_samples^2 (k + n_components)) time, and memory for the codes and P.

    Parameters
    ----------
    codes : array-like of shape (n_samples, n_components)
        The embedding.
    P : array-like or sparse array of shape (n_samples, n_samples)
        The data's marginals, as from `affinities.data_marginals`. Each row sums to k, and the
        diagonal is zero.
    k : int
        The size of the subsets. With 1, this is conditional t-SNE.

    Returns
    -------
    value : float
        The loss, summed over the rows.
    gradient : ndarray of shape (n_samples, n_components)
        Its gradient with respect to the codes.

    References
    ----------
    Tarlow, Swersky, Charlin, Sutskever and Zemel (2013). Stochastic k-neighborhood selection for
    supervised and unsupervised learning.

    Examples
    --------
    >>> from knntools import affinities
    >>> X, z = np.random.default_rng(0).normal(size=(2, 8, 2))
    >>> P = affinities.data_marginals(X, k=2, perplexity=2).toarray()
    >>> value, gradient = ktsne(z, P, k=2)

    The same in plain Python, by listing the subsets:

    >>> from itertools import combinations
    >>> total = 0
    >>> for i in range(8):
    ...     w = 1 / (1 + ((z - z[i]) ** 2).sum(axis=1))
    ...     e_2 = sum(a * b for a, b in combinations(np.delete(w, i), 2))
    ...     total += np.log(e_2) - P[i] @ np.log(w)
    >>> np.allclose(value, total)
    True
    """
    codes, sparse = kernels.operand(codes, "codes"), kernels.import_slow("scipy.sparse")
    check_integer("k", k, 1)
    if k >= len(codes):
        raise ValueError(f"k={k} must be less than the {len(codes)} codes.")
    P = sparse.csr_array(P if sparse.issparse(P) else as_matrix(P, "P"), dtype=float, copy=True)
    P.sum_duplicates()
    P.eliminate_zeros()
    if P.shape != (len(codes),) * 2:
        raise ValueError(f"P must have shape {(len(codes),) * 2}, not {P.shape}.")
    if P.diagonal().any() or not np.all((P.data > 0) & np.isfinite(P.data)):
        raise ValueError("P must be finite and not negative, with zeros on its diagonal.")
    value, gradient = exact_ktsne(P, int(k))(codes, 1)
    return value, gradient.astype(float_type(codes), copy=False)


def exact_ktsne(P: Any, k: int) -> EmbeddingLoss:
    """`ktsne` for a fixed P, as a function of the codes and the exaggeration.

    P is a SciPy array in CSR form, without repeats.
    """
    device = kernels.active()
    xp, n = device.xp, P.shape[0]
    owners = np.repeat(np.arange(n), np.diff(P.indptr))
    owners, others, strengths = map(device.to_device, (owners, P.indices, P.data))

    def block(codes: Array, exaggeration: float, rows: slice) -> tuple[Array, Array]:
        entries = slice(P.indptr[rows.start], P.indptr[rows.stop])
        p, pairs = strengths[entries], (others[entries], owners[entries] - rows.start)
        w = device.student_weights(codes, rows)
        log_w = device.log(w)
        attraction = -(p * log_w[pairs]).sum()
        log_e, G = partition_and_marginals(log_w, k)  # G starts as Q
        G[pairs] -= exaggeration * p
        G *= w  # now (Q - P) w: `pair_gradient`, in kernels/cpu/_pairs.py, turns the sign
        return log_e.sum() + attraction, device.pair_gradient(codes, rows, G)

    def loss(codes: Array, exaggeration: float) -> tuple[float, Array]:
        codes = device.to_device(codes, np.float64)
        parts = strips(0, n, device.queries_per_block(n, k))
        value, gradient = 0.0, xp.zeros_like(codes)
        for part, part_gradient in device.in_order(partial(block, codes, exaggeration), parts):
            value += float(part)
            gradient += part_gradient
        return value, gradient

    return loss


def fast_ktsne(P: Any, k: int) -> EmbeddingLoss:
    """The same in 2-D or 3-D, in O(n log n) time, with the repulsion from a tree.

    The function takes an angle as well. A smaller one is slower and more exact.
    """
    device = kernels.active()
    attraction = device.Attraction(P)

    def loss(codes: Array, exaggeration: float, angle: float = ANGLE) -> tuple[float, Array]:
        codes = device.to_device(codes, np.float64)
        pull, gradient = attraction(codes)  # kernels/cpu/_attraction.py
        push, push_gradient = device.repulsion(codes, k, angle)  # kernels/cpu/_repulsion.py
        gradient *= exaggeration
        gradient += push_gradient
        return pull + push, gradient

    return loss
